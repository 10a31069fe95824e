"""Each compound operator is written out in a form that gives ONNX Runtime's results."""

import numpy as np
import pytest
from compound_forms import FORMS, INT4, INT8, INT16, coded_layer, conv, dft, nbits, recurrent, standard_attention
from optimizing import optimized
from support import hexfit_json, random_inputs, run_onnxruntime, saved

CASES = {
    f"{name}-{i}": (name, build, arguments)
    for name, forms in FORMS.items()
    for i, (build, arguments) in enumerate(forms)
}


def repaired(case, folder, *options):
    path = saved(case.model, folder)
    return optimized(path, folder, *options, inputs=random_inputs(path) | case.inputs, tolerance=case.tolerance)


@pytest.mark.parametrize("key", CASES)
def test_the_result_is_equal_and_stays_on_the_npu(tmp_path, key):
    name, build, arguments = CASES[key]
    result = repaired(build(**arguments), tmp_path, "--only", name)
    assert name in result.applied
    assert result.answer["checked"]["method"] == "whole"
    assert result.answer["after"]["deployable"] == "yes"


def test_a_layer_with_its_batch_first_is_unrolled(tmp_path):
    """ONNX Runtime does not run that layout, so the result is held to the layer with its time first."""
    model = recurrent("GRU", initial=True, clip=1.0, direction="bidirectional").model
    inputs = random_inputs(saved(model, tmp_path))
    expected = run_onnxruntime(tmp_path / "model.onnx", inputs)
    model.graph.node[0].attribute.add(name="layout", type=2, i=1)
    for port in model.graph.input:
        first, second, _ = port.type.tensor_type.shape.dim
        first.dim_value, second.dim_value = second.dim_value, first.dim_value
    hexfit_json("optimize", saved(model, tmp_path), "-o", tmp_path / "fast.onnx")
    actual = run_onnxruntime(tmp_path / "fast.onnx", {name: x.swapaxes(0, 1) for name, x in inputs.items()})
    np.testing.assert_allclose(actual["y"], expected["y"].transpose(2, 0, 1, 3), atol=1e-5)
    np.testing.assert_allclose(actual["h"], expected["h"].swapaxes(0, 1), atol=1e-5)


@pytest.mark.parametrize(
    ("case", "name", "kept"),
    [
        (recurrent("LSTM", activations=["Sigmoid", "Tanh", "Tanh"]), "default-activations", "LSTM"),
        (nbits(bias=True, shuffled=True), "plain-nbits", "MatMulNBits"),
        (coded_layer("MatMul", INT4, axis=0, block=32, zero=np.uint8(120)), "widen-activations", "DequantizeLinear"),
        (coded_layer("Conv", INT16, zero=np.uint8(120), bias=True), "widen-activations", "DequantizeLinear"),
    ],
)
def test_of_two_repairs_the_one_that_changes_less_is_taken(tmp_path, case, name, kept):
    result = repaired(case, tmp_path)
    assert [entry["name"] for entry in result.answer["applied"] if entry["repair"]] == [name]
    assert result.ops[kept] > 0


def test_a_query_that_sees_no_key_gives_zeros(tmp_path):
    case = standard_attention(past=True, outputs=["y", "k2", "v2"])
    path = repaired(case, tmp_path, "--only", "spell-attention").path
    case.inputs["m"][0] = False
    y = run_onnxruntime(path, random_inputs(path) | case.inputs)["y"]
    assert (y[:, :, 0] == 0).all()
    assert (y[:, :, 1:] != 0).all()


def test_a_quantised_convolution_keeps_its_codes(tmp_path):
    """ONNX Runtime would round float weights to a grid of its own."""
    case = coded_layer("Conv", INT8, axis=1, zero=np.uint8(120))
    assert repaired(case, tmp_path, "--only", "dequantize-weights").applied == {}


def test_a_convolution_is_split_only_if_it_overflows(tmp_path):
    def answer(channels):
        path = saved(conv((1, channels, 64, 64), (1, channels, 25, 25)).model, tmp_path)
        return hexfit_json("optimize", path, "--dry-run", "--effort", "quick")

    assert "split-conv" not in [entry["name"] for entry in answer(64)["applied"]]
    large = answer(384)
    assert (large["applied"][0]["name"], large["after"]["deployable"]) == ("split-conv", "yes")


def test_a_transform_whose_basis_would_be_huge_stays(tmp_path):
    path = saved(dft((1, 8192, 1)).model, tmp_path)
    assert hexfit_json("optimize", path, "--dry-run", "--only", "fourier-as-matmul")["applied"] == []
