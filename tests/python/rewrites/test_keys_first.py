from blocks import Blocks
from optimizing import assert_no_match, rewritten


def attention(queries):
    b = Blocks()
    return b.model(b.attend(b.input("q", [2, 3, queries, 8]), b.input("k", [2, 3, 5, 8]), b.input("v", [2, 3, 5, 8])))


def test_one_query_needs_no_transpose_of_the_keys(tmp_path):
    assert rewritten(attention(1), tmp_path, "keys-first").ops["Transpose"] == 0


def test_several_queries_would_need_one_of_the_scores(tmp_path):
    assert_no_match(attention(2), tmp_path, "keys-first")
