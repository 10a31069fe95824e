import pytest
from blocks import Blocks, decoder, padded_inputs
from optimizing import assert_no_match, rewritten
from support import MODELS, hexfit_json


def test_only_the_new_rows_come_out(tmp_path):
    model = decoder()
    result = rewritten(model, tmp_path, "new-cache-rows", inputs=padded_inputs(model, tmp_path))
    assert [change["slice"] for change in result.answer["io_changes"]] == [{"axis": 2, "start": 12, "stop": 16}] * 2


def test_an_input_after_the_new_rows_is_no_cache(tmp_path):
    b = Blocks()
    x = b.input("x", [1, 2, 3, 4])
    assert_no_match(b.model(b.op("Concat", b.op("Relu", x), x, axis=2)), tmp_path, "new-cache-rows")


@pytest.mark.parametrize("chunk", [1, 32, 48])  # Fewer new rows than old, as many, and more.
def test_the_result_has_as_large_a_cache_and_is_not_said_to_rewrite_it(tmp_path, chunk):
    model, result = MODELS / "decoder_rope_gqa.onnx", tmp_path / "rows.onnx"
    sizes = ["--context", 64, "--chunk", chunk, "--effort", "quick"]
    hexfit_json("optimize", model, *sizes, "--allow-io", "cache", "--only", "new-cache-rows", "-o", result)
    whole, rows = (hexfit_json("plan", path, *sizes) for path in (model, result))
    assert rows["llm"]["kv_bytes"] == whole["llm"]["kv_bytes"] > 0
    assert ["rewrites the whole KV cache" in str(plan["notes"]) for plan in (whole, rows)] == [True, False]
    advice = hexfit_json("advise", result, *sizes)
    assert ["--kv-cache", "append"] not in [trial["options"] for trial in advice["advice"] + advice["no_gain"]]
