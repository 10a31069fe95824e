"""What a schema does not say: shapes that suit each operator, and the values of its attributes."""

import math
from collections.abc import Callable

import numpy as np
from schema_case import Case

Recipe = Callable[[Case], None]
RECIPES: dict[str, Recipe] = {}


def recipe(operators: str) -> Callable[[Recipe], Recipe]:
    def register(function: Recipe) -> Recipe:
        RECIPES.update(dict.fromkeys(operators.replace("ms.", "com.microsoft.").split(), function))
        return function

    return register


@recipe("""Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Dropout Elu Erf Exp Floor Gelu HardSigmoid
    HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Not RandomNormalLike RandomUniformLike Bernoulli Reciprocal Relu
    Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu NonZero ms.Gelu
    ms.QuickGelu ms.FastGelu""")
def unary(c: Case) -> None:
    c.apply(c.data(c.shape(0)), alpha=c.pick(None, 0.5, 1.0), beta=c.pick(None, 0.4), approximate=c.pick(None, "tanh"))


def broadcast(c: Case, shape: list[int]) -> list[int]:
    return c.pick(shape, shape, [], shape[-1:], [c.pick(1, extent) for extent in shape])


@recipe("""Add And BitShift BitwiseAnd BitwiseOr Div Equal Greater GreaterOrEqual Less LessOrEqual Mod Mul Or Pow PRelu
    Sub Xor""")
def binary(c: Case) -> None:
    shape = c.shape(0)
    operands = [c.data(shape), c.operand(broadcast(c, shape))]
    operands = operands[::-1] if c.operator != "PRelu" and c.chance(0.2) else operands
    c.apply(*operands, fmod=int("float" in c.dtype or c.chance(0.3)), direction="LEFT")


@recipe("Max Mean Min Sum")
def variadic(c: Case) -> None:
    shape = c.shape()
    c.apply(c.data(shape), *(c.operand(broadcast(c, shape)) for _ in range(c.pick(0, 1, 1, 1, 2, 3))))


@recipe("Where")
def where(c: Case) -> None:
    shape = c.shape()
    condition = c.setting(c.random(broadcast(c, shape), "bool"), "bool", 0.7)
    c.apply(condition, c.data(shape), c.operand(broadcast(c, shape)))


@recipe("Cast")
def cast(c: Case) -> None:
    c.apply(c.data(c.shape(0)), to=c.pick(1, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12))


@recipe("Clip")
def clip(c: Case) -> None:
    c.apply(c.data(c.shape()), *(c.setting(bound, c.dtype) if c.chance(0.8) else "" for bound in (c.pick(0, 1), 3)))


@recipe("Softmax LogSoftmax Hardmax LpNormalization ArgMax ArgMin Flatten")
def along_an_axis(c: Case) -> None:
    shape = c.shape()
    c.apply(
        c.data(shape), axis=c.axis(shape), p=c.rarely(2, 1), keepdims=c.pick(0, 1), select_last_index=c.rarely(0, 1)
    )


@recipe("""ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare MeanVarianceNormalization""")
def reduce(c: Case) -> None:
    shape = c.shape()
    axes = sorted(c.rng.sample(range(len(shape)), min(len(shape), c.pick(0, 1, 1, 1, 2, 2, 3))))
    listed = c.setting(axes, varies=0.05) if axes and c.schema.max_input > 1 else ""
    c.apply(c.data(shape), listed, axes=axes or None, keepdims=c.pick(0, 1), noop_with_empty_axes=c.rarely(0, 1))


@recipe("CumSum")
def cumulative(c: Case) -> None:
    shape = c.shape()
    axis = c.setting(c.axis(shape), c.pick("int32", "int64"))
    c.apply(c.data(shape), axis, exclusive=c.rarely(0, 1), reverse=c.rarely(0, 1))


@recipe("TopK")
def top(c: Case) -> None:
    shape = c.shape()
    axis = c.axis(shape)
    count = c.setting([c.rng.randint(1, shape[axis])])
    c.apply(c.data(shape), count, results=2, axis=axis, largest=c.rarely(1, 0), sorted=c.rarely(1, 0))


@recipe("Reshape")
def reshape(c: Case) -> None:
    shape = c.shape()
    c.apply(c.data(shape), c.setting(c.pick(shape[::-1], [-1], [1, -1, shape[-1]], [*shape, 1])))


