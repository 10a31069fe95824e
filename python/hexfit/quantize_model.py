"""Quantises a model with ONNX Runtime's quantiser, in its settings for the QNN provider, and measures the result.

`hexfit optimize --calibration` runs this as a child process, with the path of a JSON job: first to check the samples,
and then to quantise. The binary holds a copy of this file for any Python to run, so it imports nothing of hexfit.
"""

import hashlib
import importlib.util
import json
import logging
import math
import os
import sys
from pathlib import Path
from typing import Any

NOT_INSTALLED = 4  # The exit code that sends hexfit on to the next Python.
HELD_BACK_EVERY = 4
MOST_HELD_BACK = 32
MOST_SQNR_DB = 150.0  # Stands for no error at all, as JSON has no infinity.
CLEAN_DB = 30.0  # A layer is not blamed for what it loses above this.
MOST_LAYERS = 5
FLOAT = 1  # ONNX's number for float32.
LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "GRU", "LSTM")
QDQ = ("QuantizeLinear", "DequantizeLinear")

Job = dict[str, Any]
Arrays = dict[str, Any]


class Refusal(Exception):
    """The user's mistake: its cause, and its fix."""


def checked_array(port: dict[str, Any], array: Any) -> Any:
    """The samples of one input, in its type."""
    import numpy as np

    name, shape, dtype = port["name"], port["shape"], np.dtype(port["dtype"])
    if array.ndim == 0 or list(array.shape[1:]) != shape:
        lacks_batch = shape[:1] == [1] and list(array.shape[1:]) == shape[1:]
        raise Refusal(
            f'"{name}" has the shape {list(array.shape)}, and must have [samples{"".join(f", {n}" for n in shape)}]',
            "keep each sample's batch axis: array[:, None]"
            if lacks_batch
            else "stack the samples on a new first axis, with numpy.stack; or give the input their size, with --shape",
        )
    if array.dtype.kind not in ("f" if dtype.kind == "f" else "iub"):
        raise Refusal(
            f'"{name}" holds {array.dtype.name}, and the model takes {dtype.name}',
            "prepare the samples as your program does, and save them in that type",
        )
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, copy=False)
    sound = np.isfinite(converted) if dtype.kind == "f" else converted == array
    if not sound.all():
        what = "a NaN or an infinity" if dtype.kind == "f" else f"a value that is no {dtype.name}"
        raise Refusal(f'sample {np.argwhere(~sound)[0][0]} of "{name}" holds {what}', "mend it, or leave it out")
    return converted


def read_samples(job: Job) -> list[Arrays]:
    """Without repeats, so that none which is held back has also set the scales."""
    import numpy as np

    names = [port["name"] for port in job["inputs"]]
    how = f"save an array for each input, with numpy.savez: {', '.join(names[:8])}{', ...' * (len(names) > 8)}"
    try:
        with np.load(job["samples"]) as file:
            held, arrays = list(file), {name: np.asarray(file[name]) for name in names if name in file}
    except Exception as error:  # NumPy, zipfile and zlib each have their own.
        raise Refusal("it is no .npz archive of numbers", how) from error
    if missing := [name for name in names if name not in arrays]:
        raise Refusal(f'it has no array "{missing[0]}", but {", ".join(held[:8]) or "none at all"}', how)
    arrays = {port["name"]: checked_array(port, arrays[port["name"]]) for port in job["inputs"]}
    for name in names:
        if len(arrays[name]) != len(arrays[names[0]]):
            counts = f'"{names[0]}" has {len(arrays[names[0]])} samples, and "{name}" has {len(arrays[name])}'
            raise Refusal(counts, "give every input as many")
    distinct: dict[bytes, Arrays] = {}
    for row in zip(*arrays.values()):
        digest = hashlib.sha256(b"".join(array.tobytes() for array in row)).digest()
        distinct.setdefault(digest, dict(zip(names, map(np.asarray, row))))
    if len(distinct) < HELD_BACK_EVERY:
        raise Refusal(
            f"too few samples: {len(distinct)} distinct, and at least {HELD_BACK_EVERY} are needed",
            "pass more, as some are held back to measure the result; a hundred real inputs are usual",
        )
    return list(distinct.values())


