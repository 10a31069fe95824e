"""Forecasts how an ONNX model runs on a Hexagon NPU, and makes it faster, without the device or the weights.

    plan = hexfit.plan("model.onnx", target="sm8650")
    print(plan.forecast.latency_ms.expected, plan.forecast.verdict)
    hexfit.optimize("model.onnx", "fast.onnx", target="sm8650")

Each function is a command of the command line. Its keywords are that command's options (`kv_cache="append"` for
`--kv-cache append`; `dims`, `shapes` and `assume` take dicts), and its result has the fields of that command's JSON.
A model is a path or an `onnx.ModelProto`; where a decoder's config.json will do, so will its dict.
"""

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hexfit import _core, _options
from hexfit._answers import Answer, BadInput, Error, Inspection, Optimized, Plan, Record, Sweep, Unmet
from hexfit._call import Model, call
from hexfit._pack import pack
from hexfit._signature import with_keywords

if sys.version_info >= (3, 11):
    from typing import Unpack
else:
    from typing_extensions import Unpack

__version__ = _core.version
__all__ = [
    "Answer",
    "BadInput",
    "Error",
    "Inspection",
    "Optimized",
    "Plan",
    "Record",
    "Sweep",
    "Unmet",
    "advise",
    "check",
    "command",
    "compare",
    "diff",
    "explain",
    "export",
    "inspect",
    "optimize",
    "pack",
    "plan",
    "rewrites",
    "run",
    "split",
    "sweep",
    "targets",
]


def command(name: str, /, *arguments: Model, **options: Any) -> Answer:
    """Any command but `pack`: `command("plan", "model.onnx", vtcm=4)`."""
    return call(Answer, name, arguments, options)


@with_keywords
def plan(model: Model, **options: Unpack[_options.PlanOptions]) -> Plan:
    """Will it run, and how fast? An incomplete answer is returned, with `complete` false.

    The answer's `forecast` is what to expect of a device. The `latency_ms`, `verdict` and `traffic` beside it are those
    of the best plan that hexfit found, which no device runs.
    """
    return call(Plan, "plan", [model], options)


@with_keywords
def optimize(
    model: Model, output: str | os.PathLike[str] | None = None, **options: Unpack[_options.OptimizeOptions]
) -> Optimized:
    """The same model in a form that is faster on the NPU: the answer's `model`, and the file `output` if one is named.

    `allow_io`, `only` and `skip` take lists, and `inputs` and `calibration` take arrays by name. With `calibration`
    and a `precision`, the result is quantised. Raises Unmet if the result differs.
    """
    given = _with_python(options)
    with _scratch() as folder:
        for name in ("inputs", "calibration"):
            if isinstance(given.get(name), Mapping):
                given[name] = _saved_arrays(given[name], Path(folder, f"{name}.npz"))
        path = Path(folder, "model.onnx") if output is None else output
        answer = call(Optimized, "optimize", [model], {"output": path, **given})
        if output is None:
            answer._keep_in_memory()
            answer._reword(str(path), "fast.onnx")
        answer._reword(folder + os.sep, "")
    return answer


def rewrites() -> list[Record]:
    """What `optimize` can do: each rewrite's name, summary, exactness and evidence."""
    return list(command("rewrites").rewrites)


@contextlib.contextmanager
def _scratch() -> Iterator[str]:
    """A folder for what the caller holds in memory and a command takes as a file. No error names it."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield folder
        except Error as error:
            error.args = (str(error).replace(folder + os.sep, ""),)
            raise


def _with_python(options: Mapping[str, Any]) -> dict[str, Any]:
    """The compiler and the quantiser are looked for in this Python, unless another is named."""
    if options.get("python") is None and (options.get("compile") or options.get("calibration") is not None):
        return {**options, "python": os.environ.get("HEXFIT_PYTHON", sys.executable)}
    return dict(options)


@with_keywords
def inspect(model: Model, **options: Unpack[_options.ModelOptions]) -> Inspection:
    """Inputs, operators, weights, MACs and recognised patterns."""
    return call(Inspection, "inspect", [model], options)


@with_keywords
def run(model: Model, inputs: _options.Arrays, **options: Unpack[_options.RunOptions]) -> Answer:
    """Executes the plan on the CPU. `inputs` is arrays by name, or an .npz file; the answer adds `outputs`."""
    import numpy as np  # Planning starts faster without it.

    with _scratch() as folder:
        if isinstance(inputs, Mapping):
            inputs = _saved_arrays(inputs, Path(folder, "inputs.npz"))
        outputs = options.pop("outputs", None)
        path = outputs or Path(folder, "outputs.npz")
        answer = call(Answer, "run", [model], {"inputs": inputs, "outputs": path, **options})
        if not outputs:
            answer.text = re.sub(r"(?s)(Ran the plan.*?The\s+outputs\s+are)\s+in\s.*?outputs\.npz", r"\1", answer.text)
        if not answer.plan.complete:
            error = Unmet(f"an incomplete plan cannot be run: {answer.plan.warnings[0].message}")
            error.answer = answer
            raise error
        with np.load(path) as arrays:
            answer["outputs"] = dict(arrays)
    return answer


def _saved_arrays(arrays: Mapping[str, Any], path: Path) -> Path:
    """As `numpy.savez`, which cannot take an array named "file"."""
    import zipfile

    import numpy as np

    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    return path


@with_keywords
def explain(model: Model, **options: Unpack[_options.ExplainOptions]) -> Answer:
    """What is alive where memory is tightest, and what spills for whom. `layer=` narrows it."""
    return command("explain", model, **options)


@with_keywords
def advise(model: Model, **options: Unpack[_options.AdviseOptions]) -> Answer:
    """Changes that make it faster, best first, each with its plan."""
    return command("advise", model, **options)


@with_keywords
def sweep(model: Model, **options: Unpack[_options.SweepOptions]) -> Sweep:
    """A plan for each combination of the options given as lists: `sweep(model, vtcm=[2, 4, 8])`."""
    return call(Sweep, "sweep", [model], options)


@with_keywords
def diff(a: Model, b: Model, **options: Unpack[_options.DiffOptions]) -> Answer:
    """Compares two models or saved plans. Raises Unmet if traffic or latency grew by more than `max_growth` percent."""
    return command("diff", a, b, **options)


@with_keywords
def export(model: Model, output: str | os.PathLike[str], **options: Unpack[_options.ModelOptions]) -> Answer:
    """Writes `model.onnx` with static shapes, `htp.json` and `provider_options.json` into the folder `output`."""
    return command("export", model, output=output, **options)


@with_keywords
def split(
    model: Model, parts: int | str, output: str | os.PathLike[str], **options: Unpack[_options.SplitOptions]
) -> Answer:
    """Cuts it into this many `parts`, or "auto", in the folder `output`. The answer's `parts` are the files."""
    return command("split", model, parts=parts, output=output, **options)


def check(plan: str | os.PathLike[str]) -> Answer:
    """Replays a saved plan. Raises Unmet if it is invalid."""
    return command("check", plan)


def targets() -> list[Record]:
    """The known chips, with the source of each value."""
    return list(command("targets").targets)


@with_keywords
def compare(model: Model, **options: Unpack[_options.CompareOptions]) -> Answer:
    """Qualcomm's compiler's own figures beside ours: give `log=`, `context_info=` or `compile=True`."""
    return command("compare", model, **_with_python(options))
