"""Calls the hexfit binary, and compares what it computes with ONNX Runtime."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("HEXFIT_BINARY", ROOT / "build" / "release" / "hexfit"))
REPLAY = BINARY.parent / "tests" / "fuzz" / "fuzz_replay"
SANITIZED = "HEXFIT_SANITIZED" in os.environ
SHARED = Path(os.environ.get("HEXFIT_SHARED", ROOT.parent / "shared"))
MODELS = ROOT / "tests" / "models"


def hexfit(*args, code=0, timeout=300):
    """Runs the binary, expects this exit code (None: any), and returns the finished process."""
    words = [str(arg) for arg in args]
    done = subprocess.run([BINARY, *words], capture_output=True, text=True, timeout=timeout, check=False)
    assert code in (None, done.returncode), f"hexfit {' '.join(words)} exited {done.returncode}:\n{done.stderr}"
    return done


def hexfit_json(*args, code=0):
    return json.loads(hexfit(*args, "--json", code=code).stdout)


def saved(model, folder):
    """The path of a model, which is written into `folder` first if it is a ModelProto."""
    if not isinstance(model, onnx.ModelProto):
        return Path(model)
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def dim_options(dims):
    return [word for name, size in (dims or {}).items() for word in ("--dim", f"{name}={size}")]


def random_inputs(path, dims=None, seed=0):
    """Normal floats, and integers of 0 or 1 (valid as indices and masks). Dimensions not in `dims` are 1."""
    graph = onnx.load(path, load_external_data=False).graph
    weights = {weight.name for weight in graph.initializer}
    rng = np.random.default_rng(seed)
    inputs = {}
    for port in graph.input:
        if port.name in weights:
            continue
        tensor = port.type.tensor_type
        shape = [d.dim_value if d.HasField("dim_value") else (dims or {}).get(d.dim_param, 1) for d in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = rng.standard_normal(shape) if dtype.kind == "f" else rng.integers(0, 2, shape)
        inputs[port.name] = np.asarray(values).astype(dtype)
    return inputs


def run_onnxruntime(path, inputs):
    """The outputs by name. Graph optimisations are off, so that each operator computes as ONNX defines it."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return dict(zip((port.name for port in session.get_outputs()), session.run(None, inputs), strict=True))


def run_hexfit(path, inputs, folder, *options):
    """The outputs by name, and the plan's JSON. Also asserts that the bytes counted are the bytes planned."""
    np.savez(folder / "in.npz", **inputs)
    files = ["--inputs", folder / "in.npz", "--outputs", folder / "out.npz"]
    answer = hexfit_json("run", path, *files, "--no-forecast", *options)
    assert {"read_total", "write_total"} <= answer["counted"].keys()
    for name, counted in answer["counted"].items():
        assert counted == answer["plan"]["traffic"][name], name
    with np.load(folder / "out.npz") as outputs:
        return dict(outputs), answer["plan"]


def assert_close(actual, expected, tolerance=1e-4, least=0):
    """Each output has the expected type and shape, and differs by at most `tolerance` of the expected range, or by `least`."""
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (wanted.dtype, wanted.shape), name
        finite = wanted[np.isfinite(wanted)].astype(np.float64)
        span = (np.ptp(finite) or np.abs(finite).max()) if finite.size else 0
        allowed = max(tolerance * span, least) if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(actual[name].astype(np.float64), wanted, rtol=0, atol=allowed, err_msg=name)


def assert_runs_like_onnxruntime(model, folder, *options, dims=None, inputs=None, tolerance=1e-4):
    """Runs a path or a ModelProto both ways, with --precision keep unless `options` differ. Returns the plan's JSON."""
    path = saved(model, folder)
    inputs = random_inputs(path, dims) if inputs is None else inputs
    outputs, plan = run_hexfit(path, inputs, folder, "--precision", "keep", *dim_options(dims), *options)
    assert_close(outputs, run_onnxruntime(path, inputs), tolerance)
    return plan
