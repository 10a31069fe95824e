"""Small networks around one operator that the NPU would not take, by the repair that writes it out."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import TensorProto, helper
from transformers_support import Parts, ints

MS = {"domain": "com.microsoft"}
B, H, S, PAST, D = 2, 4, 3, 5, 8


@dataclass
class Case:
    model: onnx.ModelProto
    inputs: dict = field(default_factory=dict)  # Those that random values would not suit.
    tolerance: float = 1e-4


class Net(Parts):
    def __init__(self, opset=17, dtype=np.float32):
        super().__init__(opset=opset)
        self.dtype = dtype

    def x(self, name, *shape):
        return self.input(name, shape, self.dtype)

    def w(self, *shape, fan_in=1):
        return self.random(*shape, fan_in=fan_in).astype(self.dtype)

    def case(self, *outputs, tolerance=1e-4, **inputs):
        model = self.untyped(*outputs)
        for port in model.graph.output:
            port.ClearField("type")
        return Case(model, inputs, tolerance if self.dtype == np.float32 else 5e-3)

    def rounded(self, x, zero=None):
        scale, zero = np.float32(0.033), np.uint8(120) if zero is None else zero
        return self.op("DequantizeLinear", self.op("QuantizeLinear", x, scale, zero), scale, zero)

    def codes(self, element_type, *shape, most=7):
        values = self.rng.integers(-most, most + 1, shape)
        self.weights.append(helper.make_tensor(f"w{len(self.weights)}", element_type, shape, values.flatten()))
        return self.weights[-1].name


def recurrent(kind, lengths=None, initial=False, peepholes=False, bias=True, dtype=np.float32, **attributes):
    b, hidden = Net(dtype=dtype), 6
    width = hidden * {"RNN": 1, "GRU": 3, "LSTM": 4}[kind]
    ways = 2 if attributes.get("direction") == "bidirectional" else 1
    states = ["h", "c"] if kind == "LSTM" else ["h"]
    operands = [b.x("x", 4, 3, 5), b.w(ways, width, 5, fan_in=5), b.w(ways, width, hidden, fan_in=hidden)]
    operands += [b.w(ways, 2 * width) if bias else "", b.input("lengths", [3], np.int32) if lengths else ""]
    operands += [b.x(name + "0", ways, 3, hidden) if initial else "" for name in states]
    operands += [b.w(ways, 3 * hidden)] if peepholes else []
    outputs = b.many(kind, operands, ["y", *states], hidden_size=hidden, **attributes)
    return b.case(*outputs, **({"lengths": np.int32(lengths)} if lengths else {}))


def standard_attention(past=False, flat=False, outputs=("y",), **attributes):
    b = Net(opset=23)
    shapes = [(B, S, heads * D) if flat else (B, heads, S, D) for heads in (H, 2, 2)]
    keys = S + PAST * past
    operands = [*(b.x(name, *shape) for name, shape in zip("qkv", shapes, strict=True)), b.input("m", [S, keys], bool)]
    operands += [b.x(name, B, 2, PAST, D) for name in ("pk", "pv") if past]
    mask = b.rng.random((S, keys)) < 0.6
    mask[:, 0] = True
    heads = {"q_num_heads": H, "kv_num_heads": 2} if flat else {}
    return b.case(*b.many("Attention", operands, outputs, **heads, **attributes), m=mask)


def multi_head(mask=None, past=False, bias=False, dtype=np.float32, **attributes):
    b = Net(dtype=dtype)
    operands = [*(b.x(name, B, S, H * D) for name in "qkv"), b.w(3 * H * D) if bias else ""]
    operands += ["" if mask is None else b.input("m", np.shape(mask), np.int32)]
    operands += [b.x("bias", 1, H, S, S + PAST * past) if bias else ""]
    operands += [b.x(name, B, H, PAST, D) for name in ("pk", "pv") if past]
    outputs = b.many("MultiHeadAttention", operands, ["y", "k2", "v2"][: 1 + 2 * past], num_heads=H, **attributes, **MS)
    return b.case(*outputs, **({} if mask is None else {"m": np.int32(mask)}))


def projecting(mask, past=False, **attributes):
    b = Net()
    width = sum(attributes.get("qkv_hidden_sizes", [3 * H * D]))
    operands = [b.x("x", B, S, 12), b.w(12, width, fan_in=12), b.w(width), b.input("m", np.shape(mask), np.int32)]
    operands += [b.x("past", 2, B, H, PAST, D)] if past else []
    outputs = b.many("Attention", operands, ["y", "present"][: 1 + past], num_heads=H, **attributes, **MS)
    return b.case(*outputs, m=np.int32(mask))


def group_query(tokens, buffer, totals, total=None, packed=False, **attributes):
    b, batch, depth = Net(), len(totals), 16
    widths = {"q": (H + 4) * depth} if packed else {"q": H * depth, "k": 2 * depth, "v": 2 * depth}
    operands = [b.x(name, batch, tokens, widths[name]) if name in widths else "" for name in "qkv"]
    operands += [b.x(name, batch, 2, buffer, depth) for name in ("pk", "pv")]
    operands += [b.input("last", [batch], np.int32), np.int32(total or max(totals))]
    angles = b.w(32, depth // 2)
    operands += [np.cos(angles), np.sin(angles)] if "do_rotary" in attributes else []
    heads = {"num_heads": H, "kv_num_heads": 2}
    outputs = b.many("GroupQueryAttention", operands, ["y", "k2", "v2"], **heads, **attributes, **MS)
    return b.case(*outputs, last=np.int32(totals) - 1)


def group_query_of_any_total():
    """The total length is an input, and the file declares that the caches keep their length."""
    case = group_query(tokens=2, buffer=12, totals=[9])
    graph = case.model.graph
    graph.node[0].input[6] = "total"
    graph.input.append(helper.make_tensor_value_info("total", TensorProto.INT32, []))
    for port in graph.output[1:]:
        port.type.CopyFrom(graph.input[3].type)
    return Case(case.model, case.inputs | {"total": np.array(9, np.int32)})


def rotary(shape, positions=(B, S), pairs=D // 2, dtype=np.float32, **attributes):
    b = Net(dtype=dtype)
    operands = [b.x("x", *shape), b.input("at", positions, np.int64), b.w(16, pairs), b.w(16, pairs)]
    return b.case(b.op("RotaryEmbedding", *operands, **attributes, **MS), at=b.rng.integers(0, 9, positions))


def fused(kind, shapes, weights=(), outputs=("y",), opset=17, dtype=np.float32, **attributes):
    b = Net(opset, dtype)
    operands = [*(b.x(f"x{i}", *shape) for i, shape in enumerate(shapes)), *(b.w(*shape) for shape in weights)]
    return b.case(*b.many(kind, operands, outputs, **attributes, **MS))


def embedding():
    b = Net()
    ids, segments, mask = (b.input(name, [B, S], np.int32) for name in ("ids", "segments", "mask"))
    operands = [ids, segments, b.w(9, D), b.w(7, D), b.w(2, D), b.w(D), b.w(D), mask]
    return b.case(*b.many("EmbedLayerNormalization", operands, ["y", "lengths"], **MS))


def dynamo_norm():
    b = Net(opset=18)
    x = b.x("x", 1, S, 64)
    mean = b.op("ReduceMean", b.op("Pow", x, np.float32(2)), ints(-1))
    normal = b.op("Mul", x, b.op("Reciprocal", b.op("Sqrt", b.op("Add", mean, np.float32(1e-6)))))
    return b.case(b.op("Mul", b.w(64), normal))


def on_codes(kind, layout, codes=np.uint8, **attributes):
    """`layout` has a letter for each operand: x for codes with their scale and zero point, y for the result's."""
    b = Net()
    zero = codes(np.iinfo(codes).min + 120)
    shape, operands = (6, 8) if kind == "QGemm" else (1, 4, 6, 6), []
    for i, letter in enumerate(layout):
        coding = [np.float32(1 / 256), codes(np.iinfo(codes).min)] if letter == "p" else [np.float32(0.031), zero]
        if letter == "x":
            operands += [b.op("QuantizeLinear", b.x(f"x{i}", *shape), *coding), *coding]
        elif letter == "w":
            operands += [b.codes(TensorProto.INT8, 5, 8), np.float32([0.02, 0.03, 0.04, 0.02, 0.01]), np.int8([0] * 5)]
            operands += [b.codes(TensorProto.INT32, 5, most=900)]
        elif letter == "c":
            operands += [b.input("condition", shape, bool)]
        else:
            operands += (result := coding)
    return b.case(b.op("DequantizeLinear", b.op(kind, *operands, **attributes, **MS), *result), tolerance=0.02)


