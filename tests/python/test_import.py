"""The forms that ONNX files come in: dimensions, functions, control flow, partial answers and subgraphs."""

import re

import numpy as np
import onnx
import onnx.parser
import pytest
from graphs import Builder
from support import assert_runs_like_onnxruntime, hexfit, hexfit_json, saved

HEADER = '<ir_version: 10, opset_import: ["": 19, "local": 1, "custom": 1]>'


@pytest.fixture
def model(tmp_path):
    """Saves a model given in ONNX's text syntax, and returns its path."""
    return lambda text, header=HEADER: saved(onnx.parser.parse_model(header + text), tmp_path)


def shapes(answer):
    return [port["shape"] for port in answer["outputs"]]


def advice(answer):
    """The --assume options that an incomplete answer prints."""
    return [word for gap in answer["warnings"] for word in re.findall(r'--assume ("[^"]+"|\S+)', gap["fix"])]


IMAGE = "g (float[batch, 3, height, width] x) => (float[?, ?, ?, ?] y) { y = Relu(x) }"
DECODER = """g (int64[b, s] input_ids, int64[b, t] attention_mask, float[b, 2, p, 4] past) => (float[?, ?, ?, ?] y) {
    y = Relu(past)
}"""


def test_every_unbound_dimension_is_listed_at_once(model):
    assert "add --dim height=N --dim width=N\n" in hexfit("inspect", model(IMAGE), code=2).stderr


def test_an_unbound_batch_is_one_with_a_note(model):
    answer = hexfit_json("inspect", model(IMAGE), "--dim", "height=5", "--dim", "x[3]=7")
    assert shapes(answer) == [[1, 3, 5, 7]]
    assert any("--dim batch=N" in note for note in answer["notes"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dim heigth=5", 'did you mean "height"'),
        ("--shape z=1,3,5,5", 'no input "z"'),
        ("--shape x=1,3,5", "has 3 axes, but that input has 4"),
        ("--shape x=1,4,5,5", "the model fixes it at 3"),
        ("--shape x=1,3,5,5 --dim height=6", '"height" cannot be both 5'),
        ("--shape x=1,3,5,5 --context 8", "takes no tokens"),
        ("--shape x=1,3,5,5 --assume k=2", 'is called "k"'),
        ("--shape x=1,3,4000000,4000000", 'the input "x"'),
        ("--to why", 'the nearest name is "y"'),
    ],
)
def test_a_senseless_binding_names_its_cause(model, options, message):
    assert message in hexfit("inspect", model(IMAGE), *options.split(), code=2).stderr


def test_context_and_chunk_bind_the_linked_dimensions_of_a_decoder(model):
    answer = hexfit_json("inspect", model(DECODER), "--context", 32, "--chunk", 8)
    assert [port["shape"] for port in answer["inputs"]] == [[1, 8], [1, 32], [1, 2, 32 - 8, 4]]
    assert "cannot be both" in hexfit("inspect", model(DECODER), "--context", 32, "--dim", "p=3", code=2).stderr


def test_a_dimension_that_spells_a_sum_follows_its_parts(model):
    path = model('g (float[1, a] x, float[1, b] y, float[1, "a + b"] z) => (float[?, ?] r) { r = Relu(z) }')
    assert shapes(hexfit_json("inspect", path, "--dim", "a=3", "--dim", "b=4")) == [[1, 7]]


def test_a_leading_axis_that_fails_as_a_batch_is_asked_for(model):
    path = model("g (float[n, 2] x) => (float[3, 2] y) <int64[2] s = {3, 2}> { y = Reshape(x, s) }")
    assert "if it is none, add --dim n=N" in hexfit("inspect", path, code=2).stderr


def test_unsorted_nodes_are_sorted_and_a_cycle_is_refused(model):
    assert shapes(hexfit_json("inspect", model("g (float[2] x) => (float[2] y) { y = Neg(a) a = Relu(x) }"))) == [[2]]
    cyclic = model("g (float[2] x) => (float[2] y) { y = Add(x, a) a = Relu(y) }")
    assert "cycle" in hexfit("inspect", cyclic, code=2).stderr


def test_of_two_nodes_that_write_one_name_the_last_counts(model):
    path = model("""g (float[6] x) => (float[?, ?] y) {
        s = Constant<value_ints = [6, 1]>()  y = Reshape(x, s)  s = Constant<value_ints = [2, 3]>()
    }""")
    assert shapes(hexfit_json("inspect", path)) == [[2, 3]]


