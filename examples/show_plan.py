"""Prints a saved plan, step by step: python show_plan.py PLAN.json. docs/files.md describes the file."""

import json
import sys
from itertools import accumulate
from pathlib import Path

BUFFERS = ["{}[{}]", "sums of {}[{}]", "scratch of {}", "rows of {}"]
TRANSFERS = ["load", "gather", "fill", "store", "spill", "move"]


def column(packed):
    if isinstance(packed, list):
        return packed
    runs = [entry if isinstance(entry, list) else [entry, 1] for entry in packed["differences"]]
    return list(accumulate(difference * packed["unit"] for difference, count in runs for _ in range(count)))


def rows(table):
    return [dict(zip(table, values, strict=True)) for values in zip(*map(column, table.values()), strict=True)]


plan = json.loads(Path(sys.argv[1]).read_text())
names = [tensor["name"] for tensor in plan["tensors"]]
stays, transfers = rows(plan["stays"]), rows(plan["transfers"])
buffers = [BUFFERS[stay["kind"]].format(names[stay["tensor"]], stay["cell"]) for stay in stays]
print("step  task    new buffers, each at its address in KiB      transfers that start")
for number, step in enumerate([*rows(plan["steps"]), None]):
    task = f"{names[step['kernel']]}[{step['cell']}]" if step else "end"
    placed = [f"{name} {stay['address'] // 1024}" for name, stay in zip(buffers, stays) if stay["first"] == number]
    started = [f"{TRANSFERS[one['kind']]} {buffers[one['stay']]}" for one in transfers if one["issue"] == number]
    print(f"{number:4}  {task:7} {', '.join(placed):44} {', '.join(started)}".rstrip())
