"""Graphs of transformer parts in the forms that exporters give them, and helpers to judge them."""

import numpy as np
import onnx
from graphs import Builder
from onnx import helper
from support import hexfit_json, saved

PATTERNS = ("attention_blocks", "rope_applications", "kv_cache_tensors", "moe_blocks")


def ints(*values):
    return np.array(values, np.int64)


def patterns(model, folder, *options):
    """The counts that are not zero."""
    counts = hexfit_json("inspect", saved(model, folder), *options)["patterns"]
    return {name: counts[name] for name in PATTERNS if counts[name]}


def scrambled(model):
    """The same model with no name left that says anything; the names of dimensions stay."""
    names = {"": ""}

    def rename(name):
        return names.setdefault(name, f"t{len(names) * 7919 % 1000003}")

    graph = model.graph
    for item in [*graph.input, *graph.output, *graph.initializer, *graph.value_info]:
        item.name = rename(item.name)
    for number, node in enumerate(graph.node):
        node.name = f"n{number}"
        node.input[:] = [rename(name) for name in node.input]
        node.output[:] = [rename(name) for name in node.output]
    return model


class Parts(Builder):
    def cut(self, x, start, end, axis=-1, step=1):
        return self.op("Slice", x, ints(start), ints(end), ints(axis), ints(step))

    def reshape(self, x, *shape):
        return self.op("Reshape", x, ints(*shape))

    def times(self, x, number):
        return self.op("Mul", x, np.float32(number))

    def many(self, op_type, inputs, outputs, **attributes):
        """A node with several outputs, given by name; "" leaves one out."""
        self.op(op_type, *inputs, **attributes)
        self.nodes[-1].output[:] = outputs
        return [name for name in outputs if name]

    def untyped(self, *outputs):
        """A model for operators whose shapes ONNX cannot infer. The outputs are float32."""
        ports = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "graph", self.inputs, ports, self.weights)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def attention(self, q, k, v, adjust=lambda scores: scores):
        rank = len(self.shape(k))
        keys = self.op("Transpose", k, perm=[*range(rank - 2), rank - 1, rank - 2])
        return self.op("MatMul", self.op("Softmax", adjust(self.op("MatMul", q, keys)), axis=-1), v)
