"""The operator cases of the onnx package, as models and arrays that `hexfit run` takes.

The package ships what `collect_testcases` returns as files too, and reading those is far quicker than collecting.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"

# The inputs that decide a shape or a branch, which become initializers. All others stay inputs, so nothing is folded.
STATIC_INPUTS = {
    "AffineGrid": [1],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "ConstantOfShape": [0],
    "CumProd": [1],
    "CumSum": [1],
    "DFT": [1, 2],
    "Dropout": [1, 2],
    "Expand": [1],
    "If": [0],
    "Loop": [0, 1],
    "MaxUnpool": [2],
    "MelWeightMatrix": [0, 1, 2, 3, 4],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reduce.*": [1],
    "Reshape": [1],
    "Resize": [1, 2, 3],
    "STFT": [1, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "TopK": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
    ".*Window": [0],
}

# Cases that no static plan can reproduce, by name.
LEFT_OUT = {
    "test_resize_downsample_scales_(cubic|linear)_align_corners": "ONNX Runtime differs from it, and is followed",
    "test_maxunpool_export_with_output_shape": "ONNX Runtime and later releases of ONNX differ from it, and are followed",
    r"test_(nonzero|unique|compress|nonmaxsuppression).*": "the data decides the shape of the result",
    r"test_(bernoulli.*|training_dropout(?!_zero_ratio).*)": "the result is random",
}


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: dict
    outputs: dict


def is_numeric(port):
    return port.type.HasField("tensor_type") and port.type.tensor_type.elem_type not in (
        onnx.TensorProto.STRING,
        onnx.TensorProto.COMPLEX64,
        onnx.TensorProto.COMPLEX128,
    )


def qualified(node):
    return f"{node.domain}.{node.op_type}" if node.domain else node.op_type


def operators_in(graph):
    for node in graph.node:
        yield qualified(node)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from operators_in(attribute.g)


def load_model(name):
    return onnx.load(FOLDER / name / "model.onnx")


def reason_to_leave_out(name, supported):
    graph = load_model(name).graph
    if not all(is_numeric(port) for port in (*graph.input, *graph.output)):
        return "an input or output is no numeric tensor"
    if not set(operators_in(graph)) <= supported:
        return "an operator is not supported"
    return next((reason for pattern, reason in LEFT_OUT.items() if re.fullmatch(pattern, name)), None)


def all_names():
    return sorted(folder.name for folder in FOLDER.iterdir())


def in_numpy_type(array):
    """Types that NumPy lacks, such as bfloat16 and int4, cross as float32 and int8."""
    if array.dtype.isbuiltin == 1:
        return array
    return array.astype(np.int8 if "int" in array.dtype.name else np.float32)


def static_inputs(name):
    """An expanded case holds the body of an operator's function, and has that operator's inputs."""
    node = load_model(re.sub(r"_expanded(_ver\d+)?$", "", name)).graph.node[-1]
    places = next((places for pattern, places in STATIC_INPUTS.items() if re.fullmatch(pattern, node.op_type)), [])
    return {node.input[place] for place in places if place < len(node.input)}


def load_case(name):
    def tensors(kind, ports):
        for i, port in enumerate(ports):
            yield port.name, onnx.load_tensor(FOLDER / name / "test_data_set_0" / f"{kind}_{i}.pb")

    model = load_model(name)
    graph = model.graph
    static = static_inputs(name)
    inputs = {}
    for port, tensor in tensors("input", graph.input):
        if port in static:
            tensor.name = port
            graph.initializer.append(tensor)
        else:
            inputs[port] = in_numpy_type(numpy_helper.to_array(tensor))
    outputs = {port: numpy_helper.to_array(tensor) for port, tensor in tensors("output", graph.output)}
    return Case(name, model, inputs, outputs)


def assert_matches(actual, expected):
    """Within ONNX's own relative tolerance of 1e-3; a 16-bit result may also be off by a few of its roundings."""
    wanted = in_numpy_type(expected)
    assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
    if wanted.dtype.kind != "f":
        np.testing.assert_array_equal(actual, wanted)
        return
    relative = {"float16": 2**-9, "bfloat16": 2**-6}.get(expected.dtype.name, 1e-3)
    largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
    np.testing.assert_allclose(actual, wanted, rtol=relative, atol=1e-7 + 1e-6 * min(largest, 1e3))
