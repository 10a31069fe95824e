"""What `plan` says of whether a model will stay on the NPU."""

import csv
import json
import shlex

import onnx.parser
import pytest
from support import MODELS, ROOT, hexfit, hexfit_json, saved

QUICK = ("--effort", "quick", "--no-forecast")
CHECKED = {("sm8650", "whole"): "yes", ("qcs6490", "split"): "partly"}


def plan(model, *options, code=0):
    return hexfit_json("plan", model, *QUICK, *options, code=code)


def warnings(answer, code):
    return [warning for warning in answer["warnings"] if warning["code"] == code]


@pytest.fixture
def write(tmp_path):
    return lambda text: saved(onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]> g ' + text), tmp_path)


LONE_ERF = """(float[1,8,4,4] x) => (float[1,8,4,4] y) {
    a = Relu(x)  b = Erf(a)  c = MatMul(b, b)  y = Sigmoid(c) }"""


def test_an_erf_on_its_own_falls_back_and_the_heaviest_part_is_all_on_the_npu(write):
    model = write(LONE_ERF)
    answer = plan(model)
    assert (answer["deployable"], answer["deployment"]["cpu_ops"]) == ("partly", {"Erf": 1})
    assert (answer["deployment"]["npu_parts"], answer["deployment"]["crossing_bytes"]) == (2, 2 * 8 * 4 * 4 * 4)
    options = shlex.split(warnings(answer, "npu_parts")[0]["fix"].split(" with ")[1])
    assert options == ["--from", "b", "--to", "y"]
    assert plan(model, *options, "--require-npu")["deployable"] == "yes"


def test_the_gate_names_the_operator_that_falls_back(write):
    done = hexfit("plan", write(LONE_ERF), *QUICK, "--require-npu", code=1)
    assert "Erf" in done.stderr
    assert "only partly on the NPU" in done.stdout


def test_a_decomposed_gelu_stays_on_the_npu(write):
    model = write("""(float[4,8] x) => (float[4,8] y) <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
        a = Div(x, root)  b = Erf(a)  c = Add(b, one)  d = Mul(x, c)  y = Mul(d, half) }""")
    assert plan(model, "--require-npu")["deployable"] == "yes"


def test_a_model_with_nothing_for_the_npu_is_not_deployable(write):
    assert plan(write("(float[4] x) => (float[4] y) { y = Erf(x) }"))["deployable"] == "no"


@pytest.mark.parametrize(
    ("operator", "shape", "deployable", "codes"),
    [
        ("Relu", "2,2,2,2,2", "yes", []),
        ("Transpose", "2,2,2,2,2", "yes", ["high_rank"]),
        ("Transpose", "2,2,2,2,2,2", "no", ["rank_limit", "npu_parts"]),
        ("Relu", "2,2,2,2,2,2", "no", ["rank_limit", "npu_parts"]),
    ],
)
def test_rank_limits(write, operator, shape, deployable, codes):
    answer = plan(write(f"(float[{shape}] x) => (float[{shape}] y) {{ y = {operator}(x) }}"))
    assert (answer["deployable"], [warning["code"] for warning in answer["warnings"]]) == (deployable, codes)


def test_float_is_refused_by_a_chip_without_fp16():
    assert plan(MODELS / "mlp.onnx", "--target", "qcs6490", "--require-npu", code=1)["deployable"] == "no"
    assert plan(MODELS / "mlp.onnx", "--target", "qcs6490", "--precision", "w8a8")["deployable"] == "yes"


def test_an_instance_norm_is_a_risk_only_when_it_is_larger_than_the_budget(write):
    model = write("""(float[1,2,512,512] x) => (float[1,2,512,512] y) <float[2] s = {1, 2}, float[2] b = {0, 1}> {
        a = Relu(x)  n = InstanceNormalization(a, s, b)  y = Relu(n) }""")
    assert warnings(plan(model, "--vtcm", "1MiB"), "op_larger_than_vtcm") == []  # 2 x 512 x 512 x 2 bytes.
    answer = plan(model, "--vtcm", "768KiB")
    assert ([w["node"] for w in warnings(answer, "op_larger_than_vtcm")], answer["deployable"]) == (["n"], "yes")


