"""Whether the forecast ranks the forms of a network as the estimate of Qualcomm's compiler does, and sees its cliffs.

Usage: ./dev bench forms   (the networks are written to build/forms the first time, which takes several minutes)
"""

import functools
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from form_networks import FORMS, form_file
from running import ROOT, SHARED, hexfit, read_rows

APART = 1.15  # Estimates closer than this do not make a pair.
CLIFF, SHOWN_AS = 3, 2


@dataclass(frozen=True)
class Form:
    network: str  # With its precision.
    name: str
    file: Path
    estimate_ms: float
    unpriced_ops: int


def listed_forms(table: Path) -> list[Form]:
    forms = []
    for row in read_rows(table):
        if row["status"] == "whole":
            network = " ".join([row["network"], *(word for word in row["form"].split("+") if word in ("a8", "a16"))])
            file = form_file(row["network"], row["form"])
            forms.append(Form(network, row["form"], file, float(row["estimate_ms"]), int(row["unpriced_ops"])))
    return forms


def patched_forms() -> list[Form]:
    """The stock exports that Qualcomm has patched by hand, and the results."""
    forms = []
    for row in read_rows(SHARED / "stock" / "stock.csv"):
        stock = SHARED / "stock" / row["file"]
        patched = SHARED / "hub" / "models" / stock.name
        if (by_hand := row["by_hand_ms"] or row["by_hand_new_io_ms"]) and patched.exists():
            forms.append(Form(stock.stem, "stock", stock, float(row["estimate_ms"]), int(row["unpriced_ops"])))
            forms.append(Form(stock.stem, "patched", patched, float(by_hand), 0))
    return forms


@functools.cache
def forecast_ms(file: Path) -> float:
    answer = hexfit("forecast", file, "--target", "sa8775p", "--vtcm", 8, "--vendor-level", 3)
    return float(answer["forecast"]["latency_ms"]["expected"])


def score(title: str, forms: list[Form]) -> list[str]:
    """Prints a row of the table, and returns the misses."""
    pairs = alike = cliffs = shown = 0
    misses = []
    for slow, quick in permutations(forms, 2):
        theirs = slow.estimate_ms / quick.estimate_ms
        if slow.network != quick.network or theirs < APART or quick.unpriced_ops > slow.unpriced_ops:
            continue
        ours = forecast_ms(slow.file) / forecast_ms(quick.file)
        pairs += 1
        alike += ours > 1
        cliffs += theirs >= CLIFF
        shown += theirs >= CLIFF and ours >= SHOWN_AS
        if ours <= 1 or (theirs >= CLIFF and ours < SHOWN_AS):
            misses.append(f"  {slow.network}, {slow.name} over {quick.name}: {theirs:.2f}, forecast {ours:.2f}")
    print(f"| {title} | {pairs} | {alike} ({alike / pairs:.0%}) | {cliffs} | {shown} ({shown / cliffs:.0%}) |")
    return misses


def main() -> None:
    if not FORMS.is_dir():
        print(f"skipped: the forms are not in {FORMS}")
        return
    sets = {
        "forms/forms.csv": listed_forms(FORMS / "forms.csv"),
        "stock against patched": patched_forms(),
        "data/forms.csv": listed_forms(ROOT / "data" / "forms.csv"),
    }
    print("| | pairs | ordered alike | cliffs of 3x | shown as 2x |\n| --- | --: | --: | --: | --: |")
    for title, forms in sets.items():
        score(title, forms)
    print("Misses:", *score("all", [form for forms in sets.values() for form in forms]), sep="\n")


if __name__ == "__main__":
    main()
