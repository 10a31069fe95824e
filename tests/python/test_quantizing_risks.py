"""Warnings of what quantising has broken or would break, and the command that `advise` gives for it."""

import json
import shlex
import sys

import numpy as np
import pytest
from blocks import Blocks, F, encoder, padded_inputs, quantized
from support import MODELS, SHARED, hexfit, hexfit_json, saved

BROKEN = {"scale_not_finite", "softmax_scale", "joined_probabilities"}


def found(*call, among=None):
    warnings = hexfit_json(*call)["warnings"]
    return {w["code"]: w for w in warnings if (w["code"] in among if among else w["code"].startswith("unsafe"))}


def attention(low):
    b = Blocks()
    return b.model(b.attend(*(b.input(name, [1, 2, 8, 8]) for name in "qkv"), b.mask(8, low)))


def detector(size):
    b = Blocks()
    x = b.input("x", [1, 4, 16])
    return b.model(b.turn(b.op("Concat", b.op("Mul", b.op("Tanh", x), F(size)), b.op("Sigmoid", x), axis=1), 0, 2, 1))


@pytest.mark.parametrize(
    ("model", "bits", "expected"),
    [
        (attention(-3e38), 16, {"softmax_scale": "Softmax"}),
        (attention(-1e4), 8, {"softmax_scale": "Softmax"}),
        (attention(-100), 8, {}),
        (detector(640), 8, {"joined_probabilities": "Concat"}),
        (detector(640), 16, {}),
        (detector(1), 8, {}),
    ],
)
def test_scales_show_that_the_recipe_has_broken_a_model(tmp_path, model, bits, expected):
    quantized(model, tmp_path, bits)
    warnings = found("plan", tmp_path / "quantized.onnx", among=BROKEN)
    assert {code: warning["node"].rstrip("0123456789") for code, warning in warnings.items()} == expected
    assert ("Expect wrong results" in hexfit("plan", tmp_path / "quantized.onnx").stdout) == bool(expected)
    assert all("hexfit optimize" in warning["fix"] for warning in warnings.values())
    assert len(found("plan", tmp_path / "float.onnx", "--precision", f"w8a{bits}")) == len(expected)


@pytest.mark.parametrize("scale", [np.inf, np.nan])
def test_a_scale_that_is_not_finite_names_the_node_before_it(tmp_path, scale):
    b, grid = Blocks(), (F(scale), np.uint8(0))
    model = b.model(b.op("DequantizeLinear", b.op("QuantizeLinear", b.op("Tanh", b.input("x", [4])), *grid), *grid))
    assert found("plan", saved(model, tmp_path), among=BROKEN)["scale_not_finite"]["node"] == "Tanh0"


def test_scales_in_an_encodings_file_count_too(tmp_path):
    entry = {"name": "Concat3_out", "output_dtype": "uint8", "y_scale": 2.5}
    (tmp_path / "e.json").write_text(json.dumps({"version": "2.0.0", "encodings": [entry]}))
    call = "plan", saved(detector(640), tmp_path), "--encodings", tmp_path / "e.json"
    assert list(found(*call, among=BROKEN)) == ["joined_probabilities"]


def test_a_float_model_is_warned_only_where_quantising_is_in_view(tmp_path):
    path = saved(attention(-np.inf), tmp_path)
    assert found("plan", path) == {}
    for command in ("plan", "advise"):
        assert list(found(command, path, "--target", "qcs6490")) == ["unsafe_mask"]


@pytest.mark.skipif(not (SHARED / "stock").is_dir(), reason="needs the shared models")
def test_of_the_real_quantised_files_only_the_broken_one_is_warned_of():
    for path in [*(SHARED / "stock").glob("*_qnn_*.onnx"), *(SHARED / "models" / "quantized").glob("*.onnx")]:
        assert bool(found("inspect", path, among=BROKEN)) == ("broken" in path.name), path


def test_the_command_that_advise_gives_quantises_the_model(tmp_path):
    model = encoder(tokens=8, size=8, masked=True)
    call = "advise", saved(model, tmp_path), "--target", "qcs6490"
    commands = {entry["options"][-1]: entry["command"] for entry in hexfit_json(*call)["advice"]}
    assert commands["w4a16"] is None
    assert commands["w8a8"] in hexfit(*call).stdout
    samples = [padded_inputs(model, tmp_path, seed) for seed in range(16)]
    np.savez(tmp_path / "DATA.npz", **{name: np.stack([one[name] for one in samples]) for name in samples[0]})
    words = [
        tmp_path / word if word in ("DATA.npz", "quantised.onnx") else word for word in shlex.split(commands["w8a8"])
    ]
    assert hexfit_json(*words[1:], "--python", sys.executable)["quantised"]["precision"] == "w8a8"


def test_a_quantised_model_gets_no_such_command():
    assert not any(entry["command"] for entry in hexfit_json("advise", MODELS / "qdq_cnn.onnx")["advice"])
