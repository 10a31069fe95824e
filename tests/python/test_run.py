"""What a plan computes, against ONNX Runtime. Every run also asserts that the bytes counted are the bytes planned."""

import json

import numpy as np
import onnx
import pytest
from graphs import FAMILIES, Builder, random_graph
from support import MODELS, assert_runs_like_onnxruntime, hexfit, random_inputs, run_hexfit, run_onnxruntime, saved

TIGHT = {"residual_cnn": "96KiB", "depthwise_cnn": "96KiB", "inception_cnn": "96KiB", "unet": "96KiB", "mlp": "12KiB"}
SEEDS = range(6)


@pytest.mark.parametrize("name", TIGHT)
def test_small_models_match_where_they_fit_and_where_they_spill(name, tmp_path):
    model = MODELS / f"{name}.onnx"
    assert assert_runs_like_onnxruntime(model, tmp_path)["verdict"] == "fits"
    assert assert_runs_like_onnxruntime(model, tmp_path, "--vtcm", TIGHT[name])["verdict"] == "spills"


@pytest.mark.parametrize("family", FAMILIES)
def test_random_graphs_match_where_they_fit_and_where_they_spill(family, tmp_path):
    spilled = 0
    for seed in SEEDS:
        model = random_graph(seed, family)
        assert assert_runs_like_onnxruntime(model, tmp_path)["verdict"] == "fits"
        spilled += assert_runs_like_onnxruntime(model, tmp_path, "--vtcm", "96KiB")["verdict"] == "spills"
    assert spilled >= 2


def quantised_operators(model):
    """Cuts a QDQ model at its quantised tensors, into models that each run from codes to codes."""
    model = onnx.shape_inference.infer_shapes(model)
    producers = {name: node for node in model.graph.node for name in node.output}
    inputs = {port.name for port in model.graph.input}

    def sources(node):
        for name in node.input:
            if name in inputs or (name in producers and producers[name].op_type == "QuantizeLinear"):
                yield name
            elif name in producers:
                yield from sources(producers[name])

    extractor = onnx.utils.Extractor(model)
    for node in model.graph.node:
        if node.op_type == "QuantizeLinear":
            yield extractor.extract_model(sorted(set(sources(node))), list(node.output))


@pytest.mark.parametrize("vtcm", ["8", "64KiB"])
def test_each_quantised_operator_is_within_one_step(vtcm, tmp_path):
    values = random_inputs(MODELS / "qdq_cnn.onnx")
    parts = list(quantised_operators(onnx.load(MODELS / "qdq_cnn.onnx")))
    assert len(parts) > 5
    for part in parts:
        path = saved(part, tmp_path)
        inputs = {port.name: values[port.name] for port in part.graph.input}
        [(name, expected)] = run_onnxruntime(path, inputs).items()
        actual, _ = run_hexfit(path, inputs, tmp_path, "--precision", "keep", "--vtcm", vtcm)
        assert np.abs(actual[name].astype(int) - expected).max() <= 1, name
        values[name] = expected


def test_a_whole_quantised_model_is_within_one_step_where_it_fits_and_where_it_spills(tmp_path):
    path = MODELS / "qdq_cnn.onnx"
    graph = onnx.load(path).graph
    [last] = [node for node in graph.node if node.output[0] == graph.output[0].name]
    [step] = [onnx.numpy_helper.to_array(weight) for weight in graph.initializer if weight.name == last.input[1]]
    inputs = random_inputs(path)
    [(name, expected)] = run_onnxruntime(path, inputs).items()
    for vtcm, verdict in [("8", "fits"), ("64KiB", "spills")]:
        actual, plan = run_hexfit(path, inputs, tmp_path, "--precision", "keep", "--vtcm", vtcm)
        assert plan["verdict"] == verdict
        assert np.abs(actual[name] - expected).max() <= 1.001 * step


def test_values_are_stored_in_the_planned_precision(tmp_path):
    b = Builder()
    identity = np.eye(32, dtype=np.float32)
    path = saved(b.model(b.op("MatMul", b.op("MatMul", b.input("x", [3, 32]), identity), identity)), tmp_path)
    x = b.random(3, 32)
    [y] = run_hexfit(path, {"x": x}, tmp_path, "--precision", "fp16")[0].values()
    np.testing.assert_array_equal(y, x.astype(np.float16).astype(np.float32), strict=True)


def test_relaxed_plans_differ_only_by_the_rounding_of_their_casts(tmp_path):
    casts = 0
    for seed in range(3):
        options = ["--precision", "relax", "--vtcm", "96KiB"]
        casts += len(assert_runs_like_onnxruntime(random_graph(seed), tmp_path, *options, tolerance=5e-3)["casts"])
    assert casts > 0


