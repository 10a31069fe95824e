"""Nothing that a model says is passed over: it is read, known to be harmless, or makes the answer incomplete."""

import numpy as np
import onnx
import pytest
from graphs import Builder, random_graph
from onnx import helper
from support import MODELS, assert_close, assert_runs_like_onnxruntime, hexfit, hexfit_json, run_hexfit, saved
from transformers_support import Parts, ints

MS = {"domain": "com.microsoft"}


def unread(model, folder, *options, code):
    answer = hexfit_json("inspect", saved(model, folder), *options, code=code)
    return [(warning["node"], warning["message"]) for warning in answer["warnings"] if warning["code"] == "unread"]


@pytest.mark.parametrize("family", ["cnn", "transformer", "quantized"])
def test_an_unknown_attribute_is_named_on_every_kind_of_node(family, tmp_path):
    model = random_graph(3, family, layers=10)
    for node in {node.op_type: node for node in model.graph.node}.values():
        node.attribute.append(helper.make_attribute("from_a_later_opset", 2))
        ((name, message),) = unread(model, tmp_path, code=3)
        assert name == node.name
        assert "from_a_later_opset" in message
        node.attribute.pop()


def test_an_unknown_attribute_in_a_loop_is_named_once(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]> g (float[4] x) => (float[4] y)
        <int64 trips = {9}, bool go = {1}> {
            y = Loop<body = body (int64 i, bool on, float[4] a) => (bool still, float[4] b) {
                b = Tanh<gain = 2>(a)
                still = Identity(on)
            }>(trips, go, x)
        }""")
    assert hexfit("plan", saved(model, tmp_path), code=3).stdout.count('"gain"') == 1


def test_an_unknown_input_is_named(tmp_path):
    b = Parts()
    y = b.op("Softmax", b.input("x", [2, 8]), b.input("temperature", [1]))
    ((_, message),) = unread(b.untyped(y), tmp_path, code=3)
    assert 'input 1 ("temperature")' in message


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.onnx")), ids=lambda path: path.stem)
def test_defaults_that_are_spelled_out_are_all_read(path, tmp_path):
    model = onnx.load(path)
    opset = next(entry.version for entry in model.opset_import if not entry.domain)
    for node in (node for node in model.graph.node if not node.domain):
        given = {attribute.name for attribute in node.attribute}
        defaults = (one.default_value for one in onnx.defs.get_schema(node.op_type, opset).attributes.values())
        node.attribute.extend(default for default in defaults if default.name and default.name not in given)
    options = ["--context", 32] if "decoder" in path.name else []
    assert unread(model, tmp_path, *options, code=0) == []


def test_a_newer_opset_gets_a_note(tmp_path):
    b = Parts(opset=99)
    notes = hexfit_json("plan", saved(b.untyped(b.op("Relu", b.input("x", [8]))), tmp_path))["notes"]
    assert any("opset, 99, is newer" in note for note in notes)


@pytest.mark.parametrize("length", [32, 128])
def test_external_data_of_the_wrong_length_is_refused(length, tmp_path):
    b = Parts()
    model = b.untyped(b.op("MatMul", b.input("x", [1, 4]), b.random(4, 4)))
    (tmp_path / "weights").write_bytes(bytes(256))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights", 0, length)
    model.graph.initializer[0].ClearField("raw_data")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    for words in (["plan"], ["export", "-o", tmp_path / "out"], ["optimize", "-o", tmp_path / "out.onnx"]):
        assert "w0" in hexfit(*words, tmp_path / "model.onnx", code=2).stderr


# What the installed ONNX Runtime does not know yet is compared with NumPy.


def attention(q, k, v, visible):
    scores = np.where(visible, q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1]), -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return np.float32(weights / weights.sum(-1, keepdims=True) @ v)


def assert_computes(b, y, inputs, expected, folder):
    outputs, _ = run_hexfit(saved(b.untyped(y), folder), inputs, folder, "--precision", "keep")
    assert_close(outputs, {y: expected})


@pytest.mark.parametrize(("causal", "left", "right"), [(1, 2, -1), (0, 1, 3), (0, -1, 0), (1, 0, 2)])
def test_attention_in_a_window(causal, left, right, tmp_path):
    b = Parts(opset=25)
    given = {b.input(name, [1, 2, 8, 4]): b.random(1, 2, 8, 4) for name in "qkv"}
    y = b.op("Attention", *given, is_causal=causal, left_window_size=left, right_window_size=right)
    age = np.arange(8)[:, None] - np.arange(8)
    visible = (age <= (left if left >= 0 else 8)) & (-age <= (0 if causal else right))
    assert_computes(b, y, given, attention(*given.values(), visible), tmp_path)


def test_a_query_that_sees_no_key_has_weights_of_zero(tmp_path):
    b = Parts(opset=24)
    given = {b.input(name, [1, 1, 2, 4]): b.random(1, 1, 2, 4) for name in "qkv"}
    b.op("Attention", *given, np.array([[False, False], [False, True]]), qk_matmul_output_mode=3)
    b.nodes[-1].output.extend(["", "", "weights"])
    assert_computes(b, "weights", given, np.float32([[[[0, 0], [0, 1]]]]), tmp_path)
    hexfit("optimize", tmp_path / "model.onnx", "--dry-run", "--only", "spell-attention")


def test_the_greatest_of_no_flags_is_false(tmp_path):
    b = Parts(opset=20)
    y = b.op("ReduceMax", b.input("x", [2, 0], bool), ints(1))
    assert_computes(b, y, {"x": np.zeros((2, 0), bool)}, np.zeros((2, 1), bool), tmp_path)


def test_causal_attention_on_a_cache_kept_outside(tmp_path):
    b = Parts(opset=24)
    rows = {"q": 2, "k": 8, "v": 8}
    given = {b.input(name, [1, 2, count, 4]): b.random(1, 2, count, 4) for name, count in rows.items()}
    y = b.op("Attention", *given, "", "", "", b.input("used", [1], np.int64), is_causal=1)
    expected = attention(*given.values(), np.arange(8) <= np.array([[4], [5]]))
    assert_computes(b, y, given | {"used": ints(6)}, expected, tmp_path)


@pytest.mark.parametrize("causal", [0, 1])
def test_group_query_attention_with_norms(causal, tmp_path):
    b = Parts()
    given = {b.input(name, [1, 4, 16]): b.random(1, 4, 16) for name in "qkv"}
    gains = b.random(16), b.random(16)
    inputs = [*given, "", "", np.int32([3]), np.int32(4), *[""] * 7, *gains]
    y = b.op("GroupQueryAttention", *inputs, num_heads=1, kv_num_heads=1, causal=causal, **MS)
    q, k = (
        gain * given[name] / np.sqrt(np.mean(given[name] ** 2, -1, keepdims=True) + 1e-6)
        for name, gain in zip("qk", gains, strict=True)
    )
    assert_computes(b, y, given, attention(q, k, given["v"], np.tri(4, dtype=bool) | (not causal)), tmp_path)


@pytest.mark.parametrize("name", ["not_causal", "window_cache", "qk_norm", "query_seqlens"])
def test_group_query_attention_against_recorded_results(name, shared, tmp_path):
    stem = shared / "cases" / "inputs" / f"gqa_{name}"
    inputs, expected = (dict(np.load(f"{stem}.{part}.npz")) for part in ("in", "expected"))
    outputs, _ = run_hexfit(f"{stem}.onnx", inputs, tmp_path, "--precision", "keep")
    if name == "query_seqlens":  # The later rows are padding.
        first = onnx.load(f"{stem}.onnx").graph.output[0].name
        outputs[first], expected[first] = outputs[first][:, :2], expected[first][:, :2]
    assert_close(outputs, expected)


def test_space_to_depth_with_columns_first(tmp_path):
    b = Parts(opset=28)
    x = b.random(1, 3, 4, 4)
    y = b.op("SpaceToDepth", b.input("x", x.shape), blocksize=2, mode="CRD")
    expected = x.reshape(1, 3, 2, 2, 2, 2).transpose(0, 1, 3, 5, 2, 4).reshape(1, 12, 2, 2)
    assert_computes(b, y, {"x": x}, expected, tmp_path)


# Where the specification leaves a doubt, ONNX Runtime settles it.


def resize_to_a_fractional_length(b):
    x = b.input("x", [1, 1, 7, 33])
    scales = np.float32([1, 1, 1.5, 0.5])
    return b.op("Resize", x, "", scales, mode="linear", coordinate_transformation_mode="align_corners")


def old_resize_that_shrinks_and_grows(b):
    b.opset = 10
    return b.op("Resize", b.input("x", [1, 1, 4, 3]), np.float32([1, 1, 0.5, 2]), mode="nearest")


def wrap_after_a_crop(b):
    return b.op("Pad", b.input("x", [3, 6]), ints(0, 2, 0, -2), mode="wrap")


def transposed_convolution_with_a_stride_above_its_kernel(b):
    x = b.input("x", [1, 2, 4, 5])
    return b.op("ConvTranspose", x, b.random(2, 3, 2, 1), strides=[3, 4], auto_pad="SAME_UPPER")


def causal_attention_on_more_keys_than_queries(b):
    operands = b.input("q", [1, 3, 8]), b.input("k", [1, 5, 8]), b.input("v", [1, 5, 8])
    return b.op("MultiHeadAttention", *operands, num_heads=2, unidirectional=1, **MS)


def rotation_with_a_rounding_inside(b):
    x, cos, sin = (b.input(name, [1, 2, 4, 8]) for name in ("x", "cos", "sin"))
    turned = b.op("Concat", b.op("Neg", b.cut(x, 4, 8)), b.cut(x, 0, 4), axis=-1)
    coding = np.float32(0.25), np.uint8(128)
    rounded = b.op("DequantizeLinear", b.op("QuantizeLinear", turned, *coding), *coding)
    return b.op("Add", b.op("Mul", x, cos), b.op("Mul", rounded, sin))


def unpooling_to_an_odd_size(b):
    pooled = b.op("MaxPool", b.input("x", [2, 3, 5, 7]), kernel_shape=[2, 2], strides=[2, 2])
    b.nodes[-1].output.append("places")
    return b.op("MaxUnpool", pooled, "places", ints(2, 3, 5, 7), kernel_shape=[2, 2], strides=[2, 2])


def loop_with_a_counter_of_rank_one(b):
    def port(name, kind, shape):
        return helper.make_tensor_value_info(name, kind, shape)

    nodes = [
        helper.make_node("Squeeze", ["i", b.constant(ints(0))], ["trip"]),
        helper.make_node("Cast", ["trip"], ["step"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Add", ["sum", "step"], ["next"]),
        helper.make_node("Identity", ["go"], ["on"]),
    ]
    kinds = onnx.TensorProto
    inputs = [port("i", kinds.INT64, [1]), port("go", kinds.BOOL, []), port("sum", kinds.FLOAT, [4])]
    body = helper.make_graph(nodes, "body", inputs, [port("on", kinds.BOOL, []), port("next", kinds.FLOAT, [4])])
    return b.op("Loop", np.int64(3), np.bool_(True), b.input("x", [4]), body=body)


@pytest.mark.parametrize(
    "build",
    [
        resize_to_a_fractional_length,
        old_resize_that_shrinks_and_grows,
        wrap_after_a_crop,
        transposed_convolution_with_a_stride_above_its_kernel,
        causal_attention_on_more_keys_than_queries,
        rotation_with_a_rounding_inside,
        unpooling_to_an_odd_size,
        loop_with_a_counter_of_rank_one,
    ],
)
def test_corners_compute_as_in_onnxruntime(build, tmp_path):
    b = Parts()
    assert_runs_like_onnxruntime(b.untyped(build(b)), tmp_path)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [(0, 2), (0, 0), (3, 0)])
@pytest.mark.parametrize("initial", ["", "h", "c", "hc"])
def test_an_lstms_state_after_no_steps(direction, lengths, initial, tmp_path):
    b, ways = Parts(), 1 + (direction == "bidirectional")
    states = [b.input(name, [ways, 2, 4]) if name in initial else "" for name in "hc"]
    inputs = [b.input("x", [3, 2, 5]), b.random(ways, 16, 5), b.random(ways, 16, 4), "", np.int32(lengths), *states]
    outputs = b.many("LSTM", inputs, ["y", "last_h", "last_c"], hidden_size=4, direction=direction)
    assert_runs_like_onnxruntime(b.untyped(*outputs), tmp_path)


def test_a_node_that_depends_on_the_data_gets_that_warning_alone(tmp_path):
    b = Builder()
    kept = b.op("NonMaxSuppression", b.input("boxes", [1, 8, 4]), b.input("scores", [1, 1, 8]), [3], np.float32([0.5]))
    warnings = hexfit_json("inspect", saved(b.model(kept), tmp_path), code=3)["warnings"]
    assert [warning["code"] for warning in warnings] == ["data_dependent"]
