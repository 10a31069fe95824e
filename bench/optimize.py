"""What `optimize` gains, by the estimate of Qualcomm's compiler for SA8775P at 8 MB and level 3.

Usage: ./dev bench optimize [forms] [WORD...]   (a word picks the rows that hold it)

The first table is of the stock exports, and `forms` gives that of the forms made by hand. The estimates need a Python
with onnxruntime-qnn in HEXFIT_PYTHON, and about ten minutes for each table. Without one, the tables show those that
data/optimize.csv records, and a result that is no longer the recorded one is marked.
"""

import csv
import os
import statistics
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from form_networks import FORMS, form_file, shared_builders
from running import ROOT, SHARED, Row, answered, measure, read_rows

CHIP = ["--target", "sa8775p", "--vtcm", "8", "--vendor-level", "3"]
RECORD = ROOT / "data" / "optimize.csv"
COLUMNS = ["case", "rewrites", "status", "estimate_ms", "unpriced_ops"]
STOCK = SHARED / "stock"


@dataclass(frozen=True)
class Outcome:
    answer: dict[str, Any]
    seconds: float
    compiled: Row | None

    @property
    def ms(self) -> float | None:
        whole = self.compiled is not None and self.compiled["status"] == "whole"
        return float(self.compiled["estimate_ms"]) if self.compiled and whole else None

    def shown(self, unpriced_before: int) -> str:
        if self.compiled is None or self.ms is None:
            return self.compiled["status"] if self.compiled else "not compiled"
        return f"{self.ms:.2f}" + (" (more unpriced)" if int(self.compiled["unpriced_ops"]) > unpriced_before else "")

    def gain(self, row: Row) -> float:
        """A result that is not whole, or that has more unpriced operators, gains nothing at best."""
        if self.compiled is None or self.ms is None:
            return float("nan")
        ratio = float(row["estimate_ms"]) / self.ms
        return min(ratio, 1) if int(self.compiled["unpriced_ops"]) > int(row["unpriced_ops"]) else ratio


class Record:
    """The compiler's estimate of each case, with the rewrites that it was for."""

    def __init__(self) -> None:
        self.rows = {row["case"]: row for row in read_rows(RECORD)} if RECORD.exists() else {}
        self.lock = threading.Lock()

    def keep(self, row: Row) -> None:
        with self.lock, RECORD.open("w", newline="") as file:
            self.rows[row["case"]] = row
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            writer.writeheader()
            writer.writerows(self.rows[case] for case in sorted(self.rows))

    def outcome(self, case: str, words: list[object], quantize: Callable[[str], None] | None = None) -> Outcome:
        with tempfile.TemporaryDirectory() as folder:
            result = Path(folder, "result.onnx")
            run = answered("optimize", *words, *CHIP, "-o", result)
            rewrites = " ".join(f"{entry['name']}:{entry['count']}" for entry in run.answer["applied"])
            if "HEXFIT_PYTHON" in os.environ:
                if quantize:
                    quantize(str(result))
                vendor = measure("compare", result, *CHIP, "--effort", "quick", "--compile").answer["vendor"]
                estimate = vendor["estimate"] or {}
                figures = [vendor["status"], estimate.get("expected_ms", ""), estimate.get("unpriced_ops", "")]
                self.keep(dict(zip(COLUMNS, map(str, [case, rewrites, *figures]), strict=True)))
        known = self.rows.get(case)
        return Outcome(run.answer, run.wall, known if known and known["rewrites"] == rewrites else None)


def in_parallel(job: Callable[[Row], Any], rows: list[Row]) -> list[Any]:
    """Only compiles run side by side: without them, the times that `optimize` takes are wanted."""
    with ThreadPoolExecutor(os.cpu_count() if "HEXFIT_PYTHON" in os.environ else 1) as pool:
        return list(pool.map(job, rows))


def label(row: Row) -> str:
    tokens = dict(binding.rsplit("=", 1) for binding in row["dim_bindings"].split(";") if binding)
    return Path(row["file"]).stem + (f" x{tokens['sequence_length']}" if "sequence_length" in tokens else "")