def test_twin_branches_are_computed_once_and_give_the_same_outputs(tmp_path):
    def with_twin(seed, joined):
        model = random_graph(seed)
        graph = model.graph
        last = twin = graph.output[0].name
        if joined == "twin":
            computed = {name for node in graph.node for name in node.output}
            for node in list(graph.node):
                copy = graph.node.add()
                copy.CopyFrom(node)
                copy.name += "_twin"
                copy.input[:] = [name + "_twin" * (name in computed) for name in node.input]
                copy.output[0] += "_twin"
            twin += "_twin"
        graph.node.append(onnx.helper.make_node("Add", [last, twin], ["sum"]))
        graph.output[0].name = "sum"
        return model

    for seed in range(3):
        once = assert_runs_like_onnxruntime(with_twin(seed, "itself"), tmp_path)
        twice = assert_runs_like_onnxruntime(with_twin(seed, "twin"), tmp_path)
        assert (twice["tasks"], twice["traffic"]) == (once["tasks"], once["traffic"])


def copied_concatenations(model, folder, *options):
    """Runs the model, and returns the channels of each aligned concatenation that is copied, not read in place."""
    assert_runs_like_onnxruntime(model, folder, *options, "-o", folder / "plan.json")
    tensors = json.loads((folder / "plan.json").read_text())["tensors"]
    concatenations = [tensor for tensor in tensors if tensor.get("op") == "concat"]
    assert concatenations
    parts = [
        [tensors[i]["shape"][1] for i in tensor["inputs"]] for tensor in concatenations if tensor["role"] != "view"
    ]
    return [channels for channels in parts if all(count % 32 == 0 for count in channels[:-1])]


@pytest.mark.parametrize("name", ["inception_cnn", "unet"])
def test_aligned_concatenations_of_small_models_copy_nothing(name, tmp_path):
    assert copied_concatenations(MODELS / f"{name}.onnx", tmp_path) == []


@pytest.mark.parametrize("seed", range(4))
def test_aligned_concatenations_of_random_branches_copy_nothing(seed, tmp_path):
    b = Builder(seed)
    x = b.input("x", [1, 32, 24, 24])
    for _ in range(2):
        depth = b.shape(x)[1]
        shapes = [(32 * b.rng.integers(1, 3), depth, size, size) for size in b.rng.choice([1, 3], b.rng.integers(2, 4))]
        branches = [b.op("Conv", x, b.random(*s, fan_in=depth), pads=[int(s[2]) // 2] * 4) for s in shapes]
        x = b.op("Concat", *branches, axis=1)
    y = b.op("Conv", x, b.random(8, b.shape(x)[1], 1, 1))
    assert copied_concatenations(b.model(y), tmp_path, "--vtcm", ["8", "192KiB"][seed % 2]) == []


def refusal(model, inputs, folder, *options):
    np.savez(folder / "in.npz", **inputs)
    files = ["--inputs", folder / "in.npz", "--outputs", folder / "out.npz"]
    message = hexfit("run", saved(model, folder), *files, *options, code=2).stderr
    assert not (folder / "out.npz").exists()
    return message


@pytest.fixture
def lookup():
    b = Builder()
    return b.model(b.op("Gather", b.random(10, 4), b.op("Abs", b.input("token_ids", [3], np.int64))))


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"ids": np.int64([0, 1, 2])}, ['"token_ids" is missing', '"ids"']),
        ({"token_ids": np.int64([[0, 1, 2]])}, ['"token_ids" has shape 1x3', "planned for 3"]),
        ({"token_ids": np.float32([0, 1.5, 2])}, ['"token_ids" is int64', "1.5"]),
        ({"token_ids": np.int64([0, 10, 2])}, ["10", 'comes from the input "token_ids"']),
    ],
)
def test_a_bad_input_is_named(lookup, inputs, words, tmp_path):
    message = refusal(lookup, inputs, tmp_path)
    assert all(word in message for word in words), message


def test_absent_weights_are_named(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(onnx.load(MODELS / "mlp.onnx"), path, save_as_external_data=True, location="weights.bin")
    (tmp_path / "weights.bin").unlink()
    assert "weights.bin" in refusal(path, random_inputs(path), tmp_path)


def test_a_what_if_precision_cannot_be_run(tmp_path):
    path = MODELS / "mlp.onnx"
    assert "does not quantise" in refusal(path, random_inputs(path), tmp_path, "--precision", "w8a8")
