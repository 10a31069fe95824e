"""Compiles a model with Qualcomm's compiler, through ONNX Runtime's QNN provider. It needs no device and no weights.

`hexfit compare --compile` runs this as a child process, with the path of a JSON job, and reads the compiler's totals
from what it prints. The binary holds a copy of this file for any Python to run, so it imports nothing of hexfit.
"""

import importlib.util
import json
import math
import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

NOT_INSTALLED = 4  # The exit code that sends hexfit on to the next Python.
PROVIDER = "QNNExecutionProvider"
ESTIMATE_ROWS = {
    "low_ms": "Simulated (Accelerator exec time us (lower estimate))",
    "expected_ms": "Simulated (Accelerator exec time us)",
    "high_ms": "Simulated (Accelerator exec time us (upper estimate))",
    "unpriced_ops": "Missing Ops (Number of Ops with no Costs associated)",
}


def bind_dimensions(graph: Any, shapes: dict[str, list[int]]) -> None:
    """Gives the inputs their shapes, and every other use of their symbolic dimensions its value."""
    values = {}
    for port in graph.input:
        if port.name not in shapes:
            continue
        shape = port.type.tensor_type.shape
        values.update({dim.dim_param: size for dim, size in zip(shape.dim, shapes[port.name]) if dim.dim_param})
        del shape.dim[:]
        for size in shapes[port.name]:
            shape.dim.add(dim_value=size)
    for port in [*graph.value_info, *graph.output]:
        for dim in port.type.tensor_type.shape.dim:
            if dim.dim_param in values:
                dim.dim_value = values[dim.dim_param]
            elif dim.dim_value < 0:
                dim.Clear()


def stored_tensors(graph: Any) -> Iterator[Any]:
    yield from graph.initializer
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField("t"):
            yield attribute.t
        if attribute.HasField("g"):
            yield from stored_tensors(attribute.g)


