"""`hexfit optimize` as a command: its search, its files, its screen, and the advice that leads to it."""

import os
import shlex

import hexfit as package
import numpy as np
import onnx
import pytest
from blocks import Blocks, F, decoder, encoder, padded_inputs
from optimizing import compiler_that_gives, optimized, rewrite_names
from support import MODELS, ROOT, assert_close, hexfit, hexfit_json, run_onnxruntime, saved

LONG = {"tokens": 1, "past": 1023, "size": 64}
QUICK = ["--effort", "quick"]


def forecast_ms(plan):
    return plan["forecast"]["latency_ms"]["expected"]


def interface(model):
    return [(port.name, str(port.type)) for port in [*model.graph.input, *model.graph.output]]


def with_external_weights(model, folder):
    folder.mkdir(exist_ok=True)
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    onnx.save(copy, folder / "model.onnx", save_as_external_data=True, location="data.bin", size_threshold=1100)
    return folder / "model.onnx"


def test_it_takes_what_helps_keeps_the_interface_and_its_times_are_those_of_plan(tmp_path):
    model = decoder(**LONG)
    result = optimized(model, tmp_path, inputs=padded_inputs(model, tmp_path))
    answer = result.answer
    assert {"name": "shared-kv-heads", "count": 1, "exactness": "equal"}.items() <= answer["applied"][1].items()
    assert (answer["io_changes"], answer["vendor"], answer["quantised"]) == ([], None, None)
    assert interface(result.model) == interface(model)
    assert answer["checked"]["method"] == "whole"
    assert forecast_ms(answer["after"]) < forecast_ms(answer["before"]) / 2
    assert forecast_ms(answer["after"]) == forecast_ms(hexfit_json("plan", result.path, *QUICK))


def test_the_choice_depends_on_the_precision(tmp_path):
    model = saved(encoder(tokens=197, heads=4, size=64), tmp_path)
    in_float, at_8_bits = (hexfit_json("optimize", model, "--dry-run", *more) for more in ([], ["--precision", "w8a8"]))
    assert "pad-tokens" in [entry["name"] for entry in in_float["skipped"]]
    assert {"pad-tokens", "linear-as-conv"} <= {entry["name"] for entry in at_8_bits["applied"]}
    assert any("still float" in note for note in at_8_bits["notes"])


def test_the_result_does_not_depend_on_the_threads(tmp_path):
    model = saved(encoder(packed=True, masked=True), tmp_path)
    for threads in (1, 2):
        hexfit("optimize", model, "-o", tmp_path / f"{threads}.onnx", "--threads", threads, "--precision", "w8a16")
    assert (tmp_path / "1.onnx").read_bytes() == (tmp_path / "2.onnx").read_bytes()


def test_skip_leaves_a_rewrite_out_and_a_dry_run_writes_nothing(tmp_path):
    model = saved(decoder(**LONG), tmp_path)
    answer = hexfit_json("optimize", model, "-o", tmp_path / "out.onnx", "--skip", "shared-kv-heads", "--dry-run")
    assert "shared-kv-heads" not in [entry["name"] for entry in answer["applied"]]
    assert (answer["file"], os.listdir(tmp_path)) == (None, ["model.onnx"])


def test_when_nothing_helps_the_result_is_the_bound_and_folded_model(tmp_path):
    b = Blocks()
    x = b.input("x", ["n", 6])
    shape = b.op("Concat", b.op("Mul", b.slice(b.op("Shape", x), 0, 0, 1), [2]), [3], axis=0)
    model = b.model(b.op("Add", b.op("Reshape", x, shape), b.op("Sqrt", F([1, 4, 9]))))
    assert optimized(model, tmp_path, dims={"n": 5}).ops == {"Reshape": 1, "Add": 1}
    assert "No rewrite applies" in hexfit("optimize", tmp_path / "model.onnx", "--dim", "n=5", "--dry-run").stdout
    hexfit("export", tmp_path / "model.onnx", "--dim", "n=5", "-o", tmp_path / "out")
    assert [node.op_type for node in onnx.load(tmp_path / "out" / "model.onnx").graph.node] == ["Reshape", "Add"]


def test_the_screen_says_what_other_inputs_and_outputs_would_gain_and_how_to_confirm(tmp_path):
    model = saved(decoder(**LONG), tmp_path)
    screen = hexfit("optimize", model, "-o", tmp_path / "it's fast.onnx").stdout
    assert "Same inputs and outputs" in " ".join(screen.split())
    assert "With --allow-io " in screen
    command = shlex.split(screen.splitlines()[-1].partition(":")[2])
    assert command == ["hexfit", "optimize", str(model), "-o", str(tmp_path / "it's fast.onnx"), "--compile"]


