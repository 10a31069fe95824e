"""What the benchmarks share: where the binary and the data are, and a measured call of the binary."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("HEXFIT_BINARY", ROOT / "build" / "release" / "hexfit"))
SHARED = Path(os.environ.get("HEXFIT_SHARED", ROOT.parent / "shared"))
MODELS = SHARED / "models"
MIB = 1 << 20

# The options of the stock exports that stock.csv does not bind.
UNLISTED_STOCK = {
    "whisper_tiny_decoder_merged_optimum.onnx": "--context 200 --dim encoder_sequence_length=1500"
    " --assume use_cache_branch=1",
    "whisper_tiny_decoder_optimum.onnx": "--dim batch_size=1 --dim decoder_sequence_length=4"
    " --dim encoder_sequence_length=1500",
    "whisper_tiny_decoder_with_past_optimum.onnx": "--context 200 --dim encoder_sequence_length=1500",
    "whisper_tiny_encoder_optimum.onnx": "--dim batch_size=1",
}

Row = dict[str, str]


@dataclass(frozen=True)
class Run:
    exit_code: int
    answer: dict[str, Any]
    errors: str
    cpu: float
    wall: float
    megabytes: float  # The peak. Linux starts it at this process's own, so a benchmark of memory must stay small.


def measure(*words: object, env: dict[str, str] | None = None) -> Run:
    """Calls hexfit with these words and --json."""
    command = [str(BINARY), *map(str, words), "--json"]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        answer = json.loads(output.read() or "{}")
        cpu = usage.ru_utime + usage.ru_stime
        return Run(process.returncode, answer, errors.read(), cpu, wall, usage.ru_maxrss * 1024 / 1e6)


def answered(*words: object, env: dict[str, str] | None = None) -> Run:
    """The same for a call that must answer, completely or not."""
    run = measure(*words, env=env)
    if run.exit_code not in (0, 3):
        sys.exit(f"hexfit {' '.join(map(str, words))} failed:\n{run.errors}")
    return run


def hexfit(*words: object) -> dict[str, Any]:
    return answered(*words).answer


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def listed_models(words: list[str]) -> list[Row]:
    """The manifest's rows whose path holds one of the words, or all."""
    if not MODELS.is_dir():
        sys.exit(f"this benchmark needs the models in {MODELS}")
    return [row for row in read_rows(MODELS / "manifest.csv") if any(word in row["file"] for word in words or [""])]


def model_words(row: Row) -> list[str]:
    """The file and the dimensions of a row of the manifest or of the vendor's table."""
    bindings = [word for binding in row["dim_bindings"].split(";") if binding for word in ("--dim", binding)]
    return [str(MODELS / row["file"]), *bindings]


def whole_compiles() -> list[Row]:
    """The rows of the vendor's table that ran whole on the NPU."""
    return [row for row in read_rows(ROOT / "data" / "vendor_compiler.csv") if row["status"] == "whole"]


@dataclass(frozen=True)
class Network:
    name: str  # Its path under the shared folder, and its place among the bindings of that file.
    words: list[str]
    recorded: list[Row]  # The vendor's whole compiles of it.


def shared_networks(words: list[str]) -> list[Network]:
    """Every network of models/, hub/models/ and stock/ whose name holds one of the words, or all."""
    if not MODELS.is_dir():
        sys.exit(f"this benchmark needs the models in {SHARED}")
    rows = [
        (f"{folder}/{row['file']}", row["dim_bindings"])
        for folder, table in (("models", "manifest.csv"), ("hub", "manifest.csv"), ("stock", "stock.csv"))
        for row in read_rows(SHARED / folder / table)
        if not row["file"].startswith("..")
    ]
    options = {f"stock/{name}": extra for name, extra in UNLISTED_STOCK.items()}
    listed = {file for file, _ in rows}
    stock = (f"stock/{path.name}" for path in sorted((SHARED / "stock").glob("*.onnx")))
    rows += [(file, "") for file in stock if file not in listed]
    compiles = whole_compiles()
    networks = []
    for index, (file, bindings) in enumerate(rows):
        path = (SHARED / file).resolve()
        recorded = [row for row in compiles if (MODELS / row["file"]).resolve() == path]
        dims = [word for binding in bindings.split(";") if binding for word in ("--dim", binding)]
        name = file.removesuffix(".onnx") + "'" * sum(other == file for other, _ in rows[:index])
        same = [row for row in recorded if row["dim_bindings"] == bindings]
        networks.append(Network(name, [str(path), *dims, *options.get(file, "").split()], same))
    return [network for network in networks if any(word in network.name for word in words or [""])]
