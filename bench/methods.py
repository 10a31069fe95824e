"""Each planning method beside `auto`: traffic, time on the chip and planning time, with the bound.

Usage: ./dev bench methods [--sizes 8] [--stages placer] [--each] [WORD...]   (test models whose path holds one of the words)

A row names one method and leaves the other stages at `auto`. Ratios are to `auto`, as geometric means over the models.
A method wins a model if no other of its stage moves less, and it moves less or is 0.5% quicker than each.
Exits with 1 if `auto` moves over 1% more than some method.
"""

import argparse
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from running import answered, listed_models, model_words

STAGES = {
    "--partition": ("dp", "min-cut"),
    "--order": ("priority-bfs", "on-demand"),
    "--placer": ("sweep", "packer", "backtrack", "milp"),
}


@dataclass(frozen=True)
class Result:
    traffic: int
    bound: int
    ms: float
    cpu: float

    def beats(self, other: "Result") -> bool:
        return self.traffic < other.traffic or (self.traffic == other.traffic and 1.005 * self.ms < other.ms)


Results = dict[str, Result]


def plan(words: list[str], method: str) -> Result:
    run = answered("plan", *words, "--no-forecast", "--threads", 1, *([] if method == "auto" else method.split()))
    answer = run.answer
    traffic = answer["traffic"]["read_total"] + answer["traffic"]["write_total"]
    return Result(traffic, answer["bounds"]["this_order_bytes"], answer["latency_ms"]["expected"], run.cpu)


def wins(method: str, results: Results) -> bool:
    rivals = [other for other in results if other != method and other.split()[0] == method.split()[0]]
    return all(results[method].beats(results[other]) for other in rivals)


def table_row(method: str, models: list[Results]) -> str:
    traffic = [results[method].traffic / results["auto"].traffic for results in models]
    above = [results[method].traffic / results[method].bound for results in models]
    time = [results[method].ms / results["auto"].ms for results in models]
    cpu = [results[method].cpu for results in models]
    mean = statistics.geometric_mean
    won = "" if method == "auto" else sum(wins(method, results) for results in models)
    return (
        f"| `{method}` | {mean(traffic):.3f} | {min(traffic):.3f} to {max(traffic):.2f} | {mean(above):.3f}"
        f" | {mean(time):.3f} | {sum(cpu):.0f} | {max(cpu):.1f} | {won} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sizes", default="8")
    parser.add_argument("--stages", default="partition,order,placer")
    parser.add_argument("--each", action="store_true", help="also print every plan")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    stages = [f"--{stage}" for stage in arguments.stages.split(",")]
    methods = ["auto", *(f"{stage} {name}" for stage in stages for name in STAGES[stage])]
    points = {
        f"{row['file']} at {size} MiB": [*model_words(row), "--vtcm", size]
        for row in listed_models(arguments.words)
        for size in arguments.sizes.split(",")
    }

    def plan_all(name: str) -> Results:
        results = {method: plan(points[name], method) for method in methods}
        if arguments.each:
            print(name, *(f"\n  {method:22}{result}" for method, result in results.items()), flush=True)
        return results

    with ThreadPoolExecutor(arguments.jobs) as pool:
        models = list(pool.map(plan_all, points))
    print(f"{len(models)} plans by each method\n")
    print("| method | traffic | its range | traffic / bound | time on the chip | CPU s in all | longest | wins |")
    print("| --- |" + " --: |" * 7)
    print(*(table_row(method, models) for method in methods), sep="\n")
    missed = [
        f"{name}: {method} moves {result.traffic / results['auto'].traffic:.3f} of auto's"
        for name, results in zip(points, models, strict=True)
        for method, result in results.items()
        if results["auto"].traffic > 1.01 * result.traffic
    ]
    print("", *(missed or ["auto is within 1% of the least traffic on every model"]), sep="\n")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
