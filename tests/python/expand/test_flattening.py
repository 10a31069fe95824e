"""Control flow, sequences, functions and computed slices become plain nodes as the model is read."""

import numpy as np
import onnx
import pytest
from optimizing import optimized
from support import hexfit, hexfit_json, random_inputs, saved

HEADER = '<ir_version: 10, opset_import: ["": {}, "local": 1]>\n'


def parsed(text, opset=17):
    return onnx.parser.parse_model(HEADER.format(opset) + text)


BRANCHES = """
g (float[2,4] x, float[2,4] cache, bool[1] cached) => (float[2,4] y, float[2,4] z) {
  y, z = If(cached) <
    then_branch = a () => (float[2,4] t, float[2,4] u) <float[4] w = {1, 2, 3, 4}> {
      s = Mul(x, w)  t = Add(s, cache)  u = Identity(cache) },
    else_branch = b () => (float[2,4] t, float[2,4] u) <float[4] w = {4, 3, 2, 1}> {
      s = Softmax(x)  t = Mul(s, w)  u = Tanh(t) }>
}"""

ON_SHAPE = """
g (float[n,4] x) => (float[n,4] y) <int64 few = {16}> {
  size = Size(x)  small = Less(size, few)
  y = If(small) <then_branch = a () => (float[n,4] t) { t = Relu(x) },
                 else_branch = b () => (float[n,4] t) { t = Tanh(x) }>
}"""

# It ends on a condition that its body works out, and holds an If on the number of the trip.
WHILE = """
g (float[2,4] x) => (float[2,4] y, float[3,2,4] all) <bool yes = {1}, int64 one = {1}, int64 two = {2}> {
  y, all = Loop("", yes, x) <body = body (int64 i, bool going, float[2,4] s) => (bool more, float[2,4] t, float[2,4] u) {
    w = Constant<value = float[4] {0.5, 1, 1.5, 2}>()
    more = Less(i, two)  second = Equal(i, one)
    t = If(second) <then_branch = a () => (float[2,4] r) { r = Mul(s, w) },
                    else_branch = b () => (float[2,4] r) { r = Add(s, x) }>
    u = Tanh(s)
  }>
}"""

SCAN = """
g (float[2] start, float[2,5] x, float[5,2] z) => (float[2] last, float[2,5] all) {
  last, all = Scan(start, x, z) <num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [1, 0],
      scan_output_axes = [1], scan_output_directions = [1],
      body = body (float[2] s, float[2] a, float[2] b) => (float[2] t, float[2] u) {
        p = Mul(a, b)  t = Add(s, p)  u = Tanh(t) }>
}"""

# As PyTorch writes a list that a loop appends to.
APPENDING = """
g (float[3,2,4] x) => (float[2,3,4] y) <bool yes = {1}> {
  rows = SplitToSequence<keepdims = 0>(x)  count = SequenceLength(rows)  none = SequenceEmpty()
  list = Loop(count, yes, none) <body = body (int64 i, bool going, seq(float[2,4]) s) => (bool more, seq(float[2,4]) t) {
    row = SequenceAt(rows, i)  r = Tanh(row)  t = SequenceInsert(s, r)  more = Identity(going)
  }>
  y = ConcatFromSequence<axis = 1, new_axis = 1>(list)
}"""

EDITED = """
g (float[2,7] x) => (float[2,4] y) <int64 three = {3}, int64 first = {0}> {
  parts = SplitToSequence<axis = -1>(x, three)  rest = SequenceErase(parts, first)
  mapped = SequenceMap(rest) <body = body (float[2,n] a) => (float[2,n] b) { b = Tanh(a) }>
  y = ConcatFromSequence<axis = 1>(mapped)
}"""

PICKED = """
g (float[2,4] x, int64 at) => (float[2,4] y) {
  t = Tanh(x)  both = SequenceConstruct(x, t)  y = SequenceAt(both, at)
}"""

CALLS = """
g (float[2,4] x) => (float[2,4] y) { t = local.outer<slope = 0.3>(x)  y = local.inner(t) }
<domain: "local", opset_import: ["": 17, "local": 1]>
outer <slope> (a) => (b) { t = local.inner<alpha: float = @slope>(a)  b = Softsign(t) }
<domain: "local", opset_import: ["": 17]>
inner <alpha: float = 0.5> (a) => (b) { t = LeakyRelu<alpha: float = @alpha>(a)  b = Add(t, a) }
"""

WINDOW = """
g (float[9,12] x, int64 at) => (float[a,b] y)
    <int64 five = {5}, int64[1] front = {0}, int64[1] one = {1}, int64[1] eight = {8}, int64[2] axes = {0, -1},
     int64[2] steps = {1, 2}> {
  stop = Add(five, at)  first = Unsqueeze(at, front)  last = Unsqueeze(stop, front)
  starts = Concat<axis = 0>(one, first)  ends = Concat<axis = 0>(eight, last)
  part = Slice(x, starts, ends, axes, steps)  y = Tanh(part)
}"""

FLAT = {
    "while": (WHILE, 17, {"unroll-loops": 1, "settle-branches": 3}),
    "scan": (SCAN, 17, {"unroll-loops": 1}),
    "old scan": (SCAN, 11, {"unroll-loops": 1}),
    "appending": (APPENDING, 17, {"unroll-loops": 6}),
    "edited": (EDITED, 17, {"unroll-loops": 2}),
    "picked": (PICKED, 17, {"unroll-loops": 1}),
    "calls": (CALLS.replace("Softsign", "Tanh"), 17, {"inline-functions": 3}),
    "window": (WINDOW, 17, {"slice-as-gather": 1}),
}


