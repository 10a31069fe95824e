"""The time of a plan, its trace, a decoder's rates, and `calibrate`."""

import json
from itertools import pairwise

import pytest
import tomllib
from graphs import Builder
from support import MODELS, hexfit, hexfit_json, saved

CNN = MODELS / "residual_cnn.onnx"
TIMED = ["residual_cnn", "depthwise_cnn", "mlp", "unet", "inception_cnn", "encoder_attention"]


def target_file(folder, text):
    path = folder / "chip.toml"
    path.write_text(f'base = "sm8650"\n{text}\n')
    return path


def forecast_ms(model, *options):
    return hexfit_json("forecast", MODELS / f"{model}.onnx", *options)["forecast"]["latency_ms"]["expected"]


def test_the_parts_and_the_layers_add_up_to_the_expected_time(tmp_path):
    plan = hexfit_json("plan", CNN, "--no-forecast", "--target", target_file(tmp_path, "overhead.call_us = 500"))
    time, latency = plan["time"], plan["latency_ms"]
    parts = sum(time[f"{part}_ms"] for part in ("matrix", "vector", "ddr", "link", "overhead"))
    assert parts == pytest.approx(latency["expected"])
    assert sum(layer["ms"] for layer in time["layers"]) == pytest.approx(latency["expected"] - 0.5)
    assert latency["low"] <= time["compute_path_ms"] <= latency["expected"] <= latency["high"]
    assert (time["bound"], time["spill_ms"]) == ("overhead", 0)


@pytest.mark.parametrize(
    ("slow", "bound"), [("ddr.efficiency = 0.002", "ddr"), ("matrix.speed = 0.01", "matrix")], ids=["ddr", "matrix"]
)
def test_the_slowest_resource_bounds_the_model(tmp_path, slow, bound):
    assert hexfit_json("plan", CNN, "--no-forecast", "--target", target_file(tmp_path, slow))["time"]["bound"] == bound


def test_spilling_costs_time_but_no_more_than_its_bytes_take(tmp_path):
    chip = target_file(tmp_path, "ddr.efficiency = 0.01")  # 768,000 bytes in a millisecond.
    plan = hexfit_json("plan", MODELS / "unet.onnx", "--no-forecast", "--vtcm", "48KiB", "--target", chip)
    assert 0 < plan["time"]["spill_ms"] <= (plan["traffic"]["spill"] + plan["traffic"]["fill"]) / 768_000 + 1e-9


@pytest.mark.parametrize("model", TIMED)
def test_a_saved_plan_that_is_checked_and_timed_again_takes_the_same_time(tmp_path, model):
    path = tmp_path / "plan.json"
    plan = hexfit_json("plan", MODELS / f"{model}.onnx", "--vtcm", "256KiB", "--no-forecast", "-o", path)
    assert hexfit_json("diff", path, path)["a"]["latency_ms"] == plan["latency_ms"]


def test_the_cost_of_a_spill_follows_one_rule_for_our_plan_and_the_forecast(tmp_path):
    def spill_ms(exposure):
        chip = target_file(tmp_path, f"ddr.efficiency = 0.001\nforecast.spill_exposure = {exposure}")
        plan = hexfit_json("plan", MODELS / "unet.onnx", "--vtcm", "48KiB", "--target", chip)
        spilled = [one["traffic"]["spill"] + one["traffic"]["fill"] for one in (plan, plan["forecast"])]
        return [one["time"]["spill_ms"] / size for one, size in zip((plan, plan["forecast"]), spilled, strict=True)]

    for exposure in (0.25, 1):  # DDR moves 76,800 bytes in a millisecond, and hides all else.
        assert spill_ms(exposure) == pytest.approx([exposure / 76_800] * 2, rel=0.01)


