"""What the two fitting benchmarks share: the families of networks, and the plots."""

import functools
from collections.abc import Sequence
from pathlib import Path

from running import ROOT, SHARED, read_rows

FITTED = ROOT / "targets" / "fitted"

# Only for leaving relatives out of a fit together. Most networks have theirs in the tables of hub/; for the others, the
# first family with a word in the file's path takes it.
FAMILIES = {
    "whisper": ["whisper"],
    "decoders": ["language/"],
    "resnet": ["resnet"],
    "mobilenet": ["mobilenet"],
    "efficientnet": ["efficientnet"],
    "densenet": ["densenet"],
    "unet": ["unet"],
    "srvgg": ["superres"],
    "vit": ["vit"],
    "convnext": ["convnext"],
    "swin": ["swin"],
    "bert": ["bert"],
}


@functools.cache
def listed_families() -> dict[str, str]:
    return {Path(row["file"]).name: row["family"] for row in read_rows(SHARED / "hub" / "timings.csv")}


def family_of(file: str) -> str:
    guess = next((family for family, words in FAMILIES.items() if any(word in file for word in words)), file)
    return listed_families().get(Path(file).name, guess)


def plot(name: str, points: Sequence[tuple[str, float, float]], labels: tuple[str, str], band: float) -> None:
    """Writes docs/images/NAME.svg: (family, fact, prediction) on log axes, with a band of this factor."""
    import matplotlib

    matplotlib.use("svg")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": name})
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7.5, 5), layout="constrained")
    values = [value for _, fact, prediction in points for value in (fact, prediction)]
    ends = [min(values) / 1.5, max(values) * 1.5]
    axes.fill_between(ends, [end / band for end in ends], [end * band for end in ends], color="0.9")
    for index, family in enumerate(sorted({point[0] for point in points})):
        facts, predictions = zip(*(point[1:] for point in points if point[0] == family), strict=True)
        axes.plot(facts, predictions, "os^"[index // 10 % 3], markersize=4, label=family)
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel=labels[0], ylabel=labels[1])
    axes.minorticks_off()
    figure.legend(loc="outside right upper", frameon=False, fontsize="x-small")
    (ROOT / "docs" / "images").mkdir(exist_ok=True)
    figure.savefig(ROOT / "docs" / "images" / f"{name}.svg", metadata={"Date": None, "Creator": None})