@pytest.mark.parametrize("key", FLAT)
def test_only_plain_nodes_are_left(tmp_path, key):
    text, opset, steps = FLAT[key]
    result = optimized(parsed(text, opset), tmp_path)
    assert steps.items() <= result.applied.items()
    assert [op for op in result.ops if op in ("If", "Loop", "Scan") or "Sequence" in op] == []
    assert (len(result.model.functions), result.answer["after"]["deployable"]) == (0, "yes")


def test_a_repair_reaches_inside_a_function(tmp_path):
    result = optimized(parsed(CALLS), tmp_path)
    assert (result.ops["Softsign"], result.answer["after"]["deployable"]) == (0, "yes")


@pytest.mark.parametrize(("rows", "taken"), [(2, "Relu"), (8, "Tanh")])
def test_bound_dimensions_choose_the_branch(tmp_path, rows, taken):
    assert optimized(parsed(ON_SHAPE), tmp_path, dims={"n": rows}).ops == {taken: 1}


@pytest.mark.parametrize("cached", [0, 1])
def test_an_assumption_chooses_the_branch_and_the_inputs_stay(tmp_path, cached):
    path, assume = saved(parsed(BRANCHES), tmp_path), ["--assume", f"cached={cached}"]
    result = optimized(path, tmp_path, *assume, inputs=random_inputs(path) | {"cached": np.array([cached], bool)})
    assert (result.applied["settle-branches"], result.ops["If"], result.ops["Softmax"]) == (1, 0, 1 - cached)
    assert [port.name for port in result.model.graph.input] == ["x", "cache", "cached"]
    screen = " ".join(hexfit("optimize", path, "--dry-run", *assume).stdout.split())
    assert f"equals the original only for data that gives cached={cached}" in screen


@pytest.mark.parametrize("cached", [False, True])
def test_without_an_assumption_both_branches_are_computed(tmp_path, cached):
    path = saved(parsed(BRANCHES), tmp_path)
    result = optimized(path, tmp_path, inputs=random_inputs(path) | {"cached": np.array([cached])})
    assert (result.applied["both-branches"], result.ops["Where"], result.answer["after"]["deployable"]) == (1, 2, "yes")


def test_the_screen_says_when_a_repair_could_not_be_compared(tmp_path):
    screen = " ".join(hexfit("optimize", saved(parsed(WINDOW), tmp_path), "--dry-run").stdout.split())
    assert "results not compared" in screen
    assert "only while each slice from a computed start lies within its tensor" in screen


def test_inputs_that_break_the_assumption_are_refused(tmp_path):
    path = saved(parsed(BRANCHES), tmp_path)
    np.savez(tmp_path / "in.npz", **random_inputs(path) | {"cached": np.array([False])})
    done = hexfit("optimize", path, "--dry-run", "--assume", "cached=1", "--inputs", tmp_path / "in.npz", code=2)
    assert "another value than --assume" in done.stderr


def test_a_misspelt_assumption_is_still_refused(tmp_path):
    path = saved(parsed(BRANCHES), tmp_path)
    assert (
        "chached"
        in hexfit("optimize", path, "--dry-run", "--assume", "cached=1", "--assume", "chached=1", code=2).stderr
    )


@pytest.mark.parametrize(
    ("text", "options", "kept"),
    [
        (BRANCHES.replace("u = Tanh(t)", "u = ReduceMax(t)").replace("float[2,4] u", "float[a,b] u").replace("float[2,4] z", "float[a,b] z"), [], "If"),
        (WHILE, ["--skip", "unroll-loops"], "Loop"),
        (WHILE.replace("more = Less(i, two)", "m = ReduceMax<keepdims = 0>(s)  h = Cast<to = 7>(m)  more = Less(h, two)")
         .replace('Loop(""', "Loop(two").replace("[3,2,4]", "[n,2,4]"), [], "Loop"),
        (WINDOW.replace("Add(five, at)", "Mul(five, at)"), [], "Slice"),
    ],
    ids=["unlike branches", "skipped", "ends on the data", "length varies"],
)  # fmt: skip
def test_what_the_data_decides_stays(tmp_path, text, options, kept):
    hexfit("optimize", saved(parsed(text), tmp_path), "-o", tmp_path / "fast.onnx", *options, code=None)
    assert kept in [node.op_type for node in onnx.load(tmp_path / "fast.onnx").graph.node]


def test_weights_that_are_listed_as_inputs_become_constants(tmp_path):
    model = parsed("""
    g (float[1,2,4,4] x, float[2] s, float[2] m) => (float[1,2,4,4] y) <float[2] s = {1, 2}, float[2] m = {0.5, 0}> {
      t = Relu(x)  y = BatchNormalization(t, s, m, m, s)
    }""")
    answer = hexfit_json("optimize", saved(model, tmp_path), "--dry-run")
    assert (answer["before"]["deployable"], answer["after"]["deployable"]) == ("partly", "yes")
    assert [(entry["name"], entry["count"]) for entry in answer["applied"]] == [("constant-weights", 2)]
