"""Quantised models: how each form is stored, and that it computes what ONNX Runtime does."""

import json

import numpy as np
import onnx
import pytest
from graphs import Builder
from support import assert_close, assert_runs_like_onnxruntime, hexfit, hexfit_json, run_hexfit, run_onnxruntime, saved

STEP, ZERO = np.float32(1 / 16), np.uint8(128)


def codes(b, *shape, dtype=np.int8):
    return b.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape).astype(dtype)


def traffic(path, *options):
    moved = hexfit_json("plan", path, "--no-forecast", *options)["traffic"]
    return moved["inputs"], moved["weights"], moved["outputs"]


def test_tensors_that_q_and_dq_border_cross_memory_as_codes(tmp_path):
    b = Builder()
    q = b.op("QuantizeLinear", b.input("x", [8, 64]), STEP, ZERO)
    weights = b.op("DequantizeLinear", codes(b, 32, 64), np.full(32, 2**-9, np.float32), axis=0)
    product = b.op("MatMul", b.op("DequantizeLinear", q, STEP, ZERO), b.op("Transpose", weights))
    y = b.op("DequantizeLinear", b.op("QuantizeLinear", product, STEP, ZERO), STEP, ZERO)
    model = b.model(y, b.op("Neg", b.op("DequantizeLinear", q, STEP, ZERO)))
    assert traffic(saved(model, tmp_path)) == (8 * 64, 32 * 64, 8 * 32 + 8 * 64 * 4)
    assert_runs_like_onnxruntime(model, tmp_path)


