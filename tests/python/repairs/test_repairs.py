"""Each repair against ONNX Runtime, on the forms that it restates."""

import pytest
from graphs import random_graph
from optimizing import optimized, repair_names
from refused_forms import CASES
from support import ROOT


def label(case):
    return f"{case.repair}-{case.name}"


@pytest.mark.parametrize("case", CASES, ids=label)
def test_a_repair_keeps_the_result(tmp_path, case):
    result = optimized(case.model(), tmp_path, "--only", case.repair)
    assert list(result.applied) == [case.repair]


@pytest.mark.parametrize("seed", range(4))
def test_all_repairs_at_once_keep_the_result_of_a_random_network(tmp_path, seed):
    assert optimized(random_graph(seed, "cnn"), tmp_path, "--only", ",".join(repair_names())).applied


def test_each_repair_is_in_the_docs():
    page = (ROOT / "docs" / "repairs.md").read_text()
    assert [name for name in {case.repair for case in CASES} if f"`{name}`" not in page] == []
