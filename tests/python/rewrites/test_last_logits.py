from blocks import decoder, encoder, padded_inputs
from optimizing import assert_no_match, rewritten


def test_only_the_last_token_reaches_the_head(tmp_path):
    model = decoder()
    result = rewritten(model, tmp_path, "last-logits", inputs=padded_inputs(model, tmp_path))
    assert [change["slice"] for change in result.answer["io_changes"]] == [{"axis": 1, "start": 3, "stop": 4}]
    assert result.shapes("MatMul")[-2:] == [[1, 1, 48], [1, 1, 50]]


def test_the_states_of_an_encoder_are_no_logits(tmp_path):
    assert_no_match(encoder(), tmp_path, "last-logits")
