from blocks import Blocks, encoder
from optimizing import assert_no_match, rewritten


def test_a_packed_projection_becomes_three_and_leaves_rank_5(tmp_path):
    result = rewritten(encoder(packed=True, batch=2), tmp_path, "split-qkv")
    assert (result.rank, result.ops["Gather"], result.shapes("MatMul")[:3]) == (4, 0, [[2, 40, 64]] * 3)


def test_parts_that_alternate_within_each_head_take_their_own_columns(tmp_path):
    b = Blocks()
    parts = b.split(b.reshape(b.linear(b.input("x", [1, 5, 8]), 8, 24), 1, 5, 3, 8), 3, 2, 2, 4)
    result = rewritten(b.model(*(b.op("Relu", part) for part in parts)), tmp_path, "split-qkv")
    assert result.shapes("MatMul") == [[1, 5, 6], [1, 5, 6], [1, 5, 12]]


def test_a_product_that_is_also_read_whole_or_cut_by_rows_stays(tmp_path):
    b = Blocks()
    y = b.linear(b.input("x", [1, 6, 8]), 8, 16)
    assert_no_match(b.model(*b.split(y, 2, 8, 8), b.op("Relu", y)), tmp_path, "split-qkv")
    b = Blocks()
    assert_no_match(b.model(*b.split(b.linear(b.input("x", [1, 6, 8]), 8, 16), 1, 3, 3)), tmp_path, "split-qkv")
