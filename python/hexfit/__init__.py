"""Plans a neural network for a Hexagon NPU's on-chip memory, without the device or the weights.

Each function is a command of the command line. Its keywords are that command's options (`kv_cache="append"` for
`--kv-cache append`; `dims`, `shapes` and `assume` take dicts), and its result has the fields of that command's JSON.
A model is a path or an `onnx.ModelProto`.
"""

import os
import re
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hexfit import _core
from hexfit._answers import Answer, BadInput, Error, Inspection, Optimized, Plan, Record, Unmet
from hexfit._call import Model, call
from hexfit._pack import pack

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

__version__ = _core.version
__all__ = [
    "Answer",
    "BadInput",
    "Error",
    "Inspection",
    "Optimized",
    "Plan",
    "Record",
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


def plan(model: Model, **options: Any) -> Plan:
    """Does it fit, what moves, how long does it take? An incomplete answer is returned, with `complete` false."""
    return call(Plan, "plan", [model], options)


def optimize(model: Model, output: str | os.PathLike[str] | None = None, **options: Any) -> Optimized:
    """The same model in a form that is faster on the NPU: the answer's `model`, and the file `output` if one is named.

    `allow_io`, `only` and `skip` take lists, and `inputs` and `calibration` take arrays by name. With `calibration`
    and a `precision`, the result is quantised. Raises Unmet if the result differs.
    """
    _default_python(options)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("inputs", "calibration"):
            if isinstance(options.get(name), Mapping):
                options[name] = _saved_arrays(options[name], Path(folder, f"{name}.npz"))
        path = Path(folder, "model.onnx") if output is None else output
        answer = call(Optimized, "optimize", [model], {"output": path, **options})
        if output is None:
            answer._keep_in_memory()
    return answer


def rewrites() -> list[Record]:
    """What `optimize` can do: each rewrite's name, summary, exactness and evidence."""
    return list(command("rewrites").rewrites)


def _default_python(options: dict[str, Any]) -> None:
    if options.get("compile") or options.get("calibration") is not None:
        options.setdefault("python", os.environ.get("HEXFIT_PYTHON", sys.executable))


def inspect(model: Model, **options: Any) -> Inspection:
    """Inputs, operators, weights, MACs and recognised patterns."""
    return call(Inspection, "inspect", [model], options)


def run(model: Model, inputs: "Mapping[str, ArrayLike] | str | os.PathLike[str]", **options: Any) -> Answer:
    """Executes the plan on the CPU. `inputs` is arrays by name, or an .npz file; the answer adds `outputs`."""
    import numpy as np  # Planning starts faster without it.

    with tempfile.TemporaryDirectory() as folder:
        if isinstance(inputs, Mapping):
            inputs = _saved_arrays(inputs, Path(folder, "inputs.npz"))
        outputs = options.pop("outputs", None)
        options = {"inputs": inputs, "outputs": outputs or Path(folder, "outputs.npz"), **options}
        answer = call(Answer, "run", [model], options)
        if not outputs:
            answer.text = re.sub(r"(?s)(Ran the plan.*?The\s+outputs\s+are)\s+in\s.*?outputs\.npz", r"\1", answer.text)
        if not answer.plan.complete:
            error = Unmet(f"an incomplete plan cannot be run: {answer.plan.warnings[0].message}")
            error.answer = answer
            raise error
        with np.load(options["outputs"]) as arrays:
            answer["outputs"] = dict(arrays)
    return answer


def _saved_arrays(arrays: "Mapping[str, ArrayLike]", path: Path) -> Path:
    """As `numpy.savez`, which cannot take an array named "file"."""
    import zipfile

    import numpy as np

    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    return path


def explain(model: Model, **options: Any) -> Answer:
    """What is alive where memory is tightest, and what spills for whom. `layer=` narrows it."""
    return command("explain", model, **options)


def advise(model: Model, **options: Any) -> Answer:
    """Changes that make it faster, best first, each with its plan."""
    return command("advise", model, **options)


def sweep(model: Model, **options: Any) -> Answer:
    """A plan for each combination of the options given as lists: `sweep(model, vtcm=[2, 4, 8])`."""
    return command("sweep", model, **options)


def diff(a: str | os.PathLike[str], b: str | os.PathLike[str], **options: Any) -> Answer:
    """Compares two models or saved plans. Raises Unmet if traffic or latency grew by more than `max_growth` percent."""
    return command("diff", a, b, **options)


def export(model: Model, output: str | os.PathLike[str], **options: Any) -> Answer:
    """Writes `model.onnx` with static shapes, `htp.json` and `provider_options.json` into the folder `output`."""
    return command("export", model, output=output, **options)


def split(model: Model, parts: int | str, output: str | os.PathLike[str], **options: Any) -> Answer:
    """Cuts it into this many `parts`, or "auto", in the folder `output`. The answer's `parts` are the files."""
    return command("split", model, parts=parts, output=output, **options)


def check(plan: str | os.PathLike[str]) -> Answer:
    """Replays a saved plan. Raises Unmet if it is invalid."""
    return command("check", plan)


def targets() -> list[Record]:
    """The known chips, with the source of each value."""
    return list(command("targets").targets)


def compare(model: Model, **options: Any) -> Answer:
    """Qualcomm's compiler's own figures beside ours: give `log=`, `context_info=` or `compile=True`."""
    _default_python(options)
    return command("compare", model, **options)