def changed(arrays: Arrays, changes: list[dict[str, Any]]) -> Arrays:
    """The original's inputs or outputs, as the optimised model has them."""
    arrays = dict(arrays)
    for change in (change for change in changes if change["name"] in arrays):
        array, part = arrays[change["name"]], change["slice"]
        array = array.take(range(part["start"], part["stop"]), part["axis"]) if part else array
        array = array.transpose(change["perm"]) if change["perm"] else array
        arrays[change["name"]] = array.astype(change["dtype"], order="C")
    return arrays


def session(path: str | Path) -> Any:
    """Each node runs as it is written: ONNX Runtime's fused integer kernels are a CPU's, and some saturate."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def run(runner: Any, sample: Arrays) -> Arrays:
    outputs = runner.run(None, {port.name: sample[port.name] for port in runner.get_inputs()})
    return dict(zip((port.name for port in runner.get_outputs()), outputs))


class Difference:
    """Sums over the pairs of a float tensor and its quantised one, where the float one is finite."""

    def __init__(self) -> None:
        self.signal = self.noise = self.product = self.power = 0.0
        self.elements = self.equal = 0
        self.is_integer = False

    def add(self, expected: Any, actual: Any) -> "Difference":
        import numpy as np

        self.is_integer = expected.dtype.kind != "f"
        finite = np.isfinite(expected)
        expected = expected[finite].astype(np.float64)
        actual = np.nan_to_num(actual[finite]).astype(np.float64)
        self.signal += float(expected @ expected)
        self.noise += float((actual - expected) @ (actual - expected))
        self.product += float(expected @ actual)
        self.power += float(actual @ actual)
        self.elements += expected.size
        self.equal += int((expected == actual).sum())
        return self

    @property
    def sqnr_db(self) -> float:
        if not self.noise or not self.signal:
            return -MOST_SQNR_DB if self.noise else MOST_SQNR_DB
        return max(-MOST_SQNR_DB, min(10 * math.log10(self.signal / self.noise), MOST_SQNR_DB))

    def figures(self) -> dict[str, Any]:
        lengths = math.sqrt(self.signal) * math.sqrt(self.power)
        return {
            "cosine": min(self.product / lengths, 1.0) if lengths else float(not self.noise),
            "sqnr_db": self.sqnr_db,
            "agreement": self.equal / self.elements if self.is_integer and self.elements else None,
        }


def opset_of(model: Any) -> int:
    return int(next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")))


def own_constants(graph: Any, tensor_bits: dict[str, int]) -> dict[str, int]:
    """Gives a node of another width its own copy of each constant, at that width. Only layers take narrower weights."""
    constants = {tensor.name: tensor for tensor in graph.initializer if tensor.data_type == FLOAT}
    copies = {}
    for node in graph.node:
        if node.output[0] not in tensor_bits or node.op_type in LAYERS or node.op_type.endswith("Normalization"):
            continue
        for i, name in enumerate(node.input):
            if name in constants:
                copy = graph.initializer.add()
                copy.CopyFrom(constants[name])
                copy.name = node.input[i] = f"{node.output[0]}/operand_{i}"
                copies[copy.name] = tensor_bits[node.output[0]]
    return copies


def prepared(path: Path) -> Any:
    """With what the quantiser needs: a name for each node, a type for each tensor, and an opset with channel scales."""
    import onnx

    model = onnx.load(path, load_external_data=False)
    if opset_of(model) < 13:
        model = onnx.version_converter.convert_version(model, 13)
        model.ir_version = max(model.ir_version, 7)
    for node in model.graph.node:
        node.name = node.name or node.output[0]
    return onnx.shape_inference.infer_shapes(model)


def channel_axis(node: Any, rank: int) -> int | None:
    """Of the output channels in a layer's weights, if the NPU takes a scale for each."""
    if node.op_type == "Conv":
        return 0
    if node.op_type == "MatMul" and rank == 2:
        return 1
    if node.op_type == "Gemm":
        return 0 if any(attribute.name == "transB" and attribute.i for attribute in node.attribute) else 1
    return None


