"""Runs the C++ and Python tests, and ends with one count of them all. Arguments go to pytest, which then runs alone."""

import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]


def outcomes(report: Path, exit_code: int) -> Counter[str]:
    """Counts a JUnit report. A runner that fails without blaming a test, as in a crash, is one failure."""
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        tags = {child.tag for child in case}
        counts["failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"] += 1
    if exit_code != 0 and not counts["failed"]:
        counts["failed"] = 1
    return counts


def run_unit_tests(name: str, reports: Path) -> Counter[str]:
    report = reports / f"{name}.xml"
    program = ROOT / "build" / "release" / "tests" / "unit" / f"{name}_tests"
    command = [str(program), "--gtest_brief=1", f"--gtest_output=xml:{report}"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False)
    counts = outcomes(report, done.returncode)
    if counts["failed"] or counts["skipped"]:
        print(done.stdout)
    print(f"C++ {name}: {counts['passed']} of {counts.total()} passed", flush=True)
    return counts


def run_python_tests(arguments: list[str], reports: Path) -> Counter[str]:
    report = reports / "python.xml"
    command = [sys.executable, "-m", "pytest", "-q", f"--junitxml={report}", *arguments]
    return outcomes(report, subprocess.run(command, check=False).returncode)


def main(arguments: list[str]) -> int:
    folders = [] if arguments else sorted({path.parent.name for path in ROOT.glob("tests/unit/*/*.cpp")})
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cpu_count()) as pool:
        reports = Path(scratch)
        counts = sum(pool.map(lambda name: run_unit_tests(name, reports), folders), Counter[str]())
        everything = ["-n", "auto", "--maxprocesses=8", str(ROOT / "tests" / "python")]
        counts += run_python_tests(arguments or everything, reports)
    if counts["skipped"]:
        print(f"{counts['skipped']} skipped, for the reasons above")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
