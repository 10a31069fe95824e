import pytest
from blocks import Blocks, decoder, encoder, padded_inputs
from optimizing import assert_no_match, rewritten


@pytest.mark.parametrize("form", [{}, {"masked": True}, {"batch": 2}])
def test_each_head_has_its_own_projections_and_no_transpose_joins_them(tmp_path, form):
    model = encoder(heads=3, **form)
    result = rewritten(model, tmp_path, "split-heads", inputs=padded_inputs(model, tmp_path))
    assert (result.ops["Softmax"], result.ops["MatMul"], result.ops["Transpose"], result.ops["Slice"]) == (3, 18, 3, 0)


def test_a_cache_is_cut_for_its_heads(tmp_path):
    model = decoder()
    result = rewritten(model, tmp_path, "shared-kv-heads,split-heads", inputs=padded_inputs(model, tmp_path))
    assert result.shapes("Softmax") == [[1, 1, 12, 16]] * 2


def test_a_softmax_across_the_heads_is_no_attention(tmp_path):
    b = Blocks()
    q, k, v = (b.input(name, [1, 4, 4, 4]) for name in "qkv")
    assert_no_match(b.model(b.op("MatMul", b.op("Softmax", b.op("MatMul", q, k), axis=1), v)), tmp_path, "split-heads")
