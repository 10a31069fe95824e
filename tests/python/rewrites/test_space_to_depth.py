import pytest
from blocks import Blocks, padded_inputs, quantized
from optimizing import assert_no_match, rewritten


def stem(size=3, image=(3, 12, 16), **attributes):
    b = Blocks()
    return b.model(b.conv(b.input("x", [1, *image]), image[0], 8, size, **{"strides": [2, 2], **attributes}))


@pytest.mark.parametrize(("size", "pads"), [(3, [1] * 4), (7, [3] * 4), (3, [0, 0, 1, 1]), (6, [2] * 4), (2, [0] * 4)])
def test_the_convolution_reads_twelve_channels(tmp_path, size, pads):
    assert rewritten(stem(size, pads=pads), tmp_path, "space-to-depth").shapes("SpaceToDepth") == [[1, 12, 6, 8]]


def test_a_quantised_one_gives_the_same_codes(tmp_path):
    model = quantized(stem(), tmp_path)
    assert rewritten(model, tmp_path, "space-to-depth", inputs=padded_inputs(model, tmp_path), tolerance=0.005).ops[
        "Conv"
    ]


@pytest.mark.parametrize(
    "other", [{"image": (3, 11, 16)}, {"image": (8, 12, 16)}, {"strides": [2, 1]}, {"dilations": [2, 2]}]
)
def test_other_convolutions_stay(tmp_path, other):
    assert_no_match(stem(**other), tmp_path, "space-to-depth")
