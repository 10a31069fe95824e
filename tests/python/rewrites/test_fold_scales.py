import pytest
from blocks import Blocks, F, decoder, padded_inputs
from optimizing import assert_no_match, rewritten


def test_the_scale_of_attention_passes_the_rotary_embedding(tmp_path):
    model = decoder()
    result = rewritten(model, tmp_path, "fold-scales", inputs=padded_inputs(model, tmp_path))
    assert result.ops["Mul"] == 4  # Those of the two rotations.


@pytest.mark.parametrize("layer", ["Conv", "MatMul", "Gemm"])
def test_a_batch_norm_and_a_layer_scale_go_into_the_layer(tmp_path, layer):
    b = Blocks()
    if layer == "Conv":
        x = b.conv(b.input("x", [1, 4, 5, 5]), 4, 6)
    elif layer == "Gemm":
        x = b.op("Gemm", b.input("x", [5, 4]), b.random(6, 4), b.random(6), transB=1)
    else:
        x = b.reshape(b.linear(b.input("x", [1, 5, 4]), 4, 6, bias=False), 5, 6)
    x = b.op("BatchNormalization", x, b.random(6), b.random(6), b.random(6), b.random(6) ** 2)
    x = b.op("Div", x, b.random(6, 1, 1) if layer == "Conv" else b.random(6))
    assert rewritten(b.model(x), tmp_path, "fold-scales").ops.keys() <= {layer, "Add", "Reshape"}


@pytest.mark.parametrize(
    "steps",
    [
        lambda b, y: [b.op("Mul", y, F(2)), y],
        lambda b, y: [b.op("Mul", b.op("Relu", y), F(-2))],
        lambda b, y: [b.op("Mul", y, b.random(6))],
        lambda b, y: [b.op("Div", F(2), y)],
        lambda b, y: [b.gelu(y)],
    ],
    ids=["read twice", "after an activation", "along the width", "divides by it", "within an activation"],
)
def test_a_factor_that_the_weights_cannot_take_stays(tmp_path, steps):
    b = Blocks()
    assert_no_match(b.model(*steps(b, b.conv(b.input("x", [1, 4, 6, 6]), 4, 6))), tmp_path, "fold-scales")


def test_the_layer_keeps_its_name(tmp_path):
    b = Blocks()
    model = b.model(b.op("Mul", b.conv(b.input("x", [1, 4, 6, 6]), 4, 6), F(2)))
    assert [node.name for node in rewritten(model, tmp_path, "fold-scales").model.graph.node] == ["Conv0"]
