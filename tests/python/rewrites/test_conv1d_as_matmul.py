import pytest
from blocks import Blocks
from optimizing import assert_no_match, rewritten


def line(size=3, group=1, **attributes):
    b = Blocks()
    x = b.op("Conv", b.input("x", [2, 4, 21]), b.random(6, 4 // group, size), b.random(6), group=group, **attributes)
    return b.model(b.turn(b.gelu(x), 0, 2, 1))


@pytest.mark.parametrize(
    "window",
    [{"pads": [1, 1]}, {"pads": [1, 1], "strides": [2]}, {"size": 10, "strides": [5]}, {"dilations": [3], "pads": [6, 0]},
     {"size": 1, "strides": [4]}, {"size": 5, "strides": [3], "pads": [0, 4]}],
)  # fmt: skip
def test_it_is_a_product_and_the_transpose_after_its_activation_cancels(tmp_path, window):
    result = rewritten(line(**window), tmp_path, "conv1d-as-matmul")
    assert (result.ops["Conv"], result.ops["MatMul"], result.ops["Transpose"]) == (0, 1, 1)


@pytest.mark.parametrize("other", [{"group": 2}, {"size": 15}, {"strides": [2], "dilations": [2]}])
def test_groups_and_long_windows_stay(tmp_path, other):
    assert_no_match(line(**other), tmp_path, "conv1d-as-matmul")