@recipe("Squeeze Unsqueeze")
def unit_axis(c: Case) -> None:
    shape = c.shape(0, 5)
    axis = c.rng.randint(0, len(shape))
    shape[axis:axis] = [1] * (c.operator == "Squeeze")
    c.apply(c.data(shape), c.setting([axis]) if c.opset >= 13 else "", axes=[axis])


@recipe("Transpose")
def transpose(c: Case) -> None:
    shape = c.shape(2)
    c.apply(c.data(shape), perm=c.rarely(c.rng.sample(range(len(shape)), len(shape)), None))


@recipe("Expand Tile")
def repeat(c: Case) -> None:
    shape = c.shape()
    if c.operator == "Tile":
        return c.apply(c.data(shape), c.setting([c.pick(1, 1, 2) for _ in shape]))
    return c.apply(c.data(broadcast(c, shape)), c.setting(shape))


@recipe("Concat")
def concat(c: Case) -> None:
    shape = c.shape()
    c.apply(c.data(shape), *(c.operand(shape, 0.7) for _ in range(c.pick(0, 1, 1, 2, 4))), axis=c.axis(shape))


@recipe("Split")
def split(c: Case) -> None:
    shape = c.shape()
    axis = c.axis(shape)
    shape[axis] = 6
    sizes = c.pick([2, 4], [1, 2, 3], None)
    listed = c.setting(sizes) if sizes and c.opset >= 13 else ""
    c.apply(c.data(shape), listed, results=len(sizes or "ab"), axis=axis, split=sizes, num_outputs=None if sizes else 2)


@recipe("Slice")
def sliced(c: Case) -> None:
    shape = c.shape()
    start, end, step = c.pick((1, 99, 1), (0, 2, 1), (0, 99, 2), (-1, -99, -1), (-1, 0, -2), (-2, 99, 3))
    kind = c.rarely("int64", "int32")
    c.apply(c.data(shape), *(c.setting([value], kind, 0.04) for value in (start, end, c.axis(shape), step)))


@recipe("Pad")
def pad(c: Case) -> None:
    shape = c.shape()
    axes = list(range(c.pick(0, max(0, len(shape) - 2), len(shape) - 1), len(shape)))
    listed = c.opset >= 18 and c.chance(0.2)
    amounts = [
        c.rarely(c.pick(0, 1), -1, 2) * (axis in axes) for axis in (axes if listed else range(len(shape))) for _ in "ab"
    ]
    value = c.setting(c.pick(0, 1), c.dtype) if c.chance(0.4) else ""
    mode = c.pick("constant", "constant", "reflect", "edge", "wrap" if c.opset >= 19 else "constant")
    c.apply(
        c.data(shape),
        c.setting(amounts[::2] + amounts[1::2], varies=0.05),
        value,
        c.constant(axes) if listed else "",
        mode=mode,
    )


def indices(c: Case, values: object, narrow: bool = True) -> str:
    return c.setting(values, c.pick("int64", "int32" if narrow else "int64"), 0.5)


@recipe("Gather")
def gather(c: Case) -> None:
    shape = c.shape()
    picked = np.full(c.shape(0, 3), c.rarely(0, -1))
    table, rows = (c.data(shape), indices(c, picked)) if c.chance(0.8) else (c.weight(shape), c.input(picked))
    c.apply(table, rows, axis=c.axis(shape))


@recipe("GatherElements ScatterElements")
def elements(c: Case) -> None:
    shape = c.shape()
    axis = c.axis(shape)
    picked = list(shape)
    picked[axis] = c.pick(1, shape[axis])
    updates = c.operand(picked, 0.8) if c.operator.startswith("Scatter") else ""
    reduction = c.pick(None, None, "none", "add", "mul", "max", "min")
    c.apply(c.data(shape), indices(c, np.full(picked, c.rarely(0, -1))), updates, axis=axis, reduction=reduction)


@recipe("GatherND ScatterND")
def tuples(c: Case) -> None:
    shape = c.shape()
    batch = c.rarely(0, 1) if c.operator == "GatherND" and len(shape) > 1 and c.opset >= 12 else 0
    depth = c.rng.randint(1, len(shape) - batch)
    rows = [*shape[:batch], *c.shape(0, 2)]
    updates = c.operand([*rows, *shape[depth:]], 0.8) if c.operator == "ScatterND" else ""
    picked = indices(c, np.full([*rows, depth], c.rarely(0, -1)), narrow=False)
    c.apply(c.data(shape), picked, updates, batch_dims=batch, reduction=c.pick(None, None, "add", "mul", "max", "min"))


