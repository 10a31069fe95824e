from blocks import Blocks, F, encoder, quantized
from optimizing import assert_no_match, optimized, rewritten
from support import hexfit, saved


def test_inputs_and_outputs_are_float16(tmp_path):
    changes = rewritten(encoder(), tmp_path, "float16-io", tolerance=2e-3).answer["io_changes"]
    assert [change["dtype"] for change in changes] == ["float16"] * 2


def test_the_search_leaves_an_image_in_float32(tmp_path):
    b = Blocks()
    model = b.model(b.conv(b.input("x", [1, 3, 64, 64]), 3, 3))
    assert optimized(model, tmp_path, "--allow-io", "types").answer["io_changes"] == []


def test_a_quantised_model_stays(tmp_path):
    assert_no_match(quantized(encoder(), tmp_path), tmp_path, "float16-io")


def test_an_output_that_float16_cannot_hold_is_a_difference(tmp_path):
    b = Blocks()
    model = saved(b.model(b.op("Exp", b.op("Add", b.input("x", [8]), F(14)))), tmp_path)
    assert "--allow-io types" in hexfit("optimize", model, "--dry-run", "--allow-io", "types", code=1).stderr
