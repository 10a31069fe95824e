"""`optimize --precision` on a float model, followed by ONNX Runtime's plain recipe."""

import numpy as np
import onnx
import pytest
from blocks import Blocks, F, padded_inputs, quantized
from optimizing import optimized
from support import hexfit_json, run_onnxruntime, saved

FLOAT, BOOL, LOWEST = onnx.TensorProto.FLOAT, onnx.TensorProto.BOOL, np.finfo(F).min
CAUSAL = np.tril(np.ones([8, 8], bool))


def seen(b, dtype=np.int64):
    flags = b.reshape(b.input("mask", [1, 8], dtype), 1, 1, 1, 8)
    return b.op("Cast", flags, to=FLOAT) if dtype == np.int64 else flags


def filled(b, scores):
    hidden = b.op("Sub", F(1), seen(b))
    return b.op("Add", scores, b.op("Where", b.op("Cast", hidden, to=BOOL), LOWEST, hidden))


def compared(b, scores):
    causal = np.where(CAUSAL, F(0), LOWEST)
    padding = b.op("Equal", b.op("Add", causal, seen(b)), F(0))
    return b.op("Add", scores, b.op("Where", padding, LOWEST, causal))


MASKS = {
    "choice": lambda b, x: b.op("Add", x, b.mask(8)),
    "product": lambda b, x: b.op("Add", x, b.op("Mul", b.op("Sub", F(1), seen(b)), LOWEST)),
    "float flags": lambda b, x: b.op("Add", x, b.op("Mul", b.op("Sub", F(1), seen(b, F)), F(-1e4))),
    "subtracted": lambda b, x: b.op("Sub", x, b.op("Mul", b.op("Sub", F(1), seen(b)), F(1e9))),
    "shifted": lambda b, x: b.op("Add", x, b.op("Sub", b.op("Mul", seen(b), F(1e4)), F(1e4))),
    "logarithm": lambda b, x: b.op("Add", x, b.op("Log", seen(b))),
    "constant": lambda b, x: b.op("Add", x, np.where(CAUSAL, F(0), F(-np.inf))),
    "low scores": lambda b, x: b.op("Where", CAUSAL, b.op("Sub", x, F(40)), LOWEST),
    "then scaled": lambda b, x: b.op("Mul", b.op("Add", x, b.mask(8)), F(0.1)),
    "two": lambda b, x: b.op("Add", x, b.op("Add", b.mask(8), np.where(CAUSAL, F(0), F(-np.inf)))),
    "filled": filled,
    "compared": compared,
}


def after_the_recipe(model, folder, bits, *options):
    """The float outputs, those of the optimised and then quantised model, and the result of `optimize`."""
    inputs = padded_inputs(model, folder)
    result = optimized(model, folder, "--precision", f"w8a{bits}", *options, inputs=inputs, tolerance=2e-3)
    assert not [w for w in result.answer["after"]["warnings"] if w["code"].startswith("unsafe")]
    quantized(result.model, folder, bits)
    return run_onnxruntime(result.path, inputs), run_onnxruntime(folder / "quantized.onnx", inputs), result


@pytest.mark.parametrize(("spelling", "bits"), [*((name, 8) for name in MASKS), ("filled", 16), ("choice", 16)])
def test_each_spelling_of_a_mask_keeps_the_weights_and_needs_no_float(tmp_path, spelling, bits):
    b = Blocks()
    q, k = (b.op("Tanh", b.input(name, [1, 2, 8, 8])) for name in "qk")
    model = b.model(b.op("Softmax", MASKS[spelling](b, b.op("MatMul", q, k))))
    expected, actual, result = after_the_recipe(model, tmp_path, bits, "--target", "qcs6490")
    assert {"name": "finite-mask", "exactness": "approximate"}.items() <= result.answer["applied"][0].items()
    for name in expected:
        assert np.abs(actual[name] - expected[name]).max() < (0.09 if bits == 8 else 0.01)
    assert "Where" not in result.ops


