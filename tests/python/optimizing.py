"""Calls `hexfit optimize`, and holds its result to the original under ONNX Runtime."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from blocks import padded_inputs, quantized
from support import assert_close, dim_options, hexfit_json, random_inputs, run_onnxruntime, saved


@cache
def rewrite_names(changing_io=False):
    """Of those for speed."""
    entries = [entry for entry in hexfit_json("rewrites")["rewrites"] if not entry["repair"]]
    return [entry["name"] for entry in entries if changing_io or not entry["allow_io"]]


@cache
def repair_names():
    return [entry["name"] for entry in hexfit_json("rewrites")["rewrites"] if entry["repair"]]


@dataclass
class Result:
    answer: dict
    path: Path
    model: onnx.ModelProto

    @property
    def applied(self):
        return {entry["name"]: entry["count"] for entry in self.answer["applied"]}

    @property
    def ops(self):
        return Counter(node.op_type for node in self.model.graph.node)

    def shapes(self, op_type=None):
        """Of the computed tensors, or of the results of one type of operator."""
        graph = onnx.shape_inference.infer_shapes(self.model, strict_mode=True).graph
        known = {port.name: port.type.tensor_type.shape.dim for port in [*graph.value_info, *graph.output]}
        results = [node.output[0] for node in graph.node if op_type in (None, node.op_type)]
        return [[dim.dim_value for dim in known[name]] for name in results]

    @property
    def rank(self):
        return max(map(len, self.shapes()))


def changed(arrays, io_changes):
    """The arrays of the original model as the result takes or gives them."""
    arrays = dict(arrays)
    for change in (change for change in io_changes if change["name"] in arrays):
        array, part = arrays[change["name"]], change["slice"]
        array = array.take(range(part["start"], part["stop"]), part["axis"]) if part else array
        array = array.transpose(change["perm"]) if change["perm"] else array
        arrays[change["name"]] = np.ascontiguousarray(array.reshape(change["shape"] or array.shape), change["dtype"])
    return arrays


def passes_checker(path):
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def optimized(model, folder, *options, dims=None, inputs=None, tolerance=1e-4, code=0):
    """Optimises a path or a ModelProto, and asserts that the result is valid and gives the same outputs."""
    original, path = saved(model, folder), folder / "fast.onnx"
    answer = hexfit_json("optimize", original, "-o", path, "--effort", "quick", *dim_options(dims), *options, code=code)
    if passes_checker(original):
        onnx.checker.check_model(path, full_check=True)
    inputs = random_inputs(original, dims) if inputs is None else inputs
    expected = changed(run_onnxruntime(original, inputs), answer["io_changes"])
    actual = run_onnxruntime(path, changed(inputs, answer["io_changes"]))
    assert list(actual) == list(expected)
    assert_close(actual, expected, tolerance, least=3e-7)  # An output that hardly varies has no range to speak of.
    return Result(answer, path, onnx.load(path))


def rewritten(model, folder, names, *options, **keywords):
    """The same with only these rewrites, each of which must match."""
    result = optimized(model, folder, "--only", names, "--allow-io", "all", *options, **keywords)
    assert set(result.applied) == set(names.split(","))
    return result


def after_the_recipe(model, folder, bits, *options):
    """The float outputs, those of the optimised and then quantised model, and the result of `optimize`."""
    inputs = padded_inputs(model, folder)
    result = optimized(model, folder, "--precision", f"w8a{bits}", *options, inputs=inputs, tolerance=2e-3)
    assert not [w for w in result.answer["after"]["warnings"] if w["code"].startswith("unsafe")]
    quantized(result.model, folder, bits)
    return run_onnxruntime(result.path, inputs), run_onnxruntime(folder / "quantized.onnx", inputs), result


def assert_no_match(model, folder, name, **keywords):
    assert optimized(model, folder, "--only", name, "--allow-io", "all", **keywords).applied == {}


def compiler_that_gives(folder, *outcomes, first_on_cpu=None):
    """A Python whose compiles give these (ms, unpriced operators) in turn, and the last from then on."""
    for i, (ms, unpriced) in enumerate(outcomes):
        estimate = {"low_ms": ms, "expected_ms": ms, "high_ms": ms, "unpriced_ops": unpriced}
        cpu_ops = first_on_cpu if first_on_cpu and i == 0 else {}
        result = {"buffers": [0], "cpu_ops": cpu_ops, "sdk": "", "invented_weights": 0, "estimate": estimate}
        (folder / f"result{i}").write_text(json.dumps(result))
    script = 'set -- "$(dirname "$2")" $(ls FOLDER/result*); cp "$2" "$1/result.json"; [ -z "$3" ] || rm "$2"'
    (folder / "python").write_text("#!/bin/sh\n" + script.replace("FOLDER", str(folder)))
    (folder / "python").chmod(0o755)
    return ["--compile", "--python", folder / "python", "--target", "sa8775p"]
