from blocks import Blocks, decoder, padded_inputs
from optimizing import assert_no_match, rewritten


def test_only_the_new_rows_come_out(tmp_path):
    model = decoder()
    result = rewritten(model, tmp_path, "new-cache-rows", inputs=padded_inputs(model, tmp_path))
    assert [change["slice"] for change in result.answer["io_changes"]] == [{"axis": 2, "start": 12, "stop": 16}] * 2


def test_an_input_after_the_new_rows_is_no_cache(tmp_path):
    b = Blocks()
    x = b.input("x", [1, 2, 3, 4])
    assert_no_match(b.model(b.op("Concat", b.op("Relu", x), x, axis=2)), tmp_path, "new-cache-rows")
