from blocks import Blocks
from optimizing import assert_no_match, rewritten


def depthwise(channels, dilation):
    b = Blocks()
    return b.model(b.conv(b.input("x", [1, channels, 9, 9]), channels, channels, 5, channels, dilations=[dilation] * 2))


def test_its_filters_span_32_channels(tmp_path):
    weights = rewritten(depthwise(64, 2), tmp_path, "dilated-depthwise").model.graph.initializer
    assert [64, 32, 5, 5] in [list(weight.dims) for weight in weights]


def test_without_dilation_or_whole_groups_it_stays(tmp_path):
    assert_no_match(depthwise(64, 1), tmp_path, "dilated-depthwise")
    assert_no_match(depthwise(48, 2), tmp_path, "dilated-depthwise")
