import numpy as np
import pytest
from blocks import Blocks, decoder, padded_inputs
from optimizing import assert_no_match, rewritten


def tiled(b, x, groups, copies, keys, size):
    return b.reshape(b.op("Tile", b.op("Unsqueeze", x, [2]), [1, 1, copies, 1, 1]), 1, groups * copies, keys, size)


def gathered(b, x, groups, copies, _keys, _size):
    return b.op("Gather", x, np.repeat(np.arange(groups), copies), axis=1)


def alternating(b, x, groups, copies, keys, size):
    wide = b.op("Expand", b.op("Unsqueeze", x, [1]), [1, copies, groups, keys, size])
    return b.reshape(wide, 1, groups * copies, keys, size)


@pytest.mark.parametrize("repeat", [Blocks.repeat, tiled, gathered])
@pytest.mark.parametrize(("tokens", "groups", "guard"), [(1, 2, False), (4, 2, False), (4, 1, False), (4, 2, True)])
def test_the_products_read_each_kv_head_once(tmp_path, repeat, tokens, groups, guard):
    model = decoder(tokens=tokens, groups=groups, guard=guard, repeat=repeat)
    result = rewritten(model, tmp_path, "shared-kv-heads", inputs=padded_inputs(model, tmp_path))
    assert [1, groups, 3 * tokens, 12 + tokens] in result.shapes("MatMul")
    assert [1, 3 * groups, 12 + tokens, 8] not in result.shapes()


def test_keys_that_are_turned_at_rank_3_as_dynamo_does_are_shared_too(tmp_path):
    b = Blocks()
    keys = b.reshape(b.repeat(b.input("k", [1, 2, 9, 8]), 2, 3, 9, 8), 6, 9, 8)
    model = b.model(b.op("MatMul", b.input("q", [1, 6, 4, 8]), b.reshape(b.turn(keys, 0, 2, 1), 1, 6, 8, 9)))
    assert "Expand" not in rewritten(model, tmp_path, "shared-kv-heads").ops


def test_copies_that_alternate_are_no_groups(tmp_path):
    model = decoder(repeat=alternating)
    assert_no_match(model, tmp_path, "shared-kv-heads", inputs=padded_inputs(model, tmp_path))
