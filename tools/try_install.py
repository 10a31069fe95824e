"""Installs hexfit as a user would, into plain virtual environments, and runs `plan` and `optimize` in each.

    python3 tools/try_install.py                 the wheel in every Python, then the git address of the last commit
    python3 tools/try_install.py --only wheel --wheel dist/hexfit-*.whl --python /usr/bin/python3

It needs the network. The Pythons that are not named come from conda-forge, through micromamba, mamba or conda.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
MODEL = ROOT / "tests" / "models" / "decoder_rope_gqa.onnx"
# What ./dev or an activated environment sets, and a user's shell does not.
BUILD_VARIABLES = ("HEXFIT_ENV", "PYTHON", "CONDA_PREFIX", "CMAKE_", "CCACHE_", "CXX", "LDFLAGS", "LD_LIBRARY_PATH")

USE = """
import {first}, {second}
import inspect, pathlib, sys
model = onnx.load("model.onnx")
plan, fast = hexfit.plan(model, context=32), hexfit.optimize(model, context=32)
assert fast.after.forecast.latency_ms.expected < plan.forecast.latency_ms.expected
onnx.checker.check_model(fast.model)
assert "context" in inspect.signature(hexfit.plan).parameters and "<iframe" in plan._repr_html_()
try:
    hexfit.plan(model)
    sys.exit("an unbound dimension was not refused")
except hexfit.BadInput as error:
    assert "dims=" in str(error), error
loaded = {{line.split(maxsplit=5)[-1] for line in pathlib.Path("/proc/self/maps").read_text().splitlines()}}
homes = (sys.prefix, sys.base_prefix, "/usr/", "/lib")
assert [path for path in loaded if ".so" in path and not path.startswith(homes)] == []
"""


def run(*command: str | Path, folder: Path) -> str:
    """With only the system's programs on the path."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(BUILD_VARIABLES)}
    variables["PATH"] = os.defpath
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def conda_python(version: str, scratch: Path) -> Path:
    tool = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if tool is None:
        sys.exit("name each Python with --python, or install micromamba to have them fetched")
    prefix = scratch / f"python{version}"
    channel = ["--override-channels", "-c", "conda-forge"]
    run(tool, "create", "-q", "-y", "-p", prefix, *channel, f"python={version}", folder=scratch)
    return prefix / "bin" / "python"


def try_install(python: Path, source: str, scratch: Path) -> None:
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder, programs = Path(name), Path(name, "venv", "bin")
        run(python, "-m", "venv", "venv", folder=folder)
        started = time.monotonic()
        run(programs / "pip", "install", source, folder=folder)
        seconds = time.monotonic() - started

        shutil.copy(MODEL, folder / "model.onnx")
        hexfit = programs / "hexfit"
        before = json.loads(run(hexfit, "plan", "model.onnx", "--context", "32", "--json", folder=folder))
        run(hexfit, "optimize", "model.onnx", "--context", "32", "-o", "fast.onnx", folder=folder)
        after = json.loads(run(hexfit, "plan", "fast.onnx", "--json", folder=folder))
        slow, fast = (plan["forecast"]["latency_ms"]["expected"] for plan in (before, after))
        if fast >= slow:
            sys.exit(f"optimize took the model from {slow} ms to {fast}")
        # Each brings its own protobuf and C++ runtime, so either must be able to come first.
        for first, second in (("hexfit", "onnx"), ("onnx", "hexfit")):
            run(programs / "python", "-c", USE.format(first=first, second=second), folder=folder)
        version = run(programs / "python", "--version", folder=folder).strip()
        print(
            f"{version}: installed {source} in {seconds:.0f} s; optimize took {slow:.3f} ms to {fast:.3f}", flush=True
        )


def built_wheel(scratch: Path) -> Path:
    subprocess.run([ROOT / "dev", "wheel", scratch / "dist"], check=True)
    (wheel,) = (scratch / "dist").iterdir()
    return wheel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["wheel", "git"])
    parser.add_argument("--wheel", type=Path, help="try this wheel, and build none")
    parser.add_argument("--python", action="append", help="repeatable; the last one tries the git address")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        pythons = [Path(shutil.which(python) or python).absolute() for python in asked.python or ()]
        versions = VERSIONS[-1:] if asked.only == "git" else VERSIONS
        pythons = pythons or [conda_python(version, scratch) for version in versions]
        if asked.only != "git":
            wheel = (asked.wheel or built_wheel(scratch)).resolve()
            for python in pythons:
                try_install(python, str(wheel), scratch)
        if asked.only != "wheel":
            try_install(pythons[-1], f"git+{ROOT.as_uri()}", scratch)


if __name__ == "__main__":
    main()
