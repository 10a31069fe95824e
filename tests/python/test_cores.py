"""Plans for several cores."""

import pytest
from graphs import FAMILIES, Builder, random_graph
from support import MODELS, assert_runs_like_onnxruntime, hexfit_json

CHIP = ["--target", "sa8797p"]


@pytest.mark.parametrize("family", FAMILIES)
def test_random_graphs_match_onnxruntime_on_several_cores(family, tmp_path):
    plans = [
        assert_runs_like_onnxruntime(
            random_graph(seed, family), tmp_path, *CHIP, "--cores", 2 + seed % 3, "--vtcm", vtcm
        )
        for seed, vtcm in enumerate(["64KiB", "64KiB", "96KiB", "2"], start=10)
    ]
    assert any(plan["traffic"]["inter_core"] > 0 for plan in plans)


@pytest.mark.parametrize("name", ["encoder_attention", "moe"])
def test_attention_and_experts_match_onnxruntime_on_four_cores(name, tmp_path):
    assert_runs_like_onnxruntime(MODELS / f"{name}.onnx", tmp_path, *CHIP, "--cores", 4, "--vtcm", "64KiB")


def test_pointwise_layers_exchange_nothing_and_read_their_weights_once(tmp_path):
    b = Builder()
    y = b.input("x", [1, 32, 32, 32])
    for _ in range(3):
        y = b.op("Relu", b.op("Conv", y, b.random(32, 32, 1, 1, fan_in=32)))
    traffic = assert_runs_like_onnxruntime(b.model(y), tmp_path, *CHIP, "--cores", 4)["traffic"]
    assert traffic["inter_core"] == 0
    assert traffic["read_total"] == 4 * (32 * 32 * 32 + 3 * 32 * 32)


def test_four_cores_spill_less_than_one():
    options = ["plan", MODELS / "unet.onnx", *CHIP, "--vtcm", "96KiB", "--precision", "keep", "--no-forecast"]
    one, four = (hexfit_json(*options, "--cores", cores)["traffic"] for cores in (1, 4))
    assert four["spill"] < one["spill"]
    assert four["read_total"] + four["write_total"] < one["read_total"] + one["write_total"]
