"""DDR traffic of our plans beside the floor, the bound and Qualcomm's compiler, with planning time.

Usage: ./dev bench traffic [--sizes 1,2,3,4,6,8,16] [WORD...]   (models whose path holds one of the words)
"""

import argparse
import csv
import itertools
import json
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("HEXFIT_BINARY", ROOT / "build" / "release" / "hexfit"))
MODELS = ROOT.parent / "shared" / "models"
MIB = 1 << 20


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
    seconds: float
    megabytes: float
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


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def vendor_figures() -> dict[tuple[str, int], Vendor]:
    best: dict[tuple[str, int], Vendor] = {}
    for row in read_rows(ROOT / "data" / "vendor_compiler.csv"):
        if row["status"] != "whole":
            continue
        key = (row["file"], int(row["vtcm_mb"]))
        total = int(row["read_total_bytes"]) + int(row["write_total_bytes"])
        detour = int(row["spill_bytes"]) + int(row["fill_bytes"])
        old = best.get(key, Vendor(total, detour))
        best[key] = Vendor(min(total, old.total), min(detour, old.detour))
    return best


def plan(model: dict[str, str], vtcm: int, options: list[str], vendor: Vendor | None) -> Row | None:
    dims = [word for binding in model["dim_bindings"].split(";") if binding for word in ("--dim", binding)]
    call = [str(BINARY), "plan", str(MODELS / model["file"]), "--vtcm", str(vtcm), "--json", *dims, *options]
    with subprocess.Popen(call, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        print(f"{model['file']} at {vtcm} MB: exit {os.waitstatus_to_exitcode(status)}", flush=True)
        return None
    return Row(model["file"], vtcm, json.loads(output), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, vendor)


def show(row: Row) -> None:
    bounds = row.plan["bounds"]
    figures = [row.total, bounds["compulsory_bytes"], bounds["this_order_bytes"], row.plan["traffic"]["spill"]]
    cells = "".join(f"{value / MIB:9.1f}" for value in figures)
    vendor = f"{row.vendor.total / MIB:9.1f}{row.vendor.detour / MIB:9.1f}" if row.vendor else " " * 18
    name = row.file.removesuffix(".onnx")[:34]
    print(
        f"{name:34}{row.vtcm:3}{cells}{vendor}{row.plan['tasks']:8}{row.seconds:6.2f}{row.megabytes:5.0f}", flush=True
    )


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
    worst("CPU seconds", [(row.seconds, row) for row in rows], ".2f")
    worst("Peak memory, MB", [(row.megabytes, row) for row in rows], ".0f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sizes", default="2,4,8")
    parser.add_argument("--options", default="--no-forecast", help="passed on to hexfit plan")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    if not MODELS.is_dir():
        sys.exit(f"this benchmark needs the models in {MODELS}")
    vendor = vendor_figures()
    models = [
        row for row in read_rows(MODELS / "manifest.csv") if any(w in row["file"] for w in arguments.words or [""])
    ]
    points = [(model, int(size)) for model in models for size in arguments.sizes.split(",")]
    titles = "".join(f"{title:>9}" for title in ("ours", "floor", "bound", "spill", "vendor", "its s+f"))
    print(f"{'MiB of DDR traffic':34}{'MB':>3}{titles}{'tasks':>8}{'CPU s':>6}{'RSS':>5}")

    def measure(point: tuple[dict[str, str], int]) -> Row | None:
        model, size = point
        return plan(model, size, arguments.options.split(), vendor.get((model["file"], size)))

    rows = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for row in filter(None, pool.map(measure, points)):
            show(row)
            rows.append(row)
    summarize(rows)


if __name__ == "__main__":
    main()
