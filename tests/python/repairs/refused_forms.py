"""Small networks around one operator in a form that a repair restates."""

import math
from dataclasses import dataclass

import numpy as np
from graphs import Builder
from onnx import TensorProto, helper


class Form(Builder):
    """Operands are computed from flat inputs, and the result is made flat, so that any rank lies inside the graph."""

    def x(self, *shape, low=None, high=2.0):
        flat = self.input(f"x{len(self.inputs)}", [1, math.prod(shape)])
        if low is None:
            return self.op("Reshape", self.op("Tanh", flat), i(*shape))
        flat = self.op("Sigmoid", flat)
        return self.op(
            "Reshape", self.op("Add", self.op("Mul", flat, np.float32(high - low)), np.float32(low)), i(*shape)
        )

    def integers(self, *shape, low=-20, high=20, to=TensorProto.INT32):
        return self.op("Cast", self.op("Floor", self.x(*shape, low=low, high=high)), to=to)

    def mask(self, *shape):
        return self.op("Greater", self.x(*shape), np.float32(0))

    def real(self, x):
        return self.op("Cast", x, to=TensorProto.FLOAT)

    def with_indices(self, x, **window):
        self.nodes.append(helper.make_node("MaxPool", [x], ["pooled", "indices"], name="pool", **window))
        return "pooled", "indices"


def i(*values):
    return np.int64(values)


def f(*values):
    return np.float32(values)


@dataclass
class Case:
    repair: str
    name: str
    build: object
    opset: int = 19
    quantizes: bool = True  # False where a rounding can move the result by a whole step of the function.

    def model(self):
        b = Form(opset=self.opset)
        result = helper.make_tensor_value_info(b.op("Reshape", self.build(b), i(1, -1)), TensorProto.FLOAT, [1, None])
        graph = helper.make_graph(b.nodes, "graph", b.inputs, [result], b.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)


def on(op, shape, *operands, **attributes):
    return lambda b: b.op(op, b.x(*shape), *operands, **attributes)


def of_range(op, low, high):
    return lambda b: b.op(op, b.x(4, 32, low=low, high=high))


def weighted(op, shape, *weights, **attributes):
    return lambda b: b.op(op, b.x(*shape), *(b.random(*one, fan_in=4) for one in weights), **attributes)


def einsum(equation, *shapes):
    return lambda b: b.op("Einsum", *(b.x(*shape) for shape in shapes), equation=equation)


def resize(shape, sizes, transform="half_pixel", **attributes):
    return on("Resize", shape, "", "", i(*sizes), coordinate_transformation_mode=transform, **attributes)


def of_integers(op, *operands, to=TensorProto.INT32, **attributes):
    return lambda b: b.real(b.op(op, b.integers(4, 16, to=to), *operands, **attributes))


def unpooled(shape, kernel):
    window = {"kernel_shape": kernel, "strides": kernel}
    return lambda b: b.op("MaxUnpool", *b.with_indices(b.x(*shape), **window), **window)


def scatter_elements(reduction, axis):
    def build(b):
        places = b.integers(3, 3, 3, low=-3, high=3, to=TensorProto.INT64)
        shape = [3, 3, 3]
        shape[axis] = 5
        return b.op("ScatterElements", b.x(*shape), places, b.x(3, 3, 3), axis=axis, reduction=reduction)

    return build


def layer_statistics(b):
    b.nodes.append(
        helper.make_node("LayerNormalization", [b.x(*IMAGE), b.constant(b.random(10))], ["y", "mean", "inverse"])
    )
    return b.op("Add", b.op("Div", "y", "inverse"), "mean")


def batch_norm(*shape):
    return lambda b: b.op("BatchNormalization", b.x(*shape), *b.random(3, shape[1]), 1 + b.random(shape[1]) ** 2)


IMAGE, VIDEO, SIX = (2, 4, 9, 10), (2, 4, 5, 6, 7), (2, 3, 2, 3, 2, 4)

