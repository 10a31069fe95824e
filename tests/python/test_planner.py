"""What the search for regions, tiles and loops achieves on graphs whose best traffic can be worked out."""

import itertools

import numpy as np
import pytest
from graphs import Builder, random_graph
from support import MODELS, assert_close, hexfit, hexfit_json, random_inputs, run_hexfit, run_onnxruntime, saved

MIB = 1 << 20


def plan(model, folder, *options):
    return hexfit_json("plan", saved(model, folder), "--no-forecast", *options)


def total(answer):
    return answer["traffic"]["read_total"] + answer["traffic"]["write_total"]


def conv(b, x, channels_in, channels_out, stride=1):
    weight = b.random(channels_out, channels_in, 3, 3, fan_in=9 * channels_in)
    return b.op("Relu", b.op("Conv", x, weight, pads=[1, 1, 1, 1], strides=[stride, stride]))


def residual_stack(size, blocks):
    b = Builder()
    x = conv(b, b.input("x", [1, 3, size, size]), 3, 32)
    for _ in range(blocks):
        x = b.op("Add", x, conv(b, conv(b, x, 32, 32), 32, 32))
    return b.model(conv(b, x, 32, 3))


def skip_over_a_barrier(size):
    """`skip` must outlive a mean of all its pixels, so no fusion can keep it from being whole."""
    b = Builder()
    skip = conv(b, b.input("x", [1, 3, size, size]), 3, 32)
    gate = b.op("Sigmoid", b.op("GlobalAveragePool", skip))
    return b.model(conv(b, b.op("Mul", skip, gate), 32, 3))


def test_residual_blocks_run_fused_when_one_tensor_is_eight_times_vtcm(tmp_path):
    answer = plan(residual_stack(512, 3), tmp_path, "--vtcm", "2")  # 512 x 512 x 32 x 2 bytes = 16 MiB
    assert answer["verdict"] == "fits"
    assert total(answer) <= 1.01 * answer["bounds"]["compulsory_bytes"]


def test_fusion_crosses_a_resize_and_a_concatenation(tmp_path):
    b = Builder()
    skip = conv(b, b.input("x", [1, 3, 512, 512]), 3, 32)
    up = b.op("Resize", conv(b, skip, 32, 32, stride=2), "", np.float32([1, 1, 2, 2]), mode="nearest")
    model = b.model(conv(b, b.op("Concat", skip, up, axis=1), 64, 3))
    assert plan(model, tmp_path, "--vtcm", "2")["verdict"] == "fits"


def test_a_tensor_behind_a_barrier_spills_only_what_vtcm_cannot_hold(tmp_path):
    traffic = plan(skip_over_a_barrier(512), tmp_path, "--vtcm", "8")["traffic"]
    assert 8 * MIB <= traffic["spill"] <= 10 * MIB  # 16 MiB, less at most the 8 that stay
    assert traffic["fill"] == traffic["spill"]


def test_a_large_product_is_blocked_near_its_io_bound(tmp_path):
    b = Builder()
    model = b.model(b.op("MatMul", b.input("a", [4096, 4096], np.float16), b.input("b", [4096, 4096], np.float16)))
    # 7 x 7 blocks of float32 accumulators read each 32 MiB operand 7 times, and write 32 MiB.
    assert total(plan(model, tmp_path, "--vtcm", "2")) <= 480 * MIB


def test_more_vtcm_does_not_cost_more(tmp_path):
    model = skip_over_a_barrier(384)
    totals = [total(plan(model, tmp_path, "--vtcm", size)) for size in (1, 2, 3, 4, 6, 8, 16)]
    assert all(later <= 1.01 * earlier for earlier, later in itertools.pairwise(totals))


def test_a_softmax_longer_than_vtcm_takes_two_passes(tmp_path):
    b = Builder()
    path = saved(b.model(b.op("Softmax", b.input("x", [2, 50_000]))), tmp_path)
    inputs = random_inputs(path)
    outputs, _ = run_hexfit(path, inputs, tmp_path, "--precision", "keep", "--vtcm", "64KiB")
    assert_close(outputs, run_onnxruntime(path, inputs))


def test_a_budget_below_the_smallest_tile_names_the_node_and_a_size_that_works(tmp_path):
    path = saved(residual_stack(32, 1), tmp_path)
    message = hexfit("plan", path, "--vtcm", "4KiB", code=1).stderr
    assert "Conv" in message
    assert "--vtcm" in message


@pytest.mark.parametrize("seed", range(3))
def test_plans_and_forecasts_are_the_same_on_any_number_of_threads(seed, tmp_path):
    path = saved(random_graph(seed, "cnn"), tmp_path)
    results = set()
    for threads in (1, 2, 5):
        done = hexfit("plan", path, "--vtcm", "96KiB", "--threads", threads, "--json", "-o", tmp_path / "plan.json")
        results.add((done.stdout, (tmp_path / "plan.json").read_bytes()))
    assert len(results) == 1


def test_stage_times_are_printed_only_on_request_and_leave_the_answer_alone(monkeypatch):
    call = ["plan", MODELS / "unet.onnx", "--vtcm", "96KiB", "--json"]
    plain = hexfit(*call)
    monkeypatch.setenv("HEXFIT_STAGE_TIMES", "1")
    timed = hexfit(*call)
    assert (plain.stderr, timed.stdout) == ("", plain.stdout)
    seconds = {stage: float(spent) for _, stage, spent in map(str.split, timed.stderr.splitlines())}
    assert list(seconds)[:4] == ["import", "simplify", "lower", "partition"]
    assert sum(seconds.values()) > 0


def test_relax_casts_nothing_when_float32_fits(tmp_path):
    answer = plan(skip_over_a_barrier(64), tmp_path, "--precision", "relax")
    assert (answer["verdict"], answer["casts"]) == ("fits", [])


def test_relax_casts_the_tensor_that_spills_and_shows_its_error(tmp_path):
    path = saved(skip_over_a_barrier(64), tmp_path)  # The skip is 512 KiB as float32.
    inputs = random_inputs(path)
    kept_outputs, kept = run_hexfit(path, inputs, tmp_path, "--precision", "keep", "--vtcm", "384KiB")
    outputs, relaxed = run_hexfit(path, inputs, tmp_path, "--precision", "relax", "--vtcm", "384KiB")
    assert total(relaxed) < total(kept)
    assert "Relu1_out" in [cast["tensor"] for cast in relaxed["casts"]]
    assert all(cast["bytes_saved"] > 0 for cast in relaxed["casts"])
    assert_close(outputs, run_onnxruntime(path, inputs), 2e-3)
    assert any((outputs[name] != kept_outputs[name]).any() for name in outputs)


def test_precision_for_protects_a_tensor_from_relax(tmp_path):
    options = ["--precision", "relax", "--vtcm", "384KiB", "--precision-for", "Conv0=keep"]
    assert "Relu1_out" not in [cast["tensor"] for cast in plan(skip_over_a_barrier(64), tmp_path, *options)["casts"]]


def test_a_wide_concatenation_is_planned_with_a_task_for_each_part(tmp_path):
    b = Builder()
    x = b.input("x", [1, 64])
    answer = plan(b.model(b.op("Concat", *(b.op("Add", x, b.random(1, 64)) for _ in range(500)), axis=0)), tmp_path)
    assert 500 < answer["tasks"] < 550
    assert total(answer) == answer["bounds"]["compulsory_bytes"]
