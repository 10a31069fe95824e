"""Masks after `optimize --precision`, followed by ONNX Runtime's plain recipe."""

import numpy as np
import onnx
import pytest
from blocks import Blocks, F, quantized
from optimizing import after_the_recipe, optimized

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


@pytest.mark.parametrize(("spelling", "bits"), [*((name, 8) for name in MASKS), ("filled", 16), ("choice", 16)])
def test_each_spelling_of_a_mask_keeps_the_weights_and_needs_no_float(tmp_path, spelling, bits):
    b = Blocks()
    q, k = (b.op("Tanh", b.input(name, [1, 2, 8, 8])) for name in "qk")
    model = b.model(b.op("Softmax", MASKS[spelling](b, b.op("MatMul", q, k))))
    expected, actual, result = after_the_recipe(model, tmp_path, bits, "--target", "qcs6490")
    assert ("finite-mask", "approximate") in [(one["name"], one["exactness"]) for one in result.answer["applied"]]
    for name in expected:
        assert np.abs(actual[name] - expected[name]).max() < (0.09 if bits == 8 else 0.01)
    assert "Where" not in result.ops


def test_a_mask_that_is_an_input_may_still_be_infinite(tmp_path):
    b = Blocks()
    q, k, v = (b.input(name, [1, 2, 4, 8]) for name in "qkv")
    model = b.model(b.attend(q, k, v, b.input("bias", [1, 1, 1, 4]), guard=True))
    result = optimized(model, tmp_path, "--precision", "w8a16")
    assert "bias" not in [
        node.input[0] for node in quantized(result.model, tmp_path, 16).graph.node if "Quant" in node.op_type
    ]
    assert (result.ops["IsNaN"], result.ops["Clip"]) == (0, 1)
