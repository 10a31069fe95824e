"""Every rewrite at once, against ONNX Runtime: on random graphs, on quantised ones, and on other people's files."""

import csv
import math

import numpy as np
import onnx
import pytest
from blocks import Blocks, F, decoder, encoder, padded_inputs, quantized
from graphs import random_graph
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from optimizing import optimized, rewrite_names
from support import MODELS, SHARED, hexfit, random_inputs, run_onnxruntime


def everything(changing_io=False):
    names = [name for name in rewrite_names(changing_io) if name != "float16-io"]
    return ["--only", ",".join(names), "--allow-io", "all"]


class RandomMoves(Blocks):
    """Steps that rewrites move through, on tensors of any rank, with results that are read more than once."""

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def factors(self, count):
        parts = [1] * self.rng.integers(1, 7)
        for prime in (2, 3, 5, 7):
            while count % prime == 0:
                parts[self.rng.integers(len(parts))] *= prime
                count //= prime
        return [parts[0] * count, *parts[1:]]

    def step(self, x, shape, earlier):
        axis = int(self.rng.integers(len(shape)))
        size, along = shape[axis], [shape[axis]] + [1] * (len(shape) - 1 - axis)
        alike = [name for name, other in earlier if other == shape]
        wider = [2 if extent == 1 else extent for extent in shape]
        steps = [
            lambda: self.reshape(x, *self.factors(math.prod(shape))),
            lambda: self.turn(x, *self.rng.permutation(len(shape)).tolist()),
            lambda: self.turn(
                self.reshape(x, *(parts := self.factors(math.prod(shape)))), *self.rng.permutation(len(parts)).tolist()
            ),
            lambda: self.slice(x, axis, size // 2, size),
            lambda: (
                self.op("Concat", *self.split(x, axis, size // 2, size - size // 2)[::-1], axis=axis) if size > 1 else x
            ),
            lambda: self.op("Gather", x, self.rng.integers(-size, size, 2), axis=axis),
            lambda: self.op("Expand", x, wider) if math.prod(wider) < 3000 else x,
            lambda: self.op(
                self.pick(["Mul", "Div", "Add", "Sub"]), x, self.pick([F(0.5), F(-2), self.random(*along) + 4])
            ),
            lambda: self.op(self.pick(["Add", "Mul", "Sub"]), x, self.pick(alike)),
            lambda: self.op(self.pick(["Tanh", "Neg", "Relu"]), x),
            lambda: self.op("Softmax", x, axis=self.pick([-1, axis])),
            lambda: self.op("ReduceMean", x, axes=[axis]),
            lambda: self.linear(x, shape[-1], self.pick([4, 6, 12]), self.pick([True, False])),
            lambda: self.linear(x, shape[-1], 8),
            lambda: self.norm(x, shape[-1]) if shape[-1] > 3 else self.gelu(x),
        ]
        return self.pick(steps)()

    def build(self):
        made = [(self.input("x", shape := self.factors(self.pick([48, 120, 256]))), shape)]
        for _ in range(14):
            x = self.step(*(made[-1] if self.rng.random() < 0.85 else self.pick(made)), made)
            made.append((x, self.shape(x)))
        return self.model(*dict.fromkeys([self.op("Identity", made[-1][0]), self.op("Neg", self.pick(made)[0])]))


def assert_each_subgraph_is_equal(model, folder):
    """Without its weights, the command compares what it replaced, and exits 1 if one differs."""
    b = Blocks()
    model.graph.initializer.add(name="absent", data_type=1, dims=[2], data_location=onnx.TensorProto.EXTERNAL)
    model.graph.initializer[-1].external_data.add(key="location", value="absent.bin")
    model.graph.node.add(op_type="Add", input=[b.input("more", [2]), "absent"], output=["more_out"])
    model.graph.input.extend(b.inputs)
    model.graph.output.add(name="more_out")
    (folder / "absent.onnx").write_bytes(model.SerializeToString())
    hexfit("optimize", folder / "absent.onnx", "--dry-run", "--effort", "quick", *everything())


@pytest.mark.parametrize("seed", range(60))
def test_random_moves(tmp_path, seed):
    model = RandomMoves(seed).build()
    optimized(model, tmp_path, *everything())
    assert_each_subgraph_is_equal(model, tmp_path)


@pytest.mark.parametrize("family", ["cnn", "transformer"])
@pytest.mark.parametrize("seed", range(10))
def test_random_networks(tmp_path, family, seed):
    optimized(random_graph(seed, family), tmp_path, *everything(changing_io=seed % 2 == 0))


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.onnx")), ids=lambda path: path.stem)
@pytest.mark.parametrize("forced", [False, True])
def test_small_models(tmp_path, path, forced):
    steps = 0.02 if "qdq" in path.stem else 1e-4
    dims = (
        {"sequence_length": 3, "past_sequence_length": 5, "total_sequence_length": 8} if "decoder" in path.stem else {}
    )
    inputs = random_inputs(path, dims)
    inputs |= {name: np.ones_like(inputs[name]) for name in inputs if "mask" in name}
    options = everything(changing_io=True) if forced else []
    optimized(path, tmp_path, *options, dims=dims, inputs=inputs, tolerance=steps)


def without_pairs(model):
    """The operators of a QDQ model that a float activation reaches or leaves."""
    quantised = {node.input[0] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    dequantised = {node.output[0] for node in model.graph.node if node.op_type == "DequantizeLinear"}
    inferred = onnx.shape_inference.infer_shapes(model).graph
    real = {port.name for port in [*inferred.value_info, *inferred.input] if port.type.tensor_type.elem_type == 1}
    operators = [node for node in model.graph.node if not node.op_type.endswith("uantizeLinear")]
    return {
        node.op_type
        for node in operators
        if (set(node.input) & real) - dequantised or (set(node.output) & real) - quantised
    }


@pytest.mark.parametrize(("bits", "per_channel"), [(8, False), (8, True), (16, False)])
@pytest.mark.parametrize("form", [{}, {"packed": True, "layers": 2}], ids=["apart", "packed"])
def test_a_quantised_encoder_keeps_a_scale_on_every_tensor_and_its_accuracy(tmp_path, form, bits, per_channel):
    source = encoder(**form)
    model, inputs = quantized(source, tmp_path, bits, per_channel), padded_inputs(source, tmp_path)
    result = optimized(model, tmp_path, *everything(), inputs=inputs, tolerance=0.05 if bits == 8 else 0.002)
    assert {"fold-scales", "pad-tokens", "split-heads", "linear-as-conv"} <= result.applied.keys()
    assert without_pairs(result.model) <= without_pairs(model)
    paths = [tmp_path / "float.onnx", tmp_path / "model.onnx", result.path]
    real, before, after = (next(iter(run_onnxruntime(path, inputs).values())) for path in paths)
    assert np.linalg.norm(after - real) < 1.1 * np.linalg.norm(before - real)


def test_a_quantised_decoder_shares_its_heads_and_keeps_its_scales(tmp_path):
    source = decoder()
    for weight in (weight for weight in source.graph.initializer if weight.data_type == 1):
        weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight).clip(-50), weight.name))
    model = quantized(source, tmp_path, 16)
    only = ["--only", "shared-kv-heads,fold-scales"]
    result = optimized(model, tmp_path, *only, inputs=padded_inputs(source, tmp_path), tolerance=0.002)
    assert result.ops["Expand"] == 0
    assert without_pairs(result.model) <= without_pairs(model)


def others_files():
    if not (SHARED / "onnx_files").is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason="needs the files of ../shared"))]
    with (SHARED / "onnx_files" / "manifest.csv").open(newline="") as file:
        return [
            pytest.param(row, id=row["file"])
            for row in csv.DictReader(file)
            if not row["expected"].startswith("refuse")
        ]


@pytest.mark.parametrize("row", others_files())
@pytest.mark.parametrize("forced", [False, True])
def test_other_peoples_files(tmp_path, row, forced):
    path, code = SHARED / "onnx_files" / row["file"], 3 * row["expected"].startswith("incomplete")
    bindings = [word for binding in row["dim_bindings"].split(";") if binding for word in ("--dim", binding)]
    options = [*bindings, "--vtcm", 256, *(everything() if forced else [])]
    hexfit("optimize", path, "-o", tmp_path / "bound.onnx", "--effort", "quick", *options, code=code)
    try:
        inputs = random_inputs(tmp_path / "bound.onnx")
        run_onnxruntime(path, inputs)
    except (
        runtime.Fail,
        runtime.InvalidArgument,
        runtime.InvalidGraph,
        runtime.NotImplemented,
        runtime.RuntimeException,
    ):
        pytest.skip("ONNX Runtime cannot run the original: it lacks its weights, or the runtime its operators")
    optimized(path, tmp_path, *options, inputs=inputs, tolerance=2e-3 if "fp16" in path.stem else 1e-4, code=code)
