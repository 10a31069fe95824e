"""Layers as exporters write them, for the tests of `optimize`."""

import numpy as np
import onnx
from graphs import Builder
from onnx import helper
from support import random_inputs

F = np.float32


class Blocks(Builder):
    def __init__(self, seed=0, opset=17):
        super().__init__(seed, opset)

    def reshape(self, x, *shape):
        return self.op("Reshape", x, np.array(shape))

    def turn(self, x, *perm):
        return self.op("Transpose", x, perm=perm)

    def slice(self, x, axis, start, stop):
        return self.op("Slice", x, [start], [stop], [axis])

    def split(self, x, axis, *sizes):
        names = [f"Split{len(self.nodes)}_{i}" for i in range(len(sizes))]
        self.nodes.append(helper.make_node("Split", [x, self.constant(sizes)], names, names[0] + "_node", axis=axis))
        return names

    def linear(self, x, width, out, bias=True):
        y = self.op("MatMul", x, self.random(width, out, fan_in=width))
        return self.op("Add", self.random(out), y) if bias else y

    def conv(self, x, channels, out, size=3, group=1, **attributes):
        weight = self.random(out, channels // group, size, size, fan_in=channels // group * size * size)
        return self.op("Conv", x, weight, self.random(out), group=group, **{"pads": [size // 2] * 4, **attributes})

    def norm(self, x, width):
        return self.op("LayerNormalization", x, self.random(width), self.random(width))

    def gelu(self, x):
        gate = self.op("Add", self.op("Erf", self.op("Div", x, F(2**0.5))), F(1))
        return self.op("Mul", self.op("Mul", x, gate), F(0.5))

    def heads(self, x, tokens, count, size):
        return self.turn(self.reshape(x, -1, tokens, count, size), 0, 2, 1, 3)

    def attend(self, q, k, v, mask=None, guard=False):
        scores = self.op("Mul", self.op("MatMul", q, self.turn(k, 0, 1, 3, 2)), F(0.25))
        weights = self.op("Softmax", self.op("Add", scores, mask) if mask else scores, axis=-1)
        weights = self.op("Where", self.op("IsNaN", weights), F(0), weights) if guard else weights
        return self.op("MatMul", weights, v)

    def mask(self, keys, low=-np.inf):
        seen = self.op("Cast", self.input("mask", [1, keys], np.int64), to=onnx.TensorProto.BOOL)
        return self.op("Where", self.reshape(seen, 1, 1, 1, keys), F(0), F(low))

    def rope(self, x, cos, sin, size):
        turned = self.op(
            "Concat", self.op("Neg", self.slice(x, 3, size // 2, size)), self.slice(x, 3, 0, size // 2), axis=3
        )
        return self.op("Add", self.op("Mul", x, cos), self.op("Mul", turned, sin))

    def repeat(self, x, groups, copies, keys, size):
        wide = self.op("Expand", self.op("Unsqueeze", x, [2]), [1, groups, copies, keys, size])
        return self.reshape(wide, 1, groups * copies, keys, size)


def encoder(tokens=40, heads=2, size=32, layers=1, batch=1, packed=False, masked=False, keep=None, seed=0):
    """`keep` is the one token whose result comes out."""
    b, width = Blocks(seed), heads * size
    x, mask = b.input("x", [batch, tokens, width]), b.mask(tokens, -100) if masked else None
    for _ in range(layers):
        h = b.norm(x, width)
        if packed:
            qkv = b.turn(b.reshape(b.linear(h, width, 3 * width), batch, tokens, 3, heads, size), 2, 0, 3, 1, 4)
            q, k, v = (b.op("Gather", qkv, np.int64(i), axis=0) for i in range(3))
        else:
            q, k, v = (b.heads(b.linear(h, width, width), tokens, heads, size) for _ in range(3))
        y = b.reshape(b.turn(b.attend(q, k, v, mask), 0, 2, 1, 3), batch, tokens, width)
        x = b.op("Add", x, b.linear(y, width, width))
        x = b.op("Add", x, b.linear(b.gelu(b.linear(b.norm(x, width), width, 2 * width)), 2 * width, width))
    return b.model(x if keep is None else b.op("Gather", x, np.int64(keep), axis=1))


def decoder(tokens=4, past=12, groups=2, copies=3, size=8, vocabulary=50, guard=False, repeat=Blocks.repeat):
    b, heads, keys = Blocks(), groups * copies, past + tokens
    width = heads * size
    x = b.op("Gather", b.random(vocabulary, width), b.input("ids", [1, tokens], np.int64))
    causal = np.triu(np.full([tokens, keys], -np.inf, F), past + 1)
    mask = b.op("Add", b.mask(keys), causal)
    cos, sin = (b.input(name, [1, 1, tokens, size]) for name in ("cos", "sin"))
    q, k, v = (b.heads(b.linear(x, width, n * size, bias=False), tokens, n, size) for n in (heads, groups, groups))
    new = {"keys": b.rope(k, cos, sin, size), "values": v}
    caches = [b.op("Concat", b.input(name, [1, groups, past, size]), rows, axis=2) for name, rows in new.items()]
    y = b.attend(b.rope(q, cos, sin, size), *(repeat(b, t, groups, copies, keys, size) for t in caches), mask, guard)
    x = b.op("Add", x, b.linear(b.reshape(b.turn(y, 0, 2, 1, 3), 1, tokens, width), width, width))
    return b.model(b.linear(b.norm(x, width), width, vocabulary, bias=False), *caches)


def padded_inputs(model, folder, seed=0):
    """Random inputs whose mask hides the second key and the last two."""
    onnx.save(model, folder / "for_inputs.onnx")
    inputs = random_inputs(folder / "for_inputs.onnx", seed=seed)
    if "mask" in inputs:
        inputs["mask"][...] = 1
        inputs["mask"][:, [1, -2, -1]] = 0
    return inputs


def quantized(model, folder, bits=8, per_channel=False):
    """By ONNX Runtime's recipe for the NPU, calibrated on `padded_inputs`."""
    from onnxruntime.quantization import QuantType, quantize
    from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config

    class Samples:
        rows = iter([padded_inputs(model, folder)])

        def get_next(self):
            return next(self.rows, None)

    source, result = folder / "float.onnx", folder / "quantized.onnx"
    onnx.save(model, source)
    kinds = {"activation_type": QuantType.QUInt8 if bits == 8 else QuantType.QUInt16}
    kinds["weight_type"] = QuantType.QInt8 if per_channel else QuantType.QUInt8
    quantize(source, result, get_qnn_qdq_config(source, Samples(), per_channel=per_channel, **kinds))
    return onnx.load(result)
