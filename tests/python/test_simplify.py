"""The clean-up passes, elementwise fusion and stored types, seen in the plans that they give."""

import numpy as np
import pytest
from support import MODELS, assert_runs_like_onnxruntime, hexfit, hexfit_json, saved
from transformers_support import Parts, ints


def plan(model, folder, *options):
    return hexfit_json("plan", saved(model, folder), "--no-forecast", *options)


def test_twin_branches_are_computed_once_and_the_third_apart(tmp_path):
    path = MODELS / "duplicated_subgraphs.onnx"
    merged = assert_runs_like_onnxruntime(path, tmp_path)
    apart = assert_runs_like_onnxruntime(path, tmp_path, "--disable", "duplicates")
    assert apart["tasks"] - merged["tasks"] == 2  # One twin's two convolutions, each with its Relu.


def test_equal_steps_on_different_weights_stay_apart(tmp_path):
    b = Parts()
    x = b.input("x", [4, 8])
    assert_runs_like_onnxruntime(b.model(b.op("Sub", *(b.op("MatMul", x, b.random(8, 8)) for _ in range(2)))), tmp_path)


def test_outputs_that_are_copies_of_each_other_or_of_an_input_keep_their_names(tmp_path):
    b = Parts()
    x = b.input("x", [4, 8])
    first = b.op("Relu", x)
    assert_runs_like_onnxruntime(b.model(first, b.op("Relu", x), b.op("Identity", first), b.times(x, 1)), tmp_path)


def test_the_transposes_of_a_channel_last_graph_cancel(tmp_path):
    b = Parts()

    def convolve(x):
        y = b.op("Conv", b.op("Transpose", x, perm=[0, 3, 1, 2]), b.random(32, 32, 3, 3, fan_in=288), pads=[1] * 4)
        y = b.op("Add", b.op("Transpose", y, perm=[0, 2, 3, 1]), b.random(32))
        return b.op("Mul", y, b.op("Sigmoid", y))

    x = convolve(b.op("Transpose", b.input("x", [1, 32, 16, 24]), perm=[0, 2, 3, 1]))
    for _ in range(2):
        x = b.op("Add", x, convolve(x))
    assert assert_runs_like_onnxruntime(b.model(b.op("Transpose", x, perm=[0, 3, 1, 2])), tmp_path)["tasks"] == 3


def test_gelu_after_a_reshape_is_the_epilogue_of_its_product(tmp_path):
    b = Parts()
    y = b.reshape(b.op("MatMul", b.input("x", [64, 32]), b.random(32, 64, fan_in=32)), 1, 64, 64)
    y = b.op("Add", y, b.random(64))
    y = b.times(b.op("Mul", y, b.op("Add", b.op("Erf", b.times(y, 0.5**0.5)), np.float32(1))), 0.5)
    assert assert_runs_like_onnxruntime(b.model(b.op("Reshape", y, ints(64, 64))), tmp_path)["tasks"] == 1


def test_an_unknown_pass_is_an_error_that_suggests_one():
    assert "attention" in hexfit("plan", MODELS / "mlp.onnx", "--disable", "atention", code=2).stderr


def two_layers():
    b = Parts()
    hidden = b.op("Add", b.op("MatMul", b.input("x", [32, 64]), b.random(64, 128)), b.random(128))
    return b.model(b.op("MatMul", hidden, b.random(128, 32)))


FIRST, BIAS, SECOND = 64 * 128, 128, 128 * 32


@pytest.mark.parametrize(
    ("options", "weights", "input_size", "output_size"),
    [
        ("--precision keep", 4 * (FIRST + BIAS + SECOND), 4, 4),
        ("--precision native", 2 * (FIRST + BIAS + SECOND), 4, 4),
        ("--precision w8a8", FIRST + 2 * BIAS + SECOND, 1, 1),
        ("--precision w8a16", FIRST + 2 * BIAS + SECOND, 2, 2),
        ("--precision w4a16", FIRST // 2 + 2 * BIAS + SECOND // 2, 2, 2),
        ("--precision w8a8 --precision-for MatMul2=fp16", FIRST + 2 * BIAS + 2 * SECOND, 1, 2),
        ("--precision-for Mat*=w4a16 --precision-for *0=keep", 4 * FIRST + 2 * BIAS + SECOND // 2, 4, 4),
    ],
)
def test_a_precision_sets_the_bytes_of_weights_inputs_and_outputs(options, weights, input_size, output_size, tmp_path):
    traffic = plan(two_layers(), tmp_path, *options.split())["traffic"]
    assert (traffic["weights"], traffic["inputs"], traffic["outputs"]) == (
        weights,
        32 * 64 * input_size,
        32 * 32 * output_size,
    )


def test_a_pattern_that_matches_no_node_is_an_error_with_a_suggestion(tmp_path):
    path = saved(two_layers(), tmp_path)
    assert '"MatMul2"' in hexfit("plan", path, "--precision-for", "matmul2=fp16", code=2).stderr


@pytest.mark.parametrize("bits", [8, 16])
def test_kv_bits_size_the_cache_that_is_read_and_written(bits, tmp_path):
    def traffic(context):
        return plan(MODELS / "decoder_rope_gqa.onnx", tmp_path, "--context", context, "--kv-bits", bits)["traffic"]

    short, long = traffic(100), traffic(200)
    cache_row = 4 * 16 * bits // 8  # Keys and values of two layers.
    assert long["inputs"] - short["inputs"] == 100 * (cache_row + 8)  # The mask is int64.
    assert long["outputs"] - short["outputs"] == 100 * cache_row


def test_a_sum_of_squares_beyond_fp16_stays_finite(tmp_path):
    b = Parts()
    x = b.input("x", [4, 256])
    model = b.model(b.op("Sqrt", b.op("ReduceSum", b.op("Pow", x, np.float32(2)), ints(-1))))
    inputs = {"x": 300 * b.random(4, 256)}
    assert_runs_like_onnxruntime(model, tmp_path, "--precision", "native", inputs=inputs, tolerance=0.02)
