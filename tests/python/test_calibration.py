"""`optimize --calibration`: the QDQ file that it writes, what it says of it, and what it refuses."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
from blocks import Blocks
from graphs import Builder
from optimizing import changed
from support import BINARY, hexfit, hexfit_json, run_onnxruntime, saved

SHAPE = (1, 3, 8, 8)


def classifier(outlier=0.0):
    """Gives logits and a label. An outlier is added to one element and masked again, which changes nothing in float."""
    b = Builder()
    x = b.op("Conv", b.input("x", SHAPE), b.random(8, 3, 3, 3, fan_in=27), b.random(8), pads=[1] * 4)
    if outlier:
        spike = (np.arange(512) == 0).astype(np.float32).reshape(1, 8, 8, 8)
        x = b.op("Mul", b.op("Exp", b.op("Add", b.op("Tanh", x), spike * np.float32(np.log(outlier)))), 1 - spike)
    logits = b.op("Gemm", b.op("Flatten", b.op("Relu", x)), b.random(512, 10, fan_in=512), b.random(10))
    return b.model(logits, b.op("ArgMax", logits, axis=1))


def images(count=16):
    return np.random.default_rng(1).standard_normal((count, *SHAPE), np.float32)


def words(folder, model=None, samples=None, precision="w8a8"):
    """Of a call that writes into the folder "out"."""
    np.savez(folder / "samples.npz", **({"x": images()} if samples is None else samples))
    (folder / "out").mkdir(exist_ok=True)
    files = [saved(model or classifier(), folder), "-o", folder / "out/q.onnx", "--calibration", folder / "samples.npz"]
    asked = ["--precision", precision] if precision else []
    return ["optimize", *files, *asked, "--effort", "quick", "--python", sys.executable]


@pytest.fixture(autouse=True)
def leaves_no_temporary_files(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    yield
    assert not list((tmp_path / "tmp").iterdir())


def test_the_figures_are_those_of_the_written_file_against_the_original_on_samples_held_back(tmp_path):
    onnx.save(classifier(), tmp_path / "external.onnx", save_as_external_data=True, location="external.data")
    samples = images()
    samples[3] *= 1.5  # Held back, so it must not widen the input's range.
    call = words(tmp_path, tmp_path / "external.onnx", {"x": samples.astype(np.float64)}, "w8a16")
    answer = hexfit_json(*call, "--target", "qcs6490", "--allow-io", "layout", "--only", "channel-last")
    result, quantised = tmp_path / "out/q.onnx", answer["quantised"]
    assert answer["io_changes"][0]["perm"] == [0, 2, 3, 1]
    assert (quantised["precision"], quantised["samples"], quantised["held_back"]) == ("w8a16", 16, 4)

    logits, label = quantised["outputs"]
    feeds = [{"x": sample} for sample in samples[3::4]]
    expected = np.ravel([run_onnxruntime(call[1], feed)[logits["name"]] for feed in feeds])
    actual = np.ravel([run_onnxruntime(result, changed(feed, answer["io_changes"]))[logits["name"]] for feed in feeds])
    norm = np.linalg.norm
    assert logits["sqnr_db"] == pytest.approx(20 * np.log10(norm(expected) / norm(actual - expected)), abs=0.01)
    assert logits["cosine"] == pytest.approx(expected @ actual / norm(expected) / norm(actual), abs=1e-5)
    assert logits["sqnr_db"] > 25 and label["agreement"] == 1 and not quantised["warnings"]

    graph = onnx.load(result).graph
    scale = next(node.input[1] for node in graph.node if node.input[0] == "x")
    step = next(onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer if tensor.name == scale)
    assert step == pytest.approx(np.ptp(np.delete(samples, slice(3, None, 4), 0)) / 65535, rel=1e-3)
    planned = hexfit_json("plan", result, "--target", "qcs6490", "--effort", "quick", "--require-npu")
    assert answer["after"]["forecast"]["latency_ms"] == planned["forecast"]["latency_ms"]


def test_a_damaged_output_names_the_layer_and_widening_that_layer_mends_it(tmp_path):
    call = words(tmp_path, classifier(outlier=3000))
    quantised = hexfit_json(*call, "--dry-run")["quantised"]
    assert quantised["outputs"][0]["sqnr_db"] < quantised["threshold_db"]
    assert {layer["op_type"] for layer in quantised["layers"]} <= {"Exp", "Mul"}
    assert quantised["layers"][0]["node"] in quantised["warnings"][0]["message"]
    assert not list((tmp_path / "out").iterdir())
    screen = hexfit(*call, "--precision-for", "Exp*=w8a16").stdout
    assert "Quantised to w8a8" in screen and "has damaged" not in screen


def test_a_detector_keeps_its_scores_and_stays_on_a_chip_without_float(tmp_path):
    b = Builder()
    x = b.input("x", SHAPE)
    offsets, scores = (b.op("Sigmoid", b.op("Conv", x, b.random(count, 3, 1, 1))) for count in (4, 2))
    shared = b.constant(np.float32(0.5))  # The 8-bit part reads it too.
    boxes = b.op(
        "Add", b.op("Mul", b.op("Sub", offsets, shared), np.float32(64)), np.linspace(0, 600, 8, dtype=np.float32)
    )
    model = b.model(b.op("Concat", boxes, scores, axis=1), b.op("Max", x, shared))
    model.metadata_props.add(key="names", value="{0: 'person'}")
    call = words(tmp_path, model)
    hexfit(*call, "--target", "qcs6490", "--require-npu")
    expected, actual = (next(iter(run_onnxruntime(path, {"x": images()[0]}).values())) for path in (call[1], call[3]))
    assert np.abs(actual - expected)[:, 4:].max() < 0.04


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ({"image": images()}, 'no array "x", but image'),
        ({"x": images()[:, 0]}, "array[:, None]"),
        ({"x": images()[..., :4]}, "must have [samples, 1, 3, 8, 8]"),
        ({"x": images().astype(np.uint8)}, "holds uint8"),
        ({"x": images() * np.where(np.arange(16) == 5, np.nan, 1).reshape(16, 1, 1, 1, 1)}, "sample 5"),
        ({"x": np.concatenate([images(3)] * 3)}, "too few samples: 3 distinct"),
    ],
)
def test_bad_samples_are_refused(samples, message, tmp_path):
    assert message in hexfit(*words(tmp_path, samples=samples), code=2).stderr
    assert not list((tmp_path / "out").iterdir())


def test_what_cannot_be_quantised_is_refused(tmp_path):
    assert "add --precision" in hexfit(*words(tmp_path, precision=None), code=2).stderr
    assert "hexfit[quantize]" in hexfit(*words(tmp_path)[:-1], tmp_path / "no/python", code=2).stderr
    no_float = ["--target", "qcs6490", "--precision-for", "Conv*=fp16"]
    assert "on a chip that has it" in hexfit(*words(tmp_path), *no_float, code=2).stderr

    b = Builder()
    codes = b.op("QuantizeLinear", b.input("x", SHAPE), np.float32(0.1))
    rounded = b.model(b.op("DequantizeLinear", codes, np.float32(0.1)))
    assert "already quantised" in hexfit(*words(tmp_path, rounded), code=2).stderr

    onnx.save(classifier(), tmp_path / "bare.onnx", save_as_external_data=True, location="bare.data")
    (tmp_path / "bare.data").unlink()
    assert "bare.data is absent" in hexfit(*words(tmp_path, tmp_path / "bare.onnx"), code=2).stderr
    assert not list((tmp_path / "out").iterdir())


def test_a_run_that_times_out_or_is_interrupted_leaves_nothing(tmp_path):
    assert "--timeout" in hexfit(*words(tmp_path), "--timeout", "0.01", code=1).stderr
    process = subprocess.Popen([BINARY, *map(str, words(tmp_path))], stdout=subprocess.DEVNULL)
    while process.poll() is None and not list(tmp_path.glob("tmp/*/float.onnx")):
        time.sleep(0.005)
    process.send_signal(signal.SIGINT)
    assert process.wait() in (130, -signal.SIGINT)
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.skipif("HEXFIT_PYTHON" not in os.environ, reason="needs a Python with onnxruntime-qnn in HEXFIT_PYTHON")
def test_the_compiler_gets_the_quantised_file(tmp_path):
    call = words(tmp_path)[:-1]
    vendor = hexfit_json(*call, os.environ["HEXFIT_PYTHON"], "--target", "qcs6490", "--compile")["vendor"]
    assert vendor["after"]["status"] == "whole" != vendor["before"]["status"]  # The chip has no float.


def test_a_decoders_many_caches_do_not_hide_its_logits(tmp_path):
    b, caches, shapes = Blocks(), [], {"x": [1, 2, 1, 8]}
    x = b.input("x", shapes["x"])
    for layer in range(4):
        names = {f"{kind}{layer}": [1, 2, 7, 8] for kind in "kv"}
        caches += [b.op("Concat", b.input(*past), b.linear(x, 8, 8), axis=2) for past in names.items()]
        x, shapes = b.attend(x, *caches[-2:]), shapes | names
    model = b.model(b.op("Sigmoid", x), *caches)
    samples = {
        name: np.random.default_rng(1).standard_normal((16, *shape), np.float32) for name, shape in shapes.items()
    }
    text = hexfit(*words(tmp_path, model, samples, "w8a16")).stdout
    shown = [line.split()[0] for line in text.splitlines() if " dB" in line and "  cosine " in line]
    assert (shown[0], len(shown)) == (model.graph.output[0].name, 6)
    assert "only the worst of its 8 caches" in " ".join(text.split())