def test_a_trace_has_a_track_for_each_resource_on_which_nothing_overlaps(tmp_path):
    plan = hexfit_json("plan", CNN, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert set(tracks.values()) == {"layers", "control", "matrix", "vector", "dma", "ddr", "link"}
    slices = [event for event in events if event["ph"] == "X"]
    for track in tracks:
        for first, second in pairwise(event for event in slices if event["tid"] == track):
            assert first["ts"] + first["dur"] <= second["ts"] + 1e-6
    for process, answer in ((1, plan["forecast"]), (2, plan)):
        end = max(event["ts"] + event["dur"] for event in slices if event["pid"] == process)
        assert end == pytest.approx(1000 * answer["latency_ms"]["expected"], abs=0.01)


@pytest.mark.parametrize("cache", ["as-exported", "append"])
def test_a_decoder_has_token_rates_from_the_forecast(tmp_path, cache):
    config = {"model_type": "llama", "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
    config |= {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 100}
    (tmp_path / "config.json").write_text(json.dumps(config))
    options = ["--context", 256, "--chunk", 32, "--precision", "w8a16", "--kv-cache", cache]
    plan = hexfit_json("plan", tmp_path / "config.json", *options)
    call = plan["forecast"]["latency_ms"]["expected"]
    assert plan["llm"]["tokens_per_s"] == pytest.approx(32_000 / call)
    assert (plan["llm"]["ttft_ms"], plan["llm"]["ttft_full_ms"]) == pytest.approx((call, 8 * call))
    assert plan["llm"]["kv_bytes"] == 2 * 2 * 2 * 256 * 16 * 2  # Layers, K and V, heads, tokens, channels, bytes.


def test_only_a_chip_without_timings_says_that_it_is_uncalibrated():
    assert "uncalibrated" in hexfit("plan", CNN, "--target", "sm8350").stdout
    assert "uncalibrated" not in hexfit("plan", CNN, "--target", "sm8650").stdout


def test_an_assumed_vtcm_size_is_named_unless_the_call_gives_one():
    assert "is not published" in hexfit("plan", CNN, "--target", "sc8480xp").stdout
    assert "is not published" not in hexfit("plan", CNN, "--target", "sc8480xp", "--vtcm", 8).stdout


def test_more_vtcm_does_not_make_a_cnn_slower(tmp_path):
    b = Builder()
    x = b.op("Conv", b.input("x", [1, 3, 150, 150]), b.random(128, 3, 1, 1))
    for _ in range(4):
        y = b.op("Conv", b.op("Conv", x, b.random(32, 128, 1, 1)), b.random(32, 32, 3, 3), pads=[1] * 4)
        x = b.op("Add", x, b.op("Conv", y, b.random(128, 32, 1, 1)))
    model = saved(b.model(b.op("Conv", x, b.random(8, 128, 1, 1))), tmp_path)
    for less, more in pairwise(hexfit_json("plan", model, "--vtcm", budget) for budget in range(4, 11)):
        assert more["latency_ms"]["expected"] < 1.1 * less["latency_ms"]["expected"]
        assert more["forecast"]["latency_ms"]["expected"] < 1.1 * less["forecast"]["latency_ms"]["expected"]


def test_a_plan_that_stalls_gets_finer_tiles_for_the_same_traffic(tmp_path):
    b = Builder()
    model = saved(b.model(b.op("MatMul", b.input("x", [1024, 512]), b.random(512, 512))), tmp_path)
    first, chosen = (hexfit_json("plan", model, "--no-forecast", "--effort", effort) for effort in ("quick", "normal"))
    assert chosen["traffic"] == first["traffic"]
    assert chosen["tasks"] > first["tasks"]
    assert chosen["latency_ms"]["expected"] < first["latency_ms"]["expected"]


def test_calibrate_writes_a_target_that_predicts_the_timings(tmp_path):
    truth = target_file(tmp_path, "clock_mhz = 900\noverhead.call_us = 70\nddr.efficiency = 0.4")
    measured = {model: forecast_ms(model, "--target", truth) for model in TIMED}
    (tmp_path / "t.csv").write_text("model,latency_ms\n" + "".join(f"{m},{ms}\n" for m, ms in measured.items()))
    hexfit("calibrate", tmp_path / "t.csv", "--models", MODELS, "--target", "sm8650", "-o", tmp_path / "fit.toml")
    for model, ms in measured.items():
        assert forecast_ms(model, "--target", tmp_path / "fit.toml") == pytest.approx(ms, rel=0.05)
    values = tomllib.loads((tmp_path / "fit.toml").read_text())
    assert (values["calibration"]["timings"]["value"], values["clock_mhz"]["basis"]) == (len(TIMED), "fitted")


def test_calibrate_reads_a_spreadsheets_export_and_names_the_rows_that_it_skips(tmp_path):
    rows = ["Model;SoC;Precision;Latency ms;Suspect", "mlp;SM8750;float;0,25;0", "mlp;SM8750;w8a8;9;1"]
    rows += ["gone;SM8750;float;1;0", "decoder_rope_gqa;SM8750;float;1;0"]
    (tmp_path / "t.csv").write_text("\r\n".join(rows), encoding="utf-16")
    answer = hexfit_json("calibrate", tmp_path / "t.csv", "--models", MODELS, "-o", tmp_path / "fit.toml")
    assert answer["target"] == "sm8750"
    assert [(row["line"], row["measured_ms"]) for row in answer["timings"]] == [(2, 0.25)]
    assert [cause[:7] for cause in answer["skipped"]] == ["line 4:", "line 5:"]


def test_calibrate_reads_units_in_brackets_and_names_a_column_that_it_ignores(tmp_path):
    (tmp_path / "t.csv").write_text("Model,Latency (ms),VTCM [MB],precison\nmlp,0.25,4,w8a8\n")
    answer = hexfit_json("calibrate", tmp_path / "t.csv", "--models", MODELS, "-o", tmp_path / "fit.toml")
    assert answer["timings"][0]["measured_ms"] == 0.25
    assert answer["notes"][0].endswith("were ignored: precison.")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("model,latency_ms\nmlp,0\n", "line 2"),
        ("model,latency_ms\nmlp,fast\n", "line 2"),
        ("model,latency_ms,soc\nmlp,1,sm865\n", "unknown target"),
        ("model,seconds\nmlp,1\n", "latency_ms"),
        ("model,latency_ms\n", "no timing"),
    ],
)
def test_calibrate_refuses_a_senseless_table_and_writes_nothing(tmp_path, text, complaint):
    (tmp_path / "t.csv").write_text(text)
    done = hexfit("calibrate", tmp_path / "t.csv", "--models", MODELS, "-o", tmp_path / "fit.toml", code=2)
    assert complaint in done.stderr
    assert not (tmp_path / "fit.toml").exists()


