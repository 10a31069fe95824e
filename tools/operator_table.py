"""Prints docs/operators.md: the rules of what stays on the NPU, and what the binary translates."""

import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx.defs
import tomllib

RULES = Path(__file__).resolve().parents[1] / "src" / "qualcomm" / "support" / "operators.toml"
TYPES = {"float": "float", "q8": "uint8 codes", "s8": "int8 codes", "q16": "16-bit codes"}
OUTCOMES = {"provider": "CPU", "backend": "CPU", "compile": "fails", "session": "fails"}

Table = dict[str, Any]

INTRODUCTION = """\
# Operators

Two questions have two lists: [whether the NPU takes a node](#on-the-npu), and [whether hexfit can plan it](#in-hexfit).
This page is generated: `./dev python tools/operator_table.py build/release/hexfit > docs/operators.md`.

## On the NPU

These are the rules of [operators.toml](../src/qualcomm/support/operators.toml), for {release}, as of {as_of}.
[deployment.md](deployment.md) says how they are applied, and [accuracy.md](accuracy.md) how often they are right.

### Types and ranks

The provider builds these operators, and leaves any other to the CPU. A number is the highest rank for that type.
Codes are those between DequantizeLinear and QuantizeLinear; where they have no entry, the operator runs in float.

| operators | float | uint8 codes | int8 codes | 16-bit codes | other types |
| --- | --: | --: | --: | --: | --- |
{built}

### Limits

The first that applies to a node counts. "CPU" is a fallback, and "fails" means that there is no compiled model. A
[repair](repairs.md) marked "some" depends on the chip or on the node; the warning says whether it applies.

| operators | when | why | outcome | repair |
| --- | --- | --- | --- | --- |
{limits}

## In hexfit

`hexfit operators` lists the ONNX operators that hexfit can plan. Any other makes the answer incomplete (exit code 3),
and is named. [models.md](models.md#what-is-assumed-of-some-operators) says what is assumed of some, and
[contributing.md](contributing.md#adding-an-operator) how to add one.
"""


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def built_row(group: Table) -> str:
    ranks = group.get("ranks", {})
    others = ", ".join(f"{name} {rank}" for name, rank in ranks.items() if name not in TYPES)
    cells = ["no" if ranks.get(name) == 0 else ranks.get(name, "") for name in TYPES]
    return row(", ".join(group["operators"]), *cells, others if ranks else "any")


def values(test: Any) -> str:
    return "/".join(json.dumps(value).strip('"') or '""' for value in (test if isinstance(test, list) else [test]))


def tests(test: Any, fact: str = "") -> list[str]:
    if not isinstance(test, dict):
        return [f"{fact} = {values(test)}"]
    signs = {"not": "!=", "above": ">", "below": "<"}
    if test.keys() & signs.keys():
        return [f"{fact} {signs[key]} {values(value)}" for key, value in test.items()]
    return [one for key, inner in test.items() for one in tests(inner, f"{fact}.{key}" if fact else key)]


def condition(limit: Table) -> str:
    when, *unless = (", ".join(tests(table)) for table in [limit["when"], *limit.get("unless", [])])
    return "; unless ".join([f"`{when}`" if when else "always", *(f"`{one}`" for one in unless)])


def limit_row(limit: Table, channel_last: set[str]) -> str:
    operators, stage = limit.get("operators", ["any"]), limit.get("stage", "provider")
    stopping = sorted(channel_last.intersection(operators)) if stage == "backend" else []
    outcome = "fails" if len(stopping) == len(operators) else OUTCOMES[stage]
    if 0 < len(stopping) < len(operators):
        outcome += f"; fails for {', '.join(stopping)}"
    repair = "yes" if limit.get("repaired") is True else "some" if "repaired" in limit else ""
    cause = re.sub(r"\{(.+?)\}", r"`\1`", limit["cause"])
    return row(", ".join(operators), condition(limit), cause, outcome, repair)


def rules_part() -> str:
    rules = tomllib.loads(RULES.read_text(encoding="utf-8"))
    channel_last = set(rules["lists"]["channel_last"])
    return INTRODUCTION.format(
        release=rules["release"],
        as_of=rules["as_of"],
        built="\n".join(map(built_row, rules["built"])),
        limits="\n".join(limit_row(limit, channel_last) for limit in rules["limit"]),
    )


def listing(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(sorted(names, key=str.lower)), width=120)


def translators_part(supported: set[str]) -> str:
    defined = {f"{s.domain}.{s.name}" if s.domain else s.name for s in onnx.defs.get_all_schemas()}
    standard = {name for name in defined if "." not in name}
    sections = {
        "Standard ONNX": supported & standard,
        "Retired or unofficial, in the default domain": {name for name in supported - standard if "." not in name},
        "Other domains": {name for name in supported if "." in name},
        "Left out of standard ONNX": standard - supported,
        "Left out of ONNX's other domains": defined - standard - supported,
    }
    return "".join(f"\n### {title} ({len(names)})\n\n{listing(names)}\n" for title, names in sections.items())


def main(binary: str) -> None:
    answer = subprocess.run([binary, "operators", "--json"], capture_output=True, check=True)
    print(rules_part() + translators_part(set(json.loads(answer.stdout)["operators"])), end="")


if __name__ == "__main__":
    main(sys.argv[1])
