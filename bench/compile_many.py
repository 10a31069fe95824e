"""Asks the real provider for the verdict on many small models. It runs in a Python that has onnxruntime-qnn.

Usage: compile_many.py JOBS.json   (a list of [model, provider options]; prints one verdict a line)
"""

import json
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python" / "hexfit"))

from vendor_compile import compile_model, describe

VERDICTS = {10: "yes", 11: "partly"}


def judge(model: Path, options: dict[str, str], folder: Path) -> None:
    """Leaves the verdict in the exit code. An exception or a crash is a "no"."""
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    compile_model(model, folder / "compiled.onnx", options)
    result = describe(folder / "compiled.onnx")
    if result["buffers"]:
        os._exit(10 if len(result["buffers"]) == 1 and not result["cpu_ops"] else 11)


def main(jobs: Path) -> None:
    import onnx  # noqa: F401 - once, for all the children.
    import onnxruntime  # noqa: F401

    for model, options in json.loads(jobs.read_text()):
        with tempfile.TemporaryDirectory() as folder:
            child = multiprocessing.get_context("fork").Process(target=judge, args=(Path(model), options, Path(folder)))
            child.start()
            child.join()
            print(VERDICTS.get(child.exitcode or 0, "no"), flush=True)


main(Path(sys.argv[1]))
