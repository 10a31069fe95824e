import numpy as np
import pytest
from blocks import Blocks, F, padded_inputs, quantized
from optimizing import after_the_recipe, optimized
from support import hexfit_json, run_onnxruntime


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