def weight_overrides(model: Any) -> dict[str, Any]:
    """A scale for each output channel, for the weights whose readers all agree on that axis."""
    from onnxruntime.quantization import QuantType

    ranks = {tensor.name: len(tensor.dims) for tensor in model.graph.initializer}
    axes: dict[str, set[int | None]] = {}
    for node in model.graph.node:
        for i, name in enumerate(node.input):
            if name in ranks:
                axes.setdefault(name, set()).add(channel_axis(node, ranks[name]) if i == 1 else None)
    agreed = {name: found.pop() for name, found in axes.items() if len(found) == 1 and None not in found}
    return {name: [{"quant_type": QuantType.QInt8, "symmetric": True, "axis": axis}] for name, axis in agreed.items()}


def write_quantized(job: Job, source: Path, result: Path, samples: list[Arrays]) -> None:
    import onnx
    from onnxruntime.quantization import QuantType, quantize
    from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config

    class Reader:
        rest = (changed(sample, job["io_changes"]) for sample in samples)

        def get_next(self) -> Arrays | None:
            sample = next(self.rest, None)
            return sample and {port.name: sample[port.name] for port in model.graph.input}

    model = prepared(source)
    types = {8: QuantType.QUInt8, 16: QuantType.QUInt16}
    graph = model.graph
    ports = [*graph.input, *graph.value_info, *graph.output]
    floats = {port.name for port in ports if port.type.tensor_type.elem_type == FLOAT}
    others = {name: bits for name, bits in job["tensor_bits"].items() if bits != job["bits"] and name in floats}
    others |= own_constants(graph, others)
    onnx.save(model, source)
    config = get_qnn_qdq_config(
        model,
        Reader(),
        activation_type=types[job["bits"]],
        weight_type=QuantType.QUInt8,
        init_overrides={name: [{"quant_type": types[bits]}] for name, bits in others.items()},
        nodes_to_exclude=job["float_nodes"],
    )
    config.extra_options["TensorQuantOverrides"] |= weight_overrides(model)
    config.extra_options["UseQDQContribOps"] = opset_of(model) < 21 and 16 in (job["bits"], *others.values())
    config.extra_options["ForceQuantizeNoInputCheck"] = True  # Or a move of an input stays float.
    quantize(source, result, config)


def all_tensors(path: Path, sample: Arrays) -> tuple[Any, Arrays]:
    """A model's graph, and what each of its nodes computes from the inputs."""
    import onnx

    model = onnx.load(path, load_external_data=False)
    computed = {port.name for port in model.graph.input}
    for node in model.graph.node:
        computed.update(node.output if computed.intersection(node.input) else [])
    computed -= {"", *(port.name for port in [*model.graph.input, *model.graph.output])}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(computed))
    onnx.save(model, path.with_name("probed.onnx"))
    return model.graph, run(session(path.with_name("probed.onnx")), sample) | sample