@recipe("OneHot")
def one_hot(c: Case) -> None:
    shape, kind = c.shape(1, 5), c.pick("float32", "float32", "int64", "int32")
    c.apply(c.data(shape), c.setting(5), c.setting([0, 1], kind), axis=c.axis(shape))


@recipe("Trilu")
def triangle(c: Case) -> None:
    c.apply(c.data(c.shape(2)), c.setting(1) if c.chance(0.5) else "", upper=c.pick(0, 1))


@recipe("DepthToSpace SpaceToDepth")
def shuffle(c: Case) -> None:
    block = c.pick(2, 2, 3, 4)
    c.apply(
        c.data([c.pick(1, 2), c.pick(1, 2) * block**2, 2 * block, block]), blocksize=block, mode=c.pick("DCR", "CRD")
    )


def window(c: Case, rank: int) -> dict[str, object]:
    kernel = [c.pick(1, 2, 3, 3) for _ in range(rank)]
    automatic = c.rarely(None, "SAME_UPPER", "SAME_LOWER", "VALID")
    return {
        "kernel_shape": kernel,
        "strides": c.pick(None, [2] * rank, [c.pick(1, 2, 3) for _ in kernel]),
        "dilations": c.rarely(None, [2] * rank, [c.pick(1, 2) for _ in kernel]),
        "pads": None
        if automatic
        else c.pick(None, [k // 2 for k in kernel * 2], [c.rng.randrange(k) for k in kernel * 2]),
        "auto_pad": automatic,
    }


@recipe("AveragePool LpPool MaxPool GlobalAveragePool GlobalLpPool GlobalMaxPool")
def pool(c: Case) -> None:
    shape = c.image(1, 2, 2, 3)
    flags = {name: c.rarely(0, 1) for name in ("ceil_mode", "count_include_pad", "storage_order")}
    results = 1 + (c.operator == "MaxPool" and c.chance(0.1))
    c.apply(c.data(shape), results=results, p=c.pick(1, 2, 2, 3), **flags, **window(c, len(shape) - 2))


@recipe("Conv ConvTranspose")
def convolution(c: Case) -> None:
    shape, filters = c.image(1, 2, 2, 3), c.pick(8, 16)
    settings, groups, transposed = window(c, len(shape) - 2), c.pick(1, 1, 2, shape[1]), c.operator != "Conv"
    channels = [shape[1], filters // groups] if transposed else [filters, shape[1] // groups]
    kernel = channels + list(np.ravel(np.array(settings["kernel_shape"])))
    weights = c.data(kernel) if c.chance(0.1) else c.matrix(kernel, int(transposed))
    bias = c.operand([filters], 0.1, "int32") if c.chance(0.6) else ""
    extra = [1] * (len(shape) - 2) if settings["strides"] == [2] * (len(shape) - 2) and c.chance(0.4) else None
    c.apply(c.data(shape), weights, bias, group=groups, output_padding=extra, **settings)  # type: ignore[arg-type]


@recipe("MatMul ms.FusedMatMul")
def product(c: Case) -> None:
    left = c.shape()
    right = c.pick([left[-1], 8], [left[-1], 8], [*left[:-2], left[-1], 8], [*left[-3:-2], left[-1], 8], [left[-1]])
    both = (c.operand(left, 0.8), c.data(right)) if c.chance(0.5) else (c.data(left), c.matrix(right, len(right) - 1))
    c.apply(*both, alpha=c.pick(None, 0.5))


@recipe("Gemm")
def gemm(c: Case) -> None:
    turn_a, turn_b = c.rarely(0, 1), c.pick(0, 1)
    left, right = [4, 6][:: 1 - 2 * turn_a], [6, 8][:: 1 - 2 * turn_b]
    weights = c.data(right) if c.chance(0.2) else c.matrix(right, 1 - turn_b)
    bias = c.operand(c.pick([8], [8], [1, 8], [4, 8], [4, 1], [1], []), 0.2, "int32") if c.chance(0.8) else ""
    c.apply(
        c.data(left),
        weights,
        bias,
        transA=turn_a,
        transB=turn_b,
        alpha=c.rarely(1.0, 0.5),
        beta=c.rarely(1.0, 0.5, 0.0),
    )


@recipe("Einsum")
def einsum(c: Case) -> None:
    common = """ij,jk->ik ij,kj->ik bij,bjk->bik bid,bjd->bij bhid,bhjd->bhij bhij,bhjd->bhid bchq,bkhc->bkhq
        bkhq,bchk->bchq bhwc,hkc->bhwk bhwc,wkc->bhwk bij,jk->bik bij,kj->bik bihd,bjhd->bhij abcij,abcjk->abcik
        bqc,bchw->bqhw bkc,bchw->bkhw bmchw,bnmc->bmhwn nchw,kc->nkhw ij->ji ij->i i,j->ij bi,bi->b ij,ij->ij"""
    left, right = ("".join(c.rng.sample("abcde", c.pick(2, 3, 4))) for _ in "ab")
    free = sorted(set(left) ^ set(right) | set(left[:1]))
    equation = c.rarely(c.pick(*common.split()), f"{left},{right}->{''.join(c.rng.sample(free, len(free)))}")
    extents = {letter: c.pick(2, 3, 4) for letter in equation}
    terms = [[extents[letter] for letter in term] for term in equation.split("->")[0].split(",")]
    c.apply(c.data(terms[0]), *(c.operand(term, 0.7) for term in terms[1:]), equation=equation)


@recipe("BatchNormalization InstanceNormalization GroupNormalization LRN")
def channel_norm(c: Case) -> None:
    shape = c.image(0, 1, 2, 2, 2, 3)
    count = 2 if c.operator == "GroupNormalization" and c.opset < 21 else shape[1]
    codes = [c.pick("uint8", None), "int32", None, None][: c.schema.max_input - 1]
    c.apply(c.data(shape), *(c.operand([count], 0.06, one) for one in codes), num_groups=2, size=c.pick(1, 3, 5))


@recipe("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def row_norm(c: Case) -> None:
    shape = c.shape()
    axis = c.rarely(-1, c.axis(shape))
    bias = c.operand(shape[axis:], 0.1, "int32") if c.schema.max_input > 2 and c.chance(0.7) else ""
    c.apply(c.data(shape), c.operand(shape[axis:], 0.1, c.pick("uint8", None)), bias, axis=axis)


@recipe("Resize")
def resize(c: Case) -> None:
    shape = c.image(0, 1, 2, 2, 2, 2, 3)
    factor = c.pick(2, 2, 0.5, 1.5, 3)
    scales = [1, c.pick(2, *[1] * 9), *[factor] * (len(shape) - 2)]
    by_size = c.chance(0.5)
    operands = [
        "" if c.opset >= 13 else c.constant([], "float32"),
        (c.constant([], "float32") if c.opset < 13 else "") if by_size else c.setting(scales, "float32", 0.05),
        c.setting([int(extent * scale) for extent, scale in zip(shape, scales)], varies=0.05) if by_size else "",
    ]
    places = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    c.apply(
        c.data(shape),
        *operands,
        mode=c.pick("nearest", "nearest", "linear", "linear", "cubic"),
        coordinate_transformation_mode=c.pick(*places, *places, "half_pixel_symmetric" if c.opset >= 19 else None),
        nearest_mode=c.pick(None, "floor", "floor", "ceil", "round_prefer_ceil"),
        antialias=c.pick(1, *[0] * 9),
        exclude_outside=c.pick(1, *[0] * 9),
    )


@recipe("GridSample")
def grid_sample(c: Case) -> None:
    shape = c.image(2, 2, 2, 2, 3)
    grid = c.operand([shape[0], *[4] * (len(shape) - 2), len(shape) - 2], 0.7)
    mode = c.pick(
        "nearest", *(prefix + name for prefix in ["bi" * (c.opset < 20)] for name in ("linear", "linear", "cubic"))
    )
    c.apply(
        c.data(shape), grid, mode=mode, padding_mode=c.pick("zeros", "border", "reflection"), align_corners=c.pick(0, 1)
    )


@recipe("RoiAlign")
def roi_align(c: Case) -> None:
    c.apply(
        c.data(c.image(2)),
        c.operand([3, 4]),
        indices(c, [0, 0, 0], narrow=False),
        mode=c.rarely("avg", "max"),
        sampling_ratio=c.pick(0, 2),
        output_height=2,
        output_width=2,
        coordinate_transformation_mode=c.pick(None, "half_pixel", "output_half_pixel"),
    )


@recipe("GRU LSTM RNN")
def recurrent(c: Case) -> None:
    gates, direction = (
        {"GRU": 3, "LSTM": 4, "RNN": 1}[c.operator],
        c.pick("forward", "forward", "reverse", "bidirectional"),
    )
    ways, steps, batch = 1 + (direction == "bidirectional"), c.pick(1, 3), c.pick(1, 2)
    weights = [c.operand([ways, gates * 4, depth], 0.05, "uint8") for depth in (6, 4)]
    bias = c.weight([ways, gates * 8], "int32") if c.chance(0.7) else ""
    lengths = c.setting([steps, c.rarely(steps, 1)][:batch], "int32", 0.3) if c.chance(0.2) else ""
    states = [c.operand([ways, batch, 4]) for _ in range(1 + (gates == 4))] if c.chance(0.5) else ["", ""]
    peepholes = c.weight([ways, 12]) if gates == 4 and c.chance(0.15) else ""
    named = {1: ["Tanh"], 3: ["Sigmoid", "Tanh"], 4: ["Sigmoid", "Tanh", "Tanh"]}[gates] * ways
    c.apply(
        *[c.data([steps, batch, 6]), *weights, bias, lengths, *states, peepholes],
        results=c.rng.randint(1, 2 + (gates == 4)),
        hidden_size=4,
        direction=direction,
        clip=c.pick(3.0, *[None] * 7),
        activations=c.rarely(None, named, ["Relu"] * len(named)),
        linear_before_reset=c.pick(0, 1),
        input_forget=c.pick(1, *[0] * 7),
    )


@recipe("Attention")
def attention(c: Case) -> None:
    heads, shared, flat, past = 4, c.pick(4, 2), c.chance(0.3), c.pick(0, 0, 2)
    operands = [c.data([1, 3, count * 8] if flat else [1, count, 3, 8]) for count in (heads, shared, shared)]
    mask = c.pick([3, 3 + past], [1, 1, 3, 3 + past])
    operands.append(c.pick("", "", c.dtype, "bool"))
    operands[3] = operands[3] and c.data(mask, operands[3])
    operands += [c.data([1, shared, past, 8]) for _ in range(2 * bool(past))]
    counts = {"q_num_heads": heads, "kv_num_heads": shared} if flat else {}
    c.apply(*operands, results=3 if past else 1, is_causal=c.pick(0, 1), softcap=c.rarely(None, 30.0), **counts)


@recipe("RotaryEmbedding")
def rotary(c: Case) -> None:
    flat, by_position, turned = c.chance(0.3), c.chance(0.5), c.rarely(8, 4)
    tables = [c.operand([6, turned // 2] if by_position else [1, 3, turned // 2]) for _ in "ab"]
    positions = c.setting([[0, 1, 2]], varies=0.7) if by_position else ""
    data = c.data([1, 3, 16] if flat else [1, 2, 3, 8])
    c.apply(
        data,
        *tables,
        positions,
        num_heads=2 if flat else None,
        interleaved=c.pick(0, 1),
        rotary_embedding_dim=turned % 8,
    )


@recipe("STFT")
def spectrogram(c: Case) -> None:
    frame = c.pick(16, 20)
    shaped = c.chance(0.6)
    taper = c.operand([frame], 0.2) if shaped else ""
    c.apply(c.data([c.pick(1, 2), 64, c.rarely(1, 2)]), c.setting(8), taper, c.setting(frame), onesided=c.rarely(1, 0))


@recipe("com.microsoft.MatMulNBits")
def block_product(c: Case) -> None:
    width, block, depth, columns = c.pick(2, 4, 4, 8), c.pick(16, 32, 64, 128), c.pick(128, 256, 144), c.pick(8, 32, 33)
    blocks = math.ceil(depth / block)
    weights = c.constant(c.random([columns, blocks, block * width // 8], "uint8"), "uint8")
    scales = c.constant(c.random([columns * blocks], c.dtype), c.dtype)
    zeros = c.constant(c.random([columns * math.ceil(blocks * width / 8)], "uint8"), "uint8") if c.chance(0.4) else ""
    bias = c.weight([columns]) if c.chance(0.15) else ""
    c.apply(
        c.data([*c.shape(1, 3), depth]),
        weights,
        scales,
        zeros,
        "",
        bias,
        K=depth,
        N=columns,
        bits=width,
        block_size=block,
    )
