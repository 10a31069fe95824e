"""Each repair against ONNX Runtime, on the forms that it restates."""

import pytest
from blocks import quantized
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


@pytest.mark.parametrize("case", CASES[::2], ids=label)
def test_the_result_stays_on_the_npu(tmp_path, case):
    assert optimized(case.model(), tmp_path).answer["after"]["deployable"] == "yes"


# These keep a float step, which a chip without fp16 does not have.
NEED_FLOAT = {
    "einsum-as-matmul-three",
    "spell-norms-group_3d",
    "spell-norms-group_opset_18",
    "whole-indices-scatter_nd_rank_6",
}


QUANTISED = [case for case in CASES if case.quantizes and label(case) not in NEED_FLOAT]


@pytest.mark.parametrize("case", QUANTISED[::2], ids=label)
def test_a_quantised_result_stays_on_a_chip_without_float(tmp_path, case):
    result = optimized(quantized(case.model(), tmp_path), tmp_path, "--target", "qcs6490", tolerance=0.03)
    assert result.answer["after"]["deployable"] == "yes"


@pytest.mark.parametrize("seed", range(4))
def test_all_repairs_at_once_keep_the_result_of_a_random_network(tmp_path, seed):
    assert optimized(random_graph(seed, "cnn"), tmp_path, "--only", ",".join(repair_names())).applied


def test_each_repair_is_in_the_docs():
    page = (ROOT / "docs" / "repairs.md").read_text()
    assert [name for name in {case.repair for case in CASES} if f"`{name}`" not in page] == []
