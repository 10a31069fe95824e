"""Models for which no rewrite can promise an equal result: they are refused, or those nodes are left as they are."""

import numpy as np
import onnx
import pytest
from graphs import Builder
from support import hexfit, hexfit_json, saved


def applied(answer):
    return [entry["name"] for entry in answer["applied"]]


def scaled_convolution(factor):
    b = Builder()
    y = b.op("Conv", b.input("x", [1, 4, 8, 8]), b.random(2, 4, 1, 1))
    return b.model(b.op("Div", y, np.float32([2, factor]).reshape(2, 1, 1)))


@pytest.mark.parametrize(("factor", "folds"), [(3, True), (0, False), (1e-38, False), (np.inf, False), (np.nan, False)])
def test_a_number_near_the_ends_of_its_type_is_not_folded(factor, folds, tmp_path):
    answer = hexfit_json("optimize", saved(scaled_convolution(factor), tmp_path), "--dry-run", "--only", "fold-scales")
    assert ("fold-scales" in applied(answer)) == folds


def test_operands_of_unlike_types_stop_optimize_but_not_plan_or_advise(tmp_path):
    model = scaled_convolution(3)
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT32
    path = saved(model, tmp_path)
    assert 'node "Conv0" (Conv): ONNX does not allow' in hexfit("optimize", path, "--dry-run", code=2).stderr
    assert hexfit_json("advise", path)["rewrites"] == []


def test_an_approximate_rewrite_that_the_model_defeats_is_left_out(tmp_path):
    b = Builder()
    scores = b.op("Add", b.op("MatMul", b.input("q", [1, 8, 8]), b.input("k", [1, 8, 8])), np.float32(-3e4))
    keep = np.tril(np.ones((8, 8), bool))
    path = saved(b.model(b.op("Softmax", b.op("Where", keep, scores, np.float32(-3.4e38)))), tmp_path)
    answer = hexfit_json("optimize", path, "--dry-run")
    assert "finite-mask" not in applied(answer)
    assert any(entry["name"] == "finite-mask" and "differs" in entry["reason"] for entry in answer["skipped"])
