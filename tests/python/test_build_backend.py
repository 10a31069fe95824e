"""What pip asks of the sources before it builds. tools/try_install.py tries whole installs, which take minutes."""

import os
import subprocess
import sys
import tarfile

import hexfit
from support import ROOT


def backend(expression, **variables):
    """Evaluated as pip would: in the checkout, here with no program on the path."""
    script = f"import build_backend as backend; print({expression})"
    variables = {"PYTHONPATH": str(ROOT / "tools"), "PATH": os.devnull, **variables}
    return subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=variables, text=True).splitlines()[-1]


def test_the_metadata_needs_no_cmake(tmp_path):
    name = backend(f"backend.prepare_metadata_for_build_wheel({str(tmp_path)!r})")
    lines = (tmp_path / name / "METADATA").read_text().splitlines()
    assert {f"Version: {hexfit.__version__}", "Requires-Python: >=3.10"} <= set(lines)


def test_a_build_fetches_the_toolchain_and_libraries_but_nothing_for_tests():
    names = {spec.partition("=")[0] for spec in backend("*backend.building_packages()").split()}
    assert {"cxx-compiler", "cmake", "libonnx", "highs", "python", "patchelf", "scikit-build-core", "wheel"} <= names
    assert not names & {"conda-forge", "clang-tools", "onnxruntime", "pytest"}


def test_a_ready_environment_needs_no_conda_client():
    assert backend("backend.get_requires_for_build_wheel()", HEXFIT_ENV=sys.prefix) == "[]"


def test_a_source_archive_has_what_the_backend_runs(tmp_path):
    with tarfile.open(tmp_path / backend(f"backend.build_sdist({str(tmp_path)!r})")) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"dev", "environment.yml", "tools/build_backend.py", "tools/build_wheel.py"} <= names
    assert not any(name.startswith((".env", "build/")) for name in names)
