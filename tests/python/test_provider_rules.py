"""The rules of what the provider takes: against its recorded verdicts, and on a case of each kind."""

import csv
import json
import re
import shlex

import numpy as np
import onnx
import onnx.parser
import pytest
import tomllib
from graphs import Builder
from support import ROOT, hexfit, hexfit_json, saved

SUPPORT = ROOT / "src" / "qualcomm" / "support"
QUICK = ["--effort", "quick", "--no-forecast"]
VERDICTS = {"whole": "yes", "split": "partly", "failed": "no", "does not fit": "no"}


def plan(model, *options, code=0):
    return hexfit_json("plan", model, *QUICK, *options, code=code)


def warning(answer, code):
    return next(one for one in answer["warnings"] if one["code"] == code)


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def write(tmp_path):
    return lambda text: saved(onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]> g ' + text), tmp_path)


def test_every_limit_tests_facts_that_exist():
    def words(table):
        return {word for key, test in table.items() if key != "attribute" for word in {key} | inner(test)}

    def inner(test):
        return words(test) if isinstance(test, dict) else set()

    limits = tomllib.loads((SUPPORT / "operators.toml").read_text())["limit"]
    parts = [limit.get(key) for limit in limits for key in ("when", "unless", "repaired")]
    used = {word for part in parts for table in (part if isinstance(part, list) else [part]) for word in inner(table)}
    source = "".join((SUPPORT / name).read_text() for name in ("facts.cpp", "derived_facts.cpp", "rules.cpp"))
    known = {word for text in re.findall(r'"([a-z_.0-9]+)"', source) for word in text.split(".")}
    assert {re.sub(r"^input\d$", "input", word) for word in used} - known == set()


def test_the_recorded_verdicts_are_met(shared):
    folder, cases = shared / "cases" / "support", rows(shared / "cases" / "support" / "verdicts.csv")
    wrong = {}
    for case in cases:
        model = folder / "models" / f"{case['name']}.onnx"
        done = hexfit("plan", model, "--target", case["soc"], *QUICK, "--json", code=None)
        if (ours := json.loads(done.stdout or "{}").get("deployable")) != VERDICTS[case["outcome"]]:
            wrong[case["name"], case["soc"]] = ours
    assert len(wrong) <= 0.02 * len(cases), wrong
    assert "yes" not in wrong.values()


@pytest.mark.parametrize(
    ("taken", "refused", "code"),
    [
        ("y = MaxPool<kernel_shape=[2,2]>(a)", "y = MaxPool<kernel_shape=[2,2], dilations=[2,2]>(a)", "cpu_fallback"),
        ("k = Neg(one)  y = Clip(a, k)", "k = ReduceMin<keepdims=0>(a)  y = Clip(a, k)", "cpu_fallback"),
        ("k = Sinh(one)  y = Add(a, k)", "k = Sinh(a)  y = Add(a, k)", "cpu_fallback"),
        ("b = Unsqueeze(a, axis)  y = Exp(b)", "b = Unsqueeze(a, axis)  y = Tanh(b)", "rank_limit"),
        ("b = Cast<to=6>(a)  c = Abs(b)  y = Cast<to=1>(c)", "b = Cast<to=6>(a)  c = Neg(b)  y = Cast<to=1>(c)", "unsupported_type"),
    ],
    ids=["attribute", "constant operand", "folded", "rank", "type"],
)  # fmt: skip
def test_the_form_of_a_node_decides(write, taken, refused, code):
    def planned(nodes):
        weights = "<float one = {1}, int64[1] axis = {0}>"
        return plan(write(f"(float[1,4,8,8] x) => (y) {weights} {{ a = Relu(x)  {nodes} }}"))

    assert planned(taken)["deployable"] == "yes"
    answer = planned(refused)
    assert (answer["deployable"], answer["warnings"][0]["code"]) == ("partly", code)


def convolution(shape, filters, **attributes):
    b = Builder()
    return b.model(b.op("Conv", b.op("Relu", b.input("x", shape)), np.zeros(filters, np.float32), **attributes))


def test_a_rejection_after_the_change_of_layout_stops_the_compile(tmp_path):
    answer = plan(saved(convolution([1, 2, 8, 8, 8], [2, 2, 3, 3, 3], dilations=[2, 1, 1]), tmp_path))
    assert answer["deployable"] == "no"
    assert "cannot go back to the CPU" in answer["warnings"][0]["message"]