def nbits(
    depth=64, block=32, bits=4, zeros=None, bias=False, shuffled=False, quantized=False, rows=(1, S), dtype=np.float32
):
    b, width = Net(dtype=dtype), 16
    blocks = -(-depth // block)
    x = b.rounded(b.x("x", *rows, depth)) if quantized else b.x("x", *rows, depth)
    codes = b.rng.integers(0, 256, (width, blocks, block * bits // 8), np.uint8)
    scales = b.rng.uniform(0.2, 0.4, (width, blocks)).astype(dtype) / 2**bits
    points = {None: "", "packed": b.rng.integers(0, 256, (width, -(-blocks * bits // 8)), np.uint8)}
    points["float"] = b.rng.uniform(6, 9, (width, blocks)).astype(dtype)
    groups = b.rng.permutation(np.arange(depth, dtype=np.int32) // block) if shuffled else ""
    operands = [x, codes, scales, points[zeros], groups, b.w(width) if bias else ""]
    y = b.op("MatMulNBits", *operands, K=depth, N=width, bits=bits, block_size=block, **MS)
    return b.case(b.rounded(y) if quantized else y, tolerance=5e-3 if quantized else 1e-4)


def block_table(packed):
    b = Net(opset=21)
    table = b.rng.integers(0, 256, (9, 24), np.uint8) if packed else b.codes(TensorProto.INT4, 9, 48)
    zeros = "" if packed else b.codes(TensorProto.INT4, 9, 3)
    operands = [table, b.input("ids", [1, S], np.int64), b.w(9, 3), zeros]
    return b.case(b.op("Tanh", b.op("GatherBlockQuantized", *operands, block_size=16, **MS)))


def coded_layer(kind, element_type, axis=None, block=0, zero=None, bias=False):
    """With `zero`, the activations are quantised to its type."""
    b = Net(opset=21)
    shape, most = ([16, 64, 1, 1] if kind == "Conv" else [64, 16]), 3000 if element_type == TensorProto.INT16 else 7
    grid = [] if axis is None else [shape[axis]]
    grid = [-(-size // block) if i == axis else size for i, size in enumerate(shape)] if block else grid
    scale = np.float32(b.rng.uniform(0.1, 0.2, grid) / most)
    given = ({} if axis is None else {"axis": axis}) | ({"block_size": block} if block else {})
    zeros = b.codes(element_type, *grid, most=0 if zero is not None else 1)
    weight = b.op("DequantizeLinear", b.codes(element_type, *shape, most=most), scale, zeros, **given)
    x = b.x("x", *([1, 64, 4, 4] if kind == "Conv" else [1, S, 64]))
    if zero is None:
        return b.case(b.op(kind, x, weight))
    offsets = [b.op("DequantizeLinear", b.codes(TensorProto.INT32, 16, most=9999), scale * 0.033)] if bias else []
    return b.case(b.rounded(b.op(kind, b.rounded(x, zero), weight, *offsets), zero), tolerance=5e-3)


def dft(shape, length=None, opset=17, axis=1, **attributes):
    b = Net(opset)
    operands = [b.x("x", *shape), "" if length is None else np.int64(length)]
    if opset >= 20:
        return b.case(b.op("DFT", *operands, np.int64(axis), **attributes))
    return b.case(b.op("DFT", *operands, axis=axis, **attributes))


def stft():
    b = Net()
    return b.case(b.op("STFT", b.x("x", 2, 40, 1), np.int64(6), b.w(16), np.int64(16)))


def conv(shape, filters, kind="Conv", **attributes):
    b = Net()
    channels = filters[0] if kind == "Conv" else filters[1] * attributes.get("group", 1)
    return b.case(b.op(kind, b.x("x", *shape), b.w(*filters), b.w(channels), **attributes))


def grid_sample(rank, opset=20, **attributes):
    b = Net(opset)
    image, grid = b.x("x", 2, 3, *(4, 5, 6)[-rank:]), b.x("grid", 2, *(2, 3, 4)[-rank:], rank)
    return b.case(b.op("GridSample", image, grid, **attributes))


def deformable(mask=False, **attributes):
    b = Net(opset=19)
    size, taps = (4, 5) if "strides" in attributes else (5, 7), 6 * attributes.get("offset_group", 1)
    operands = [b.x("x", 2, 4, 7, 8), b.w(6, 4 // attributes.get("group", 1), 3, 2), b.x("moves", 2, 2 * taps, *size)]
    return b.case(b.op("DeformConv", *operands, *([b.w(6), b.x("m", 2, taps, *size)] if mask else []), **attributes))


BOTH = {"direction": "bidirectional"}
SKIP = [(B, S, D), (B, S, D)]
PADDINGS = ("zeros", "border", "reflection")
INT4, INT8, INT16 = TensorProto.INT4, TensorProto.INT8, TensorProto.INT16

# For each repair: what builds a case, and its arguments.
# fmt: off
FORMS = {
    "gain-last": [(dynamo_norm, {})],
    "default-activations": [
        (recurrent, {"kind": "LSTM", "initial": True, "activations": ["Sigmoid", "Tanh", "Tanh"] * 2, **BOTH}),
    ],
    "unroll-recurrent": [
        (recurrent, {"kind": "RNN", "bias": False}),
        (recurrent, {"kind": "RNN", "lengths": [4, 1, 3], "activations": ["Relu", "Softsign"], **BOTH}),
        (recurrent, {"kind": "GRU", "lengths": [2, 0, 4], "initial": True, "direction": "reverse"}),
        (recurrent, {"kind": "GRU", "linear_before_reset": 1, "clip": 0.7, **BOTH}),
        (recurrent, {"kind": "LSTM", "clip": 0.5, "peepholes": True, "initial": True, "lengths": [4, 2, 0], **BOTH}),
        (recurrent, {"kind": "LSTM", "input_forget": 1, "activations": ["HardSigmoid", "LeakyRelu", "ScaledTanh"],
                     "activation_alpha": [0.3, 0.1, 0.8], "activation_beta": [0.4, 1.2]}),
        (recurrent, {"kind": "LSTM", "clip": 2.0, "dtype": np.float16}),
    ],
    "unfuse-layers": [
        (fused, {"kind": "BiasGelu", "shapes": [(B, S, D)], "weights": [(D,)]}),
        (fused, {"kind": "FastGelu", "shapes": [(B, S, D)], "weights": [(D,)], "dtype": np.float16}),
        (fused, {"kind": "FastGelu", "shapes": [(B, S, D)], "opset": 10}),
        (fused, {"kind": "QuickGelu", "shapes": [(B, S, D)], "alpha": 1.3}),
        (fused, {"kind": "SkipLayerNormalization", "shapes": SKIP, "weights": [(D,)] * 3, "outputs": ["y", "", "", "s"]}),
        (fused, {"kind": "SkipLayerNormalization", "shapes": [(B, S, D), (S, D)], "weights": [(D,)] * 2, "opset": 10}),
        (fused, {"kind": "SkipSimplifiedLayerNormalization", "shapes": SKIP, "weights": [(D,)] * 2,
                 "outputs": ["y", "", "", "s"], "epsilon": 1e-5, "dtype": np.float16}),
        (fused, {"kind": "FusedMatMul", "shapes": [(B, D, S), (B, 5, D)], "transA": 1, "transB": 1, "alpha": 0.3}),
        (fused, {"kind": "FusedGemm", "shapes": [(S, D)], "weights": [(5, D), (5,)], "transB": 1, "beta": 2.0,
                 "activation": "LeakyRelu", "activation_alpha": 0.2}),
        (fused, {"kind": "FusedConv", "shapes": [(1, 4, 6, 6)], "weights": [(6, 2, 3, 3), (6,)], "group": 2,
                 "pads": [1, 0, 1, 0], "activation": "Clip", "activation_params": [0.0, 6.0]}),
        (embedding, {}),
    ],
    "spell-rotary": [
        (rotary, {"shape": (B, H, S, D)}),
        (rotary, {"shape": (B, S, H * D), "interleaved": 1, "dtype": np.float16}),
        (rotary, {"shape": (B, S, H * D), "positions": (1,), "pairs": 2, "rotary_embedding_dim": 4, "num_heads": H}),
    ],
    "spell-attention": [
        (standard_attention, {"is_causal": 1}),
        (standard_attention, {"past": True, "flat": True, "outputs": ["y", "k2", "v2"], "is_causal": 1, "scale": 0.2}),
        (multi_head, {"dtype": np.float16}),
        (multi_head, {"mask": [3, 2], "bias": True}),
        (multi_head, {"mask": [[1] * 8, [1, 0] + [1] * 6], "past": True, "unidirectional": 1}),
        (projecting, {"mask": [3, 3, 0, 1], "qkv_hidden_sizes": [32, 32, 16]}),
        (projecting, {"mask": [[1] * 8, [1, 0] + [1] * 6], "past": True, "unidirectional": 1}),
        (group_query, {"tokens": 1, "buffer": 12, "totals": [7, 4], "do_rotary": 1}),
        (group_query, {"tokens": 1, "buffer": 6, "totals": [7, 3], "local_window_size": 3, "softcap": 2.0}),
        (group_query, {"tokens": 3, "buffer": 12, "totals": [8], "total": 12, "packed": True, "scale": 0.4}),
        (group_query, {"tokens": 3, "buffer": 12, "totals": [3, 3], "do_rotary": 1, "rotary_interleaved": 1}),
        (group_query, {"tokens": 3, "buffer": 0, "totals": [3]}),
        (group_query_of_any_total, {}),
    ],
    "qlinear-as-qdq": [
        (on_codes, {"kind": "QLinearAdd", "layout": "xxy"}),
        (on_codes, {"kind": "QLinearMul", "layout": "xxy", "codes": np.int8}),
        (on_codes, {"kind": "QLinearSigmoid", "layout": "xp"}),
        (on_codes, {"kind": "QLinearLeakyRelu", "layout": "xy", "alpha": 0.2}),
        (on_codes, {"kind": "QLinearSoftmax", "layout": "xp", "axis": -1, "opset": 13}),
        (on_codes, {"kind": "QLinearAveragePool", "layout": "xy", "kernel_shape": [2, 3], "channels_last": 1}),
        (on_codes, {"kind": "QLinearGlobalAveragePool", "layout": "xp", "channels_last": 0}),
        (on_codes, {"kind": "QLinearConcat", "layout": "yxx", "axis": 1}),
        (on_codes, {"kind": "QLinearWhere", "layout": "cxxy"}),
        (on_codes, {"kind": "QGemm", "layout": "xwy", "transB": 1}),
    ],
    "plain-nbits": [
        (nbits, {"bias": True, "dtype": np.float16}),
        (nbits, {"depth": 80, "bits": 8, "rows": (S,)}),
        (nbits, {"rows": (2, 2, S)}),
        (nbits, {"shuffled": True, "bias": True}),
        (nbits, {"depth": 80, "shuffled": True}),  # With g_idx, ONNX Runtime ignores packed zero points.
    ],
    "widen-activations": [
        (nbits, {"quantized": True}),
        (coded_layer, {"kind": "MatMul", "element_type": INT4, "axis": 0, "block": 32, "zero": np.int8(-3)}),
        (coded_layer, {"kind": "Conv", "element_type": INT16, "zero": np.uint8(120), "bias": True}),
    ],
    "dequantize-weights": [
        (coded_layer, {"kind": "MatMul", "element_type": INT4, "axis": 0, "block": 24}),
        (coded_layer, {"kind": "Conv", "element_type": INT8, "axis": 0}),
        (coded_layer, {"kind": "MatMul", "element_type": INT16, "axis": 0, "zero": np.uint8(120)}),
        (nbits, {"depth": 80, "zeros": "float", "bias": True}),
        (nbits, {"zeros": "packed", "depth": 96}),
        (nbits, {"zeros": "float", "shuffled": True}),
        (block_table, {"packed": True}),
        (block_table, {"packed": False}),
    ],
    "fourier-as-matmul": [
        (dft, {"shape": (2, 10, 1), "onesided": 1}),
        (dft, {"shape": (2, 6, 3, 2), "inverse": 1}),
        (dft, {"shape": (2, 3, 6, 2), "length": 8, "opset": 20, "axis": -2}),
        (dft, {"shape": (2, 12, 1), "length": 8}),
        (stft, {}),
    ],
    "split-conv": [
        (conv, {"shape": (1, 4, 30), "filters": (6, 2, 3), "group": 2, "strides": [2], "pads": [2, 1], "dilations": [2]}),
        (conv, {"shape": (1, 4, 1, 30), "filters": (6, 4, 1, 3), "auto_pad": "SAME_UPPER", "kernel_shape": [1, 3]}),
        (conv, {"shape": (1, 4, 9), "filters": (4, 6, 3), "kind": "ConvTranspose", "strides": [2], "output_padding": [1]}),
        (conv, {"shape": (1, 80, 5, 5), "filters": (6, 80, 3, 3), "pads": [1] * 4}),
        (conv, {"shape": (1, 64, 4, 4), "filters": (64, 3, 2, 2), "kind": "ConvTranspose"}),
        (conv, {"shape": (1, 12, 5, 5), "filters": (6, 4, 3, 3), "group": 3}),
        (conv, {"shape": (1, 4, 9, 9), "filters": (6, 4, 7, 7)}),
    ],
    "spell-sampling": [
        *((grid_sample, {"rank": 2, "mode": "cubic", "padding_mode": mode, "align_corners": i % 2})
          for i, mode in enumerate(PADDINGS)),
        (grid_sample, {"rank": 2, "opset": 16, "mode": "bicubic", "padding_mode": "reflection", "align_corners": 1}),
        *((grid_sample, {"rank": 3, "padding_mode": mode, "align_corners": i % 2}) for i, mode in enumerate(PADDINGS)),
        (grid_sample, {"rank": 3, "mode": "nearest", "padding_mode": "reflection", "align_corners": 1}),
        (deformable, {}),
        (deformable, {"mask": True, "group": 2, "offset_group": 2, "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ],
}
# fmt: on
