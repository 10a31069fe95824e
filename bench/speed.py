"""The time and memory of `hexfit plan`, with its forecast, and the share of each stage.

Usage: ./dev bench speed [--sizes 2,4,8] [--runs 3] [--stages] [WORD...]   (models whose path holds one of the words)
"""

import argparse
import itertools
import statistics
from collections import defaultdict
from dataclasses import dataclass

from running import Row, answered, listed_models, model_words

EFFORTS = ("normal", "quick")


@dataclass(frozen=True)
class Timing:
    name: str
    wall: float
    cpu: float
    megabytes: float


def time_plan(model: Row, size: str, effort: str, count: int) -> Timing:
    runs = [answered("plan", *model_words(model), "--vtcm", size, "--effort", effort) for _ in range(count)]
    return Timing(
        f"{model['file']} at {size}",
        statistics.median(run.wall for run in runs),
        statistics.median(run.cpu for run in runs),
        max(run.megabytes for run in runs),
    )


def show_timings(models: list[Row], sizes: list[str], count: int) -> None:
    print(f"{'':48}" + "".join(f"{effort + ': s':>12}{'CPU s':>7}{'MB':>5}" for effort in EFFORTS))
    rows = []
    for model, size in itertools.product(models, sizes):
        rows.append([time_plan(model, size, effort, count) for effort in EFFORTS])
        cells = "".join(f"{one.wall:12.2f}{one.cpu:7.2f}{one.megabytes:5.0f}" for one in rows[-1])
        print(f"{rows[-1][0].name:48}{cells}", flush=True)
    for effort, column in zip(EFFORTS, zip(*rows, strict=True), strict=True):
        slowest = max(column, key=lambda one: one.wall)
        print(
            f"{effort}: median {statistics.median(one.wall for one in column):.2f} s,"
            f" slowest {slowest.wall:.2f} s and {slowest.cpu:.2f} CPU s ({slowest.name}),"
            f" at most {max(one.megabytes for one in column):.0f} MB"
        )


def stage_seconds(models: list[Row], sizes: list[str], effort: str) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    for model, size in itertools.product(models, sizes):
        words = [*model_words(model), "--vtcm", size, "--effort", effort, "--threads", "1"]
        run = answered("plan", *words, env={"HEXFIT_STAGE_TIMES": "1"})
        stages = {line.split()[1]: float(line.split()[2]) for line in run.errors.splitlines() if line[:6] == "stage "}
        for stage, spent in (stages | {"other": run.cpu - sum(stages.values())}).items():
            seconds[stage] += spent
    return seconds


def show_stages(models: list[Row], sizes: list[str]) -> None:
    columns = [stage_seconds(models, sizes, effort) for effort in EFFORTS]
    print(f"{'CPU s':12}" + "".join(f"{effort:>16}" for effort in EFFORTS))
    for stage in columns[0]:
        print(f"{stage:12}" + "".join(f"{one[stage]:10.2f}{one[stage] / sum(one.values()):6.0%}" for one in columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sizes", default="2,4,8")
    parser.add_argument("--runs", type=int, default=3, help="a time is the median of this many")
    parser.add_argument("--stages", action="store_true", help="sum the CPU time of each stage instead")
    arguments = parser.parse_args()
    models, sizes = listed_models(arguments.words), arguments.sizes.split(",")
    if arguments.stages:
        show_stages(models, sizes)
    else:
        show_timings(models, sizes, arguments.runs)


if __name__ == "__main__":
    main()