def test_calibrate_warns_when_no_speeds_explain_the_timings(tmp_path):
    def warnings(ms):
        (tmp_path / "t.csv").write_text(f"model,latency_ms\n{CNN},{ms}\n")
        return hexfit_json("calibrate", tmp_path / "t.csv", "-o", tmp_path / "fit.toml")["warnings"]

    assert [warning["code"] for warning in warnings(12000)] == ["poor_fit"]
    assert warnings(hexfit_json("plan", CNN)["forecast"]["latency_ms"]["expected"]) == []


def test_only_rows_marked_suspect_are_ignored(tmp_path):
    table = tmp_path / "timings.csv"
    marks = ["", "0", "0.0", "FALSE", "1", "1.0", "yes"]
    table.write_text("model,latency_ms,suspect\n" + "".join(f"{CNN},{i + 1},{mark}\n" for i, mark in enumerate(marks)))
    answer = hexfit_json("calibrate", table, "--target", "sm8650", "-o", tmp_path / "mine.toml")
    assert [timing["measured_ms"] for timing in answer["timings"]] == [1, 2, 3, 4]


@pytest.mark.parametrize(("length", "is_charged"), [(16, False), (32, False), (64, True)])
def test_only_a_softmax_row_that_is_longer_than_a_block_has_a_cost_of_its_own(length, is_charged, tmp_path):
    b = Builder()
    model = saved(b.model(b.op("Softmax", b.input("x", [1, 4, 512, length]))), tmp_path)
    dear = target_file(tmp_path, "vector.cycles_softmax_row = 50000")
    usual, dearer = (
        hexfit_json("plan", model, "--target", chip)["latency_ms"]["expected"] for chip in ("sm8650", dear)
    )
    assert (dearer > 2 * usual) == is_charged