def invented(tensor: Any, is_zero_point: bool, seed: int) -> bytes:
    """Values that differ from every other weight's, because the compiler stores equal weights once."""
    import numpy as np
    import onnx

    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    count, random = math.prod(tensor.dims), np.random.default_rng(seed)
    if "int4" in dtype.name:
        return bytes((count + 1) // 2) if is_zero_point else random.bytes((count + 1) // 2)
    if is_zero_point:
        values = np.zeros(count)
    elif "float" not in dtype.name:
        values = random.integers(0, 2 if dtype.name in ("int64", "bool") else 100, count, np.uint8)
    elif len(tensor.dims) <= 1:  # It may be a scale or a variance, which must be positive.
        values = random.uniform(0.005, 0.015, count)
    else:
        values = (random.random(count, np.float32) - 0.5) * 0.1
    return bytes(values.astype(dtype).tobytes())


def gather_weights(graph: Any, source: Path, folder: Path) -> int:
    """Writes the weights that are not inline into one file, inventing absent ones. Returns how many it invented."""
    import onnx
    from onnx import external_data_helper as external

    zero_points = {name for node in graph.node if node.op_type.endswith("uantizeLinear") for name in node.input[2:]}
    absent = 0
    with open(folder / "weights.bin", "wb") as file:
        for seed, tensor in enumerate(stored_tensors(graph)):
            outside = external.uses_external_data(tensor)
            inline = any(field.name.endswith("_data") for field, _ in tensor.ListFields())
            if not outside and (inline or 0 in tensor.dims):
                continue
            place = {entry.key: entry.value for entry in tensor.external_data}
            location = Path(place.get("location", ""))
            if not location.is_absolute() and ".." not in location.parts and (source / location).is_file():
                with open(source / location, "rb") as weights:
                    weights.seek(int(place.get("offset", 0)))
                    data = weights.read(int(place.get("length", -1)))
            else:
                data = invented(tensor, tensor.name in zero_points, seed)
                absent += 1
            del tensor.external_data[:]
            if len(data) <= 1024:  # Shape inference reads only inline values.
                tensor.data_location, tensor.raw_data = onnx.TensorProto.DEFAULT, data
                continue
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights.bin", "offset": file.tell(), "length": len(data)}.items():
                tensor.external_data.add(key=key, value=str(value))
            file.write(data + bytes(-len(data) % 4096))
    return absent


def compile_model(model: Path, compiled: Path, provider_options: dict[str, str]) -> None:
    import onnxruntime
    import onnxruntime_qnn

    onnxruntime.set_default_logger_severity(0)  # The totals are logged only at this level.
    onnxruntime.register_execution_provider_library(PROVIDER, onnxruntime_qnn.get_library_path())
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_file_path", str(compiled))
    backend = {"backend_path": onnxruntime_qnn.get_qnn_htp_path(), "enable_htp_spill_fill_buffer": "1"}
    options.add_provider_for_devices(devices, backend | provider_options)
    onnxruntime.InferenceSession(str(model), options, enable_fallback=False)


def describe(compiled: Path) -> dict[str, Any]:
    """The NPU graphs of a compiled model, and the operators left to the CPU."""
    import onnx

    graph = onnx.load(compiled, load_external_data=False).graph
    inputs, outputs = {port.name for port in graph.input}, {port.name for port in graph.output}
    buffers, sdk, on_cpu = [], "", Counter[str]()
    for node in graph.node:
        attributes = {attribute.name: attribute for attribute in node.attribute}
        quantizes_input = node.op_type == "QuantizeLinear" and node.input[0] in inputs
        dequantizes_output = node.op_type == "DequantizeLinear" and node.output[0] in outputs
        if node.op_type == "EPContext":
            buffers.append(attributes["max_size"].i if "max_size" in attributes else 0)
            sdk = attributes["ep_sdk_version"].s.decode() if "ep_sdk_version" in attributes else sdk
        elif not quantizes_input and not dequantizes_output:  # The provider leaves those to the host by design.
            on_cpu[node.op_type] += 1
    return {"buffers": buffers, "sdk": sdk, "cpu_ops": on_cpu}


def read_estimate(profile: Path) -> "dict[str, float] | None":
    """The compiler's simulated time, summed over its graphs. A row's name is all that follows its sixth comma."""
    rows = [line.split(",", 6) for line in profile.read_text().splitlines()] if profile.exists() else []
    values = {key: [int(row[2]) for row in rows if row[6:] == [name]] for key, name in ESTIMATE_ROWS.items()}
    if not values["expected_ms"]:
        return None
    return {key: sum(found) / 1000 if key.endswith("_ms") else sum(found) for key, found in values.items()}


def run_job(job: dict[str, Any], folder: Path) -> dict[str, Any]:
    import onnx

    source = Path(job["model"])
    model = onnx.load(source, format="protobuf", load_external_data=False)
    bind_dimensions(model.graph, job["shapes"])
    absent = gather_weights(model.graph, source.parent, folder)
    onnx.save(model, folder / "bound.onnx")
    compiled, profile = folder / "compiled.onnx", folder / "profile.csv"
    compiled.unlink(missing_ok=True)  # Of an earlier job; ONNX Runtime would refuse to replace it.
    profiling = {"profiling_level": "detailed", "profiling_file_path": str(profile)} if job.get("estimate") else {}
    compile_model(folder / "bound.onnx", compiled, job["provider_options"] | profiling)
    if not compiled.exists():  # None is written if nothing went to the NPU.
        compiled = folder / "bound.onnx"
    return {"invented_weights": absent, "estimate": read_estimate(profile), **describe(compiled)}


def main(job_path: Path) -> int:
    if any(importlib.util.find_spec(name) is None for name in ("onnx", "onnxruntime", "onnxruntime_qnn")):
        return NOT_INSTALLED
    os.environ["TMPDIR"] = str(job_path.parent)  # ONNX Runtime leaves a file there.
    try:
        result = run_job(json.loads(job_path.read_bytes()), job_path.parent)
    except Exception as error:  # noqa: BLE001 - ONNX Runtime's exceptions share no narrower base.
        result = {"error": str(error) or type(error).__name__}
    (job_path.parent / "result.json").write_text(json.dumps(result))
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