def lossy_layers(source: Path, result: Path, sample: Arrays) -> list[dict[str, Any]]:
    """The nodes across which the SQNR falls most, from the worst operand to the rounded result."""
    import numpy as np

    expected, (graph, actual) = all_tensors(source, sample)[1], all_tensors(result, sample)
    # A node's result passes through pairs of Q and DQ, and one tensor of that chain has the float model's name.
    origins: dict[str, str] = {}
    for node in graph.node:
        if node.op_type in QDQ:
            origins[node.output[0]] = origins.get(node.input[0], node.input[0])
    references = {origins.get(name, name): array for name, array in expected.items()}
    sqnr: dict[str, float] = {}
    for name, array in actual.items():
        origin = origins.get(name, name)
        if isinstance(array, np.ndarray) and array.dtype.kind == "f" and origin in references:
            sqnr[origin] = min(sqnr.get(origin, MOST_SQNR_DB), Difference().add(references[origin], array).sqnr_db)

    def worst(names: Any) -> float:
        return min((sqnr.get(origins.get(name, name), MOST_SQNR_DB) for name in names), default=MOST_SQNR_DB)

    steps = [(node.name, node.op_type, node.input, node.output) for node in graph.node if node.op_type not in QDQ]
    steps += [(port.name, "input", [], [port.name]) for port in graph.input]
    layers = [
        {"node": name, "op_type": kind, "input_sqnr_db": worst(inputs), "sqnr_db": worst(outputs)}
        for name, kind, inputs, outputs in steps
    ]

    def loss(layer: dict[str, Any]) -> float:
        return float(min(layer["input_sqnr_db"], CLEAN_DB) - layer["sqnr_db"])

    layers = sorted(layers, key=loss, reverse=True)[:MOST_LAYERS]
    return [layer for layer in layers if loss(layer) > max(loss(layers[0]) / 4, 0)]


def quantize_and_measure(job: Job, samples: list[Arrays]) -> dict[str, Any]:
    source, result = Path(job["model"]), Path(job["result"])
    every = max(HELD_BACK_EVERY, len(samples) // MOST_HELD_BACK)
    held_back = samples[every - 1 :: every]
    original = session(job["original"])
    expected = [changed(run(original, sample), job["io_changes"]) for sample in held_back]
    del original
    write_quantized(job, source, result, [sample for i, sample in enumerate(samples) if i % every != every - 1])

    quantized = session(result)
    differences = {port.name: Difference() for port in quantized.get_outputs()}
    least = []  # Each sample's worst SQNR.
    for sample, outputs in zip(held_back, expected):
        actual = run(quantized, changed(sample, job["io_changes"]))
        least.append(min(Difference().add(outputs[name], array).sqnr_db for name, array in actual.items()))
        for name, array in actual.items():
            differences[name].add(outputs[name], array)
    del quantized
    figures = [{"name": name, **difference.figures()} for name, difference in differences.items()]
    for output in figures:
        exact = output["agreement"] is not None
        output["sound"] = (
            output["agreement"] >= job["least_agreement"] if exact else output["sqnr_db"] >= job["least_db"]
        )
    worst = changed(held_back[least.index(min(least))], job["io_changes"])
    layers = [] if all(output["sound"] for output in figures) else lossy_layers(source, result, worst)
    return {"samples": len(samples), "held_back": len(held_back), "outputs": figures, "layers": layers}


def main(job_path: Path) -> int:
    if any(importlib.util.find_spec(name) is None for name in ("numpy", "onnx", "onnxruntime")):
        return NOT_INSTALLED
    # hexfit removes this folder, also after it has killed us.
    os.chdir(job_path.parent)
    os.environ["TMPDIR"] = str(job_path.parent)
    logging.disable(logging.WARNING)
    job = json.loads(job_path.read_bytes())
    result: dict[str, Any]
    try:
        samples = read_samples(job)
        importlib.import_module("onnxruntime.quantization.execution_providers.qnn")
        result = quantize_and_measure(job, samples) if "model" in job else {}
    except ImportError:
        return NOT_INSTALLED
    except Refusal as refusal:
        result = {"refusal": refusal.args[0], "fix": refusal.args[1]}
    except Exception as error:  # noqa: BLE001 - ONNX Runtime's exceptions share no narrower base.
        result = {"error": f"{type(error).__name__}: {error}"}
    (job_path.parent / "result.json").write_text(json.dumps(result))
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
