"""Starting inputs for the fuzzers: ONNX's operator cases, and the files that our own tests write."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnx
import onnx_cases
from google.protobuf.message import DecodeError
from support import MODELS, ROOT

RELEASE = Path(os.environ.get("HEXFIT_SEED_BINARY", ROOT / "build" / "release" / "hexfit"))
LONGEST = 16_384
TESTS = ["operators", "fused_operators", "import", "import_quantized", "patterns", "simplify", "decoder_config", "npz"]


def lean(model: onnx.ModelProto) -> bytes:
    """Without its larger weights, which hexfit then takes to be absent."""
    for weight in model.graph.initializer:
        if len(weight.raw_data) > 512:
            weight.ClearField("raw_data")
    return model.SerializeToString()


def operator_cases() -> Iterator[onnx.ModelProto]:
    for name in onnx_cases.all_names():
        model = onnx_cases.load_model(name)
        numeric = all(onnx_cases.is_numeric(port) for port in (*model.graph.input, *model.graph.output))
        if "_expanded" not in name:
            yield onnx_cases.load_case(name).model if numeric else model


def written_by_tests(folder: Path) -> Iterator[tuple[str, bytes]]:
    # Nothing of ../shared may reach a corpus, since a finding gets committed.
    settings = {"HEXFIT_BINARY": str(RELEASE), "HEXFIT_SHARED": str(folder / "none")}
    tests = [ROOT / "tests" / "python" / f"test_{name}.py" for name in TESTS]
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={folder}", *tests]
    subprocess.run(command, env=os.environ | settings, capture_output=True, check=False)
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        if path.suffix == ".onnx":
            try:
                yield "onnx", lean(onnx.load(path, load_external_data=False))
            except DecodeError:
                continue
        elif path.name == "config.json":
            yield "config", path.read_bytes()
        elif path.suffix == ".npz" and path.stat().st_size < 1024:
            yield "npz", path.read_bytes()


def rewritten_by_tests(folder: Path) -> Iterator[tuple[str, bytes]]:
    """With their weights, so that results are compared whole."""
    settings = {"HEXFIT_BINARY": str(RELEASE), "HEXFIT_SHARED": str(folder / "none")}
    tests = [ROOT / "tests" / "python" / name for name in ("rewrites", "repairs", "expand")]
    command = [sys.executable, "-m", "pytest", "-q", "-n", "auto", f"--basetemp={folder}", *tests]
    subprocess.run(command, env=os.environ | settings, capture_output=True, check=False)
    yield from (("optimize", path.read_bytes()) for path in sorted(folder.rglob("model.onnx")))


def plan_of(model: bytes, folder: Path, *options: str) -> Iterator[tuple[str, bytes]]:
    (folder / "model.onnx").write_bytes(model)
    command = [str(RELEASE), "plan", "model.onnx", "--no-forecast", "--effort", "quick", "-o", "plan.json", *options]
    if subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode == 0:
        plan = json.loads((folder / "plan.json").read_text()) | {"target": 'base = "sm8650"'}
        yield "plan", json.dumps(plan, separators=(",", ":")).encode()


def all_seeds(folder: Path) -> Iterator[tuple[str, bytes]]:
    yield from written_by_tests(folder)
    yield from rewritten_by_tests(folder / "rewrites")
    planned = set()
    for model in operator_cases():
        yield "onnx", lean(model)
        if model.graph.node[-1].op_type not in planned:
            planned.add(model.graph.node[-1].op_type)
            yield from plan_of(lean(model), folder)
    for path in sorted(MODELS.glob("*.onnx")):
        small = lean(onnx.load(path))
        yield "onnx", small
        yield from plan_of(small, folder, "--vtcm", "96KiB")
        yield from plan_of(small, folder, "--target", "aic100", "--cores", "2")
    for path in sorted((ROOT / "targets").glob("s*50.toml")):
        yield "target", path.read_bytes()


def write_seeds(corpora: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name, seed in all_seeds(Path(scratch)):
            if len(seed) <= LONGEST:
                (corpora / name).mkdir(parents=True, exist_ok=True)
                (corpora / name / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)
