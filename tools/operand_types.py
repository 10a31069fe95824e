"""Prints src/rewrite/network/operand_types.toml, from the schemas of the onnx and onnxruntime that are installed."""

import string
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import onnx.defs
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

HEADER = """\
# The types that each operator allows its operands, by the schemas of onnx {onnx} and ONNX Runtime {runtime}.
# Generated: python tools/operand_types.py > src/rewrite/network/operand_types.toml
#
# `Clip = {{ 1 = "a2 >a", 11 = "a2 a2? a2? >a" }}` gives the operands from opset 1, and from opset 11. Those with one
# letter have one type, which is in the list with that number. "?" marks one that may be left out, "..." repeats the
# last, "*" stands for any further operands, and ">a" gives the first result that letter's type. What any opset allows
# is allowed in all.
"""
# What a schema calls a type, and what hexfit does, where they differ.
NAMES = {
    "float": "float32",
    "double": "float64",
    "float8e4m3fn": "float8_e4m3fn",
    "float8e4m3fnuz": "float8_e4m3fnuz",
    "float8e5m2": "float8_e5m2",
    "float8e5m2fnuz": "float8_e5m2fnuz",
    "float8e8m0": "float8_e8m0fnu",
    "float4e2m1": "float4_e2m1fn",
}

Operand = tuple[str, set[str]]  # Its letter, and its types.


def variable_of(formal: Any) -> str:
    """The two libraries spell a few fields apart."""
    return str(formal.type_str if hasattr(formal, "type_str") else formal.typeStr)


def operands(schema: Any) -> tuple[list[Operand], list[str]]:
    """Those whose types a schema ties down, and the words that follow them."""
    found: list[Operand] = []
    ending = []
    letters: dict[str, str] = {}
    for position, formal in enumerate(schema.inputs):
        if formal.option.name == "Variadic":
            if not (formal.is_homogeneous if hasattr(formal, "is_homogeneous") else formal.isHomogeneous):
                ending.append("*")
                break
            ending.append("...")
        key = str(position) if "(" in variable_of(formal) else variable_of(formal)
        tensors = {kind[len("tensor(") : -1] for kind in formal.types if kind.startswith("tensor(")}
        letter = letters.setdefault(key, string.ascii_lowercase[len(letters)])
        found.append((letter, {NAMES.get(kind, kind) for kind in tensors}))
    if schema.outputs and variable_of(schema.outputs[0]) in letters:
        ending.append(">" + letters[variable_of(schema.outputs[0])])
    return found, ending


def schemas() -> dict[str, list[Any]]:
    """Each operator's, oldest first. ONNX Runtime adds its own domain, and a few operators to ONNX's."""
    found = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain:
            found[schema.name].append(schema)
    standard = set(found)
    for schema in get_all_operator_schema():
        if schema.domain == "com.microsoft" or not (schema.domain or schema.name in standard):
            found[f"{schema.domain}.{schema.name}".lstrip(".")].append(schema)
    return {name: sorted(found[name], key=lambda schema: schema.since_version) for name in sorted(found)}


def signatures(history: list[Any]) -> Iterator[tuple[int, list[tuple[str, set[str], bool]], list[str]]]:
    """One for each opset that changes which operands share a type. It says of each operand if it is optional."""
    allowed: dict[str, set[str]] = defaultdict(set)
    optional = {formal.name for schema in history for formal in schema.inputs if formal.option.name == "Optional"}
    for schema in history:
        for formal, (_, types) in zip(schema.inputs, operands(schema)[0], strict=False):
            allowed[formal.name] |= types
    before = None
    for schema in history:
        found, ending = operands(schema)
        widened = [
            (letter, allowed[formal.name], formal.name in optional)
            for formal, (letter, _) in zip(schema.inputs, found, strict=False)
        ]
        if (widened, ending) != before:
            yield schema.since_version, widened, ending
        before = widened, ending


def main() -> None:
    lists: dict[str, int] = {}
    rows = []
    for name, history in schemas().items():
        entries = []
        for since, found, ending in signatures(history):
            words = [
                letter + str(lists.setdefault(" ".join(sorted(types)), len(lists))) + "?" * optional
                for letter, types, optional in found
            ]
            entries.append(f'{since} = "{" ".join(words + ending)}"')
        key = f'"{name}"' if "." in name else name
        rows.append(f"{key} = {{ {', '.join(entries)} }}")
    print(HEADER.format(onnx=onnx.__version__, runtime=onnxruntime.__version__))
    print(f"newest_opset = {onnx.defs.onnx_opset_version()}")
    print("\n[types]", *(f'{number} = "{types}"' for types, number in lists.items()), sep="\n")
    print("\n[operators]", *rows, sep="\n")


if __name__ == "__main__":
    main()