def test_operators_on_codes_run_through_a_pooling_between_them(tmp_path):
    b = Builder()
    x = b.op("QuantizeLinear", b.input("x", [1, 4, 8, 8]), STEP, ZERO)
    for _ in range(2):
        # Seven bits, since ONNX Runtime's sums of wider ones saturate on some processors.
        weights = [codes(b, 4, 4, 3, 3) // 2, np.float32(0.00123), np.int8(0)]
        x = b.op("QLinearConv", x, STEP, ZERO, *weights, STEP, ZERO, np.arange(4, dtype=np.int32) * 900, pads=[1] * 4)
        x = b.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    assert_runs_like_onnxruntime(b.model(b.op("DequantizeLinear", x, STEP, ZERO)), tmp_path)


def test_dynamic_quantization_runs_and_warns(tmp_path):
    b = Builder()
    b.nodes.append(onnx.helper.make_node("DynamicQuantizeLinear", [b.input("x", [4, 32])], ["q", "scale", "zero"]))
    sums = b.op("Cast", b.op("MatMulInteger", "q", codes(b, 32, 8, dtype=np.uint8), "zero", np.uint8(3)), to=1)
    plan = assert_runs_like_onnxruntime(b.model(b.op("Mul", sums, "scale")), tmp_path)
    assert "dynamic_quantization" in [warning["code"] for warning in plan["warnings"]]


@pytest.mark.parametrize("zero_bits", [0, 4])
def test_matmul_nbits_moves_its_packed_blocks_with_their_scales(tmp_path, zero_bits):
    b = Builder()
    k, n, block = 64, 32, 16
    blocks = n * k // block
    packed = [codes(b, n, k // block, block // 2, dtype=np.uint8), b.random(blocks)]
    packed += [codes(b, blocks // 2, dtype=np.uint8)] if zero_bits else []
    b.op("MatMulNBits", b.input("x", [2, k]), *packed, domain="com.microsoft", K=k, N=n, bits=4, block_size=block)
    output = onnx.helper.make_tensor_value_info(b.nodes[0].output[0], onnx.TensorProto.FLOAT, [2, n])
    opsets = [onnx.helper.make_opsetid("", 19), onnx.helper.make_opsetid("com.microsoft", 1)]
    graph = onnx.helper.make_graph(b.nodes, "graph", b.inputs, [output], b.weights)
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10)
    plan = assert_runs_like_onnxruntime(model, tmp_path)
    assert plan["traffic"]["weights"] == n * k // 2 + blocks * (32 + zero_bits) // 8


SCALES = [0.01, 0.02] * 16
ENCODINGS = {
    "0.6.1": {
        "activation_encodings": {
            "x": [{"dtype": "int", "bitwidth": 16, "is_symmetric": "False", "scale": 0.25, "offset": -100}],
            "MatMul0_out": [{"bitwidth": 8, "is_symmetric": "False", "scale": 0.125, "offset": -128}],
        },
        "param_encodings": {"w0": [{"bitwidth": 8, "scale": scale, "offset": -128} for scale in SCALES]},
    },
    "1.0.0": {
        "activation_encodings": [
            {"name": "x", "enc_type": "PER_TENSOR", "dtype": "INT", "bw": 16, "scale": [0.25], "offset": [-100]},
            {"name": "MatMul0_out", "dtype": "INT", "bw": 8, "is_sym": False, "scale": [0.125], "offset": [-128]},
        ],
        "param_encodings": [{"name": "w0", "dtype": "INT", "bw": 8, "scale": SCALES, "offset": [-128] * 32}],
    },
    "2.0.0": {
        "encodings": [
            {"name": "x", "output_dtype": "uint16", "y_scale": 0.25, "y_zero_point": 100},
            {"name": "MatMul0_out", "output_dtype": "uint8", "y_scale": 0.125, "y_zero_point": 128},
            {"name": "w0", "output_dtype": "int8", "y_scale": SCALES, "axis": 1},
        ]
    },
}


@pytest.fixture
def encoded(tmp_path):
    """Writes a float product and an encodings file, and returns the arguments that name both."""
    b = Builder()
    path = saved(b.model(b.op("MatMul", b.input("x", [8, 32]), b.random(32, 32, fan_in=32))), tmp_path)

    def arguments(content):
        (tmp_path / "model.encodings").write_text(json.dumps(content))
        return path, "--encodings", tmp_path / "model.encodings"

    return arguments


@pytest.mark.parametrize("version", ENCODINGS)
def test_each_version_of_encodings_sets_the_same_widths_and_values(encoded, tmp_path, version):
    path, *options = encoded({"version": version, **ENCODINGS[version]})
    assert traffic(path, *options) == (8 * 32 * 2, 32 * 32, 8 * 32)
    x = np.random.default_rng(0).standard_normal((8, 32)).astype(np.float32)
    weights = onnx.numpy_helper.to_array(onnx.load(path).graph.initializer[0])
    exact = (np.round(x / 0.25) * 0.25) @ (np.round(weights / SCALES) * SCALES)
    outputs, _ = run_hexfit(path, {"x": x}, tmp_path, *options)
    np.testing.assert_allclose(outputs["MatMul0_out"], exact, atol=0.125 / 2 + 1e-5)


@pytest.mark.parametrize(
    "content",
    [
        {
            "version": "1.0.0",
            "param_encodings": [
                {"name": "w0", "enc_type": "LPBQ", "dtype": "INT", "bw": 8, "compressed_bw": 4, "block_size": 16}
                | {"scale": SCALES, "offset": [-128] * 32, "per_block_int_scale": [3] * 64}
            ],
        },
        {
            "version": "2.0.0",
            "encodings": [
                {"name": "w0", "output_dtype": "int4", "axis": 0, "block_size": 16}
                | {"per_block_int_scale": [[3] * 32] * 2, "per_channel_float_scale": [SCALES]}
            ],
        },
    ],
    ids=["1.0.0", "2.0.0"],
)
def test_two_level_blocks_cost_half_a_byte_a_weight_and_half_a_byte_a_block(encoded, content):
    assert traffic(*encoded(content))[1] == 32 * 32 // 2 + 64 // 2


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"name": "other", "output_dtype": "int8", "y_scale": 1}, "name no tensor of the model"),
        ({"name": "x", "output_dtype": "int8"}, 'the encoding of "x"'),
        ({"name": "x", "output_dtype": "int7", "y_scale": 1}, '"int7" is no output_dtype'),
        ({"name": "x", "output_dtype": "int8", "y_scale": 0}, "not positive"),
        ({"name": "w0", "output_dtype": "int8", "y_scale": [1, 2, 3]}, "3 scales"),
    ],
)
def test_a_bad_encoding_names_its_cause(encoded, entry, message):
    assert message in hexfit("inspect", *encoded({"version": "2.0.0", "encodings": [entry]}), code=2).stderr


def with_encodings(model, folder, version, **sections):
    (folder / "model.encodings").write_text(json.dumps({"version": version, **sections}))
    return saved(model, folder), "--encodings", folder / "model.encodings"


