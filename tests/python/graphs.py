"""Small ONNX graphs: a builder for writing them by hand, and seeded random ones."""

import math

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Builder:
    """`b.op("Relu", x)` adds a node and returns its output's name; an array given as an input becomes a weight."""

    def __init__(self, seed=0, opset=19):
        self.rng = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.inputs, self.weights = [], [], []

    def input(self, name, shape, dtype=np.float32):
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        return name

    def constant(self, values):
        self.weights.append(numpy_helper.from_array(np.asarray(values), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def random(self, *shape, fan_in=1):
        """Values scaled so that a sum of `fan_in` products keeps its size."""
        return (self.rng.standard_normal(shape) / math.sqrt(fan_in)).astype(np.float32)

    def op(self, op_type, *inputs, **attributes):
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = f"{op_type}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [name + "_out"], name=name, **attributes))
        return name + "_out"

    def model(self, *outputs):
        graph = helper.make_graph(self.nodes, "graph", self.inputs, [], self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)
        inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
        known = {port.name: port for port in [*inferred.value_info, *inferred.input]}
        model.graph.output.extend(known.get(name, onnx.ValueInfoProto(name=name)) for name in outputs)
        return model

    def shape(self, name):
        return [dim.dim_value for dim in self.model(name).graph.output[0].type.tensor_type.shape.dim]


class RandomGraph(Builder):
    """Grows a graph by layers drawn from LAYERS. Each takes the newest tensor, and may join it with an older one."""

    LAYERS = ()

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def grow(self, x, layers):
        self.history = [(x, self.shape(x))]
        for _ in range(layers):
            x = getattr(self, self.pick(*self.LAYERS))(*self.history[-1])
            self.history.append((x, self.shape(x)))
        outputs = [x, self.pick(*self.history[1:])[0]] if self.rng.random() < 0.3 else [x]
        return self.model(*dict.fromkeys(outputs))

    def older(self, matches):
        return self.pick(*(name for name, shape in self.history if matches(shape)))

    def activation(self, x, _shape=None):
        return self.op(self.pick("Relu", "Relu", "Tanh", "LeakyRelu", "HardSwish", "Softsign"), x)


class RandomCnn(RandomGraph):
    LAYERS = (
        *["conv"] * 3, "depthwise", "deconv", "pool", "resize", "residual", "residual", "concat", "concat", "norm",
        "gate", "shuffle", "crop", "pad", "mix", "activation",
    )  # fmt: skip

    def build(self, layers):
        shape = [self.pick(1, 1, 1, 2), self.pick(3, 8, 32), *self.rng.integers(17, 49, 2).tolist()]
        return self.grow(self.input("x", shape), layers)

    def channels(self):
        return self.pick(8, 20, 32, 32, 48, 64)

    def window(self, shape):
        kernel = [self.pick(1, 2, 3, 3, 5) for _ in range(2)]
        strides = [self.pick(1, 1, 1, 2) if size > 20 else 1 for size in shape[2:]]
        pads = [self.pick(size // 2, size // 2, 0) if min(shape[2:]) > 12 else size // 2 for size in kernel * 2]
        return {"kernel_shape": kernel, "strides": strides, "pads": pads}

    def convolve(self, x, shape, channels, group, **window):
        depth = shape[1] // group
        weight = self.random(channels, depth, *window["kernel_shape"], fan_in=depth * math.prod(window["kernel_shape"]))
        return self.op("Conv", x, weight, *self.pick([], [self.random(channels)]), group=group, **window)

    def conv(self, x, shape):
        group = self.pick(1, 1, 2, 4) if shape[1] % 4 == 0 else 1
        dilation = self.pick(1, 1, 2) if min(shape[2:]) > 16 else 1
        y = self.convolve(x, shape, self.channels(), group, dilations=[dilation] * 2, **self.window(shape))
        return self.activation(y) if self.pick(True, False) else y

    def depthwise(self, x, shape):
        return self.convolve(
            x, shape, shape[1] * (self.pick(1, 2) if shape[1] < 40 else 1), shape[1], **self.window(shape)
        )

    def deconv(self, x, shape):
        kernel, stride = self.pick(2, 3, 4), 2 if max(shape[2:]) < 28 else 1
        weight = self.random(shape[1], self.channels(), kernel, kernel, fan_in=shape[1] * kernel)
        return self.op("ConvTranspose", x, weight, strides=[stride] * 2, pads=[(kernel - 1) // 2] * 4)

    def pool(self, x, shape):
        return self.op(self.pick("MaxPool", "AveragePool"), x, **self.window(shape))

    def resize(self, x, shape):
        sizes = [size * 2 if size < 24 else size // 2 + self.pick(0, 4) for size in shape[2:]]
        mode = self.pick(
            {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "round_prefer_floor"},
            {"mode": "linear", "coordinate_transformation_mode": self.pick("half_pixel", "align_corners")},
        )
        if mode["mode"] == "nearest":  # Powers of two, since float32 and float64 settle other ties differently.
            scales = [2 if size < 24 else 0.5 for size in shape[2:]]
            return self.op("Resize", x, "", np.float32([1, 1, *scales]), **mode)
        return self.op("Resize", x, "", "", np.int64([*shape[:2], *sizes]), **mode)

    def residual(self, x, shape):
        branch = self.convolve(x, shape, shape[1], 1, kernel_shape=[3, 3], pads=[1] * 4)
        return self.activation(self.op(self.pick("Add", "Add", "Sub"), branch, self.older(lambda s: s == shape)))

    def concat(self, x, shape):
        if self.pick(True, False, False, False) and shape[2] < 30:
            return self.op("Concat", self.activation(x), x, axis=2)
        branch = self.convolve(x, shape, self.channels(), 1, kernel_shape=[1, 1])
        if shape[1] > 64:
            return branch
        return self.op("Concat", self.older(lambda s: s[2:] == shape[2:]), branch, axis=1)

    def norm(self, x, shape):
        scale, bias, mean = (self.random(shape[1]) for _ in range(3))
        if self.pick(True, False):
            return self.op("InstanceNormalization", x, scale, bias, epsilon=0.01)
        return self.op("BatchNormalization", x, scale, bias, mean, 1 + self.random(shape[1]) ** 2)

    def gate(self, x, shape):
        means = self.convolve(self.op("GlobalAveragePool", x), shape, shape[1], 1, kernel_shape=[1, 1])
        return self.op("Mul", x, self.op("Sigmoid", means))

    def shuffle(self, x, shape):
        if shape[1] % 2:
            return self.op("Transpose", x, perm=[0, 1, 3, 2])
        groups = self.op("Reshape", x, np.int64([shape[0], 2, -1, *shape[2:]]))
        return self.op("Reshape", self.op("Transpose", groups, perm=[0, 2, 1, 3, 4]), np.int64(shape))

    def crop(self, x, shape):
        axis = self.pick(1, 2, 3)
        start = min(self.pick(1, 8, 32), shape[axis] // 2)
        return self.op("Slice", x, np.int64([start]), np.int64([shape[axis]]), np.int64([axis]))

    def pad(self, x, _shape):
        return self.op("Pad", x, np.int64([0, 0, 1, 2, 0, 0, 2, 0]), mode=self.pick("constant", "edge"))

    def mix(self, x, shape):
        last = self.op("Transpose", x, perm=[0, 2, 3, 1])
        mixed = self.op("MatMul", last, self.random(shape[1], self.channels(), fan_in=shape[1]))
        return self.op("Transpose", mixed, perm=[0, 3, 1, 2])


class RandomTransformer(RandomGraph):
    LAYERS = ("dense", "dense", "feed_forward", "attention", "norm", "softmax", "concat", "token_mix", "activation")

    def build(self, layers):
        tokens, width = self.pick(1, 19, 64, 100, 150), self.pick(32, 48, 64, 128)
        if self.pick(True, False, False):
            return self.grow(
                self.op("Gather", self.random(50, width), self.input("ids", [1, tokens], np.int64)), layers
            )
        return self.grow(self.input("x", [self.pick(1, 1, 2), tokens, width]), layers)

    def project(self, x, width, to):
        return self.op("Add", self.op("MatMul", x, self.random(width, to, fan_in=width)), self.random(to, fan_in=4))

    def dense(self, x, shape):
        return self.project(x, shape[2], self.pick(24, 64, 96, 256))

    def feed_forward(self, x, shape):
        hidden = self.pick(100, 256, 512)
        y = self.project(self.activation(self.project(x, shape[2], hidden)), hidden, shape[2])
        return self.op("Add", y, self.older(lambda s: s == shape))

    def attention(self, x, shape):
        heads, depth = self.pick(1, 2, 4), self.pick(16, 32)

        def split(perm):
            y = self.op("Reshape", self.project(x, shape[2], heads * depth), np.int64([*shape[:2], heads, depth]))
            return self.op("Transpose", y, perm=perm)

        scores = self.op("Mul", self.op("MatMul", split([0, 2, 1, 3]), split([0, 2, 3, 1])), np.float32(1 / depth))
        mixed = self.op("MatMul", self.op("Softmax", scores, axis=-1), split([0, 2, 1, 3]))
        merged = self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), np.int64([*shape[:2], -1]))
        return self.op("Add", self.project(merged, heads * depth, shape[2]), x)

    def norm(self, x, shape):
        return self.op("LayerNormalization", x, self.random(shape[2]), self.random(shape[2]), epsilon=0.01)

    def softmax(self, x, _shape):
        return self.op("Add", x, self.op("Softmax", x, axis=self.pick(1, 2)))

    def concat(self, x, shape):
        other = self.older(lambda s: s[:2] == shape[:2])
        return self.op("Concat", other, self.activation(x), axis=2) if shape[2] < 200 else self.dense(x, shape)

    def token_mix(self, x, shape):
        mixed = self.project(self.op("Transpose", x, perm=[0, 2, 1]), shape[1], shape[1])
        return self.op("Transpose", mixed, perm=[0, 2, 1])


class RandomQuantized(RandomCnn):
    """QDQ with scales that are powers of two: every sum is exact in float32, so no rounding can go either way."""

    LAYERS = ("conv", "conv", "depthwise", "pool", "residual", "concat")

    def build(self, layers):
        self.dtype = self.pick(np.uint8, np.int8)
        shape = [1, self.pick(3, 32), *self.rng.integers(24, 65, 2).tolist()]
        return self.grow(self.quantized(self.input("x", shape)), layers)

    def quantized(self, x):
        zero = self.dtype(np.iinfo(self.dtype).min + self.pick(101, 128))
        scale = np.float32(self.pick(1 / 16, 1 / 32))
        return self.op("DequantizeLinear", self.op("QuantizeLinear", x, scale, zero), scale, zero)

    def convolve(self, x, shape, channels, group, **window):
        size = [channels, shape[1] // group, *window["kernel_shape"]]
        scale = 2.0 ** -(self.rng.integers(2, 4, channels) + round(math.log2(math.prod(size[1:])) / 2))
        codes = self.rng.integers(-7, 8, size).astype(np.int8)
        weight = self.op("DequantizeLinear", codes, np.float32(scale), np.zeros(channels, np.int8), axis=0)
        return self.quantized(self.op("Conv", x, weight, group=group, **window))

    def activation(self, x, _shape=None):
        return self.quantized(self.op("Relu", x))

    def pool(self, x, shape):
        return self.quantized(self.op("MaxPool", x, **self.window(shape)))

    def concat(self, x, shape):
        return self.quantized(super().concat(x, shape))


FAMILIES = {"cnn": RandomCnn, "transformer": RandomTransformer, "quantized": RandomQuantized}


def random_graph(seed, family="cnn", layers=7):
    """A ModelProto with static shapes and weights; the same arguments always give the same model."""
    return FAMILIES[family](seed).build(layers)
