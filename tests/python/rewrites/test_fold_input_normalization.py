from blocks import Blocks, F
from optimizing import assert_no_match, rewritten


def stem(pads, mean_shape=(3, 1, 1)):
    b = Blocks()
    x = b.op("Div", b.op("Sub", b.input("x", [1, 3, 3, 3]), b.random(*mean_shape)), b.random(*mean_shape) + 3)
    return b.model(b.conv(x, 3, 4, pads=[pads] * 4))


def test_without_padding_all_of_it_goes(tmp_path):
    assert rewritten(stem(0), tmp_path, "fold-input-normalization").ops == {"Conv": 1}


def test_with_padding_the_mean_is_still_subtracted(tmp_path):
    assert rewritten(stem(1), tmp_path, "fold-input-normalization").ops == {"Sub": 1, "Conv": 1}


def test_the_steps_of_keras_before_its_transpose(tmp_path):
    b = Blocks()
    x = b.op("Mul", b.op("Add", b.op("Mul", b.input("x", [1, 5, 5, 3]), F(0.1)), b.random(3)), b.random(3))
    model = b.model(b.conv(b.turn(x, 0, 3, 1, 2), 3, 4, pads=[0] * 4))
    assert rewritten(model, tmp_path, "fold-input-normalization").ops == {"Transpose": 1, "Conv": 1}


def test_a_mean_for_each_column_is_not_one_for_each_channel(tmp_path):
    assert_no_match(stem(0, mean_shape=(3,)), tmp_path, "fold-input-normalization")