@pytest.mark.parametrize(("value", "flagged"), [("-3.4e38", True), ("70000.0", True), ("-65504.0", False)])
def test_a_constant_beyond_fp16_is_named_with_a_safe_value(write, value, flagged):
    model = write(f"(float[4] x) => (float[4] y) <float k = {{{value}}}> {{ a = Mul(x, k)  y = Softmax(a) }}")
    found = warnings(plan(model), "fp16_overflow")
    assert [(warning["node"], "10000" in warning["fix"]) for warning in found] == [("a", True)] * flagged
    assert warnings(plan(model, "--precision", "w8a8"), "fp16_overflow") == []


def test_a_large_mask_is_traced_to_the_constant_that_fills_it(write):
    model = write("""(float[512,512] x) => (float[512,512] y) <float k = {-3.4e38}, int64[2] s = {512, 512}> {
        full = Expand(k, s)  mask = Trilu(full)  y = Add(x, mask) }""")
    assert [warning["node"] for warning in warnings(plan(model), "fp16_overflow")] == ["y"]


def test_the_bounds_of_a_clip_may_overflow(write):
    model = write("(float[4] x) => (float[4] y) <float lo = {0}, float hi = {3.4e38}> { y = Clip(x, lo, hi) }")
    assert plan(model)["warnings"] == []


@pytest.mark.parametrize(("layers", "deployable", "parts"), [(2, "yes", 1), (6, "yes", 2), (11, "no", 3)])
def test_a_decoder_over_the_cap_gets_the_fewest_parts(tmp_path, layers, deployable, parts):
    sizes = {"hidden_size": 4096, "intermediate_size": 12288, "num_attention_heads": 32, "vocab_size": 1000}
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"model_type": "llama", "num_hidden_layers": layers, **sizes}))
    answer = plan(config, "--context", 16)
    weights = 2 * (layers * (4 * 4096 * 4096 + 3 * 4096 * 12288) + 2 * 1000 * 4096)  # 416 MiB a layer.
    assert answer["llm"]["ddr_bytes"] == pytest.approx(weights, rel=0.01)
    assert (answer["deployable"], answer["llm"]["min_parts"]) == (deployable, parts)
    assert len(warnings(answer, "graph_size_cap")) == (parts > 1)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("candy_opset7.onnx", "op_larger_than_vtcm"),
        ("shufflenet_light.onnx", "high_rank"),
        ("qwen35_2b_fp16.onnx", "graph_size_cap"),
        ("phi35_mini_2layer.onnx", "fp16_overflow"),
    ],
)
def test_exported_files_get_their_expected_warnings(shared, name, code):
    with (shared / "onnx_files" / "manifest.csv").open(newline="") as file:
        row = next(row for row in csv.DictReader(file) if row["file"] == name)
    assert warnings(plan(shared / "onnx_files" / name, *bindings(row)), code)


def bindings(row):
    return [word for binding in row["dim_bindings"].split(";") if binding for word in ("--dim", binding)]


def test_the_verdict_agrees_with_what_the_vendor_compiled(shared):
    with (ROOT / "data" / "vendor_compiler.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if (row["soc"], row["status"]) in CHECKED]
    assert rows
    for row in {(row["file"], row["soc"]): row for row in rows}.values():
        answer = plan(shared / "models" / row["file"], "--target", row["soc"], *bindings(row))
        assert answer["deployable"] == CHECKED[row["soc"], row["status"]], row["file"]
        assert ";".join(answer["deployment"]["cpu_ops"]) == row["cpu_ops"], row["file"]


def test_a_detector_with_nms_is_told_to_export_without_it(write):
    model = write("""(float[1,64,4] x, float[1,2,64] s) => (int64[n,3] y) <int64[1] most = {10}> {
        boxes = Relu(x)  scores = Sigmoid(s)  y = NonMaxSuppression(boxes, scores, most) }""")
    assert "without non-maximum suppression" in warnings(plan(model, code=3), "npu_parts")[0]["fix"]
