"""Small files that describe enormous work get a quick answer or refusal, within the caps of ./dev mutate."""

import numpy as np
import onnx
import pytest
from graphs import Builder
from mutate import outcome
from onnx import helper
from support import MODELS, hexfit, saved

MOST_TRIPS = np.int64(16_384)


def body(*nodes):
    """Of a Loop that carries one tensor, from `state` to `next`."""
    inputs, outputs = (
        [onnx.ValueInfoProto(name=name) for name in names] for names in (["i", "go", "state"], ["go", "next"])
    )
    return helper.make_graph(nodes, "body", inputs, outputs)


def unchecked(b, output):
    """ONNX's own shape inference is not asked."""
    graph = helper.make_graph(b.nodes, "graph", b.inputs, [onnx.ValueInfoProto(name=output)], b.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", b.opset)])


def resize_that_grows_one_axis_and_shrinks_another(b):
    resized = b.op("Resize", b.op("ConstantOfShape", np.int64([1, 2**20])), "", "", np.int64([2**14, 2]), mode="linear")
    return b.op("Add", b.input("x", [1]), resized)


def twin_codings_with_a_scale_for_each_element(b):
    x = b.input("x", [2**28])
    scales = [b.op("ConstantOfShape", np.int64([2**28])) for _ in range(2)]
    return b.op("Add", *(b.op("DequantizeLinear", b.op("QuantizeLinear", x, s, axis=0), s, axis=0) for s in scales))


@pytest.mark.parametrize(
    "build",
    [resize_that_grows_one_axis_and_shrinks_another, twin_codings_with_a_scale_for_each_element],
)
def test_constants_that_would_take_gigabytes_to_fold_are_planned(build, tmp_path):
    b = Builder()
    assert outcome(saved(unchecked(b, build(b)), tmp_path), ["--effort", "quick", "--no-forecast"]) == 0


def test_a_shape_at_the_end_of_gigabytes_of_folding_is_left_open(tmp_path):
    b = Builder()
    values = b.op("Expand", np.int64([4]), np.int64([2**21]))
    for _ in range(64):
        values = b.op("Reshape", b.op("Reshape", values, np.int64([2, -1])), np.int64([-1]))
    model = unchecked(b, b.op("Expand", b.input("x", [1]), b.op("Slice", values, np.int64([0]), np.int64([1]))))
    assert "too large to read" in " ".join(hexfit("inspect", saved(model, tmp_path), code=3).stdout.split())


def test_a_loop_that_cannot_be_unrolled_is_refused_before_its_later_trips(tmp_path):
    b = Builder()
    # Its third trip would fail in another way: the index is out of range.
    steps = body(
        helper.make_node("Gather", ["state", "i"], ["unused"]),
        *(helper.make_node("Relu", ["state"], [f"copy{i}"]) for i in range(70)),
        helper.make_node("Relu", ["state"], ["next"]),
    )
    model = unchecked(b, b.op("Loop", MOST_TRIPS, "", b.input("x", [2]), body=steps))
    assert "1000000 tensors" in hexfit("inspect", saved(model, tmp_path), code=2).stderr


def test_a_plan_with_too_many_tiles_is_refused_before_they_are_listed(tmp_path):
    model = onnx.load(MODELS / "qdq_cnn.onnx")
    del model.graph.value_info[:]
    model.graph.output[0].type.tensor_type.ClearField("shape")
    for dim in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        dim.dim_value = 65_537
    done = hexfit("plan", saved(model, tmp_path), "--effort", "quick", code=1)
    assert f"limit of {1 << 24} tiles" in done.stderr
