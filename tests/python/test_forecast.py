"""The forecast of Qualcomm's compiler."""

import csv
import json
import math
import subprocess
from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import BINARY, MODELS, ROOT, hexfit, hexfit_json, saved

MIB = 1 << 20


def save_graph(folder, nodes, shape, weights):
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(values, name) for name, values in weights.items()],
    )
    return saved(helper.make_model(graph, opset_imports=[onnx.OperatorSetIdProto(version=17)]), folder)


def conv_chain(folder, side):
    """Six convolutions, between which lie tensors of side x side x 32 values."""
    names = ["x", *"abcde", "y"]
    nodes = [helper.make_node("Conv", [a, "w"], [b], name=b, pads=[1] * 4) for a, b in pairwise(names)]
    return save_graph(folder, nodes, [1, 32, side, side], {"w": np.ones((32, 32, 3, 3), np.float32)})


def test_the_vendor_is_expected_to_spill_what_our_plan_fuses(tmp_path):
    model = conv_chain(tmp_path, 256)  # 4 MiB a tensor.
    plan = hexfit_json("plan", model, "--vtcm", 2)
    forecast, traffic = plan["forecast"], plan["forecast"]["traffic"]
    assert (plan["verdict"], forecast["verdict"]) == ("fits", "spills")
    assert 0 < forecast["spill_fill_buffer_bytes"] <= traffic["spill"]
    assert plan["latency_ms"]["expected"] < forecast["latency_ms"]["expected"]
    assert "expected to spill" in hexfit("plan", model, "--vtcm", 2, "--require-fit", code=1).stderr
    hexfit("plan", model, "--vtcm", 2, "--require-fit", "--judge", "plan")


def test_the_smallest_budget_fits_and_one_mib_less_does_not(tmp_path):
    model = conv_chain(tmp_path, 256)
    smallest = hexfit_json("plan", model)["forecast"]["smallest_fit_bytes"] // MIB
    enough, short = (hexfit_json("plan", model, "--vtcm", size)["forecast"] for size in (smallest, smallest - 1))
    assert (enough["verdict"], short["verdict"]) == ("fits", "spills")
    assert enough["borderline"] and short["borderline"]
    assert not hexfit_json("plan", model, "--vtcm", 2)["forecast"]["borderline"]


def test_an_unconfigured_compile_gets_4_mib_or_all_of_a_smaller_chip(tmp_path):
    model = conv_chain(tmp_path, 256)
    unconfigured = hexfit_json("plan", model, "--vendor-level", 3)["forecast"]["unconfigured"]
    at_4 = hexfit_json("plan", model, "--vtcm", 4)["forecast"]
    assert unconfigured == {key: at_4[key] for key in unconfigured}
    assert at_4["unconfigured"] is None
    small = hexfit_json("plan", model, "--target", "qcs6490", "--vtcm", 1, "--precision", "w8a8")
    assert small["forecast"]["unconfigured"]["vtcm_bytes"] == 2 * MIB


@pytest.mark.parametrize("waiting_exponent", [None, 0.25], ids=["unset", "set"])
def test_the_factors_in_the_target_scale_the_plans_spills(tmp_path, waiting_exponent):
    chip = tmp_path / "chip.toml"
    chip.write_text(
        'base = "sm8650"\n[forecast]\nspill_gain = 3\nspill_exponent = 0.5\noverflow_exponent = 1\n'
        "budget_exponent = -1\nlevel3_gain = 5\n"
        + (f"waiting_exponent = {waiting_exponent}" if waiting_exponent else "")
    )
    options = ["--target", chip, "--vtcm", 2, "--vendor-level", 3]
    forecast = hexfit_json("forecast", conv_chain(tmp_path, 256), *options)["forecast"]
    basis = forecast["basis"]
    # The turned input and five results, of 4 MiB each, wait in turn in half of the budget. The weights are small.
    overflow, waiting = (basis[key] / (2 * MIB) for key in ("overflow", "most_waiting"))
    assert (overflow, waiting) == pytest.approx((6 * 1.5, 2), rel=0.02)
    budgets = 3 * math.sqrt(1 + (basis["spill"] + basis["fill"]) / (2 * MIB)) * (0.3 + overflow) * 2 * 5
    budgets *= (0.3 + waiting) ** (waiting_exponent or 0)
    assert forecast["traffic"]["spill"] + forecast["traffic"]["fill"] == pytest.approx(budgets * 2 * MIB, abs=2)


