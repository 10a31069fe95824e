"""Each planning method on its own, and our plan beside the forecast's."""

import itertools
import json

import numpy as np
import pytest
import tomllib
from graphs import FAMILIES, Builder, random_graph
from support import MODELS, assert_runs_like_onnxruntime, hexfit, hexfit_json, saved

METHODS = {
    "--partition min-cut": ("partitioned_by", "recursive minimum cuts"),
    "--partition dp": ("partitioned_by", "dynamic programming"),
    "--order priority-bfs": ("ordered_by", "Priority BFS"),
    "--order on-demand": ("ordered_by", "demand, depth first"),
    "--placer backtrack": ("placed_by", "addresses by backtracking"),
    "--placer milp": ("placed_by", "addresses by the full MILP"),
    "--placer packer": ("placed_by", "addresses by the packer"),
    "--placer sweep": ("placed_by", "addresses by a sweep"),
}
TOGETHER = ["--partition", "min-cut", "--order", "priority-bfs", "--placer", "backtrack"]


def total(answer):
    return answer["traffic"]["read_total"] + answer["traffic"]["write_total"]


def column(values):
    """The integers of a column of a saved plan."""
    if isinstance(values, list):
        return values
    runs = ([entry[0]] * entry[1] if isinstance(entry, list) else [entry] for entry in values["differences"])
    return [values["unit"] * value for value in itertools.accumulate(itertools.chain.from_iterable(runs))]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("name", "vtcm"), [("unet", "8"), ("inception_cnn", "96KiB"), ("mlp", "12KiB")])
def test_each_method_makes_a_plan_that_names_it_passes_the_checker_and_computes_the_model(method, name, vtcm, tmp_path):
    model, options = MODELS / f"{name}.onnx", [*method.split(), "--vtcm", vtcm]
    field, words = METHODS[method]
    assert words in assert_runs_like_onnxruntime(model, tmp_path, *options)["schedule"][field]
    hexfit("plan", model, *options, "-o", tmp_path / "plan.json")
    assert words in json.loads((tmp_path / "plan.json").read_text())[field]
    hexfit("check", tmp_path / "plan.json")


@pytest.mark.parametrize("family", FAMILIES)
def test_the_methods_work_together_on_random_graphs(family, tmp_path):
    for seed in range(3):
        assert_runs_like_onnxruntime(random_graph(seed, family), tmp_path, "--vtcm", "96KiB", *TOGETHER)


@pytest.mark.parametrize("placer", ["backtrack", "milp", "packer"])
def test_a_placer_that_is_stuck_evicts_and_counts_what_that_adds(placer, tmp_path):
    call = ["plan", MODELS / "unet.onnx", "--vtcm", "128KiB", "--no-forecast", "--effort", "quick", "--placer"]
    answer, swept = hexfit_json(*call, placer, "-o", tmp_path / "plan.json"), hexfit_json(*call, "sweep")
    assert "moving" in swept["schedule"]["placed_by"]
    move = 5
    assert move not in column(json.loads((tmp_path / "plan.json").read_text())["transfers"]["kind"])
    assert total(answer) - total(swept) == answer["schedule"]["address_bytes"]


def test_coordinates_follow_from_a_saved_plan(tmp_path):
    hexfit("plan", MODELS / "unet.onnx", "--vtcm", "384KiB", "--placer", "backtrack", "-o", tmp_path / "plan.json")
    plan = json.loads((tmp_path / "plan.json").read_text())
    grid = {key: fact["value"] for key, fact in tomllib.loads(plan["target"])["layout"].items()}
    blocks, rest = np.divmod(column(plan["stays"]["address"]), grid["block_bytes"])
    assert not rest.any()
    planes = plan["vtcm_bytes"] // (grid["block_bytes"] * grid["grid_d1"] * grid["grid_d2"])
    assert all(axis.any() for axis in np.unravel_index(blocks, (planes, grid["grid_d1"], grid["grid_d2"])))


def conv(b, x, before, after):
    return b.op("Relu", b.op("Conv", x, b.random(after, before, 3, 3, fan_in=9 * before), pads=[1, 1, 1, 1]))


def test_minimum_cuts_fall_at_the_narrow_tensors(tmp_path):
    b = Builder()
    x = b.input("x", [1, 3, 256, 256])
    for _ in range(24):  # Too many for one region. A wide tensor is 8 MiB, and a narrow one 384 KiB.
        x = conv(b, conv(b, conv(b, x, 3, 64), 64, 64), 64, 3)
    options = ["--vtcm", 2, "--no-forecast", "--partition", "min-cut"]
    assert hexfit_json("plan", saved(b.model(x), tmp_path), *options)["verdict"] == "fits"


def warp(size, *, computed):
    b = Builder()
    image = conv(b, b.input("x", [1, 3, size, size]), 3, 32) if computed else b.input("x", [1, 32, size, size])
    return b.model(conv(b, b.op("GridSample", image, b.input("grid", [1, size, size, 2])), 32, 3))


@pytest.mark.parametrize("computed", [True, False])
def test_an_image_too_large_for_vtcm_is_sampled_in_groups_of_channels(computed, tmp_path):
    answer = assert_runs_like_onnxruntime(warp(64, computed=computed), tmp_path, "--vtcm", "128KiB")
    features = 32 * 64 * 64 * 4
    assert answer["traffic"]["fill"] <= 1.5 * features  # Uncut, the image would be read five times.
    assert total(answer) <= 5 * features


def test_a_gated_mlp_whose_weights_pass_vtcm_reads_its_input_once(tmp_path):
    b = Builder()
    x = b.op("Softmax", b.input("x", [1024, 1024]), axis=0)
    gate, up = (b.op("MatMul", x, np.zeros((1024, 3072), np.float32)) for _ in range(2))
    traffic = hexfit_json("plan", saved(b.model(b.op("Mul", gate, up)), tmp_path), "--vtcm", 2, "--no-forecast")[
        "traffic"
    ]
    assert traffic["fill"] <= 2 * 1024 * 1024 * 2


@pytest.mark.parametrize(
    "call",
    [
        "models/timed/swin_tiny.onnx",
        "hub/models/whisper_tiny_decoder.onnx",
        "hub/models/siglip2_image_encoder.onnx --vtcm 2",
    ],
)
def test_our_plan_is_no_worse_than_the_forecasts(shared, call):
    file, *options = call.split()
    answer = hexfit_json("plan", shared / file, *options)
    forecast = answer["forecast"]
    assert total(answer) <= sum(
        forecast["basis"][key] for key in ("spill", "fill", "weights", "other_reads", "other_writes")
    )
    assert answer["latency_ms"]["expected"] <= 1.02 * forecast["latency_ms"]["expected"]


def test_the_reported_warp_moves_less_than_the_compilers_plan(shared):
    assert total(hexfit_json("plan", shared / "cases" / "reported" / "warped_features.onnx")) <= 135_819_264


@pytest.mark.parametrize("multiplied", [False, True])
def test_a_join_of_more_results_than_vtcm_holds_takes_each_as_it_comes(multiplied, tmp_path):
    b = Builder()
    x = b.input("x", [16, 64])
    y = b.op("Concat", *(b.op("MatMul", x, b.random(64, 64, fan_in=64)) for _ in range(200)), axis=int(multiplied))
    if multiplied:
        y = b.op("MatMul", y, b.random(200 * 64, 8, fan_in=200 * 64))
    model = saved(b.model(y), tmp_path)
    assert assert_runs_like_onnxruntime(model, tmp_path, "--vtcm", "384KiB")["traffic"]["spill"] == 0