def per_tensor(name, bits=8):
    return {"name": name, "dtype": "INT", "bw": bits, "scale": [0.05], "offset": [0]}


def test_biases_and_steps_before_an_activation_need_no_encoding(tmp_path):
    b = Builder()
    y = b.op("Relu", b.op("Conv", b.input("x", [1, 4, 8, 8]), b.random(4, 4, 1, 1), b.random(4)))
    z = b.op("Relu", b.op("Add", y, "x"))
    sections = {
        "activation_encodings": [per_tensor(name) for name in ("x", y, z)],
        "param_encodings": [per_tensor("w0")],
    }
    call = with_encodings(b.model(z), tmp_path, "1.0.0", **sections)
    assert hexfit_json("plan", *call, "--target", "qcs6490")["deployable"] == "yes"


@pytest.mark.parametrize(("zero", "verdict"), [(0, "yes"), (128, "partly")])
def test_a_relu_that_its_codes_imply_joins_any_step(tmp_path, zero, verdict):
    b = Builder()

    def rounded(x, zero):
        return b.op("DequantizeLinear", b.op("QuantizeLinear", x, STEP, zero), STEP, zero)

    x = rounded(b.op("Tanh", rounded(b.input("x", [1, 8]), ZERO)), ZERO)
    model = b.model(rounded(b.op("Relu", b.op("Add", x, x)), np.uint8(zero)))
    assert hexfit_json("plan", saved(model, tmp_path), "--target", "qcs6490")["deployable"] == verdict


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("version", ["1.0.0", "2.0.0"])
def test_a_block_of_a_convolution_spans_its_kernel(tmp_path, op_type, version):
    b, axis = Builder(), int(op_type == "Conv")
    by_channel = (np.arange(1, 7) / 16).reshape(3, 2, 1, 1)  # Three filters, of two blocks each.
    scales = by_channel if axis else by_channel.swapaxes(0, 1)
    steps = scales.repeat(4, axis)
    weight = b.random(*steps.shape[:2], 3, 3)
    model = b.model(b.op(op_type, b.input("x", [1, 8, 5, 5]), weight))
    entry = {"name": "w0", "block_size": 4}
    if version == "1.0.0":
        entry |= {"bw": 4, "scale": by_channel.ravel().tolist(), "offset": [-8] * 6}
    else:
        entry |= {"output_dtype": "int4", "axis": axis, "y_scale": scales.tolist()}
    path, *options = with_encodings(model, tmp_path, version, encodings=[entry])
    inputs = {"x": b.random(1, 8, 5, 5)}
    outputs, _ = run_hexfit(path, inputs, tmp_path, *options)
    stored = np.clip(np.round(weight / steps), -8, 7) * steps
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(stored.astype(np.float32), "w0"))
    assert_close(outputs, run_onnxruntime(saved(model, tmp_path), inputs))


def test_blocks_with_16_bit_activations_stay_on_the_npu(encoded):
    blocks = {"name": "w0", "bw": 4, "block_size": 16, "is_sym": True, "scale": [0.1] * 64, "offset": [-8] * 64}
    activations = [per_tensor(name, 16) for name in ("x", "MatMul0_out")]
    call = encoded({"version": "1.0.0", "activation_encodings": activations, "param_encodings": [blocks]})
    assert hexfit_json("plan", *call)["deployable"] == "yes"


@pytest.mark.parametrize(
    ("version", "entry"),
    [
        ("1.0.0", {"bw": 2, "scale": [0.125] * 32, "offset": [-2] * 32, "zero_point_shift": [0.5] * 32}),
        ("2.0.0", {"output_dtype": "int2", "axis": 1, "y_scale": [0.125] * 32, "y_zero_point": [-0.5] * 32}),
    ],
)
def test_two_bit_weights_lie_on_their_shifted_grid(encoded, tmp_path, version, entry):
    path, *options = encoded({"version": version, "encodings": [{"name": "w0", **entry}]})
    weights = onnx.numpy_helper.to_array(onnx.load(path).graph.initializer[0])
    outputs, _ = run_hexfit(path, {"x": np.eye(8, 32, dtype=np.float32)}, tmp_path, *options)
    np.testing.assert_allclose(outputs["MatMul0_out"], np.clip(np.floor(8 * weights[:8]) + 0.5, -1.5, 1.5) / 8)
