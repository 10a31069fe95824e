"""How often `deployable` agrees with ONNX Runtime's QNN provider.

Usage: ./dev bench deployable [SEED [COUNT]]

It scores the recorded verdicts of the shared cases. With a Python that has onnxruntime-qnn in HEXFIT_PYTHON, it also
draws cases from the operators' schemas and compiles them, which takes about a minute for 300.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from running import ROOT, SHARED, hexfit, measure, read_rows
from schema_cases import cases

SUPPORT = SHARED / "cases" / "support"
VERDICTS = {"whole": "yes", "split": "partly", "failed": "no", "does not fit": "no"}
SEED = 2026
COUNT = 300

Judged = tuple[Path, str, str]  # A model, its chip, and the provider's verdict.


def score(title: str, judged: list[Judged]) -> None:
    wrong = []
    for model, soc, real in judged:
        run = measure("plan", model, "--target", soc, "--effort", "quick", "--no-forecast")
        if (ours := run.answer.get("deployable", "no answer")) != real:
            wrong.append((model.stem, soc, real, ours))
    leaving, missed = sum(real != "yes" for *_, real in judged), sum(ours == "yes" for *_, ours in wrong)
    agreed = len(judged) - len(wrong)
    print(f"{title}: {agreed} of {len(judged)} agree ({agreed / len(judged):.1%})")
    print(f"  of {leaving} that leave the NPU or fail, {missed} are called yes ({missed / max(leaving, 1):.1%})")
    for name, soc, real, ours in wrong:
        print(f"  {name} on {soc}: {ours}, where the provider gives {real}")


def drawn_cases(python: str, seed: int, count: int, folder: Path) -> list[Judged]:
    drawn = list(itertools.islice(cases(seed), count))
    paths = [folder / f"{case.name}.onnx" for case in drawn]
    for case, path in zip(drawn, paths, strict=True):
        onnx.save(case.model, path)
    example = ROOT / "tests" / "models" / "mlp.onnx"
    options = {
        soc: hexfit("export", example, "--target", soc, "-o", folder / soc)["provider_options"]
        for soc in {case.soc for case in drawn}
    }
    for settings in options.values():
        del settings["backend_type"]  # The compile gives a backend_path in its place.
    jobs = folder / "jobs.json"
    jobs.write_text(json.dumps([[str(path), options[case.soc]] for case, path in zip(drawn, paths, strict=True)]))
    verdicts = subprocess.check_output([python, ROOT / "bench" / "compile_many.py", jobs], text=True).split()
    return [(path, case.soc, verdict) for path, case, verdict in zip(paths, drawn, verdicts, strict=True)]


def main(seed: int = SEED, count: int = COUNT) -> None:
    if SUPPORT.is_dir():
        rows = read_rows(SUPPORT / "verdicts.csv")
        score("Recorded", [(SUPPORT / "models" / f"{r['name']}.onnx", r["soc"], VERDICTS[r["outcome"]]) for r in rows])
    if python := os.environ.get("HEXFIT_PYTHON"):
        with tempfile.TemporaryDirectory() as folder:
            score(f"Drawn with seed {seed}", drawn_cases(python, seed, count, Path(folder)))
    else:
        print("Set HEXFIT_PYTHON to a Python with onnxruntime-qnn to draw and compile new cases.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
