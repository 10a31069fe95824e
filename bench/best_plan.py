"""Our plan beside the plan behind the forecast and the totals of Qualcomm's compiler. It should never be the worse.

Usage: ./dev bench best_plan [--sizes 2,4,8] [WORD...]   (networks whose name holds one of the words)

Exits with 1 if our plan moves more than either, or takes over 2% longer than the forecast.
"""

import argparse
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from running import Network, hexfit, shared_networks

LIMITS = {"traffic / the forecast's plan's": 1.0, "time / the forecast's": 1.02, "traffic / the vendor's": 1.0}


@dataclass(frozen=True)
class Point:
    network: Network
    chip: str
    vtcm: int

    def __str__(self) -> str:
        return f"{self.network.name} on {self.chip} at {self.vtcm} MiB"


def points_of(network: Network, sizes: list[int]) -> list[Point]:
    """On the default chip, and on each that the vendor's compiler was recorded for."""
    recorded = {(row["soc"], int(row["vtcm_mb"])) for row in network.recorded}
    pairs = {("sm8650", size) for size in sizes} | {pair for pair in recorded if pair[1] in sizes}
    return [Point(network, chip, size) for chip, size in sorted(pairs)]


def ratios(point: Point) -> list[float | None]:
    plan = hexfit("plan", *point.network.words, "--target", point.chip, "--vtcm", point.vtcm, "--threads", 1)
    ours = plan["traffic"]["read_total"] + plan["traffic"]["write_total"]
    forecast = plan["forecast"]
    behind = sum(forecast["basis"][key] for key in ("spill", "fill", "weights", "other_reads", "other_writes"))
    vendor = [
        int(row["read_total_bytes"]) + int(row["write_total_bytes"])
        for row in point.network.recorded
        if (row["soc"], int(row["vtcm_mb"])) == (point.chip, point.vtcm)
    ]
    if plan["deployable"] == "partly":
        print(f"{point}: not compared with the forecast, which is for its NPU parts alone", flush=True)
        return [None, None, ours / min(vendor) if vendor else None]
    time = plan["latency_ms"]["expected"] / forecast["latency_ms"]["expected"]
    return [ours / behind, time, ours / min(vendor) if vendor else None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sizes", default="2,4,8")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    sizes = [int(size) for size in arguments.sizes.split(",")]
    points = [point for network in shared_networks(arguments.words) for point in points_of(network, sizes)]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        rows = list(pool.map(ratios, points))
    failed = False
    for column, (title, limit) in zip(zip(*rows, strict=True), LIMITS.items(), strict=True):
        known = sorted((ratio, str(point)) for ratio, point in zip(column, points, strict=True) if ratio is not None)
        over = [pair for pair in known if pair[0] > limit]
        failed |= bool(over)
        if known:
            median = statistics.median(ratio for ratio, _ in known)
            print(f"Our {title}, {len(known)} rows: median {median:.3f}, worst {known[-1][0]:.3f}, {len(over)} over")
        for ratio, point in reversed(over):
            print(f"  {ratio:.4f}  {point}")
    sys.exit(failed)


if __name__ == "__main__":
    main()
