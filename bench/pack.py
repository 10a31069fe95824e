"""The packer's speed and heights, through the command line.

Usage: ./dev bench pack [challenging | minimize | repeatable | large | million]...   (default: all)

The baseline is hexfit's own search restricted to MiniMalloc's published rules. It is not MiniMalloc.
"""

import argparse
import csv
import random
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from running import SHARED, Run, measure

INSTANCES = SHARED / "packing"
CAPACITY = 1 << 20

Buffer = tuple[int, int, int]  # lower, upper, size


def pack(path: Path, *flags: str) -> Run:
    return measure("pack", path, *flags)


def read(path: Path) -> list[Buffer]:
    with path.open() as file:
        return [(int(row["lower"]), int(row["upper"]), int(row["size"])) for row in csv.DictReader(file)]


def write(path: Path, buffers: Iterable[Buffer]) -> Path:
    with path.open("w") as file:
        file.write("id,lower,upper,size\n")
        file.writelines(f"{index},{lower},{upper},{size}\n" for index, (lower, upper, size) in enumerate(buffers))
    return path


def challenging_path(name: str) -> Path:
    return INSTANCES / "minimalloc" / f"{name}.{CAPACITY}.csv"


def challenging(scratch: Path) -> None:
    rng = random.Random(0)
    capacity = f"--capacity={CAPACITY}"
    print(f"CPU seconds to pack at {CAPACITY}; ! marks a failure")
    print("   ", *(f"{title:>9}" for title in ("as given", "shuffled", "mirrored", "sizes x7", "baseline")))
    rows = []
    for name in "ABCDEFGHIJK":
        path = challenging_path(name)
        buffers = read(path)
        copy = scratch / "variant.csv"
        runs = [
            pack(path, capacity),
            pack(write(copy, rng.sample(buffers, len(buffers))), capacity),
            pack(write(copy, ((-upper, -lower, size) for lower, upper, size in buffers)), capacity),
            pack(
                write(copy, ((lower, upper, 7 * size) for lower, upper, size in buffers)), f"--capacity={7 * CAPACITY}"
            ),
            pack(path, capacity, "--baseline", "--timeout=60s"),
        ]
        rows.append(runs)
        print(name, " ", *(f"{run.cpu:9.3f}" + "!" * (run.answer["status"] != "packed") for run in runs), flush=True)
    print("all", *(f"{sum(run.cpu for run in column):9.3f}" for column in zip(*rows, strict=True)))
    print("baseline: our own search, restricted to MiniMalloc's published rules")


def show(name: str, run: Run) -> None:
    height, load = run.answer["height"], run.answer["max_load"]
    print(
        f"{name:12} height {height:>15,}  {100 * (height - load) / load:6.3f}% above the max load"
        f"  {run.cpu:6.2f} CPU s  {run.wall:6.2f} s  {run.megabytes:4.0f} MB",
        flush=True,
    )


def minimize(_scratch: Path) -> None:
    for name in "CDJ":
        show(name, pack(challenging_path(name), f"--capacity={CAPACITY}", "--minimize_capacity", "--timeout=30s"))


def repeatable(_scratch: Path) -> None:
    """Unlike a timeout, a budget of steps gives the same heights on a busy machine."""
    for name in "DJ":
        show(name, pack(challenging_path(name), "--steps=20000000"))


def large(_scratch: Path) -> None:
    for name in ("G_1", "resnet50", "pangu_2.6B", "S_1", "Y_1"):
        show(name, pack(INSTANCES / "idealloc" / f"{name}.csv"))


def million(scratch: Path) -> None:
    """Sizes and lifetimes spread over four orders of magnitude, with about a thousand buffers alive at a time."""
    rng = random.Random(0)
    starts = (rng.randrange(10**6) for _ in range(10**6))
    buffers = ((start, start + int(1e4 ** rng.random()), int(64 * 1e4 ** rng.random())) for start in starts)
    show("million", pack(write(scratch / "million.csv", buffers)))


def main() -> None:
    sections: dict[str, Callable[[Path], None]] = {
        f.__name__: f for f in (challenging, minimize, repeatable, large, million)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    names = parser.parse_args().sections or list(sections)
    if unknown := set(names) - set(sections):
        parser.error(f"no section {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            if name == "million" or INSTANCES.is_dir():
                sections[name](Path(scratch))
            else:
                print(f"skipped {name}: it needs {INSTANCES}", file=sys.stderr)


if __name__ == "__main__":
    main()
