import numpy as np
from blocks import Blocks, encoder
from optimizing import assert_no_match, rewritten


def test_tokens_and_labels_are_int32(tmp_path):
    b = Blocks()
    model = b.model(b.op("ArgMax", b.op("Gather", b.random(9, 4), b.input("ids", [1, 5], np.int64)), axis=2))
    assert [change["dtype"] for change in rewritten(model, tmp_path, "int32-io").answer["io_changes"]] == ["int32"] * 2


def test_floats_stay(tmp_path):
    assert_no_match(encoder(), tmp_path, "int32-io")
