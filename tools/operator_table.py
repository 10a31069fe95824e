"""Prints docs/operators.md: what the binary translates, against the operators that the onnx package defines."""

import json
import subprocess
import sys
import textwrap
from collections.abc import Iterable

import onnx.defs

INTRODUCTION = """\
# Operators

`hexfit operators` lists the ONNX operators that hexfit can plan. Any other makes the answer incomplete (exit code 3),
and is named. This page is generated: `./dev python tools/operator_table.py build/release/hexfit > docs/operators.md`.

How operators are tested, what they assume and how to add one is in [adding-an-operator.md](adding-an-operator.md).
"""


def listing(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(sorted(names, key=str.lower)), width=120)


def page(supported: set[str]) -> str:
    defined = {f"{s.domain}.{s.name}" if s.domain else s.name for s in onnx.defs.get_all_schemas()}
    standard = {name for name in defined if "." not in name}
    sections = {
        "Standard ONNX": supported & standard,
        "Retired or unofficial, in the default domain": {name for name in supported - standard if "." not in name},
        "Other domains": {name for name in supported if "." in name},
        "Left out of standard ONNX": standard - supported,
        "Left out of ONNX's other domains": defined - standard - supported,
    }
    return INTRODUCTION + "".join(
        f"\n## {title} ({len(names)})\n\n{listing(names)}\n" for title, names in sections.items()
    )


def main(binary: str) -> None:
    answer = subprocess.run([binary, "operators", "--json"], capture_output=True, check=True)
    print(page(set(json.loads(answer.stdout)["operators"])), end="")


if __name__ == "__main__":
    main(sys.argv[1])
