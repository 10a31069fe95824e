"""Draws cases: an operator, an opset that has it, a type that its schema allows there, and a chip."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from schema_case import CODES, Case, forms_of
from schema_recipes import RECIPES

OPSETS = (11, 13, 14, 16, 17, 17, 18, 19, 20, 21, 21, 22, 23, 24)
WEIGHTS = {"float32": 8, "float16": 2, "q8": 4, "q16": 3, "s8": 1, "int32": 1.5, "int64": 1.5}
RARE = 0.3


@dataclass(frozen=True)
class Drawn:
    name: str
    soc: str
    model: onnx.ModelProto


@cache
def runtime_schemas() -> dict[str, Any]:
    return {f"{s.domain}.{s.name}".lstrip("."): s for s in runtime.get_all_operator_schema()}


def schema_of(operator: str, opset: int) -> Any:
    if "." in operator or not onnx.defs.has(operator):
        schema = runtime_schemas()[operator]
        inputs = [type("Formal", (), {"type_str": one.typeStr}) for one in schema.inputs]
        fields = {name: getattr(schema, name) for name in ("attributes", "max_input", "type_constraints")}
        return type("Schema", (), fields | {"inputs": inputs})
    return onnx.defs.get_schema(operator, opset) if onnx.defs.has(operator, opset) else None


def draw(seed: str, operator: str | None = None, form: str | None = None) -> Drawn | None:
    """Nothing if ONNX Runtime cannot run the case on the CPU."""
    rng = random.Random(seed)
    operator, opset = operator or rng.choice(sorted(RECIPES)), rng.choice(OPSETS)
    if (schema := schema_of(operator, opset)) is None:
        return None
    forms = forms_of(schema, int(operator == "Where"))
    if form not in (None, *forms):
        return None
    form = form or rng.choices(forms, [WEIGHTS.get(one, RARE) for one in forms])[0]
    case = Case(rng, operator, schema, opset, form)
    RECIPES[operator](case)
    try:
        model = case.finished()
    except Exception:  # noqa: BLE001 - ONNX Runtime's exceptions share no narrower base.
        return None
    soc = "qcs6490" if form in CODES and rng.random() < 0.4 else "sm8650"
    return Drawn(f"{operator.replace('com.microsoft.', 'ms')}_{form}_{seed}", soc, model)


def cases(seed: int) -> Iterator[Drawn]:
    """Without end."""
    number = 0
    while True:
        number += 1
        if drawn := draw(f"{seed}-{number}"):
            yield drawn
