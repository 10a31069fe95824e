"""The problems that placement gives to HiGHS, solved again from their .mps files by another solver, SCIP."""

import csv
import re
import subprocess

import pytest
from graphs import Builder
from support import MODELS, hexfit, hexfit_json, saved


def plan(model, *options):
    return hexfit_json("plan", model, "--no-forecast", *options)


def total(answer):
    return answer["traffic"]["read_total"] + answer["traffic"]["write_total"]


def optimum(path):
    log = subprocess.run(["scip", "-f", path], capture_output=True, text=True, timeout=100, check=True).stdout
    assert "optimal solution found" in log
    return float(re.search(r"^objective value: +(\S+)", log, re.MULTILINE)[1])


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


def test_another_solver_reaches_the_objectives_in_the_index(tmp_path):
    plan(MODELS / "unet.onnx", "--vtcm", "128KiB", "--placer", "milp", "--dump-mps", tmp_path)
    problems = [row for row in dumped(tmp_path) if row["status"] == "optimal" and float(row["objective"]) > 0]
    assert {row["file"][5:-4] for row in problems} == {"residency_lp", "residency_milp", "full_milp"}
    for row in problems:
        assert optimum(tmp_path / row["file"]) == pytest.approx(float(row["objective"]), abs=0.5), row["file"]


def test_full_milp_of_a_small_graph_costs_what_the_plan_avoidably_moves(tmp_path):
    answer = plan(saved(two_skips(), tmp_path), "--vtcm", "26KiB", "--placer", "milp", "--dump-mps", tmp_path / "mps")
    assert answer["schedule"]["placed_by"] == "evictions and addresses by the full MILP, whole"
    avoidable = total(answer) - answer["bounds"]["compulsory_bytes"]
    (full,) = (tmp_path / "mps").glob("*full_milp.mps")
    assert " SC bound " in full.read_text()
    assert optimum(full) == pytest.approx(avoidable, abs=0.5)
    assert avoidable > 0
    assert answer["bounds"]["this_order_bytes"] == total(answer)


def test_dumping_changes_no_plan_and_solves_nothing_more(tmp_path):
    call = [MODELS / "unet.onnx", "--vtcm", "128KiB"]
    assert plan(*call, "--dump-mps", tmp_path) == plan(*call)
    assert {row["file"][5:-4] for row in dumped(tmp_path)} == {"residency_lp", "residency_milp"}


@pytest.mark.parametrize("options", [[], ["--effort", "quick", "--vtcm", "96KiB"]], ids=["fits", "quick"])
def test_a_plan_that_needed_no_solver_says_so_and_leaves_no_older_problem(tmp_path, options):
    plan(MODELS / "residual_cnn.onnx", "--placer", "milp", "--dump-mps", tmp_path)
    assert len(list(tmp_path.glob("*.mps"))) == len(dumped(tmp_path)) > 0
    screen = hexfit("plan", MODELS / "residual_cnn.onnx", *options, "--dump-mps", tmp_path).stdout
    assert "No problem was solved for this plan" in screen
    assert [path.name for path in tmp_path.iterdir()] == ["index.csv"]
    assert dumped(tmp_path) == []


def test_dump_into_a_file_is_refused(tmp_path):
    (tmp_path / "file").write_text("")
    assert "cannot write" in hexfit("plan", MODELS / "mlp.onnx", "--dump-mps", tmp_path / "file", code=2).stderr


def test_each_point_of_a_sweep_dumps_into_its_own_folder(tmp_path):
    hexfit("sweep", MODELS / "mlp.onnx", "--vtcm", "1,2", "--placer", "milp", "--dump-mps", tmp_path)
    folders = sorted(tmp_path.iterdir())
    assert [folder.name for folder in folders] == ["variant_1", "variant_2"]
    assert all((folder / dumped(folder)[0]["file"]).is_file() for folder in folders)
