import numpy as np
from blocks import Blocks, encoder
from optimizing import assert_no_match, rewritten


def test_the_last_layer_works_on_the_class_token_but_for_its_keys_and_values(tmp_path):
    result = rewritten(encoder(keep=0), tmp_path, "select-early")
    assert sorted(shape[-2] for shape in result.shapes("MatMul")) == [1] * 6 + [40] * 2


def test_rows_that_are_chosen_at_run_time(tmp_path):
    b = Blocks()
    logits = b.reshape(b.linear(b.norm(b.input("x", [1, 9, 8]), 8), 8, 30), 9, 30)
    model = b.model(b.op("Gather", logits, b.input("at", [2], np.int64)))
    inputs = {"x": b.random(1, 9, 8), "at": np.array([7, -3])}
    assert rewritten(model, tmp_path, "select-early", inputs=inputs).shapes("MatMul") == [[1, 2, 30]]


def test_a_softmax_along_the_rows_needs_them_all(tmp_path):
    b = Blocks()
    y = b.op("Softmax", b.linear(b.input("x", [9, 8]), 8, 8), axis=0)
    assert_no_match(b.model(b.slice(y, 0, 0, 1)), tmp_path, "select-early")