def test_a_mask_that_is_an_input_may_still_be_infinite(tmp_path):
    b = Blocks()
    q, k, v = (b.input(name, [1, 2, 4, 8]) for name in "qkv")
    model = b.model(b.attend(q, k, v, b.input("bias", [1, 1, 1, 4]), guard=True))
    result = optimized(model, tmp_path, "--precision", "w8a16")
    assert "bias" not in [node.input[0] for node in quantized(result.model, tmp_path, 16).graph.node if "Quant" in node.op_type]
    assert (result.ops["IsNaN"], result.ops["Clip"]) == (0, 1)


def head(b, x, anchors):
    """[1, 4 + 3, anchors]: boxes in pixels, then scores."""
    boxes = b.op("Mul", b.op("Sigmoid", b.reshape(b.conv(x, 8, 4), 1, 4, anchors)), F(640))
    return b.op("Concat", boxes, b.op("Sigmoid", b.reshape(b.conv(x, 8, 3), 1, 3, anchors)), axis=1)


TAILS = {
    "output": (lambda b, x: head(b, x, 16), np.s_[:, 4:]),
    "levels": (lambda b, x: b.turn(b.op("Concat", head(b, x, 16), head(b, x, 16), axis=2), 0, 2, 1), np.s_[..., 4:]),
    "split again": (lambda b, x: b.op("Tanh", b.split(b.turn(head(b, x, 16), 0, 2, 1), 2, 4, 3)[1]), np.s_[:]),
    "layer": (lambda b, x: b.op("MatMul", b.turn(head(b, x, 16), 0, 2, 1), np.eye(7, 3, -4, F)), np.s_[:]),
}


@pytest.mark.parametrize("tail", TAILS)
def test_scores_survive_a_join_with_boxes(tmp_path, tail):
    b, (build, scores) = Blocks(), TAILS[tail]
    model = b.model(build(b, b.input("x", [1, 8, 4, 4])))
    expected, actual, result = after_the_recipe(model, tmp_path, 8)
    assert "separate-joins" in result.applied
    [name] = expected
    assert np.abs(actual[name] - expected[name])[scores].max() < 0.03
    assert hexfit_json("plan", tmp_path / "quantized.onnx")["warnings"] == []
    quantized(model, tmp_path, 8)
    plain = run_onnxruntime(tmp_path / "quantized.onnx", padded_inputs(model, tmp_path))
    assert np.abs(plain[name] - expected[name])[scores].max() > 0.3


def test_probabilities_beside_features_stay_joined(tmp_path):
    b = Blocks()
    x = b.input("x", [1, 8, 4, 4])
    model = b.model(b.conv(b.op("Concat", b.conv(x, 8, 4), b.op("Sigmoid", x), axis=1), 12, 4))
    assert "separate-joins" not in optimized(model, tmp_path, "--precision", "w8a8").applied


def rotary():
    b = Blocks()
    positions = b.op("Cast", b.reshape(b.input("positions", [1, 3], np.int64), 1, 1, 3), to=FLOAT)
    angles = b.turn(b.op("MatMul", (100.0 ** -np.arange(4)).astype(F).reshape(1, 4, 1), positions), 0, 2, 1)
    angles = b.op("Concat", angles, angles, axis=2)
    return b.model(b.op("Cos", angles), b.op("Sin", angles))


def test_rotary_angles_come_from_a_table(tmp_path):
    result = optimized(rotary(), tmp_path, "--precision", "w8a8", inputs={"positions": np.array([[0, 777, 4095]])})
    assert (result.ops["Gather"], result.ops["MatMul"], result.ops["Cos"]) == (2, 0, 0)
    assert "position-tables" not in optimized(rotary(), tmp_path).applied
    warnings = hexfit_json("plan", saved(rotary(), tmp_path), "--precision", "w8a16")["warnings"]
    assert "unsafe_angles" in [warning["code"] for warning in warnings]


def test_norms_and_gelu_become_operators_whatever_the_forecast(tmp_path):
    b = Blocks()
    x = b.gelu(b.linear(b.input("x", [1, 4, 32]), 32, 32))
    squares = b.op("ReduceMean", b.op("Pow", x, F(2)), axes=[2])
    model = b.model(b.op("Div", x, b.op("Sqrt", b.op("Add", squares, F(1e-5)))))
    result = optimized(model, tmp_path, "--precision", "w8a16")
    assert (result.ops["Gelu"], result.ops["RMSNormalization"]) == (1, 1)