def stock_table(record: Record, words: list[str]) -> None:
    def outcomes(row: Row) -> tuple[Outcome, Outcome]:
        bindings = [word for binding in row["dim_bindings"].split(";") if binding for word in ("--dim", binding)]
        model: list[object] = [STOCK / row["file"], *bindings]
        return record.outcome(label(row), model), record.outcome(f"{label(row)} new io", [*model, "--allow-io", "all"])

    rows = [row for row in read_rows(STOCK / "stock.csv") if any(word in label(row) for word in words)]
    results = in_parallel(outcomes, rows)
    print("| model | before, ms | after | gain | by hand | `--allow-io all` | by hand | forecast before | after |")
    print("| --- | --: | --: | --: | --: | --: | --: | --: | --: |")
    for row, (same, new) in zip(rows, results, strict=True):
        forecasts = [f"{same.answer[when]['forecast']['latency_ms']['expected']:.2f}" for when in ("before", "after")]
        unpriced = int(row["unpriced_ops"])
        cells = [row["estimate_ms"], same.shown(unpriced), f"{same.gain(row):.2f}x", row["by_hand_ms"]]
        print("|", " | ".join([label(row), *cells, new.shown(unpriced), row["by_hand_new_io_ms"], *forecasts]), "|")
    gains = sorted(same.gain(row) for row, (same, _) in zip(rows, results, strict=True) if row["attention"] == "1")
    if len(gains) > 1:
        means = statistics.geometric_mean(gains), statistics.geometric_mean(gains[:-1])
        print(
            "\nWith attention, the geometric mean of the gain is {:.2f}x; without the largest, {:.2f}x.".format(*means)
        )
    seconds = [same.seconds for same, _ in results]
    print(f"optimize took {statistics.median(seconds):.1f} s at the median, and {max(seconds):.1f} s at most.")


def forms_table(record: Record, words: list[str]) -> None:
    def precision(row: Row) -> str:
        return next((word for word in row["form"].split("+") if word in ("a8", "a16")), "")

    def outcomes(row: Row) -> list[Outcome]:
        case, exported = f"{row['network']} {row['form']}", row["form"].split("+")[0]
        results = [record.outcome(case, [form_file(row["network"], row["form"])])]
        if bits := precision(row):
            what_if: list[object] = [form_file(row["network"], exported), "--precision", f"w8{bits}"]
            results.append(record.outcome(f"{case} later", what_if, lambda file: quantize(file, int(bits[1:]))))
        return results

    def quantize(file: str, bits: int) -> None:
        with record.lock:
            shared_builders().quantise(file, bits)

    forms = read_rows(FORMS / "forms.csv")
    exported = [row for row in forms if set(row["form"].split("+")) <= {"stock", "packed", "a8", "a16"}]
    rows = [row for row in exported if any(word in f"{row['network']} {row['form']}" for word in words)]
    for row in rows:
        form_file(row["network"], row["form"])
    print("| network | precision | exported, ms | best by hand | optimised | optimised, then quantised |")
    print("| --- | --- | --: | --: | --: | --: |")
    for row, results in zip(rows, in_parallel(outcomes, rows), strict=True):
        rivals = [other for other in forms if (other["network"], precision(other)) == (row["network"], precision(row))]
        best = min((other["estimate_ms"] for other in rivals if other["keeps_interface"] == "1"), key=float)
        times = [*(result.shown(int(row["unpriced_ops"])) for result in results), ""][:2]
        print("|", " | ".join([row["network"], precision(row) or "float", row["estimate_ms"], best, *times]), "|")


def main(arguments: list[str]) -> None:
    if not STOCK.is_dir():
        print(f"skipped: the exports are not in {STOCK}")
        return
    table = forms_table if "forms" in arguments else stock_table
    table(Record(), [word for word in arguments if word != "forms"] or [""])


if __name__ == "__main__":
    main(sys.argv[1:])
