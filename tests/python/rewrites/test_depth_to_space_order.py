from blocks import Blocks
from optimizing import assert_no_match, rewritten


def upscaler(colors=3, also_output=False):
    b = Blocks()
    x = b.op("Tanh", b.conv(b.input("x", [1, 4, 5, 6]), 4, 9 * colors))
    return b.model(b.op("DepthToSpace", x, blocksize=3, mode="CRD"), *[x] * also_output)


def test_the_filters_take_the_order_of_the_other_mode(tmp_path):
    assert b"DCR" in rewritten(upscaler(), tmp_path, "depth-to-space-order").path.read_bytes()


def test_wide_layers_and_channels_that_something_else_reads_stay(tmp_path):
    assert_no_match(upscaler(colors=8), tmp_path, "depth-to-space-order")
    assert_no_match(upscaler(also_output=True), tmp_path, "depth-to-space-order")
