"""Models for which no rewrite can promise an equal result: they are refused, or those nodes are left as they are."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
import tomllib
from graphs import Builder
from optimizing import assert_no_match, rewritten
from support import ROOT, hexfit, hexfit_json, run_onnxruntime, saved


def applied(answer):
    return [entry["name"] for entry in answer["applied"]]


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')


def scaled_convolution(factor):
    b = Builder()
    y = b.op("Conv", b.input("x", [1, 4, 8, 8]), b.random(2, 4, 1, 1))
    return b.model(b.op("Div", y, np.float32([2, factor]).reshape(2, 1, 1)))


@pytest.mark.parametrize(("factor", "folds"), [(3, True), (0, False), (1e-38, False), (np.inf, False), (np.nan, False)])
def test_a_number_near_the_ends_of_its_type_is_not_folded(factor, folds, tmp_path):
    answer = hexfit_json("optimize", saved(scaled_convolution(factor), tmp_path), "--dry-run", "--only", "fold-scales")
    assert ("fold-scales" in applied(answer)) == folds


def test_operands_of_unlike_types_stop_optimize_but_not_plan_or_advise(tmp_path):
    model = scaled_convolution(3)
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT32
    path = saved(model, tmp_path)
    assert 'node "Conv0" (Conv): ONNX does not allow' in hexfit("optimize", path, "--dry-run", code=2).stderr
    assert hexfit_json("advise", path)["rewrites"] == []


def test_an_approximate_rewrite_that_the_model_defeats_is_left_out(tmp_path):
    b = Builder()
    scores = b.op("Add", b.op("MatMul", b.input("q", [1, 8, 8]), b.input("k", [1, 8, 8])), np.float32(-3e4))
    keep = np.tril(np.ones((8, 8), bool))
    path = saved(b.model(b.op("Softmax", b.op("Where", keep, scores, np.float32(-3.4e38)))), tmp_path)
    answer = hexfit_json("optimize", path, "--dry-run")
    assert "finite-mask" not in applied(answer)
    assert any(entry["name"] == "finite-mask" and "differs" in entry["reason"] for entry in answer["skipped"])


@pytest.mark.parametrize(
    ("operator", "operands"),
    [
        ("RNN<hidden_size=4>(x, w, w, b)", "float[2,1,4] x, float[1,4,4] w, int16[1,8] b"),
        ("PRelu(x, b)", "float[1,4] x, float16[1,4] b"),
        ("Gather(x, b)", "float[4,4] x, uint8[2] b"),
    ],
)
def test_any_operand_of_a_type_that_its_schema_forbids_is_named(operator, operands, tmp_path):
    model = parsed(f"({operands}) => (float y) {{ y = {operator} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    assert 'its operand "b"' in hexfit("optimize", saved(model, tmp_path), "--dry-run", code=2).stderr


def test_the_table_of_types_allows_all_that_the_installed_schemas_do():
    def allowed(table, operator, opset):
        history = table["operators"][operator]
        words = history[max((since for since in history if int(since) <= opset), key=int)].split()
        return [set(table["types"][word[1:].rstrip("?")].split()) for word in words if word[0].isalpha()]

    script = ROOT / "tools" / "operand_types.py"
    installed = tomllib.loads(subprocess.check_output([sys.executable, script], text=True))
    kept = tomllib.loads((ROOT / "src" / "rewrite" / "network" / "operand_types.toml").read_text())
    for operator, history in installed["operators"].items():
        for opset in map(int, history if onnx.defs.has(operator) else []):
            for theirs, ours in zip(allowed(installed, operator, opset), allowed(kept, operator, opset), strict=True):
                assert theirs <= ours, (operator, opset)


@pytest.mark.parametrize(
    "node",
    [
        "Slice(x, ones, ones, axes)",
        "Pad(x, pads, , axes)",
        "CenterCropPad<axes=[1, -1]>(x, ones)",
        "Resize<axes=[1, -1]>(x, , , ones)",
    ],
)
def test_an_axis_that_is_listed_twice_is_refused(node, tmp_path):
    model = parsed(f"""(float[4,4] x) => (float[a,b] y)
        <int64[2] ones = {{1, 1}}, int64[2] axes = {{1, -1}}, int64[4] pads = {{1, 1, 1, 1}}> {{ y = {node} }}""")
    assert "lists an axis twice" in hexfit("plan", saved(model, tmp_path), code=2).stderr


def test_a_recurrent_activation_takes_its_beta_though_the_alphas_have_run_out(tmp_path):
    b = Builder()
    weights = b.random(1, 6, 5), b.random(1, 6, 6)
    y = b.op("RNN", b.input("x", [3, 1, 5]), *weights, hidden_size=6, activations=["ScaledTanh"], activation_beta=[2.0])
    assert "unroll-recurrent" in applied(hexfit_json("optimize", saved(b.model(y), tmp_path), "--dry-run"))


@pytest.mark.parametrize(
    ("node", "attribute"),
    [
        ('MaxPool<kernel_shape=[2, 2], auto_pad="same">(x)', "auto_pad"),
        ('Gelu<approximate="fast">(x)', "approximate"),
        ('Resize<keep_aspect_ratio_policy="crop">(x, , , sizes)', "keep_aspect_ratio_policy"),
    ],
)
def test_a_word_that_an_attribute_does_not_have_is_refused(node, attribute, tmp_path):
    model = parsed(f"(float[1,1,4,4] x) => (float[a,b,c,d] y) <int64[4] sizes = {{1, 1, 2, 2}}> {{ y = {node} }}")
    assert attribute in hexfit("plan", saved(model, tmp_path), code=2).stderr


def test_a_flag_that_is_neither_0_nor_1_makes_the_answer_incomplete(tmp_path):
    model = parsed("(float[4,4] x) => (float[a,b] y) { y = ReduceSum<noop_with_empty_axes=-1>(x) }")
    assert "noop_with_empty_axes is -1" in hexfit("plan", saved(model, tmp_path), code=3).stdout


def test_an_empty_list_of_axes_goes_when_the_opset_rises(tmp_path):
    b = Builder(opset=11)
    x = b.input("x", [2, 6])
    mean = b.op("ReduceMean", x)
    b.nodes[-1].attribute.add(name="axes", type=onnx.AttributeProto.INTS)
    power = b.op("ReduceMean", b.op("Pow", x, np.float32(2)), axes=[-1])
    normal = b.op("Div", x, b.op("Sqrt", b.op("Add", power, np.float32(1e-3))))
    rewritten(b.model(mean, b.op("Mul", normal, b.random(6))), tmp_path, "fuse-norms")


def test_a_pixel_shuffle_of_flags_stays_as_the_cpu_has_no_kernel_for_it(tmp_path):
    b = Builder()
    split = b.op("Reshape", b.input("x", [1, 4, 3, 5], bool), np.int64([1, 1, 2, 2, 3, 5]))
    y = b.op("Reshape", b.op("Transpose", split, perm=[0, 1, 4, 2, 5, 3]), np.int64([1, 1, 6, 10]))
    assert_no_match(b.model(y), tmp_path, "pixel-shuffle")


def test_a_result_with_the_name_of_an_input_stops_optimize(tmp_path):
    model = parsed("(float[4] x, float[2] z) => (float[4] y) { z = Softsign(x) y = Relu(z) }")
    assert 'writes "z"' in hexfit("optimize", saved(model, tmp_path), "--dry-run", code=2).stderr


def test_a_remainder_by_infinity_is_the_dividend(tmp_path):
    model = parsed("(float[3] x, float[3] z) => (float[3] y) { y = Mod<fmod=1>(x, z) }")
    inputs = {"x": np.float32([5, -5, 5]), "z": np.float32([np.inf, -np.inf, 3])}
    rewritten(model, tmp_path, "spell-functions", inputs=inputs)


def test_what_follows_a_nan_is_left_alone(tmp_path):
    b = Builder()
    x = b.input("x", [1, 2])
    model = b.model(b.op("Softsign", b.op("Max", x, np.float32([1, np.nan]))), b.op("Softsign", x))
    answer = hexfit_json("optimize", saved(model, tmp_path), "--dry-run", "--only", "spell-functions")
    assert [entry["count"] for entry in answer["applied"]] == [1]


@pytest.mark.parametrize(("counts", "zero", "beta"), [(900, 300, 2.0), (2**30, 0, 8.0)])
def test_a_quantised_bias_keeps_its_value_as_it_takes_a_factor(counts, zero, beta, tmp_path):
    b = Builder()
    bias = b.op("DequantizeLinear", np.int32([counts, -counts]), np.float32(1 / counts), np.int32(zero))
    model = b.model(b.op("Gemm", b.input("x", [3, 4]), b.random(4, 2), bias, beta=beta))
    x = b.random(3, 4)
    result = hexfit_json("optimize", saved(model, tmp_path), "--only", "plain-gemm", "-o", tmp_path / "fast.onnx")
    assert applied(result) == ["plain-gemm"]
    expected = x @ onnx.numpy_helper.to_array(b.weights[-1]) + beta * (np.float64([counts, -counts]) - zero) / counts
    np.testing.assert_allclose(*run_onnxruntime(tmp_path / "fast.onnx", {"x": x}).values(), expected, atol=1e-5)


@pytest.mark.parametrize(("shift", "proves"), [(1, True), (1e7, False)])
def test_a_comparison_that_rounding_decides_is_said_to_prove_little(shift, proves, tmp_path):
    b = Builder()
    y = b.op("Conv", b.input("x", [1, 4, 8, 8]), b.random(2, 4, 1, 1), np.float32([shift, shift]))
    model = b.model(b.op("Sin", b.op("Mul", y, np.float32([0.3, 0.7]).reshape(2, 1, 1))))
    screen = hexfit("optimize", saved(model, tmp_path), "--dry-run", "--only", "fold-scales").stdout
    assert "fold-scales" in screen
    assert ("proves little" not in " ".join(screen.split())) == proves