RUNNABLE = {
    "function with an attribute": """
        g (float[2, 3] x) => (float[2, 3] y) { a = local.Leak<slope = 0.5>(x)  y = local.Leak<slope = 0.25>(a) }
        <domain: "local", opset_import: ["": 19]>
        Leak <slope> (v) => (w) { w = LeakyRelu<alpha: float = @slope>(v) }""",
    "if on a shape": """
        g (float[2, 3] x) => (float[2, 3] y) <int64 six = {6}> {
            n = Size(x)  c = Equal(n, six)
            y = If(c) <then_branch = t () => (float[2, 3] a) { a = Neg(x) },
                       else_branch = e () => (float[2, 3] b) { b = Exp(x) }>
        }""",
    "if on data that only selects": """
        g (float[2] x) => (float[2] y) <float zero = {0}, float[2] p = {1, 2}, float[2] q = {3, 5}> {
            m = ReduceMax<keepdims = 0>(x)  c = Greater(m, zero)
            w = If(c) <then_branch = t () => (float[2] a) { a = Identity(p) },
                       else_branch = e () => (float[2] b) { b = Identity(q) }>
            y = Mul(x, w)
        }""",
    "loop": """
        g (float[4] x) => (float[4] y, float[3, 4] all) <int64 n = {3}, bool go = {1}> {
            y, all = Loop(n, go, x) <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] w, float[4] each) {
                d = Identity(c)  f = Cast<to = 1>(i)  s = Add(v, f)  w = Mul(s, x)  each = Neg(w)
            }>
        }""",
    "reversed scan": """
        g (float[2] h, float[2, 5] x) => (float[2] y, float[5, 2] all) {
            y, all = Scan(h, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                body = b (float[2] s, float[2] v) => (float[2] t, float[2] each) { t = Sub(v, s)  each = Abs(t) }>
        }""",
    "sequence": """
        g (float[3, 4] x) => (float[4, 2] y) <int64 one = {1}> {
            s = SplitToSequence<keepdims = 0>(x)  t = SequenceErase(s, one)
            y = ConcatFromSequence<axis = 1, new_axis = 1>(t)
        }""",
}


@pytest.mark.parametrize("name", RUNNABLE)
def test_static_structure_computes_what_onnxruntime_does(model, tmp_path, name):
    assert assert_runs_like_onnxruntime(model(RUNNABLE[name]), tmp_path)["complete"]


DELTA_RULE = """
    g (float[1, 2, 3, 4] h, float[T, 1, 2, 3] q, float[T, 1, 2, 3] k, float[T, 1, 2, 4] v, float[T, 1, 2] g,
       float[T, 1, 2] b) => (float[1, 2, 3, 4] last, float[T, 1, 2, 4] y)
       <int64[1] row = {2}, int64[1] end = {-1}, int64[2] both = {2, 3}> {
        last, y = Scan(h, q, k, v, g, b) <num_scan_inputs = 5, body = step (s, qt, kt, vt, gt, bt) => (next, out) {
            g2 = Unsqueeze(gt, both)  gate = Exp(g2)  kept = Mul(gate, s)
            kr = Unsqueeze(kt, row)  ks = MatMul(kr, kept)  recalled = Squeeze(ks, row)  error = ERROR
            b1 = Unsqueeze(bt, end)  delta = Mul(error, b1)  dr = Unsqueeze(delta, row)
            kc = Unsqueeze(kt, end)  update = MatMul(kc, dr)  next = Add(kept, update)
            qr = Unsqueeze(qt, row)  qs = MatMul(qr, next)  out = Squeeze(qs, row)
        }>
    }"""


@pytest.mark.parametrize(("error", "is_rule"), [("Sub(vt, recalled)", True), ("Sub(recalled, vt)", False)])
def test_only_a_scan_that_is_the_gated_delta_rule_becomes_one_operator(model, tmp_path, error, is_rule):
    path, trips = model(DELTA_RULE.replace("ERROR", error)), 30
    plan = assert_runs_like_onnxruntime(path, tmp_path, dims={"T": trips})
    assert (plan["tasks"] < trips) == is_rule
    assert hexfit_json("inspect", path, "--dim", f"T={trips}")["macs"] == trips * 3 * (2 * 3 * 4)


def test_a_function_that_calls_itself_meets_the_nesting_limit(model):
    path = model("""g (float[2] x) => (float[2] y) { y = local.F(x) }
        <domain: "local", opset_import: ["": 19, "local": 1]> F (v) => (w) { w = local.F(v) }""")
    assert "more than 30 levels" in hexfit("inspect", path, code=2).stderr


def test_an_endless_loop_meets_the_limit_on_trips(model):
    path = model("""g (float[1] x) => (float[1] y) <bool go = {1}> {
        y = Loop("", go, x) <body = b (int64 i, bool c, float[1] v) => (bool c, float[1] v) {}>
    }""")
    assert "more than 16384 trips" in hexfit("inspect", path, code=2).stderr


def test_a_huge_constant_is_sized_but_never_filled(model):
    path = model("""g (float[1, 100000] x) => (float[?, ?] y) <int64[2] s = {100000, 100000}> {
        w = ConstantOfShape(s)  t = Transpose(w)  y = MatMul(x, t)
    }""")
    assert hexfit_json("inspect", path)["macs"] == 100000 * 100000


