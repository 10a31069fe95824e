import pytest
from blocks import Blocks, padded_inputs, quantized
from optimizing import assert_no_match, rewritten


def shuffled(b, x, groups=2, perm=(0, 2, 1, 3, 4)):
    return b.reshape(b.turn(b.reshape(x, 1, groups, 12 // groups, 4, 4), *perm), 1, 12, 4, 4)


def units():
    b = Blocks()
    x = shuffled(b, b.conv(b.input("x", [1, 3, 4, 4]), 3, 12))
    x = shuffled(b, b.op("Concat", b.slice(x, 1, 0, 6), b.conv(b.slice(x, 1, 6, 12), 6, 6), axis=1), groups=3)
    return b.model(b.conv(b.op("Tanh", b.conv(x, 12, 12, group=12)), 12, 5, size=1))


def test_only_the_half_that_passes_by_needs_a_convolution_of_its_own(tmp_path):
    assert rewritten(units(), tmp_path, "channel-shuffle").ops == {"Conv": 5, "Concat": 1, "Tanh": 1}


@pytest.mark.parametrize("per_channel", [False, True])
def test_quantised_weights_are_filled_with_their_zero_point(tmp_path, per_channel):
    model = quantized(units(), tmp_path, per_channel=per_channel)
    result = rewritten(model, tmp_path, "channel-shuffle", inputs=padded_inputs(model, tmp_path), tolerance=0.01)
    assert result.rank == 4


@pytest.mark.parametrize("perm", [(0, 1, 3, 5, 2, 4), (0, 3, 5, 1, 2, 4)])
def test_the_reverse_of_a_pixel_shuffle_is_space_to_depth(tmp_path, perm):
    b = Blocks()
    x = b.reshape(b.turn(b.reshape(b.input("x", [1, 3, 8, 6]), 1, 3, 4, 2, 3, 2), *perm), 1, 12, 4, 3)
    assert rewritten(b.model(b.conv(x, 12, 5)), tmp_path, "channel-shuffle").ops == {"SpaceToDepth": 1, "Conv": 1}


def test_a_transpose_that_moves_rows_too_is_no_channel_shuffle(tmp_path):
    b = Blocks()
    x = shuffled(b, b.input("x", [1, 12, 4, 4]), perm=(0, 2, 1, 4, 3))
    assert_no_match(b.model(b.conv(x, 12, 5)), tmp_path, "channel-shuffle")
