"""The forecast of one network in several forms: those that the runtime makes equal, and those that it leaves slow."""

import csv

import numpy as np
import pytest
from support import assert_runs_like_onnxruntime, hexfit, hexfit_json, saved
from transformers_support import Parts, ints


def forecast(model, folder, *options):
    return hexfit_json("forecast", saved(model, folder), "--vendor-level", 3, *options)


def ms(model, folder, *options):
    return forecast(model, folder, *options)["forecast"]["latency_ms"]["expected"]


def padded_conv(apart, **pad):
    b = Parts()
    x = b.op("Conv", b.input("x", [1, 32, 64, 64]), b.random(32, 32, 1, 1, fan_in=32))
    x = b.op("Pad", x, ints(0, 0, 1, 2, 0, 0, 0, 1), **pad) if apart else x
    return b.model(b.op("Conv", x, b.random(32, 32, 3, 3, fan_in=288), pads=[0, 0, 1, 0] if apart else [1, 2, 1, 1]))


@pytest.mark.parametrize("precision", ["native", "w8a8"])
def test_zeros_before_a_convolution_are_its_padding(tmp_path, precision):
    apart, joined = (
        forecast(padded_conv(apart), tmp_path, "--precision", precision)["forecast"] for apart in (True, False)
    )
    assert (apart["latency_ms"], apart["traffic"]) == (joined["latency_ms"], joined["traffic"])
    assert ms(padded_conv(True, mode="reflect"), tmp_path, "--precision", precision) > joined["latency_ms"]["expected"]


@pytest.mark.parametrize("mode", ["constant", "edge"])
def test_a_folded_pad_computes_the_same(tmp_path, mode):
    assert_runs_like_onnxruntime(padded_conv(True, mode=mode), tmp_path)


def gelu(half_on, root=2**0.5):
    b = Parts(opset=20)
    x = b.op("MatMul", b.input("x", [256, 64]), b.random(64, 512, fan_in=64))
    if half_on is None:
        return b.model(b.op("Gelu", x))
    gate = b.op("Add", b.op("Erf", b.op("Div", x, np.float32(root))), np.float32(1))
    y = b.op("Mul", b.times(x, 0.5) if half_on == "x" else x, b.times(gate, 0.5) if half_on == "gate" else gate)
    return b.model(b.times(y, 0.5) if half_on == "product" else y)


@pytest.mark.parametrize("half_on", ["x", "gate", "product"])
def test_gelu_written_out_is_gelu(tmp_path, half_on):
    assert ms(gelu(half_on), tmp_path) == ms(gelu(None), tmp_path) < ms(gelu(half_on, root=2), tmp_path)
    assert_runs_like_onnxruntime(gelu(half_on), tmp_path)


def upscaler(written_out):
    b = Parts()
    x = b.op("Conv", b.input("x", [1, 32, 180, 320]), b.random(12, 32, 3, 3), pads=[1] * 4)
    if not written_out:
        return b.model(b.op("DepthToSpace", x, blocksize=2, mode="CRD"))
    x = b.op("Transpose", b.reshape(x, 1, 3, 2, 2, 180, 320), perm=[0, 1, 4, 2, 5, 3])
    return b.model(b.reshape(x, 1, 3, 360, 640))


def test_a_pixel_shuffle_of_rank_6_is_a_cliff_in_float_alone(tmp_path):
    assert ms(upscaler(True), tmp_path) > 5 * ms(upscaler(False), tmp_path)
    assert ms(upscaler(True), tmp_path, "--precision", "w8a8") < 2 * ms(
        upscaler(False), tmp_path, "--precision", "w8a8"
    )


def test_an_answer_names_the_work_that_no_timing_covers(tmp_path):
    slow, quick = (forecast(upscaler(written_out), tmp_path) for written_out in (True, False))
    time = slow["forecast"]["time"]
    assert time["untimed"][0]["layer"] == time["slowest"][0]["layer"] == "Transpose2"
    assert "no device timing covers" in " ".join(slow["notes"])
    assert (quick["notes"], quick["forecast"]["time"]["untimed"]) == ([], [])


def test_diff_names_the_type_and_the_layer_whose_time_changed(tmp_path):
    slow = saved(upscaler(True), tmp_path).rename(tmp_path / "slow.onnx")
    quick = saved(upscaler(False), tmp_path)
    changes = hexfit_json("diff", slow, quick)["time"]
    assert (changes["operators"][0]["op"], changes["layers"][0]["layer"]) == ("Transpose", "Transpose2")
    assert changes["layers"][0]["a_ms"] > changes["layers"][0]["b_ms"] == 0
    assert "Transpose2 (Transpose)" in hexfit("diff", slow, quick).stdout


def attention(repeated):
    b = Parts()
    q, cache = b.input("q", [1, 16, 1, 128]), b.op("Relu", b.input("cache", [1, 4, 1024, 128]))
    if repeated:
        cache = b.reshape(
            b.op("Expand", b.reshape(cache, 1, 4, 1, 1024, 128), ints(1, 4, 4, 1024, 128)), 1, 16, 1024, 128
        )
    scores = b.op("MatMul", q if repeated else b.reshape(q, 1, 4, 4, 128), b.op("Transpose", cache, perm=[0, 1, 3, 2]))
    return b.model(b.op("MatMul", b.op("Softmax", scores, axis=-1), cache))


def test_the_forecast_keeps_the_copies_of_shared_heads(tmp_path):
    assert ms(attention(True), tmp_path) > 2 * ms(attention(False), tmp_path)


@pytest.mark.parametrize(
    ("whole", "quantised", "precision"),
    [
        ("stock/silu_net", "stock/silu_net_qnn_a8", "w8a8"),
        ("stock/lraspp_mobilenet_v3_720p_argmax", "stock/lraspp_mobilenet_v3_720p_argmax_qnn_a8", "w8a8"),
        ("models/timed/mobilenet_v2", "models/quantized/mobilenet_v2_w8a16", "w8a16"),
        ("models/timed/resnet50", "models/quantized/resnet50_w8a8", "w8a8"),
    ],
)
def test_a_what_if_takes_as_long_as_the_quantised_file(shared, tmp_path, whole, quantised, precision):
    what_if = ms(shared / f"{whole}.onnx", tmp_path, "--precision", precision)
    assert what_if == pytest.approx(ms(shared / f"{quantised}.onnx", tmp_path), rel=0.1)


@pytest.mark.parametrize("name", ["speech_5120", "long_conv1d", "full_hd_instance_norm", "box_decoding"])
def test_tensors_that_blocks_enlarge_many_times_spill(shared, name):
    folder = shared / "cases" / "reported"
    with (folder / "cases.csv").open(newline="") as table:
        _, file, *options = next(row for row in csv.DictReader(table) if row["name"] == name)["arguments"].split()
    assert hexfit_json("forecast", folder / file, *options[:-1])["forecast"]["verdict"] == "spills"
