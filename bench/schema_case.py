"""A small random network around one operator, with the opset, types and attributes that its schema allows."""

import math
import random
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

T = TypeVar("T")
Shape = Sequence[int]

CODES = {"q8": "uint8", "s8": "int8", "q16": "uint16"}
PLAIN_TYPES = {"float": "float32", "float16": "float16", "double": "float64", "bool": "bool"} | {
    name: name for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64")
}
MICROSOFT = "com.microsoft"


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def forms_of(schema: Any, operand: int) -> list[str]:
    """The types that this operand may have, and the quantised forms if it may be a float."""
    formal = schema.inputs[operand].type_str
    allowed = {one.type_param_str: one.allowed_type_strs for one in schema.type_constraints}.get(formal, [formal])
    types = [dtype for name, dtype in PLAIN_TYPES.items() if f"tensor({name})" in allowed]
    return types + list(CODES) * ("float32" in types)


class Case:
    """Layers that the NPU takes stand before and after the operator, so that a fallback is told from a failure."""

    def __init__(self, rng: random.Random, operator: str, schema: Any, opset: int, form: str) -> None:
        self.rng, self.operator, self.schema, self.opset, self.form = rng, operator, schema, opset, form
        self.codes = CODES.get(form)
        self.dtype = "float32" if self.codes else form
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.feeds: dict[str, Any] = {}
        self.results: list[str] = []
        self.one_scale = self.chance(0.7)
        self.values = np.random.default_rng(rng.getrandbits(32))

    def pick(self, *options: T) -> T:
        return self.rng.choice(options)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def rarely(self, usual: T, *others: T) -> T:
        return self.pick(*others) if self.chance(0.2) else usual

    def shape(self, least: int = 1, most: int = 6) -> list[int]:
        rank = self.pick(*(rank for rank in (0, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5, 6) if least <= rank <= most))
        return [self.pick(1, 1, 2) if axis == 0 and rank > 2 else self.pick(2, 3, 4, 6, 8) for axis in range(rank)]

    def image(self, *spatial_ranks: int) -> list[int]:
        extents = [self.pick(6, 8, 9, 12) for _ in range(self.pick(*spatial_ranks))]
        return [self.pick(1, 1, 2), self.pick(4, 8), *extents]

    def axis(self, shape: Shape) -> int:
        return self.pick(-1, self.rng.randrange(-len(shape), len(shape)))

    def random(self, shape: Shape, dtype: str) -> Any:
        if "float" in dtype:
            return self.values.uniform(0.1, 0.9, shape).astype(dtype)
        return self.values.integers(0 if dtype == "bool" else 1, 2 if dtype == "bool" else 4, shape).astype(dtype)

    def node(self, operator: str, *operands: str, results: int = 1, **attributes: Any) -> list[str]:
        names = [f"{operator.split('.')[-1]}_{len(self.nodes)}_{i}" for i in range(results)]
        domain, _, kind = operator.rpartition(".")
        while operands and not operands[-1]:
            operands = operands[:-1]
        self.nodes.append(helper.make_node(kind, operands, names, names[0][:-2], domain=domain, **attributes))
        return names

    def op(self, operator: str, *operands: str, **attributes: Any) -> str:
        """A step beside the operator under test, with a real result."""
        return self.rounded(self.node(operator, *operands, **attributes)[0])

    def constant(self, values: Any, dtype: str = "int64") -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(values, dtype), f"weight_{len(self.weights)}"))
        return str(self.weights[-1].name)

    def input(self, values: Any, dtype: str = "int64") -> str:
        self.feeds[name := f"input_{len(self.feeds)}"] = np.asarray(values, dtype)
        return name

    def setting(self, values: Any, dtype: str = "int64", varies: float = 0.1) -> str:
        """An operand that is usually a constant."""
        return self.input(values, dtype) if self.chance(varies) else self.constant(values, dtype)

    def coding(self, operator: str, *operands: str, **attributes: Any) -> str:
        wide = self.form == "q16" and self.opset < 21
        return self.node(f"{MICROSOFT}.{operator}" if wide else operator, *operands, **attributes)[0]

    def rounded(self, name: str) -> str:
        if not self.codes:
            return name
        scale = (1 if self.one_scale else self.rng.uniform(1, 2)) / 2 ** (4 if "8" in self.codes else 12)
        grid = [self.constant(scale, "float32"), self.constant(np.iinfo(self.codes).max // 2 + 1, self.codes)]
        return self.coding("DequantizeLinear", self.coding("QuantizeLinear", name, *grid), *grid)

    def weight(self, shape: Shape, codes: str | None = None, axis: int | None = None) -> str:
        """In a quantised network it has these codes, or else those of the activations."""
        if not self.codes:
            return self.constant(self.random(shape, self.dtype), self.dtype)
        codes, scales = codes or self.codes, [] if axis is None else [shape[axis]]
        zero = np.full(scales, np.iinfo(codes).max // 2 + 1 if codes.startswith("u") else 0)
        grid = [self.constant(np.full(scales, 0.05), "float32"), self.constant(zero, codes)]
        along = {} if axis is None else {"axis": axis}
        return self.coding(
            "DequantizeLinear", self.constant(self.random(shape, codes) + zero.max(), codes), *grid, **along
        )

    def matrix(self, shape: Shape, channel_axis: int) -> str:
        """The weights of a product, in one of the formats that quantisers write."""
        wide = ["int16", "uint16"] if self.opset >= 21 else ["int8"]
        axis = self.pick(None, channel_axis, self.rarely(channel_axis, self.rng.randrange(len(shape))))
        return self.weight(
            shape, self.rarely(self.pick("int8", "int8", "uint8"), *wide), axis if self.opset >= 13 else None
        )

    def data(self, shape: Shape, dtype: str | None = None) -> str:
        """A tensor that the network computes, or an input if it is no float."""
        dtype = dtype or self.dtype
        if dtype != self.dtype or dtype not in ("float32", "float16"):
            return self.input(self.random(shape, dtype), dtype)
        rows = list(shape) if 2 <= len(shape) <= 4 else [1, math.prod(shape)]
        start = self.rounded(self.input(self.random([*rows[:-1], 4], dtype) / 2, dtype))
        made = self.op("MatMul", start, self.weight([4, rows[-1]], "int8"))
        return made if rows == list(shape) else self.op("Reshape", made, self.constant(shape))

    def operand(self, shape: Shape, varies: float = 0.5, codes: str | None = None) -> str:
        return self.data(shape) if self.chance(varies) else self.weight(shape, codes)

    def apply(self, *operands: str, results: int = 1, **attributes: Any) -> None:
        """Adds the operator under test, with those operands and attributes that it has in this opset."""
        known = {key: value for key, value in attributes.items() if value is not None and key in self.schema.attributes}
        self.results = self.node(self.operator, *operands[: self.schema.max_input], results=results, **known)

    def model(self, outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
        inputs = [helper.make_tensor_value_info(name, element_type(x.dtype), x.shape) for name, x in self.feeds.items()]
        graph = helper.make_graph(self.nodes, "case", inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def run(self, names: list[str]) -> list[Any]:
        """On the CPU. It raises if the case is not a valid model."""
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        model = self.model([onnx.ValueInfoProto(name=name) for name in names]).SerializeToString()
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return list(session.run(None, self.feeds))

    def last_layer(self, name: str, shape: Shape) -> str:
        if not 2 <= len(shape) <= 4:
            name, shape = self.op("Reshape", name, self.constant([1, -1])), [1, math.prod(shape)]
        return self.op("MatMul", name, self.weight([shape[-1], 4], "int8"))

    def finished(self) -> onnx.ModelProto:
        """Half of the cases declare the shapes of all their tensors, as some exporters do."""
        outputs = []
        for name, value in zip(self.results, self.run(self.results), strict=True):
            real = value.dtype == self.dtype and self.dtype in ("float32", "float16") and value.size > 0
            outputs.append(self.last_layer(self.rounded(name), value.shape) if real else name)
        if not any(node.op_type == "MatMul" and node.output[0] not in self.results for node in self.nodes):
            self.dtype = "float32"
            outputs.append(self.data([2, 8]))
        ports = [
            helper.make_tensor_value_info(name, element_type(value.dtype), [None] * value.ndim)
            for name, value in zip(outputs, self.run(outputs), strict=True)
        ]
        model = onnx.shape_inference.infer_shapes(self.model(ports))
        if self.chance(0.5):
            del model.graph.value_info[:]
        return model
