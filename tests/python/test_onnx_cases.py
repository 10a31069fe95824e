"""Every operator case of the onnx package that has a static answer, through `hexfit run`."""

import re
import subprocess
import sys
from collections import defaultdict

import onnx_cases
import pytest
from support import BINARY, ROOT, hexfit_json, run_hexfit, saved

FAMILIES = defaultdict(list)
for case_name in onnx_cases.all_names():
    FAMILIES[re.match(r"test_([a-z]+)", case_name)[1]].append(case_name)


@pytest.fixture(scope="module")
def covered():
    supported = set(hexfit_json("operators")["operators"])
    return {name for name in onnx_cases.all_names() if not onnx_cases.reason_to_leave_out(name, supported)}


def test_at_least_1100_cases_are_covered(covered):
    assert len(covered) >= 1100


@pytest.mark.parametrize("family", FAMILIES)
def test_cases_match_whole_and_at_the_smallest_tiles(family, covered, tmp_path):
    failures = []
    for name in sorted(covered.intersection(FAMILIES[family])):
        case = onnx_cases.load_case(name)
        path = saved(case.model, tmp_path)
        for options in ([], ["--largest-task", "0"]):
            try:
                outputs, _ = run_hexfit(path, case.inputs, tmp_path, "--precision", "keep", "--no-forecast", *options)
                for port, expected in case.outputs.items():
                    onnx_cases.assert_matches(outputs[port], expected)
            except AssertionError as error:
                failures.append(f"{name} {options}: {error}")
                break
    assert not failures, "\n".join(failures)


def test_the_operator_page_is_current():
    script = ROOT / "tools" / "operator_table.py"
    page = subprocess.run([sys.executable, script, BINARY], capture_output=True, text=True, check=True).stdout
    assert (ROOT / "docs" / "operators.md").read_text() == page, "generate it again, with the command at its top"