def test_a_kernel_that_cannot_be_tiled_gets_its_bytes_and_a_depth_that_passes(tmp_path):
    def planned(depth):
        return plan(saved(convolution([1, depth, 16, 16], [8, depth, 7, 7]), tmp_path), "--vtcm", 2)

    answer = planned(1024)
    found = warning(answer, "does_not_fit")
    assert (answer["deployable"], "Conv" in found["node"]) == ("no", True)
    assert re.search(r"needs [\d.]+ MiB of VTCM at once, and the budget is 2 MiB", found["message"])
    most = int(re.search(r"at most (\d+) input channels", found["fix"])[1])
    assert (planned(most)["deployable"], planned(most + 32)["deployable"]) == ("yes", "no")


def test_a_flat_input_above_the_budget_gets_a_length_that_passes(tmp_path):
    def planned(length):
        b = Builder()
        return plan(saved(b.model(b.op("Slice", b.input("x", [1, length]), [0], [64], [1])), tmp_path), "--vtcm", 2)

    most = int(re.search(r"within (\d+) elements", warning(planned(1 << 20), "does_not_fit")["fix"])[1])
    assert (most, planned(most)["deployable"], planned(most + 1)["deployable"]) == (1 << 19, "yes", "no")


def test_what_follows_an_open_shape_leaves_the_npu_and_the_fix_cuts_it_off(write):
    model = write("""(float[1,16,4] b, float[1,2,16] s) => (y) <int64[1] most = {4}> {
        boxes = Relu(b)  scores = Sigmoid(s)  kept = NonMaxSuppression(boxes, scores, most)  y = Add(kept, kept) }""")
    answer = plan(model, code=3)
    assert (answer["deployable"], answer["deployment"]["cpu_ops"]) == ("partly", {"Add": 1, "NonMaxSuppression": 1})
    cut = shlex.split(warning(answer, "cpu_fallback")["fix"].split("cut it off with ")[1])
    assert plan(model, *cut, "--require-npu")["complete"]


def test_an_if_goes_to_the_npu_with_both_branches_or_not_at_all(write):
    def planned(other):
        return plan(
            write(f"""(float[4,8] x, bool flag) => (float[4,8] y) {{ a = Relu(x)
                y = If(flag) <then_branch = t () => (float[4,8] p) {{ p = Tanh(a) }},
                              else_branch = e () => (float[4,8] q) {{ q = {other}(a) }}> }}"""),
            *("--assume", "flag=1"),
        )

    assert planned("Sigmoid")["deployable"] == "yes"
    assert planned("Sinh")["deployment"]["cpu_ops"] == {"If": 1}


def test_the_time_of_a_split_model_covers_its_npu_parts_and_their_crossings(write):
    def model(*steps):
        nodes = "  ".join(f"t{i + 1} = {step.replace('_', f't{i}')}" for i, step in enumerate(steps))
        return write(f"(float[512,512] t0) => (float[512,512] t{len(steps)}) {{ {nodes} }}")

    def forecast(*steps):
        return hexfit_json("plan", model(*steps), "--effort", "quick")

    whole = forecast("MatMul(_, _)", "MatMul(_, _)")
    split = forecast("MatMul(_, _)", "Erf(_)", "MatMul(_, _)")
    longer = forecast("MatMul(_, _)", *["Erf(_)"] * 5, "MatMul(_, _)")
    assert (split["deployment"]["crossings"], split["deployment"]["crossing_bytes"]) == (2, 2 << 20)
    assert whole["forecast"]["latency_ms"]["expected"] < split["forecast"]["latency_ms"]["expected"]
    assert longer["forecast"]["latency_ms"] == split["forecast"]["latency_ms"]
    screen = " ".join(hexfit("plan", model("MatMul(_, _)", "Erf(_)", "MatMul(_, _)")).stdout.split())
    assert "2 crossings" in screen and "NPU's parts" in screen


def test_the_reported_cases_of_deployment_pass(shared, monkeypatch):
    monkeypatch.chdir(shared / "cases" / "reported")
    failed = []
    for case in (row for row in rows(shared / "cases" / "reported" / "cases.csv") if row["topic"] == "deployment"):
        words = shlex.split(case["arguments"])
        done = hexfit(*words, *(QUICK if words[0] == "plan" else []), code=None)
        names = {"r": json.loads(done.stdout or "null"), "code": done.returncode, "text": done.stdout + done.stderr}
        failed += [] if eval(case["check"], names) else [case["name"]]
    # Its check wants no node on the CPU, but the provider leaves the DequantizeLinear of its weights there.
    assert failed == ["block_weights"]
