import numpy as np
import pytest
from blocks import Blocks
from optimizing import assert_no_match, rewritten


@pytest.mark.parametrize("batch", [1, 2])
def test_shifted_windows_and_their_mask(tmp_path, batch):
    b = Blocks()
    x = b.input("x", [batch, 6, 6, 4])
    x = b.op("Concat", b.slice(x, 1, 1, 6), b.slice(x, 1, 0, 1), axis=1)
    x = b.reshape(b.turn(b.reshape(x, batch, 2, 3, 2, 3, 4), 0, 1, 3, 2, 4, 5), 4 * batch, 2, 9, 2)
    x = b.reshape(b.op("Add", b.reshape(x, batch, 4, 2, 9, 2), b.random(1, 4, 1, 9, 2)), 4 * batch, 2, 9, 2)
    result = rewritten(b.model(b.op("Softmax", x)), tmp_path, "lower-rank")
    assert (result.rank, result.ops["Transpose"]) == (4, 1)


@pytest.mark.parametrize("seed", range(8))
def test_any_transpose_of_rank_5_or_6(tmp_path, seed):
    b = Blocks(seed)
    shape = b.rng.integers(1, 5, 5 + seed % 2)
    x = b.turn(b.reshape(b.input("x", [int(shape.prod())]), *shape), *b.rng.permutation(len(shape)).tolist())
    assert rewritten(b.model(b.reshape(x, -1)), tmp_path, "lower-rank").rank <= 4


@pytest.mark.parametrize(
    "step",
    [
        lambda b, x: b.op("Softmax", x),
        lambda b, x: b.op("ReduceMean", x, axes=[1], keepdims=0),
        lambda b, x: b.op("MatMul", x, b.turn(x, 0, 1, 2, 4, 3)),
        lambda b, x: b.op("Concat", x, b.op("Neg", x), axis=2),
        lambda b, x: b.op("Gather", x, np.int64(-1), axis=3),
        lambda b, x: b.op("Expand", b.slice(x, 2, 1, 2), [2, 3, 7, 5, 2]),
    ],
)
def test_other_operators_see_merged_axes(tmp_path, step):
    b = Blocks()
    model = b.model(b.reshape(step(b, b.reshape(b.input("x", [240]), 2, 3, 4, 5, 2)), -1))
    assert rewritten(model, tmp_path, "lower-rank").rank <= 4


def test_a_broadcast_along_every_other_axis_cannot_be_merged(tmp_path):
    b = Blocks()
    assert_no_match(b.model(b.op("Add", b.input("x", [2] * 5), b.random(2, 1, 2, 1, 2))), tmp_path, "lower-rank")
