import numpy as np
import pytest
from blocks import Blocks, F, decoder, padded_inputs
from optimizing import assert_no_match, optimized, rewritten
from support import hexfit, hexfit_json, run_onnxruntime, saved


def test_the_guard_goes_and_padding_is_still_unseen(tmp_path):
    model = decoder(guard=True)
    assert "IsNaN" not in rewritten(model, tmp_path, "finite-mask", inputs=padded_inputs(model, tmp_path)).ops


def test_a_mask_that_is_an_input_is_clamped(tmp_path):
    b = Blocks()
    q, k, v = (b.input(name, [1, 2, 4, 8]) for name in "qkv")
    model = b.model(b.attend(q, k, v, b.input("bias", [1, 1, 1, 4]), guard=True))
    inputs = padded_inputs(model, tmp_path) | {"bias": np.array([[[[0, -np.inf, 1, -np.inf]]]], F)}
    result = rewritten(model, tmp_path, "finite-mask", inputs=inputs)
    assert (result.ops["IsNaN"], result.ops["Max"]) == (0, 1)


def test_without_a_guard_an_infinite_mask_changes_only_for_a_quantiser(tmp_path):
    model = decoder()
    inputs = padded_inputs(model, tmp_path)
    assert_no_match(model, tmp_path, "finite-mask", inputs=inputs)
    result = optimized(model, tmp_path, "--only", "finite-mask", "--precision", "w8a16", inputs=inputs)
    least = min(np.frombuffer(w.raw_data, F).min() for w in result.model.graph.initializer if w.data_type == 1)
    assert least == -100


def test_inputs_that_mask_a_row_whole_show_the_difference_and_nothing_is_written(tmp_path):
    model = decoder(guard=True)
    inputs = padded_inputs(model, tmp_path)
    np.savez(tmp_path / "in.npz", **inputs | {"mask": 0 * inputs["mask"]})
    done = hexfit(
        "optimize", saved(model, tmp_path), "-o", tmp_path / "out.onnx", "--inputs", tmp_path / "in.npz", code=1
    )
    assert "--skip finite-mask" in done.stderr
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("step", [lambda b, x: b.op("Mul", x, F(0.001)), lambda b, x: b.reshape(x, 2, 4, 4)])
def test_a_mask_behind_another_step_leaves_no_nan_where_the_guard_was(tmp_path, step):
    b = Blocks()
    weights = b.op(
        "Softmax", step(b, b.op("Add", b.op("MatMul", *(b.input(name, [1, 2, 4, 4]) for name in "qk")), b.mask(4)))
    )
    model = b.model(b.op("Where", b.op("IsNaN", weights), F(0), weights))
    inputs = padded_inputs(model, tmp_path)
    result = rewritten(model, tmp_path, "finite-mask", inputs=inputs)
    assert np.isfinite(*run_onnxruntime(result.path, inputs | {"mask": 0 * inputs["mask"]}).values()).all()


def test_a_large_bias_is_no_mask(tmp_path):
    b = Blocks()
    model = b.model(b.op("Softmax", b.op("Add", b.linear(b.input("x", [1, 4]), 4, 5, bias=False), b.random(5) - 200)))
    assert optimized(model, tmp_path, "--only", "finite-mask", "--precision", "w8a8").applied == {}


def flags_times(b, low):
    flags = b.op("Cast", b.reshape(b.input("mask", [1, 4], np.int64), 1, 1, 1, 4), to=1)
    return b.op("Mul", b.op("Sub", F(1), flags), F(low))


MASKS = {
    "chosen": lambda b, low: b.mask(4, low),
    "product": flags_times,
    "beside a bias": lambda b, low: b.op("Add", b.input("bias", [1, 2, 4, 4]), b.mask(4, low)),
    "and causal": lambda b, low: b.op("Add", b.mask(4, low), np.triu(np.full([4, 4], low, F), 1)),
}


def attention(mask, low):
    b = Blocks()
    return b.model(b.attend(*(b.input(name, [1, 2, 4, 8]) for name in "qkv"), MASKS[mask](b, low)))


@pytest.mark.parametrize("low", [np.finfo(F).min, -1e9])
@pytest.mark.parametrize("mask", MASKS)
def test_a_mask_that_overflows_fp16_is_mended_unasked(tmp_path, mask, low):
    model = attention(mask, low)
    (warning, *_) = hexfit_json("plan", saved(model, tmp_path))["warnings"]
    assert (warning["code"], "hexfit optimize" in warning["fix"]) == ("fp16_overflow", True)
    result = optimized(model, tmp_path, inputs=padded_inputs(model, tmp_path))
    assert (result.applied["finite-mask"], result.ops["Max"], result.answer["after"]["warnings"]) == (1, 0, [])


def test_a_mask_that_fp16_holds_stays(tmp_path):
    model = attention("chosen", -60000)
    assert_no_match(model, tmp_path, "finite-mask", inputs=padded_inputs(model, tmp_path))
