"""An incomplete answer stays incomplete wherever it goes, and passes no gate."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import hexfit, hexfit_json
from transformers_support import Parts


@pytest.fixture(autouse=True)
def _samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, middle in (("whole", "Relu"), ("gap", "Mystery")):
        b = Parts()
        x = b.op("MatMul", b.input("x", [64, 32]), b.random(32, 32))
        onnx.save(b.untyped(b.op("MatMul", b.op(middle, x), b.random(32, 32))), f"{name}.onnx")
        hexfit("plan", f"{name}.onnx", "-o", f"{name}.json", code=0 if name == "whole" else 3)


@pytest.mark.parametrize(
    "call",
    [
        "plan gap.onnx",
        "check gap.json",
        "diff whole.json gap.json",
        "diff gap.json whole.onnx",
        "diff whole.onnx gap.onnx",
        "sweep gap.onnx --vtcm 1,2",
        "advise gap.onnx",
    ],
)
def test_every_answer_names_the_gap(call):
    text = hexfit(*call.split(), code=3).stdout
    assert "Mystery" in text
    assert "incomplete" in text.lower()
    assert "It fits" not in text


@pytest.mark.parametrize(
    "call",
    [
        "diff whole.json gap.json --max-growth 1000",
        "diff gap.json gap.json --max-growth 1000",
        "plan gap.onnx --require-fit",
        "plan gap.onnx --max-latency 1000",
    ],
)
def test_no_gate_passes(call):
    assert hexfit(*call.split(), code=None).returncode in (1, 3)
    hexfit(*call.replace("gap", "whole").split())


def test_json_and_pictures_say_so_too():
    assert not hexfit_json("check", "gap.json", code=3)["complete"]
    assert hexfit_json("check", "whole.json")["complete"]
    hexfit("sweep", "gap.onnx", "--vtcm", "1,2", "--chart", "chart.svg", code=3)
    assert "incomplete" in Path("chart.svg").read_text().lower()


def test_nothing_sized_has_no_time_and_no_verdict():
    b = Parts()
    inputs = b.input("x", [1, 32]), b.input("w", [8, 1, 16], np.uint8), b.input("scales", [8])
    y = b.op("MatMulNBits", *inputs, K=32, N=8, bits=4, block_size=32, domain="com.microsoft")
    onnx.save(b.untyped(y), "none.onnx")
    text = hexfit("plan", "none.onnx", code=3).stdout
    assert "no time and no verdict" in text
    assert " fits" not in text
    assert " ms" not in text


def test_diff_names_both_chips():
    hexfit("plan", "whole.onnx", "--target", "qcs6490", "-o", "other.json")
    text = hexfit("diff", "other.json", "whole.json").stdout.lower()
    assert "qcs6490" in text
    assert "sm8650" in text


@pytest.mark.parametrize("key", ["address_bytes", "schedule_peak_bytes", "this_order_bytes"])
def test_a_negative_size_is_invalid(key):
    plan = json.loads(Path("whole.json").read_text())
    assert key in plan
    Path("bad.json").write_text(json.dumps(plan | {key: -1}))
    assert "negative" in hexfit("check", "bad.json", code=1).stderr


def test_a_plan_with_its_steps_taken_out_is_invalid():
    plan = json.loads(Path("whole.json").read_text())
    for table in ("steps", "stays", "transfers"):
        plan[table] = {column: [] for column in plan[table]}
    plan["traffic"] = dict.fromkeys(plan["traffic"], 0)
    Path("bad.json").write_text(json.dumps(plan))
    hexfit("check", "bad.json", code=1)
