"""Every operator case of the onnx package that has a static answer, through `hexfit run`.

The command is called through the Python package: thousands of processes would take minutes to start.
"""

import re
import subprocess
import sys
from collections import defaultdict

import hexfit
import onnx_cases
import pytest
from support import BINARY, ROOT

SUPPORTED = set(hexfit.command("operators")["operators"])
COVERED = [name for name in onnx_cases.all_names() if not onnx_cases.reason_to_leave_out(name, SUPPORTED)]
FAMILIES = defaultdict(list)
for case_name in COVERED:
    FAMILIES[re.match(r"test_([a-z]+)", case_name)[1]].append(case_name)


def test_at_least_1100_cases_are_covered():
    assert len(COVERED) >= 1100


def run_case(case, **options):
    answer = hexfit.run(case.model, case.inputs, precision="keep", no_forecast=True, **options)
    assert answer.counted.read_total == answer.plan.traffic.read_total
    assert answer.counted.write_total == answer.plan.traffic.write_total
    for port, expected in case.outputs.items():
        onnx_cases.assert_matches(answer["outputs"][port], expected)


@pytest.mark.parametrize("family", FAMILIES)
def test_cases_match_whole_and_at_the_smallest_tiles(family):
    failures = []
    for name in FAMILIES[family]:
        case = onnx_cases.load_case(name)
        try:
            run_case(case)
            run_case(case, largest_task=0)
        except (AssertionError, hexfit.Error) as error:
            failures.append(f"{name}: {error}")
    assert not failures, "\n".join(failures)


def test_the_operator_page_is_current():
    script = ROOT / "tools" / "operator_table.py"
    page = subprocess.run([sys.executable, script, BINARY], capture_output=True, text=True, check=True).stdout
    assert (ROOT / "docs" / "operators.md").read_text() == page, "generate it again, with the command at its top"
