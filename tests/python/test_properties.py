"""What holds for every plan, on seeded random graphs and random chips. HEXFIT_SEEDS=N tries more of them."""

import math
import os
import random

import pytest
from graphs import FAMILIES, random_graph
from support import assert_runs_like_onnxruntime, hexfit_json, saved

SEEDS = range(int(os.environ.get("HEXFIT_SEEDS", "12")))


def random_chip(rng, folder):
    """Writes a target file. Returns the options that use it, and its VTCM in bytes."""
    height, channels, width = rng.choice([1, 2, 3, 8]), rng.choice([1, 8, 12, 32, 64]), rng.choice([1, 2, 3])
    block = height * channels * width * 4
    vtcm = rng.choice([64, 96, 160, 512]) * max(block // 2, 1024)
    cores = rng.choice([1, 1, 2, 3, 4])
    values = {
        "vtcm_mb": vtcm / 2**20,
        "cores": cores,
        "hvx_units": rng.choice([1, 4, 6]),
        "fp16": rng.random() < 0.7,
        "bf16": rng.random() < 0.3,
        "layout.blocked": rng.random() < 0.8,
        "layout.block_bytes": block,
        "layout.block_height": height,
        "layout.block_channels": channels,
    }
    (folder / "chip.toml").write_text("".join(f"{key} = {str(value).lower()}\n" for key, value in values.items()))
    return ["--target", folder / "chip.toml", "--cores", cores], vtcm


def random_case(seed, folder):
    rng = random.Random(seed)
    model = random_graph(100 + seed, sorted(FAMILIES)[seed % len(FAMILIES)], layers=5)
    return rng, model, *random_chip(rng, folder)


def float32_bytes(ports):
    return sum(4 * math.prod(dim.dim_value for dim in port.type.tensor_type.shape.dim) for port in ports)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_plan_computes_what_onnxruntime_does_and_stores_each_output_once(seed, tmp_path):
    _, model, chip, _ = random_case(seed, tmp_path)
    traffic = assert_runs_like_onnxruntime(model, tmp_path, *chip)["traffic"]
    if seed % len(FAMILIES) != sorted(FAMILIES).index("quantized"):
        assert traffic["outputs"] == float32_bytes(model.graph.output)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_plan_is_valid_above_its_floors_and_the_same_on_one_and_two_threads(seed, tmp_path):
    rng, model, chip, vtcm = random_case(seed, tmp_path)
    call = ["plan", saved(model, tmp_path), *chip, "--precision", rng.choice(["native", "keep", "w8a8", "w4a16"])]
    one, two = (hexfit_json(*call, "--threads", n, "-o", tmp_path / f"{n}.json") for n in (1, 2))
    assert one == two
    assert (tmp_path / "1.json").read_bytes() == (tmp_path / "2.json").read_bytes()
    assert hexfit_json("check", tmp_path / "1.json")["traffic"] == one["traffic"]
    moved = one["traffic"]["read_total"] + one["traffic"]["write_total"] + one["traffic"]["inter_core"]
    assert 0 < one["bounds"]["compulsory_bytes"] <= one["bounds"]["this_order_bytes"] <= moved
    assert 0 < one["peak_vtcm_bytes"] <= vtcm
    assert 0 < one["latency_ms"]["low"] <= one["latency_ms"]["expected"] <= one["latency_ms"]["high"]
