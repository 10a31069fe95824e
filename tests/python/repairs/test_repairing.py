"""When `optimize` repairs, and what it says about it."""

import json

import numpy as np
from optimizing import compiler_that_gives, optimized
from refused_forms import IMAGE, Case, on
from support import hexfit, saved


def form(build):
    return Case("", "", build).model()


def test_a_repair_is_taken_and_the_screen_gives_both_verdicts(tmp_path):
    result = optimized(form(on("Sinh", IMAGE)), tmp_path)
    assert (result.answer["before"]["deployable"], result.answer["after"]["deployable"]) == ("partly", "yes")
    assert [(entry["name"], entry["saved_ms"]) for entry in result.answer["applied"] if entry["repair"]] == [
        ("spell-functions", None)
    ]
    screen = " ".join(hexfit("optimize", tmp_path / "model.onnx", "--dry-run").stdout.split())
    assert "the original is expected to leave 1 node to the CPU, and the result to run all on the NPU" in screen
    assert "up from" not in screen


def test_only_rejected_nodes_are_repaired_unless_the_repair_is_named(tmp_path):
    model = form(lambda b: b.op("Softplus", b.op("Sinh", b.x(*IMAGE))))
    assert optimized(model, tmp_path).ops["Softplus"] == 1
    assert optimized(model, tmp_path, "--only", "spell-functions").ops["Softplus"] == 0


def test_a_skipped_repair_leaves_the_node_and_its_warning(tmp_path):
    screen = hexfit("optimize", saved(form(on("Sinh", IMAGE)), tmp_path), "--dry-run", "--skip", "spell-functions")
    assert "Not repaired" in screen.stdout
    assert "Warning: Sinh" in screen.stdout


def test_one_repair_uncovers_another(tmp_path):
    result = optimized(form(on("Cosh", (2, 3, 2, 3, 2, 4))), tmp_path)
    assert {"spell-functions", "merge-axes"} <= result.applied.keys()
    assert result.answer["after"]["deployable"] == "yes"


def test_an_original_that_cannot_be_planned_is_still_repaired(tmp_path):
    model = form(on("MaxPool", (1, 1, 130, 130), kernel_shape=[2, 2], dilations=[120, 120]))
    hexfit("plan", saved(model, tmp_path), "--vtcm", "32KiB", code=1)
    result = optimized(model, tmp_path, "--vtcm", "32KiB")
    assert (result.answer["before"], result.ops["MaxPool"]) == (None, 0)


def test_without_weights_the_replaced_subgraphs_are_compared(tmp_path):
    model = form(lambda b: b.op("Sinh", b.op("MatMul", b.x(4, 8), np.zeros([8, 8], np.float32))))
    weight = next(one for one in model.graph.initializer if list(one.dims) == [8, 8])
    weight.ClearField("raw_data")
    weight.data_location = weight.EXTERNAL
    weight.external_data.add(key="location", value="absent.bin")
    (tmp_path / "absent.onnx").write_bytes(model.SerializeToString())
    answer = json.loads(hexfit("optimize", tmp_path / "absent.onnx", "--dry-run", "--json").stdout)
    assert (answer["checked"]["method"], answer["after"]["deployable"]) == ("subgraphs", "yes")
    assert answer["checked"]["subgraphs"] > 0


def test_with_the_compiler_a_slower_whole_form_wins_over_a_split_original(tmp_path):
    compiler = compiler_that_gives(tmp_path, (1, 0), (5, 0), first_on_cpu={"Sinh": 1})
    result = optimized(form(on("Sinh", IMAGE)), tmp_path, *compiler)
    assert "spell-functions" in result.applied
    assert [result.answer["vendor"][side]["status"] for side in ("before", "after")] == ["split", "whole"]
