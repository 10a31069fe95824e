"""Models of any size for the benchmarks. Their weights are absent, so the files stay small."""

import json
from pathlib import Path
from typing import Any

from running import ROOT

# Hidden size, MLP size, heads and KV heads.
WIDTHS = {"70B": (8192, 28672, 64, 8), "1B": (2048, 8192, 32, 8)}


def decoder(folder: Path, width: str, layers: int) -> Path:
    keys = ("hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads")
    config = {"model_type": "llama", "num_hidden_layers": layers, "vocab_size": 128256}
    path = folder / f"decoder-{width}-{layers}.json"
    path.write_text(json.dumps(config | dict(zip(keys, WIDTHS[width], strict=True))))
    return path


def unet(folder: Path, height: int, width: int) -> Path:
    import onnx

    model = onnx.load(ROOT / "examples" / "unet_512.onnx", load_external_data=False)
    del model.graph.value_info[:]
    for port in (*model.graph.input, *model.graph.output):
        dims = port.type.tensor_type.shape.dim
        dims[2].dim_value, dims[3].dim_value = height, width
    path = folder / f"unet-{height}x{width}.onnx"
    path.write_bytes(model.SerializeToString())
    return path


class Network:
    """`net.op("Relu", x)` adds a node, and returns the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.weights: list[Any] = []

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        from onnx import helper

        self.nodes.append(helper.make_node(kind, inputs, [f"t{len(self.nodes)}"], **attributes))
        return f"t{len(self.nodes) - 1}"

    def weight(self, *dims: int) -> str:
        from onnx import TensorProto

        name = f"w{len(self.weights)}"
        self.weights.append(
            TensorProto(name=name, data_type=TensorProto.FLOAT, dims=dims, data_location=TensorProto.EXTERNAL)
        )
        self.weights[-1].external_data.add(key="location", value=name)
        return name

    def conv(self, x: str, before: int, after: int, size: int, group: int = 1) -> str:
        weight = self.weight(after, before // group, size, size)
        return self.op("Relu", self.op("Conv", x, weight, pads=[size // 2] * 4, group=group))

    def rows(self, x: str, first: int, last: int, axis: int = 0) -> str:
        return self.op("Slice", x, *(self.op("Constant", value_ints=[value]) for value in (first, last, axis)))

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, self.op("Constant", value_ints=shape))

    def save(self, path: Path, shape: list[int], result: str) -> Path:
        """The input is called x."""
        from onnx import TensorProto, helper

        ports = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, dims)]
            for name, dims in (("x", shape), (result, None))
        ]
        graph = helper.make_graph(self.nodes, path.stem, ports[0], ports[1], self.weights)
        path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]).SerializeToString())
        return path


def residual_cnn(folder: Path, blocks: int, height: int, width: int) -> Path:
    """Bottlenecks of 128, 32 and 128 channels."""
    net = Network()
    x = net.conv("x", 3, 128, 3)
    for _ in range(blocks):
        x = net.op("Add", x, net.conv(net.conv(net.conv(x, 128, 32, 1), 32, 32, 3), 32, 128, 1))
    return net.save(folder / f"residual-{blocks}-{height}x{width}.onnx", [1, 3, height, width], net.conv(x, 128, 8, 1))


def inverted_cnn(folder: Path, blocks: int, side: int) -> Path:
    """Depthwise convolutions on 144 channels, between layers of 24."""
    net = Network()
    x = net.conv("x", 3, 24, 3)
    for _ in range(blocks):
        x = net.op("Add", x, net.conv(net.conv(net.conv(x, 24, 144, 1), 144, 144, 3, 144), 144, 24, 1))
    return net.save(folder / f"inverted-{blocks}-{side}.onnx", [1, 3, side, side], x)


def encoder(folder: Path, layers: int, tokens: int, heads: int = 8) -> Path:
    net, x, width = Network(), "x", 64 * heads

    def linear(t: str, before: int = width, after: int = width) -> str:
        return net.op("MatMul", t, net.weight(before, after))

    for _ in range(layers):
        h = net.op("LayerNormalization", x, net.weight(width))
        q, keys, v = (
            net.op("Transpose", net.reshape(linear(h), 1, tokens, heads, 64), perm=order)
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        y = net.op("MatMul", net.op("Softmax", net.op("MatMul", q, keys)), v)
        x = net.op("Add", x, linear(net.reshape(net.op("Transpose", y, perm=[0, 2, 1, 3]), 1, tokens, width)))
        h = net.op("Gelu", linear(net.op("LayerNormalization", x, net.weight(width)), after=4 * width))
        x = net.op("Add", x, linear(h, before=4 * width))
    return net.save(folder / f"encoder-{layers}-{tokens}.onnx", [1, tokens, width], x)


def wide_concat(folder: Path, parts: int) -> Path:
    """Lookups in many tables, as a recommender has them, joined for one product."""
    net = Network()
    ids = net.op("Cast", "x", to=7)
    rows = [net.op("Gather", net.weight(1000, 16), ids) for _ in range(parts)]
    y = net.op("MatMul", net.op("Concat", *rows, axis=1), net.weight(16 * parts, 8))
    return net.save(folder / f"concat-{parts}.onnx", [64], y)


def long_loop(folder: Path, trips: int) -> Path:
    """Each trip is a layer with the same weights, and gives one row of the result."""
    from onnx import ValueInfoProto, helper

    net = Network()
    steps = [("MatMul", ["h", net.weight(64, 64)], "product"), ("Tanh", ["product"], "next"), ("Neg", ["next"], "row")]
    ins, outs = ([ValueInfoProto(name=name) for name in names] for names in (["i", "go", "h"], ["go", "next", "row"]))
    body = helper.make_graph([helper.make_node(kind, reads, [made]) for kind, reads, made in steps], "body", ins, outs)
    count = net.op("Constant", value_int=trips)
    net.nodes.append(helper.make_node("Loop", [count, "", "x"], ["last", "rows"], body=body))
    return net.save(folder / f"loop-{trips}.onnx", [1, 64], "rows")


def parallel_branches(folder: Path, branches: int) -> Path:
    net = Network()
    x = net.conv("x", 3, 32, 3)
    y = net.op("Sum", *(net.conv(net.conv(x, 32, 32, 3), 32, 32, 1) for _ in range(branches)))
    return net.save(folder / f"branches-{branches}.onnx", [1, 3, 64, 64], y)


def unrolled_lstm(folder: Path, steps: int, width: int = 256) -> Path:
    net = Network()
    weights = net.weight(width, 4 * width), net.weight(width, 4 * width)
    hidden, memory, results = net.weight(1, width), net.weight(1, width), []
    for step in range(steps):
        products = (
            net.op("MatMul", *pair) for pair in zip((net.rows("x", step, step + 1), hidden), weights, strict=True)
        )
        gates = net.op("Add", *products)
        i, f, o, g = (net.rows(gates, k * width, (k + 1) * width, 1) for k in range(4))
        kept = net.op("Mul", net.op("Sigmoid", f), memory)
        memory = net.op("Add", kept, net.op("Mul", net.op("Sigmoid", i), net.op("Tanh", g)))
        hidden = net.op("Mul", net.op("Sigmoid", o), net.op("Tanh", memory))
        results.append(hidden)
    return net.save(folder / f"lstm-{steps}.onnx", [steps, width], net.op("Concat", *results, axis=0))
