"""The problems that placement gives to HiGHS, solved again from their .mps files."""

import csv

import highspy
import pytest
from graphs import Builder
from support import MODELS, hexfit, hexfit_json, saved


def plan(model, *options):
    return hexfit_json("plan", model, "--no-forecast", *options)


def total(answer):
    return answer["traffic"]["read_total"] + answer["traffic"]["write_total"]


def solved(path):
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("mip_rel_gap", 0)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs


def dumped(folder):
    with (folder / "index.csv").open() as index:
        return list(csv.DictReader(index))


def two_skips():
    """Softmaxes along alternate axes cannot be fused, and the first two results outlive the others."""
    b = Builder()
    results = [b.input("x", [64, 64])]
    for axis in (0, 1, 0, 1):
        results.append(b.op("Softmax", results[-1], axis=axis))
    return b.model(b.op("MatMul", b.op("MatMul", results[4], results[2]), results[1]))


def test_highspy_reaches_the_objectives_in_the_index(tmp_path):
    answer = plan(MODELS / "unet.onnx", "--vtcm", "128KiB", "--dump-mps", tmp_path)
    assert total(answer) > answer["bounds"]["compulsory_bytes"]
    problems = [row for row in dumped(tmp_path) if row["status"] == "optimal"]
    assert any(float(row["objective"]) > 0 for row in problems)
    for row in problems:
        assert solved(tmp_path / row["file"]).getObjectiveValue() == pytest.approx(float(row["objective"]), abs=0.5)


def test_full_milp_of_a_small_graph_costs_what_the_plan_avoidably_moves(tmp_path):
    answer = plan(saved(two_skips(), tmp_path), "--vtcm", "26KiB", "--dump-mps", tmp_path / "mps")
    avoidable = total(answer) - answer["bounds"]["compulsory_bytes"]
    (full,) = (tmp_path / "mps").glob("*full_milp.mps")
    highs = solved(full)
    assert highspy.HighsVarType.kSemiContinuous in highs.getLp().integrality_
    assert highs.getObjectiveValue() == pytest.approx(avoidable, abs=0.5)
    assert avoidable > 0
    assert answer["bounds"]["this_order_bytes"] == total(answer)


@pytest.mark.parametrize("effort", ["quick", "normal"])
def test_plan_that_needs_no_solver_still_dumps_and_is_unchanged(tmp_path, effort):
    call = [MODELS / "residual_cnn.onnx", "--effort", effort]
    assert plan(*call, "--dump-mps", tmp_path) == plan(*call)
    (row,) = dumped(tmp_path)
    assert solved(tmp_path / row["file"]).getObjectiveValue() == float(row["objective"]) == 0


def test_dump_into_a_file_is_refused(tmp_path):
    (tmp_path / "file").write_text("")
    assert "cannot write" in hexfit("plan", MODELS / "mlp.onnx", "--dump-mps", tmp_path / "file", code=2).stderr


def test_each_point_of_a_sweep_dumps_into_its_own_folder(tmp_path):
    hexfit("sweep", MODELS / "mlp.onnx", "--vtcm", "1,2", "--dump-mps", tmp_path)
    folders = sorted(tmp_path.iterdir())
    assert [folder.name for folder in folders] == ["variant_1", "variant_2"]
    assert all((folder / dumped(folder)[0]["file"]).is_file() for folder in folders)