@pytest.mark.parametrize(("tokens", "verdict"), [(196, "fits"), (197, "spills")])
def test_with_exact_folds_a_prime_number_of_tokens_is_padded_eightfold(tmp_path, tokens, verdict):
    # 196 tokens fold to 14 x 14. 197 lie in one row of eight, where 1,024 channels take 3.1 MiB.
    names = ["x", *"abcde", "y"]
    nodes = [helper.make_node("MatMul", [a, "w"], [b]) for a, b in pairwise(names)]
    model = save_graph(tmp_path, nodes, [1, tokens, 1024], {"w": np.ones((1024, 1024), np.float32)})
    chip = tmp_path / "chip.toml"
    chip.write_text('base = "sm8650"\nforecast.usable_share = 0.85\nforecast.exact_folds = true\n')
    assert hexfit_json("forecast", model, "--vtcm", 4, "--target", chip)["forecast"]["verdict"] == verdict


def test_the_forecast_never_fails_a_plan_that_ours_can_make(tmp_path):
    chip = tmp_path / "chip.toml"
    chip.write_text('base = "sm8650"\nforecast.usable_share = 0.05\n')  # Under one block of 2 KiB.
    plan = hexfit_json("plan", MODELS / "mlp.onnx", "--target", chip, "--vtcm", "32KiB")
    assert any("may refuse" in note for note in plan["notes"])


def test_it_says_when_it_borrows_or_leaves_what_it_was_fitted_to():
    def notes(*options):
        return " ".join(hexfit_json("forecast", MODELS / "residual_cnn.onnx", *options)["notes"])

    assert notes() == ""
    assert "no figures from Qualcomm's compiler for Snapdragon 888" in notes("--target", "sm8350")
    assert "unlike the compiles" in notes("--vtcm", 1)


def assert_plan_and_forecast_agree(*words):
    in_plan, alone = (hexfit_json(command, *words)["forecast"] for command in ("plan", "forecast"))
    assert alone == {key: in_plan[key] for key in alone}


@pytest.mark.parametrize("model", sorted(MODELS.glob("*.onnx")), ids=lambda path: path.stem)
def test_plan_and_forecast_agree(model):
    context = ["--context", 128] if "decoder" in model.stem else []
    assert_plan_and_forecast_agree(model, "--vtcm", "96KiB", *context)


def test_plan_and_forecast_agree_where_only_our_passes_postpone_a_broadcast(tmp_path):
    nodes = [helper.make_node("Expand", ["x", "shape"], ["wide"]), helper.make_node("Exp", ["wide"], ["e"])]
    nodes.append(helper.make_node("Conv", ["e", "w"], ["y"]))
    weights = {"shape": np.array([1, 32, 256, 256]), "w": np.ones((32, 32, 1, 1), np.float32)}
    assert_plan_and_forecast_agree(save_graph(tmp_path, nodes, [1, 32, 1, 256], weights))


def test_plan_and_forecast_agree_where_the_vendors_policy_finds_no_tile(tmp_path):
    chip = tmp_path / "chip.toml"
    chip.write_text('base = "sm8650"\nforecast.usable_share = 0.05\n')
    assert_plan_and_forecast_agree(MODELS / "encoder_attention.onnx", "--target", chip, "--vtcm", "32KiB")


def test_the_range_holds_about_four_in_five_of_the_recorded_compiles_that_spill(shared):
    inside = []
    with (ROOT / "data" / "vendor_compiler.csv").open(newline="") as table:
        for row in csv.DictReader(table):
            if row["status"] != "whole" or (spilled := int(row["spill_bytes"]) + int(row["fill_bytes"])) <= 2 * MIB:
                continue
            options = ["--target", row["soc"], "--vtcm", row["vtcm_mb"], "--vendor-level", row["level"]]
            options += [word for binding in row["dim_bindings"].split(";") if binding for word in ("--dim", binding)]
            forecast = hexfit_json("forecast", shared / "models" / row["file"], *options)["forecast"]
            if forecast["verdict"] == "spills":
                inside.append(forecast["spill_fill_range"]["low"] <= spilled <= forecast["spill_fill_range"]["high"])
    assert len(inside) > 80
    assert 0.75 <= np.mean(inside) <= 0.9  # A range that held them all would be too wide.


def test_no_forecast_leaves_only_our_plan():
    assert "forecast" not in hexfit_json("plan", MODELS / "mlp.onnx", "--no-forecast")


def test_a_piped_model_with_attention_gets_the_forecast_of_its_file():
    path = MODELS / "encoder_attention.onnx"
    options = ["--vtcm", "64KiB", "--json"]
    piped = subprocess.run(
        [BINARY, "plan", "/dev/stdin", *options], input=path.read_bytes(), capture_output=True, check=True
    )
    assert json.loads(piped.stdout)["forecast"] == json.loads(hexfit("plan", path, *options).stdout)["forecast"]