# fmt: off
CASES = [Case(repair, *row) for repair, rows in {
    "drop-empty": [
        ("slice", lambda b: b.op("Concat", b.op("Slice", b.x(3, 8), i(0), i(0), i(1)), b.x(3, 4), b.x(3, 2), axis=1)),
        ("one_operand", on("Max", IMAGE)),
        ("no_axes", on("ReduceSum", IMAGE, noop_with_empty_axes=1)),
    ],
    "select-by-mask": [
        ("hardmax", on("Hardmax", IMAGE, axis=1), 19, False),
        ("hardmax_flattens", on("Hardmax", IMAGE, axis=2), 11, False),
        ("lower_triangle", on("Trilu", (2, 6, 8), np.int64(-1), upper=0)),
        ("upper_triangle_rank_6", on("Trilu", SIX)),
        ("triangle_of_mask", lambda b: b.real(b.op("Trilu", b.mask(6, 6), np.int64(1))), 19, False),
        ("one_hot", lambda b: b.op("OneHot", b.integers(3, 4, low=-5, high=5, to=TensorProto.INT64), np.int64(5), f(-1, 3), axis=1), 19, False),
        ("unpool", unpooled((2, 4, 8, 6), [2, 3]), 19, False),
        ("scatter_min", scatter_elements("min", 1), 19, False),
        ("scatter_nd_max", lambda b: b.op("ScatterND", b.x(3, 4, 5), b.integers(6, 2, low=-3, high=3, to=TensorProto.INT64), b.x(6, 5), reduction="max"), 19, False),
    ],
    "max-pool-by-axes": [
        ("dilated", on("MaxPool", IMAGE, kernel_shape=[3, 2], dilations=[2, 3], strides=[2, 1], pads=[2, 1, 1, 0], ceil_mode=1)),
        ("dilated_in_width", on("MaxPool", IMAGE, kernel_shape=[3, 3], dilations=[1, 2], pads=[1, 2, 1, 2])),
        ("dilated_1d", on("MaxPool", (1, 4, 20), kernel_shape=[3], dilations=[2], strides=[3]), 10),
        ("3d", on("MaxPool", VIDEO, kernel_shape=[2, 3, 2], strides=[2, 2, 2], pads=[0, 1, 0, 0, 1, 0], ceil_mode=1)),
        ("3d_same", on("MaxPool", VIDEO, kernel_shape=[2, 2, 3], auto_pad="SAME_LOWER")),
        ("3d_dilated", on("MaxPool", VIDEO, kernel_shape=[2, 2, 1], dilations=[2, 1, 1], strides=[1, 1, 2])),
        ("global_3d", on("GlobalMaxPool", VIDEO)),
        ("indices", lambda b: b.real(b.with_indices(b.op("Floor", b.x(*IMAGE, low=-2)), kernel_shape=[3, 2], strides=[2, 1], pads=[1, 1, 1, 0])[1]), 19, False),
        ("unread_indices", lambda b: b.with_indices(b.x(*IMAGE), kernel_shape=[2, 2])[0]),
    ],
    "pool-as-conv": [
        ("dilated", on("AveragePool", IMAGE, kernel_shape=[3, 2], dilations=[2, 2], pads=[2, 1, 2, 1], strides=[2, 1])),
        ("counts_padding", on("AveragePool", IMAGE, kernel_shape=[2, 2], dilations=[2, 2], pads=[1, 1, 1, 1], count_include_pad=1)),
        ("dilated_1d_ceil", on("AveragePool", (1, 4, 20), kernel_shape=[3], dilations=[2], strides=[2], ceil_mode=1)),
        ("dilated_3d", on("AveragePool", VIDEO, kernel_shape=[2, 2, 2], dilations=[2, 1, 2])),
        ("l3", on("LpPool", IMAGE, kernel_shape=[2, 3], p=3, pads=[1, 1, 0, 0])),
        ("global_l2", on("GlobalLpPool", IMAGE)),
        ("global_l1_3d", on("GlobalLpPool", VIDEO, p=1)),
    ],
    "col2im-as-conv": [
        ("side_by_side", on("Col2Im", (2, 18, 8), i(4, 12), i(2, 3), strides=[2, 3])),
        ("overlapping", on("Col2Im", (2, 36, 16), i(8, 8), i(3, 3), strides=[2, 2], pads=[1, 1, 1, 1])),
        ("dilated", on("Col2Im", (1, 8, 16), i(6, 6), i(2, 2), dilations=[2, 2])),
    ],
    "fill-dilation": [
        ("conv_3d", weighted("Conv", VIDEO, (8, 2, 2, 3, 3), (8,), dilations=[3, 2, 1], pads=[1, 1, 1, 2, 2, 1], group=2)),
        ("transposed", weighted("ConvTranspose", IMAGE, (4, 6, 3, 2), (6,), dilations=[2, 3], strides=[2, 1], pads=[1, 0, 1, 1], output_padding=[1, 0])),
        ("strided_depthwise", weighted("Conv", IMAGE, (4, 1, 3, 3), group=4, strides=[2, 2], dilations=[2, 2])),
        ("transposed_1d", weighted("ConvTranspose", (1, 4, 9), (4, 4, 3), dilations=[2])),
    ],
    "einsum-as-matmul": [
        ("heads_inside", einsum("bqhd,bkhd->bhqk", (2, 5, 3, 4), (2, 6, 3, 4))),
        ("ellipsis", einsum("...ij, ...kj", (2, 1, 4, 5), (2, 3, 6, 5))),
        ("outer", einsum("bi,bj->jbi", (2, 4), (2, 5))),
        ("sum", einsum("abcd->db", (2, 3, 4, 5))),
        ("diagonal", einsum("ibi,bj->ij", (4, 3, 4), (3, 5))),
        ("three", einsum("bi,ijk,bj->bk", (2, 4), (4, 5, 3), (2, 5))),
        ("rank_6", einsum("abcdef,fdg->gabce", SIX, (4, 3, 5))),
        ("weight_first", lambda b: b.op("Einsum", b.random(6, 4), b.x(*IMAGE), equation="oc,bchw->bohw")),
    ],
    "plain-gemm": [
        ("weights", weighted("Gemm", (4, 8), (6, 8), (6,), alpha=0.3, beta=2.0, transB=1)),
        ("negative", weighted("Gemm", (8, 4), (8, 6), (6,), alpha=-1.5, transA=1)),
        ("no_bias", weighted("Gemm", (4, 8), (8, 6), (6,), beta=0.0), 19, False),
        ("computed", lambda b: b.op("Gemm", b.x(4, 8), b.x(8, 6), b.x(4, 1), alpha=0.5, beta=-1.0)),
    ],
    "resize-by-axes": [
        ("channels", resize(IMAGE, (2, 8, 9, 10), "asymmetric", nearest_mode="floor")),
        ("channels_last", resize(IMAGE, (2, 8, 18, 10), mode="linear")),
        ("ceil", resize(IMAGE, (2, 4, 16, 7), "asymmetric", nearest_mode="ceil")),
        ("symmetric", on("Resize", IMAGE, "", f(1, 1, 1.5, 0.75), mode="linear", coordinate_transformation_mode="half_pixel_symmetric")),
        ("corners_at_no_whole_length", on("Resize", IMAGE, "", f(1, 1, 1.5, 0.75), mode="linear", coordinate_transformation_mode="align_corners"), 19, False),
        ("antialias", resize(IMAGE, (2, 4, 4, 3), mode="cubic", antialias=1)),
        ("listed_axes", resize(IMAGE, (5, 6), mode="linear", antialias=1, axes=[2, 3], keep_aspect_ratio_policy="not_larger")),
        ("crop", on("Resize", IMAGE, f(0, 0, 0.2, -0.3, 1, 1, 1.4, 0.8), "", i(2, 4, 6, 7), mode="linear", coordinate_transformation_mode="tf_crop_and_resize", extrapolation_value=1.0)),
        ("opset_10", on("Resize", IMAGE, f(1, 2, 2, 1)), 10),
    ],
    "pad-by-axes": [
        ("wrap", on("Pad", IMAGE, i(0, 0, 2, 1, 0, 0, 1, 3), mode="wrap")),
        ("reflect_3d", on("Pad", VIDEO, i(0, 0, 2, 1, 0, 0, 0, 1, 3, 2), mode="reflect")),
        ("edge_3d_cut", on("Pad", VIDEO, i(0, 0, 2, -1, 1, 0, 0, 1, 3, -2), mode="edge")),
        ("attributes", on("Pad", VIDEO, pads=[0, 0, 1, 1, 1, 0, 0, 1, 1, 1], mode="edge"), 10),
        ("listed_axes", on("Pad", IMAGE, i(1, 2, 0, 1), np.float32(1), i(-1, 2))),
        ("computed_value", lambda b: b.op("Pad", b.x(*IMAGE), i(0, 0, 1, -1, 0, 0, 0, 2), b.x())),
        ("centre", on("CenterCropPad", IMAGE, i(4, 13), axes=[2, 3])),
        ("rank_6", on("Pad", SIX, i(0, 1, 0, 0, 1, 0, 0, 0, 0, 2, 0, 0))),
    ],
    "reshape-norms": [
        ("layer_two_axes", weighted("LayerNormalization", IMAGE, (9, 10), (9, 10), axis=2)),
        ("layer_rank_5", weighted("LayerNormalization", VIDEO, (7,))),
        ("rms_three_axes", weighted("RMSNormalization", IMAGE, (4, 9, 10), axis=1), 23),
        ("instance_3d", weighted("InstanceNormalization", VIDEO, (4,), (4,))),
        ("batch_3d", batch_norm(*VIDEO)),
    ],
    "spell-norms": [
        ("l1", on("LpNormalization", IMAGE, p=1, axis=1)),
        ("l2_rank_6", on("LpNormalization", SIX, axis=3)),
        ("mean_variance", on("MeanVarianceNormalization", IMAGE, axes=[0, 2, 3])),
        ("group_3d", weighted("GroupNormalization", VIDEO, (4,), (4,), num_groups=2), 21),
        ("group_opset_18", weighted("GroupNormalization", IMAGE, (2,), (2,), num_groups=2), 18),
        ("batch", batch_norm(*IMAGE)),
        ("statistics", layer_statistics, 19, False),
    ],
    "spell-functions": [
        *[(op, of_range(op, -0.95, 0.95)) for op in ("Asin", "Acos", "Atanh")],
        *[(op, of_range(op, -4, 4)) for op in ("Sinh", "Cosh", "Asinh", "Softsign", "Softplus", "Mish", "Elu", "Selu", "HardSigmoid")],
        ("Acosh", of_range("Acosh", 1.1, 6)),
        ("Reciprocal", of_range("Reciprocal", 1, 6)),
        ("Celu", on("Celu", IMAGE, alpha=0.7)),
        ("Shrink", on("Shrink", IMAGE, lambd=0.6, bias=0.2), 19, False),
        ("ThresholdedRelu", on("ThresholdedRelu", IMAGE, alpha=0.3), 19, False),
        ("PRelu", lambda b: b.op("PRelu", b.x(*IMAGE), b.x(4, 1, 1))),
        ("Clip", lambda b: b.op("Clip", b.x(*IMAGE), b.x(low=-1, high=0), b.x(low=0, high=1))),
        ("Mod", lambda b: b.op("Mod", b.x(*IMAGE), b.x(10, low=-1, high=-0.5), fmod=1), 19, False),
        ("Mean", lambda b: b.op("Mean", b.x(*IMAGE), b.x(*IMAGE), b.x(*IMAGE))),
        ("IsInf", lambda b: b.real(b.op("IsInf", b.op("Log", b.op("Relu", b.x(*IMAGE))))), 19, False),
    ],
    "spell-reductions": [
        ("l1", on("ReduceL1", IMAGE, i(1, 3), keepdims=0)),
        ("l2", on("ReduceL2", IMAGE, axes=[1]), 13),
        ("sum_square", on("ReduceSumSquare", VIDEO, i(-1))),
        ("log_sum", lambda b: b.op("ReduceLogSum", b.x(*IMAGE, low=0.5), i(2))),
        ("log_sum_exp", on("ReduceLogSumExp", IMAGE, i(1))),
        ("product", lambda b: b.op("ReduceProd", b.x(2, 7, 3, 8, low=0.8, high=1.2), i(0, 1))),
    ],
    "scan-forwards": [
        ("last_maximum", lambda b: b.real(b.op("ArgMax", b.op("Floor", b.x(*IMAGE)), axis=2, select_last_index=1)), 19, False),
        ("last_minimum", lambda b: b.real(b.op("ArgMin", b.op("Floor", b.x(*VIDEO)), axis=-1, keepdims=0, select_last_index=1)), 19, False),
        ("exclusive", on("CumSum", IMAGE, np.int64(-1), exclusive=1)),
        ("exclusive_reverse", on("CumSum", VIDEO, np.int64(1), exclusive=1, reverse=1)),
    ],
    "whole-indices": [
        ("gather", lambda b: b.op("GatherND", b.x(*VIDEO), b.integers(2, 4, 3, 2, low=-4, high=4, to=TensorProto.INT64), batch_dims=2), 19, False),
        ("gather_constant", on("GatherND", IMAGE, np.int64([[[1], [3]], [[0], [2]]]), batch_dims=1)),
        ("unpool", lambda b: b.op("MaxUnpool", *b.with_indices(b.x(2, 4, 7, 9), kernel_shape=[3, 3], strides=[2, 2]), kernel_shape=[3, 3], strides=[2, 2]), 19, False),
        ("scatter_one", lambda b: b.op("ScatterND", b.x(*IMAGE), i(1, -2), b.x(9, 10))),
        ("scatter_nd_rank_6", lambda b: b.op("ScatterND", b.x(*SIX), np.int64([[1, 2], [1, 2]]), b.x(2, 2, 3, 2, 4), reduction="add")),
        ("scatter_add", scatter_elements("add", 0), 19, False),
        ("scatter_mul", scatter_elements("mul", -1), 19, False),
    ],
    "spell-integers": [(*row, 19, False) for row in [
        ("power", of_integers("Pow", np.int64(3), to=TensorProto.INT64)),
        ("and", of_integers("BitwiseAnd", np.int32(10))),
        ("or", of_integers("BitwiseOr", np.int32(-6))),
        ("xor", of_integers("BitwiseXor", np.int64(5), to=TensorProto.INT64)),
        ("not", of_integers("BitwiseNot")),
        ("sign", of_integers("Sign")),
        ("neg", of_integers("Neg")),
        ("shift", lambda b: b.real(b.op("BitShift", b.integers(4, 16, low=0, to=TensorProto.UINT32), np.uint32(2), direction="LEFT"))),
        ("half_to_bool", lambda b: b.real(b.op("Cast", b.op("Cast", b.integers(4, 16, low=-2, high=2), to=TensorProto.FLOAT16), to=TensorProto.BOOL))),
        ("fmod", of_integers("Mod", np.int32(7), fmod=1)),
        ("equal_masks", lambda b: b.real(b.op("Equal", b.mask(4, 8), b.mask(8)))),
        ("through_int8", lambda b: b.real(b.op("Cast", b.integers(4, 16, low=-300, high=300), to=TensorProto.INT8))),
    ]],
    "merge-axes": [
        ("transpose", on("Transpose", (2, 3, 2, 3, 2, 2, 3), perm=[3, 0, 6, 2, 5, 1, 4])),
        ("add", lambda b: b.op("Add", b.x(*SIX), b.x(2, 1, 2, 1, 2, 1))),
        ("chain", lambda b: b.op("Softmax", b.op("Mul", b.op("Tanh", b.x(*SIX)), b.random(3, 2, 4)), axis=2)),
        ("matmul", lambda b: b.op("MatMul", b.x(*SIX), b.x(3, 1, 3, 4, 5))),
        ("linear_layer", weighted("MatMul", VIDEO, (7, 8))),
        ("by_vector", weighted("MatMul", SIX, (4,))),
        ("maximum", on("ReduceMax", VIDEO, i(0, 2, 4), keepdims=0)),
        ("mean", on("ReduceMean", SIX, i(2, 3))),
        ("tile", on("Tile", SIX, i(1, 2, 1, 1, 3, 1))),
        ("slice", on("Slice", SIX, i(-1, 1), i(-9, 4), i(1, -1), i(-1, 2))),
        ("gather", on("Gather", SIX, np.int64([[2, 0], [1, 1]]), axis=3)),
        ("concat", lambda b: b.op("Concat", b.x(*SIX), b.x(*SIX), axis=2)),
        ("cumsum", on("CumSum", SIX, np.int64(3))),
        ("argmax", lambda b: b.real(b.op("ArgMax", b.x(*VIDEO), axis=2, keepdims=0)), 19, False),
    ],
}.items() for row in rows]
# fmt: on
