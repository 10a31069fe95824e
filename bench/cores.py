"""Several cores against one with the same VTCM each: DDR traffic, bytes between cores and the path of compute.

Usage: ./dev bench cores [--cores 4] [--vtcm 2] [WORD...]   (models of large/ whose name holds one of the words)
"""

import argparse
from pathlib import Path
from typing import Any

from running import MIB, MODELS, hexfit, listed_models


def plan(model: Path, cores: int, vtcm: str) -> Any:
    options = ["--target", "sa8797p", "--cores", str(cores), "--vtcm", vtcm, "--no-forecast"]
    return hexfit("plan", model, *options)


def ddr_mib(answer: Any) -> float:
    return float(answer["traffic"]["read_total"] + answer["traffic"]["write_total"]) / MIB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--cores", type=int, default=4)
    parser.add_argument("--vtcm", default="2")
    arguments = parser.parse_args()
    models = [MODELS / row["file"] for row in listed_models(arguments.words) if row["file"].startswith("large/")]
    titles = ("DDR MiB, 1", f"DDR MiB, {arguments.cores}", "link MiB", "compute path")
    print(f"{'model':28}" + "".join(f"{title:>14}" for title in titles))
    for model in models:
        one, several = (plan(model, cores, arguments.vtcm) for cores in (1, arguments.cores))
        sizes = (ddr_mib(one), ddr_mib(several), several["traffic"]["inter_core"] / MIB)
        path = several["time"]["compute_path_ms"] / one["time"]["compute_path_ms"]
        print(f"{model.stem:28}" + "".join(f"{size:14.1f}" for size in sizes) + f"{path:13.2f}x", flush=True)


if __name__ == "__main__":
    main()
