import numpy as np
import pytest
from blocks import Blocks, F, encoder, padded_inputs
from optimizing import assert_no_match, rewritten


@pytest.mark.parametrize("form", [{}, {"masked": True}, {"packed": True, "batch": 2}, {"tokens": 63}])
def test_the_tokens_are_padded_at_the_start_and_cut_at_the_end(tmp_path, form):
    model = encoder(layers=2, **form)
    result = rewritten(model, tmp_path, "pad-tokens", inputs=padded_inputs(model, tmp_path))
    assert {shape[-2] for shape in result.shapes("MatMul")} == {64}
    assert result.shapes("Slice").count([form.get("batch", 1), form.get("tokens", 40), 64]) == 1


def test_scores_far_larger_than_the_mask_give_the_same(tmp_path):
    b = Blocks()
    x = b.op("Mul", b.input("x", [1, 1, 33, 8]), F(12))
    assert rewritten(b.model(b.attend(x, x, x)), tmp_path, "pad-tokens").shapes("Softmax") == [[1, 1, 64, 64]]


@pytest.mark.parametrize(("width", "widened"), [(32, 64), (20, 32), (30, 64)])
def test_the_product_adds_the_bias_of_the_copies(tmp_path, width, widened):
    b = Blocks()
    q = b.op("Tanh", b.input("x", [2, 3, 40, width]))
    scores = b.op("MatMul", q, b.turn(b.op("Sin", q), 0, 1, 3, 2))
    result = rewritten(b.model(b.op("MatMul", b.op("Softmax", scores), q)), tmp_path, "pad-tokens")
    assert result.ops["Add"] == 0
    assert [2, 3, 64, widened] in result.shapes("Concat")


def test_a_mean_over_the_tokens_does_not_see_the_padding(tmp_path):
    b = Blocks()
    x = b.op("Tanh", b.input("x", [1, 1, 40, 8]))
    y = b.attend(x, x, x)
    model = b.model(b.op("Sub", y, b.op("ReduceMean", y, axes=[2])))
    assert rewritten(model, tmp_path, "pad-tokens").shapes("Softmax") == [[1, 1, 64, 64]]


def test_whole_blocks_need_none(tmp_path):
    assert_no_match(encoder(tokens=64), tmp_path, "pad-tokens")


def test_float_scores_do_not_take_the_scale_of_a_quantised_result(tmp_path):
    b = Blocks()
    x = b.op("Tanh", b.input("x", [1, 1, 40, 8]))
    grid = F(0.004), np.uint8(128)
    model = b.model(b.op("DequantizeLinear", b.op("QuantizeLinear", b.attend(x, x, x), *grid), *grid))
    assert rewritten(model, tmp_path, "pad-tokens", tolerance=0.01).ops["QuantizeLinear"] <= 2
