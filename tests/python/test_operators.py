"""What the onnx package's own cases leave untried in recurrent layers, Einsum, sampling and signals."""

import numpy as np
import onnx
import pytest
from graphs import Builder
from support import assert_close, assert_runs_like_onnxruntime, hexfit, random_inputs, run_hexfit, saved

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
tilings = pytest.mark.parametrize("tiles", [[], ["--largest-task", "0"]], ids=["whole", "smallest"])


def recurrent_layer(op_type, steps, hidden, **attributes):
    """A bidirectional layer with every optional input, and rows of three different lengths."""
    b = Builder()
    width = GATES[op_type] * hidden
    operands = [
        b.input("x", [steps, 3, 5]),
        b.random(2, width, 5, fan_in=5),
        b.random(2, width, hidden, fan_in=4 * hidden),
        b.random(2, 2 * width),
        b.input("lengths", [3], np.int32),
        b.input("h", [2, 3, hidden]),
    ]
    if op_type == "LSTM":
        operands += [b.input("c", [2, 3, hidden]), b.random(2, 3 * hidden, fan_in=4)]
    b.op(op_type, *operands, hidden_size=hidden, direction="bidirectional", **attributes)
    b.nodes[-1].output.extend(["last_h", "last_c"] if op_type == "LSTM" else ["last_h"])
    return b.model(*b.nodes[-1].output), {"lengths": np.array([steps, 1, steps // 2 + 1], np.int32)}


def assert_runs(model, folder, tiles, **given):
    path = saved(model, folder)
    return assert_runs_like_onnxruntime(path, folder, *tiles, inputs=random_inputs(path) | given)


@pytest.mark.parametrize(
    ("op_type", "steps", "hidden", "attributes"),
    [
        (
            "RNN",
            5,
            4,
            {
                "activations": ["LeakyRelu", "HardSigmoid"],
                "activation_alpha": [0.1, 0.3],
                "activation_beta": [0.5, 0.5],
            },
        ),
        ("GRU", 5, 4, {"clip": 0.7}),
        ("GRU", 5, 4, {"linear_before_reset": 1}),
        ("LSTM", 5, 4, {"input_forget": 1}),
        ("LSTM", 5, 4, {"clip": 0.7}),
        ("LSTM", 600, 32, {}),  # Longer than one task's run of steps.
        ("LSTM", 3, 448, {}),  # These three have weights that are applied step by step.
        ("GRU", 3, 520, {}),
        ("GRU", 3, 520, {"linear_before_reset": 1}),
    ],
)
def test_recurrent_layers_match_onnxruntime(op_type, steps, hidden, attributes, tmp_path):
    model, given = recurrent_layer(op_type, steps, hidden, **attributes)
    assert_runs(model, tmp_path, ["--vtcm", "1"], **given)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid,bhjd->bhij", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("iji,k->kj", [(3, 2, 3), (4,)]),
        ("bA,cb", [(2, 3), (4, 2)]),
        ("ab,ab->", [(2, 3), (2, 3)]),
    ],
)
def test_einsum_matches_numpy(equation, shapes, tmp_path):
    b = Builder()
    names = [b.input(f"x{i}", shape) for i, shape in enumerate(shapes)]
    result = b.op("Einsum", *names, equation=equation)
    path = saved(b.model(result), tmp_path)
    inputs = random_inputs(path)
    outputs, _ = run_hexfit(path, inputs, tmp_path, "--precision", "keep", "--no-forecast")
    assert_close(outputs, {result: np.asarray(np.einsum(equation, *inputs.values()))})


@pytest.mark.parametrize("equation", ["ij,jk->ii", "ij->i", "ijk,jk", "ij,ij->ij", "i.,jk", "ij,jk->z", "ij,jk,kl", ""])
def test_an_equation_that_does_not_fit_is_refused(equation, tmp_path):
    b = Builder()
    model = b.model(b.op("MatMul", b.input("a", [2, 3]), b.input("b", [3, 4])))
    model.graph.node[0].op_type = "Einsum"
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("equation", equation))
    assert "does not fit its operands" in hexfit("plan", saved(model, tmp_path), code=2).stderr


@tilings
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize(("padding", "corners"), [("zeros", 0), ("border", 1), ("reflection", 0), ("reflection", 1)])
def test_grid_sample_matches_onnxruntime_outside_the_image(mode, padding, corners, tiles, tmp_path):
    b = Builder(opset=20)
    operands = b.input("x", [2, 3, 17, 9]), b.input("grid", [2, 9, 6, 2])
    assert_runs(
        b.model(b.op("GridSample", *operands, mode=mode, padding_mode=padding, align_corners=corners)), tmp_path, tiles
    )


@tilings
def test_max_roi_pool_matches_onnxruntime(tiles, tmp_path):
    b = Builder()
    result = b.op(
        "MaxRoiPool", b.input("x", [2, 3, 20, 9]), b.input("boxes", [3, 5]), pooled_shape=[2, 4], spatial_scale=0.5
    )
    boxes = np.array([[0, 0, 0, 15, 37], [1, 3, 8, 4, 9], [1, 10, 30, 40, 60]], np.float32)
    assert_runs(b.model(result), tmp_path, tiles, boxes=boxes)


@tilings
def test_max_unpool_puts_each_planes_maxima_back(tiles, tmp_path):
    b = Builder()
    pooled = b.op("MaxPool", b.input("x", [2, 3, 8, 6]), kernel_shape=[2, 2], strides=[2, 2])
    b.nodes[-1].output.append("places")
    assert_runs(b.model(b.op("MaxUnpool", pooled, "places", kernel_shape=[2, 2], strides=[2, 2])), tmp_path, tiles)


@pytest.mark.parametrize("length", [5, 12])
def test_a_dft_cuts_or_pads_its_signal_to_its_length(length, tmp_path):
    b = Builder()
    assert_runs(b.model(b.op("DFT", b.input("x", [2, 8, 3, 2]), np.int64(length), axis=1)), tmp_path, [])


def test_linear_attention_carries_its_state_across_runs_of_steps(tmp_path):
    b = Builder()
    steps = 300  # More than one task holds.
    q, k, v = (b.input(name, [1, steps, width]) for name, width in (("q", 4 * 3), ("k", 2 * 3), ("v", 2 * 5)))
    decay = b.op("Neg", b.op("Abs", b.input("decay", [1, steps, 2])))
    beta = b.op("Sigmoid", b.input("beta", [1, steps, 2]))
    keys = b.op("Mul", b.op("Tanh", k), np.float32(0.5))
    model = b.model()
    operands = [q, keys, v, "", decay, beta]
    node = onnx.helper.make_node(
        "LinearAttention", operands, ["y", "state"], domain="com.microsoft", q_num_heads=4, kv_num_heads=2
    )
    model.graph.node.append(node)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    assert_runs(model, tmp_path, [])
