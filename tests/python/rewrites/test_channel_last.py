from blocks import Blocks, encoder
from optimizing import assert_no_match, rewritten


def test_images_come_and_go_with_their_channels_last(tmp_path):
    b = Blocks()
    model = b.model(b.op("Relu", b.conv(b.op("Neg", b.input("x", [1, 3, 5, 6])), 3, 4)))
    result = rewritten(model, tmp_path, "channel-last")
    assert [change["perm"] for change in result.answer["io_changes"]] == [[0, 2, 3, 1]] * 2


def test_tokens_and_an_image_that_lies_so_already_stay(tmp_path):
    assert_no_match(encoder(), tmp_path, "channel-last")
    b = Blocks()
    model = b.model(b.turn(b.conv(b.turn(b.input("x", [1, 5, 6, 3]), 0, 3, 1, 2), 3, 4), 0, 2, 3, 1))
    assert_no_match(model, tmp_path, "channel-last")
