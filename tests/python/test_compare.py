"""`hexfit compare`: the vendor's logs and context files, and its compiler where that is installed."""

import importlib.util
import json
import os
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from graphs import Builder
from hexfit import vendor_compile
from support import BINARY, MODELS, hexfit, hexfit_json, saved

CALL = ["compare", MODELS / "mlp.onnx", "--effort", "quick"]
FIELDS = ["spill", "fill", "read_total", "write_total", "spill_fill_buffer_bytes"]
SUMMARY = """====== DDR bandwidth summary ======
spill_bytes=2048
fill_bytes=4096
write_total_bytes=3000
read_total_bytes=5000000000
"""
PREFIXED = "".join(
    f"\x1b[0;93m12:00:01.5 [V:onnxruntime:, a.cc:519]\x1b[m{line}\x1b[m\n\n" for line in SUMMARY.splitlines()
)


def figures(*options):
    vendor = hexfit_json(*CALL, *options)["vendor"]
    return [vendor[field] for field in FIELDS]


def written(path, contents):
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path


def context_info(folder, *buffers):
    blobs = [{"info": {"spillFillBufferSize": size, "vtcmSize": 4}} for size in buffers]
    graphs = [{"info": {"graphName": f"part{i}", "graphBlobInfo": blob}} for i, blob in enumerate(blobs)]
    return written(folder / "info.json", json.dumps({"info": {"socModel": 69, "graphs": graphs}}))


@pytest.mark.parametrize(
    "log",
    [SUMMARY, PREFIXED, SUMMARY.replace("\n", "\r\n"), PREFIXED.encode("utf-16"), SUMMARY.encode("utf-16-le")],
    ids=["plain", "prefixed", "crlf", "utf-16", "utf-16 unmarked"],
)
def test_a_log_reads_alike_however_it_was_saved(tmp_path, log):
    assert figures("--log", written(tmp_path / "log", log)) == [2048, 4096, 5_000_000_000, 3000, None]


def test_several_graphs_are_summed_or_picked(tmp_path):
    files = ["--log", written(tmp_path / "log", SUMMARY * 2), "--context-info", context_info(tmp_path, 100, 700)]
    assert figures(*files) == [2 * 2048, 2 * 4096, 2 * 5_000_000_000, 2 * 3000, 700]
    assert figures(*files, "--graph", 1) == [2048, 4096, 5_000_000_000, 3000, 100]


def test_a_context_file_gives_only_the_buffer_and_what_it_was_compiled_for(tmp_path):
    info = context_info(tmp_path, 0)
    assert figures("--context-info", info) == [None, None, None, None, 0]
    screen = " ".join(hexfit(*CALL, "--context-info", info).stdout.split())
    assert "not that the weights stay on chip" in screen
    assert "--vtcm 4" in screen
    assert "--target sm8750" in screen


@pytest.mark.parametrize(
    ("option", "contents", "saying"),
    [
        ("--log", "Graph prepared.\n", "set_default_logger_severity(0)"),
        ("--log", "x\nspill_bytes=2,048\n", "line 2"),
        ("--log", "spill_bytes=99999999999999999999\n", "no count of bytes"),
        ("--context-info", SUMMARY, "not JSON"),
        ("--context-info", "[1]", "qnn-context-binary-utility"),
    ],
)
def test_a_file_without_figures_is_an_error_that_says_what_to_do(tmp_path, option, contents, saying):
    assert saying in hexfit(*CALL, option, written(tmp_path / "file", contents), code=2).stderr


