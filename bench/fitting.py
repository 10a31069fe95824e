"""What the two fitting benchmarks share: the families of networks, and the plots."""

from collections.abc import Sequence

from running import ROOT

FITTED = ROOT / "targets" / "fitted"

# Only for leaving relatives out of a fit together. The first family with a word in the model's name takes it.
FAMILIES = {
    "video ResNets": ["resnet_2plus1d", "resnet_mixed"],
    "ResNet": ["resnet", "resnext", "regnet"],
    "LeViT and MobileViT": ["levit", "mobile_vit"],
    "BERT": ["bert"],
    "MobileNet": ["mobilenet", "mnasnet"],
    "EfficientNet": ["efficientnet"],
    "DenseNet": ["densenet"],
    "GoogLeNet and SqueezeNet": ["googlenet", "squeezenet"],
    "ShuffleNet": ["shufflenet"],
    "ConvNeXt": ["convnext"],
    "Swin": ["swin"],
    "ViT": ["vit", "whisper"],
    "U-Net": ["unet"],
    "super-resolution": ["superres"],
    "decoders": ["language/"],
}


def family_of(model: str) -> str:
    return next((family for family, words in FAMILIES.items() if any(word in model for word in words)), model)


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