def test_names_and_metadata_survive(tmp_path):
    model = encoder()
    model.graph.name, model.doc_string, model.producer_name = "ours", "About it.", "us"
    model.graph.node[0].doc_string = "The first norm."
    onnx.helper.set_model_props(model, {"labels": "cat,dog"})
    result = optimized(model, tmp_path, "--only", "split-heads,linear-as-conv").model
    assert (result.graph.name, result.doc_string, result.producer_name) == ("ours", "About it.", "us")
    assert result.metadata_props == model.metadata_props
    assert result.graph.node[0] == model.graph.node[0]
    names = [node.name for node in result.graph.node]
    assert len(names) == len(set(names))
    assert {node.name for node in model.graph.node if node.op_type in ("MatMul", "Softmax", "Erf")} <= set(names)


def test_external_weights_go_beside_the_result_in_one_file(tmp_path):
    original = with_external_weights(encoder(), tmp_path / "in")
    result = optimized(original, tmp_path, "--only", "split-heads")
    assert sorted(path.name for path in tmp_path.glob("fast*")) == ["fast.onnx", "fast.weights"]
    assert result.ops["Slice"] == 0


def test_without_its_weights_the_result_refers_to_their_file_and_is_right_once_that_is_there(tmp_path):
    model = encoder(packed=True)
    original = with_external_weights(model, tmp_path / "in")
    (tmp_path / "in" / "data.bin").rename(tmp_path / "later.bin")
    only = ["--only", "split-qkv,fold-scales,pad-tokens,split-heads,linear-as-conv"]
    answer = hexfit_json("optimize", original, "-o", tmp_path / "fast.onnx", *only)
    assert answer["checked"]["method"] == "subgraphs"
    assert answer["checked"]["subgraphs"] >= 5
    assert not (tmp_path / "fast.weights").exists()
    (tmp_path / "later.bin").rename(tmp_path / "data.bin")
    inputs = padded_inputs(model, tmp_path)
    assert_close(run_onnxruntime(tmp_path / "fast.onnx", inputs), run_onnxruntime(saved(model, tmp_path), inputs))


def test_prefill_and_decode_share_one_file_of_weights(tmp_path):
    sizes = []
    for name, form in {"decode": {"tokens": 1}, "prefill": {"tokens": 8}}.items():
        model = decoder(size=64, **form)
        only = ["--only", "shared-kv-heads,fold-scales" + (",linear-as-conv" if name == "prefill" else "")]
        call = [saved(model, tmp_path), "-o", tmp_path / f"{name}.onnx", "--share-weights", tmp_path / "both.bin"]
        hexfit("optimize", *call, *only)
        sizes.append((tmp_path / "both.bin").stat().st_size)
        (tmp_path / "model.onnx").rename(tmp_path / f"{name}_original.onnx")
    assert 1_000_000 < sizes[0] <= sizes[1] < 1.01 * sizes[0]
    for name in ("decode", "prefill"):
        original = tmp_path / f"{name}_original.onnx"
        inputs = padded_inputs(onnx.load(original), tmp_path)
        assert_close(run_onnxruntime(tmp_path / f"{name}.onnx", inputs), run_onnxruntime(original, inputs))


def test_what_surrounds_an_unknown_operator_is_rewritten_and_the_answer_is_incomplete(tmp_path):
    b = Blocks()
    model = b.model(b.op("Relu", b.op("Cast", b.op("Tanh", b.input("x", [4])), to=1)))
    model.graph.node[2].domain = "org.example"
    model.opset_import.add(domain="org.example", version=1)
    hexfit("optimize", saved(model, tmp_path), "-o", tmp_path / "out.onnx", code=3)
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node] == ["Tanh", "Relu"]


def test_a_subgraph_still_finds_the_tensors_that_it_reads(tmp_path):
    b = Blocks()
    x = b.op("Cast", b.op("Tanh", b.input("x", [4])), to=1)
    branches = {
        f"{name}_branch": onnx.helper.make_graph(
            [onnx.helper.make_node(op, [x], [name])], name, [], [onnx.helper.make_tensor_value_info(name, 1, [4])]
        )
        for name, op in {"then": "Neg", "else": "Abs"}.items()
    }
    model = b.model(b.op("If", b.input("flag", [], bool), **branches))
    assert optimized(model, tmp_path, "--allow-io", "all", code=None).applied == {"remove-no-ops": 1}


def test_an_integer_that_no_double_holds_is_not_folded(tmp_path):
    b = Blocks()
    large = b.reshape(b.constant([6364136223846793005]), 1, 1)
    result = optimized(b.model(b.op("Mod", large, b.op("Add", b.input("x", [1, 1], np.int64), [7]))), tmp_path)
    assert result.ops["Reshape"] == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "add -o OUT.onnx"),
        ("-o OUT --only split-head", "split-heads"),
        ("-o OUT --only channel-last", "add --allow-io layout"),
        ("-o OUT --only split-heads --skip split-heads", "both"),
        ("-o OUT --allow-io everything", "logits"),
        ("-o OUT --kv-cache append", "--allow-io cache"),
        ("-o OUT --compile --precision w8a8", "add --calibration"),
        ("-o OUT --share-weights /elsewhere.bin", "folder"),
        ("-o OUT --share-weights MODEL", "input"),
        ("-o MODEL", "input"),
    ],
)
def test_a_bad_call_names_the_fix_and_writes_nothing(tmp_path, words, message):
    model = saved(encoder(), tmp_path)
    paths = {"OUT": tmp_path / "out.onnx", "MODEL": model}
    assert message in hexfit("optimize", model, *(paths.get(word, word) for word in words.split()), code=2).stderr
    assert (os.listdir(tmp_path), onnx.load(model)) == (["model.onnx"], encoder())