def fake_python(folder, script):
    path = written(folder / "python", f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_without_the_compiler_it_says_how_to_install_it_and_under_whose_licence(tmp_path):
    message = hexfit(*CALL, "--compile", "--python", tmp_path / "absent", code=2).stderr
    assert "pip install onnx onnxruntime-qnn" in message
    assert "Qualcomm's own licence" in message


def test_a_compile_that_hangs_or_crashes_is_reported(tmp_path):
    hangs = ["--python", fake_python(tmp_path, "exec sleep 600"), "--timeout", 0.1]
    assert "--timeout" in hexfit(*CALL, "--compile", *hangs, code=1).stderr
    crashes = fake_python(tmp_path, "echo '[prefix] a.cc:1::ERROR:too large for TCM'; exit 139")
    assert "too large for TCM" in hexfit(*CALL, "--compile", "--python", crashes, code=1).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_compiler_and_leaves_no_folder(tmp_path, stop):
    scratch, pipe = tmp_path / "scratch", tmp_path / "pid"
    scratch.mkdir()
    os.mkfifo(pipe)
    slow = fake_python(tmp_path, f"echo $$ > {pipe}; exec sleep 60")
    process = subprocess.Popen(
        [BINARY, *CALL, "--compile", "--python", slow], env=os.environ | {"TMPDIR": str(scratch)}
    )
    child = int(pipe.read_text())
    process.send_signal(stop)
    assert process.wait(timeout=30) == (130 if stop == signal.SIGINT else -stop)
    assert list(scratch.iterdir()) == []
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def fake_compile(folder, model, *options, log=SUMMARY, **result):
    """A call whose compiler prints this log and reports this result, with an estimate only where it is asked for."""
    result = {"buffers": [0], "cpu_ops": {}, "sdk": "", "invented_weights": 0} | result
    estimate = {"low_ms": 1, "expected_ms": 1.25, "high_ms": 2, "unpriced_ops": 3}
    files = [
        written(folder / f"{i}.json", json.dumps(result | more)) for i, more in enumerate([{"estimate": estimate}, {}])
    ]
    script = f"""cat {written(folder / "log", log)}
        if grep -q '"estimate":true' $2; then cat {files[0]}; else cat {files[1]}; fi > $(dirname $2)/result.json"""
    return ["compare", model, "--compile", "--python", fake_python(folder, script), *options]


@pytest.mark.parametrize(("chip", "named"), [("sa8775p", False), ("sm8650", True)])
def test_the_outcome_comes_first_and_the_estimate_says_whose_it_is(tmp_path, chip, named):
    call = fake_compile(tmp_path, MODELS / "mlp.onnx", "--target", chip)
    vendor, screen = hexfit_json(*call)["vendor"], hexfit(*call).stdout
    assert (vendor["status"], vendor["error"]) == ("whole", None)
    assert vendor["estimate"] == {"low_ms": 1, "expected_ms": 1.25, "high_ms": 2, "unpriced_ops": 3, "soc": "sa8775p"}
    assert screen.startswith("Compiled: one graph, all on the NPU.")
    assert ("the nearest chip" in screen) == named
    assert "leaves out 3 operators" in screen


@pytest.mark.parametrize(("cpu_ops", "status", "warns"), [({}, "whole", False), ({"Hardmax": 1}, "split", True)])
def test_a_warning_stays_unless_the_compile_disproves_it(tmp_path, cpu_ops, status, warns):
    b = Builder()
    model = saved(b.model(b.op("Hardmax", b.op("Relu", b.input("x", [4, 8])))), tmp_path)
    assert "cpu_fallback" in [warning["code"] for warning in hexfit_json("plan", model)["warnings"]]
    answer = hexfit_json(*fake_compile(tmp_path, model, cpu_ops=cpu_ops))
    assert answer["vendor"]["status"] == status
    assert ("cpu_fallback" in [warning["code"] for warning in answer["plan"]["warnings"]]) == warns


def test_a_failure_quotes_the_line_with_the_node_and_the_bytes(tmp_path):
    line = '"Conv_3" generated: Requires 0x2ff0000 bytes of TCM'
    log = f"a.cc:1::ERROR:could not create op\nb.cc:2::ERROR:{line}\nc.cc:3::ERROR:Graph prepare failed\n"
    call = fake_compile(tmp_path, MODELS / "mlp.onnx", log=log, error="Failed to finalize")
    vendor = hexfit_json(*call, code=1)["vendor"]
    assert (vendor["status"], vendor["error"], vendor["estimate"]) == ("does not fit", line, None)
    assert hexfit(*call, code=1).stdout.startswith("Did not compile")


def test_the_estimates_of_several_graphs_are_summed(tmp_path):
    names = vendor_compile.ESTIMATE_ROWS.values()
    rows = [
        f"0,BACKEND,{value},US,BACKEND,ROOT,{name}\n" for name, value in zip(names, (900, 1000, 1500, 2), strict=True)
    ]
    profile = written(tmp_path / "profile.csv", "".join(rows * 2))
    assert vendor_compile.read_estimate(profile) == {"low_ms": 1.8, "expected_ms": 2, "high_ms": 3, "unpriced_ops": 4}
    assert vendor_compile.read_estimate(tmp_path / "absent.csv") is None


def test_a_what_if_is_not_compiled():
    assert "as it is" in hexfit(*CALL, "--compile", "--precision", "w8a8", code=2).stderr


@pytest.mark.parametrize("present", [True, False])
def test_weights_are_kept_if_present_and_otherwise_invented_distinct(tmp_path, present):
    ones = np.ones((32, 32), np.float32)
    graph = onnx.helper.make_graph([], "g", [], [], [onnx.numpy_helper.from_array(ones, name) for name in "ab"])
    onnx.save(onnx.helper.make_model(graph), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    if not present:
        (tmp_path / "m.data").unlink()
    graph = onnx.load(tmp_path / "m.onnx", load_external_data=False).graph
    assert vendor_compile.gather_weights(graph, tmp_path, tmp_path) == (0 if present else 2)
    a, b = (onnx.numpy_helper.to_array(weight, str(tmp_path)) for weight in graph.initializer)
    assert a.shape == ones.shape
    assert np.array_equal(a, ones) == np.array_equal(a, b) == present


@pytest.mark.skipif(
    "HEXFIT_PYTHON" not in os.environ and importlib.util.find_spec("onnxruntime_qnn") is None,
    reason="needs onnxruntime-qnn: set HEXFIT_PYTHON to a Python that has it",
)
def test_the_real_compiler_spills_nothing_of_a_small_decoder():
    python = os.environ.get("HEXFIT_PYTHON", sys.executable)
    answer = hexfit_json("compare", MODELS / "decoder_rope_gqa.onnx", "--context", 32, "--compile", "--python", python)
    assert answer["vendor"]["spill"] == answer["vendor"]["spill_fill_buffer_bytes"] == 0
    assert answer["vendor"]["read_total"] > 0
    assert answer["vendor"]["estimate"]["expected_ms"] > 0


@pytest.mark.parametrize("chip", ["sa8775p", "sm8650"])
def test_the_estimate_has_a_forecast_for_the_same_chip_beside_it(tmp_path, chip):
    model = MODELS / "unet.onnx"
    call = fake_compile(tmp_path, model, "--target", chip, "--vtcm", 2)
    alike = hexfit_json("plan", model, "--target", "sa8775p", "--vtcm", 2)["forecast"]["latency_ms"]
    assert hexfit_json(*call)["vendor"]["forecast_ms"] == alike
    rows = [line for line in hexfit(*call).stdout.splitlines() if "hexfit's forecast  " in line]
    assert [row.endswith("on SA8775P") for row in rows] == [True] + [False] * (chip != "sa8775p")


def test_a_failure_that_was_expected_gets_the_fix_of_its_cause(tmp_path):
    call = fake_compile(tmp_path, MODELS / "mlp.onnx", "--target", "qcs6490", log="", error="no fp16")
    assert "fix: quantise the model" in hexfit(*call, code=1).stderr
