import pytest
from blocks import Blocks
from optimizing import assert_no_match, rewritten


def shuffle(split, perm):
    b = Blocks()
    return b.model(b.reshape(b.turn(b.reshape(b.input("x", [2, 12, 4, 5]), *split), *perm), 2, 3, 8, 10))


@pytest.mark.parametrize("steps", [((2, 3, 2, 2, 4, 5), (0, 1, 4, 2, 5, 3)), ((2, 2, 2, 3, 4, 5), (0, 3, 4, 1, 5, 2))])
def test_either_order_of_channels_is_depth_to_space(tmp_path, steps):
    assert rewritten(shuffle(*steps), tmp_path, "pixel-shuffle").ops == {"DepthToSpace": 1}


def test_rows_and_columns_exchanged_are_not(tmp_path):
    assert_no_match(shuffle((2, 3, 2, 2, 4, 5), (0, 1, 4, 3, 5, 2)), tmp_path, "pixel-shuffle")
