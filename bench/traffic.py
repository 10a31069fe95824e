"""DDR traffic of our plans beside the floor, the bound and Qualcomm's compiler.

Usage: ./dev bench traffic [--sizes 1,2,3,4,6,8,16] [WORD...]   (models whose path holds one of the words)
"""

import argparse
import itertools
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from running import MIB, listed_models, measure, model_words, whole_compiles


@dataclass(frozen=True)
class Vendor:
    """The best of the vendor's levels and chips at one budget."""

    total: int
    detour: int


@dataclass(frozen=True)
class Row:
    file: str
    vtcm: int
    plan: dict[str, Any]
    vendor: Vendor | None

    @property
    def total(self) -> int:
        traffic = self.plan["traffic"]
        return int(traffic["read_total"] + traffic["write_total"] + traffic["inter_core"])

    @property
    def avoidable(self) -> int:
        return self.total - int(self.plan["bounds"]["compulsory_bytes"])

    @property
    def gap(self) -> float:
        return self.total / int(self.plan["bounds"]["this_order_bytes"]) - 1


def vendor_figures() -> dict[tuple[str, int], Vendor]:
    best: dict[tuple[str, int], Vendor] = {}
    for row in whole_compiles():
        key = (row["file"], int(row["vtcm_mb"]))
        total = int(row["read_total_bytes"]) + int(row["write_total_bytes"])
        detour = int(row["spill_bytes"]) + int(row["fill_bytes"])
        old = best.get(key, Vendor(total, detour))
        best[key] = Vendor(min(total, old.total), min(detour, old.detour))
    return best


def plan(model: dict[str, str], vtcm: int, options: list[str], vendor: Vendor | None) -> Row | None:
    run = measure("plan", *model_words(model), "--vtcm", vtcm, *options)
    if run.exit_code != 0:
        print(f"{model['file']} at {vtcm} MiB: exit {run.exit_code}", flush=True)
        return None
    return Row(model["file"], vtcm, run.answer, vendor)


def show(row: Row) -> None:
    bounds = row.plan["bounds"]
    figures = [row.total, bounds["compulsory_bytes"], bounds["this_order_bytes"], row.plan["traffic"]["spill"]]
    cells = "".join(f"{value / MIB:9.1f}" for value in figures)
    vendor = f"{row.vendor.total / MIB:9.1f}{row.vendor.detour / MIB:9.1f}" if row.vendor else " " * 18
    name = row.file.removesuffix(".onnx")[:34]
    print(f"{name:34}{row.vtcm:3}{cells}{vendor}{row.plan['tasks']:8}", flush=True)


def worst(title: str, values: list[tuple[float, Row]], form: str) -> None:
    if values:
        value, row = max(values, key=lambda pair: pair[0])
        median = statistics.median(value for value, _ in values)
        print(f"{title}: median {median:{form}}, worst {value:{form}} ({row.file} at {row.vtcm} MB)")


def summarize(rows: list[Row]) -> None:
    compared = [(row, row.vendor) for row in rows if row.vendor]
    worst("Our traffic / the vendor's", [(row.total / vendor.total, row) for row, vendor in compared], ".3f")
    large = [(row, vendor) for row, vendor in compared if row.file.startswith("large/")]
    worst(
        "large/, avoidable / its spill + fill", [(row.avoidable / vendor.detour, row) for row, vendor in large], ".3f"
    )
    spilling = [
        f"{row.file} at {row.vtcm}" for row, vendor in compared if not vendor.detour and row.plan["traffic"]["spill"]
    ]
    print(f"We spill where it does not: {', '.join(spilling) or 'nowhere'}")
    worst("Above the bound, from 2 MB", [(row.gap, row) for row in rows if row.vtcm >= 2], ".2%")
    rises = [(b.total / a.total - 1, b) for a, b in itertools.pairwise(rows) if a.file == b.file]
    worst("Change from one size to the next", rises, "+.2%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sizes", default="2,4,8")
    parser.add_argument("--options", default="--no-forecast", help="passed on to hexfit plan")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    vendor = vendor_figures()
    models = listed_models(arguments.words)
    points = [(model, int(size)) for model in models for size in arguments.sizes.split(",")]
    titles = "".join(f"{title:>9}" for title in ("ours", "floor", "bound", "spill", "vendor", "its s+f"))
    print(f"{'MiB of DDR traffic':34}{'MB':>3}{titles}{'tasks':>8}")

    def plan_point(point: tuple[dict[str, str], int]) -> Row | None:
        model, size = point
        return plan(model, size, arguments.options.split(), vendor.get((model["file"], size)))

    rows = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for row in filter(None, pool.map(plan_point, points)):
            show(row)
            rows.append(row)
    summarize(rows)


if __name__ == "__main__":
    main()
