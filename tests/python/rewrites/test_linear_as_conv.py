import pytest
from blocks import Blocks, encoder
from optimizing import assert_no_match, rewritten


@pytest.mark.parametrize(("tokens", "image"), [(40, [8, 5]), (13, [1, 13]), (1, [1, 1])])
def test_the_tokens_stay_folded_from_layer_to_layer(tmp_path, tokens, image):
    result = rewritten(encoder(tokens, layers=2), tmp_path, "linear-as-conv")
    assert [shape[2:] for shape in result.shapes("Conv")] == [image] * 12
    assert result.shapes("LayerNormalization")[1:] == [[1, *image, 64]] * 3


def test_a_gemm_with_a_turned_weight(tmp_path):
    b = Blocks()
    model = b.model(b.op("Gemm", b.input("x", [16, 4]), b.random(6, 4), b.random(1, 6), transB=1))
    assert rewritten(model, tmp_path, "linear-as-conv").shapes("Conv") == [[1, 6, 8, 2]]


@pytest.mark.parametrize(
    "product",
    [
        lambda b, x: b.op("Gemm", x, b.random(4, 4), alpha=2.0),
        lambda b, x: b.op("Gemm", x, b.random(4, 4), b.random(4, 1)),
        lambda b, x: b.op("MatMul", b.random(4, 4), x),
        lambda b, x: b.op("MatMul", x, b.random(2, 4, 4)),
    ],
)
def test_other_products_stay(tmp_path, product):
    b = Blocks()
    assert_no_match(b.model(product(b, b.input("x", [4, 4]))), tmp_path, "linear-as-conv")