def test_inputs_that_do_not_suit_the_model_are_refused(tmp_path):
    np.savez(tmp_path / "in.npz", x=np.zeros([2, 2], F))
    done = hexfit("optimize", saved(encoder(), tmp_path), "--dry-run", "--inputs", tmp_path / "in.npz", code=2)
    assert "1x40x64" in done.stderr


@pytest.mark.parametrize(
    ("outcomes", "kept_ms", "rewritten"),
    [
        ([(5, 0), (4, 0), (3, 0), (4.5, 0)], 3, True),
        ([(5, 0), (6, 0)], 5, False),
        ([(5, 0), (1, 2)], 5, False),
    ],
    ids=["a rival is best", "all are slower", "more is unpriced"],
)
def test_the_compiler_has_the_last_word(tmp_path, outcomes, kept_ms, rewritten):
    result = optimized(encoder(packed=True), tmp_path, *compiler_that_gives(tmp_path, *outcomes))
    vendor = result.answer["vendor"]
    assert (vendor["before"]["estimate"]["expected_ms"], vendor["after"]["estimate"]["expected_ms"]) == (5, kept_ms)
    assert bool(result.applied) == rewritten


@pytest.mark.skipif("HEXFIT_PYTHON" not in os.environ, reason="needs a Python with onnxruntime-qnn in HEXFIT_PYTHON")
def test_the_real_compiler_finds_the_result_quicker(tmp_path):
    vendor = optimized(decoder(**LONG), tmp_path, "--compile", "--target", "sa8775p").answer["vendor"]
    assert vendor["after"]["status"] == "whole"
    assert vendor["after"]["estimate"]["expected_ms"] < vendor["before"]["estimate"]["expected_ms"]


def test_each_rewrite_has_a_test_and_its_evidence_in_the_docs():
    pages = [(ROOT / "docs" / name).read_text() for name in ("rewrites.md", "performance.md")]
    for name in rewrite_names(changing_io=True):
        assert all(f"| `{name}` " in page for page in pages)
        assert (ROOT / "tests" / "python" / "rewrites" / f"test_{name.replace('-', '_')}.py").exists()


def test_python_takes_and_gives_a_model_proto(tmp_path):
    model = decoder(**LONG)
    inputs = padded_inputs(model, tmp_path)
    result = package.optimize(model, allow_io=["cache", "logits"], skip=["fold-scales"], inputs=inputs)
    assert (result.file, [change.slice.start for change in result.io_changes]) == (None, [1023, 1023])
    assert "Expand" not in [node.op_type for node in result.model.graph.node]
    assert package.optimize(model, dry_run=True).model is None
    assert "shared-kv-heads" in [rewrite.name for rewrite in package.rewrites()]


def test_the_model_that_python_gives_holds_weights_that_were_external(tmp_path):
    result = package.optimize(with_external_weights(encoder(), tmp_path))
    assert all(weight.raw_data for weight in result.model.graph.initializer)


def test_each_command_that_advise_gives_has_the_gain_that_it_promises(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rewrites = hexfit_json("advise", saved(decoder(**LONG), tmp_path), *QUICK)["rewrites"]
    assert {"all", "shared-kv-heads"} <= {entry["name"] for entry in rewrites}
    for entry in rewrites:
        answer = hexfit_json(*shlex.split(entry["command"])[1:])
        assert forecast_ms(answer["before"]) / forecast_ms(answer["after"]) == pytest.approx(entry["speedup"], rel=0.02)
        assert bool(answer["io_changes"]) == entry["changes_io"]


def test_advise_names_the_least_change_that_meets_a_limit(tmp_path):
    call = ["advise", saved(decoder(**LONG), tmp_path), *QUICK]
    answer = hexfit_json(*call)
    now = forecast_ms(answer["plan"])
    rewritten = next(entry for entry in answer["rewrites"] if entry["name"] == "all" and not entry["changes_io"])
    assert hexfit_json(*call, "--max-latency", now * 1.01)["least_change"]["change"] == "nothing"
    least = hexfit_json(*call, "--max-latency", rewritten["latency_ms"] * 1.01)["least_change"]
    assert least["command"] == rewritten["command"]
    assert hexfit_json(*call, "--max-latency", 0.0001, code=1)["least_change"] is None


def test_advise_offers_no_rewrite_where_none_helps():
    assert hexfit_json("advise", MODELS / "mlp.onnx", *QUICK)["rewrites"] == []