def test_work_on_both_sides_of_an_unknown_operator_is_still_planned(model):
    path = model("""g (float[8, 8] x) => (float[8, 8] y) <float[8, 8] b> {
        a = MatMul(x, x)  [odd] b = custom.Odd(a)  y = MatMul(b, b)
    }""")
    answer = hexfit_json("inspect", path, code=3)
    assert (answer["unknown_ops"], answer["macs"]) == (["custom.Odd"], 2 * 8**3)
    plan = hexfit_json("plan", path, "--no-forecast", code=3)
    assert (plan["traffic"]["inputs"], plan["traffic"]["outputs"]) == (2 * 64 * 4, 2 * 64 * 4)
    assert [gap["node"] for gap in plan["warnings"] if gap["code"] == "unknown_op"] == ["odd"]


def test_an_unknown_operator_that_no_output_needs_is_no_gap(model):
    assert hexfit_json("inspect", model("g (float[2] x) => (float[2] y) { b = custom.Odd(x) y = Relu(x) }"))["complete"]


def test_a_data_dependent_length_is_bounded_until_it_is_assumed(model, tmp_path):
    path = model("g (float[2, 3] x) => (int64[2, found] y) { y = NonZero(x) }")
    answer = hexfit_json("inspect", path, code=3)
    assert (shapes(answer), advice(answer)) == ([[2, 6]], ["found=6"])
    inputs = {"x": np.array([[0, 1, 0], [2, 0, 3]], np.float32)}
    assert assert_runs_like_onnxruntime(path, tmp_path, "--assume", "found=3", inputs=inputs)["complete"]
    assert "between 0 and 6" in hexfit("inspect", path, "--assume", "found=7", code=2).stderr


def test_suppression_runs_once_the_number_of_boxes_is_assumed(model, tmp_path):
    path = model("""g (float[1, 4, 4] boxes, float[1, 2, 4] scores) => (int64[kept, 3] y)
        <int64[1] most = {3}, float[1] iou = {0.5}, float[1] least = {0.15}> {
        y = NonMaxSuppression(boxes, scores, most, iou, least)
    }""")
    assert advice(hexfit_json("inspect", path, code=3)) == [f"kept={2 * 3}"]
    # The first two boxes overlap, so three are left of one class; two of the other score too low.
    boxes = np.array([[[0, 0, 2, 2], [2, 2.1, 0, 0], [5, 5, 6, 6], [8, 8, 9, 9]]], np.float32)
    inputs = {"boxes": boxes, "scores": np.array([[[0.8, 0.9, 0.3, 0.5], [0.7, 0.1, 0.1, 0.9]]], np.float32)}
    assert assert_runs_like_onnxruntime(path, tmp_path, "--assume", "kept=5", inputs=inputs)["complete"]


def test_a_length_without_a_bound_prints_the_option_that_completes_the_answer(model):
    path = model("""g (float[40] x) => (float[?] y) <int64 zero = {0}, int64 one = {1}> {
        c = Cast<to = 7>(x)  total = ReduceSum<keepdims = 0>(c)  end = Add(total, one)
        r = Range(zero, end, one)  y = Gather(x, r)
    }""")
    assert advice(hexfit_json("inspect", path, code=3)) == ["total=N"]
    assert shapes(hexfit_json("inspect", path, "--assume", "total=9")) == [[10]]


def test_an_undecided_branch_is_answered_for_the_heavier_side(model):
    path = model("""g (float[4, 4] x, int64 mode) => (float[4, 4] y) <int64 one = {1}> {
        c = Equal(mode, one)
        y = If(c) <then_branch = t () => (float[4, 4] a) { a = Neg(x) },
                   else_branch = e () => (float[4, 4] b) { b = MatMul(x, x) }>
    }""")
    answer = hexfit_json("inspect", path, code=3)
    assert (answer["macs"], advice(answer)) == (4**3, ["mode=N"])
    assert hexfit_json("inspect", path, "--assume", "mode=1")["macs"] == 0


def test_from_and_to_choose_a_part_whose_inputs_are_sized_by_what_precedes_them(tmp_path):
    b = Builder()
    first = b.op("MatMul", b.input("x", [2, 3]), b.random(3, 5))
    second = b.op("MatMul", first, b.random(5, 7))
    path = saved(b.model(b.op("MatMul", second, b.random(7, 11))), tmp_path)
    answer = hexfit_json("inspect", path, "--from", first, "--to", second)
    assert (answer["nodes"], answer["weight_bytes"], answer["macs"]) == (1, 5 * 7 * 4, 2 * 5 * 7)
    assert shapes(hexfit_json("inspect", path, "--from", second, "--shape", f"{second}=9,7")) == [[9, 11]]
