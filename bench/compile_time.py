"""`hexfit plan`, with its forecast, against the time that Qualcomm's compiler takes at level 0.

Usage: ./dev bench compile_time [--python PYTHON] [--every 12]

Every row of data/vendor_compiler.csv is set against its recorded time. With --python, which must have onnx and
onnxruntime-qnn, a sample is also compiled here, side by side. The compiler is charged only the times that it logs for
its own stages, without loading; hexfit is charged its whole process.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from running import MODELS, ROOT, Row, Run, answered, hexfit, listed_models, model_words, whole_compiles


def plan(row: Row) -> Run:
    return answered("plan", *model_words(row), "--target", row["soc"], "--vtcm", row["vtcm_mb"])


def compile_seconds(row: Row, python: str) -> float:
    chip = next(target for target in hexfit("targets")["targets"] if target["name"] == row["soc"])
    job = {
        "model": str(MODELS / row["file"]),
        "shapes": {port["name"]: port["shape"] for port in hexfit("inspect", *model_words(row))["inputs"]},
        "provider_options": {
            "soc_model": f"{chip['facts']['soc_model']['value']:.0f}",
            "vtcm_mb": row["vtcm_mb"],
            "htp_graph_finalization_optimization_mode": row["level"],
        },
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "job.json"
        path.write_text(json.dumps(job))
        command = [python, str(ROOT / "python" / "hexfit" / "vendor_compile.py"), str(path)]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        if done.returncode != 0 or "error" in json.loads(path.with_name("result.json").read_text()):
            sys.exit(f"{python} could not compile {row['file']}; `hexfit compare --compile` says why")
    return sum(map(int, re.findall(rb"Completed stage: .*?\((\d+) us\)", done.stdout))) / 1e6


def summarize(title: str, pairs: list[tuple[float, float, float]]) -> None:
    theirs, wall, cpu = map(sum, zip(*pairs, strict=True))
    ratios = [pair[0] / pair[1] for pair in pairs]
    print(
        f"{title}, {len(pairs)} rows: the compiler {theirs:.1f} s, hexfit {wall:.1f} s ({cpu:.1f} CPU s):"
        f" {theirs / wall:.1f}x ({theirs / cpu:.1f}x); by row, median {statistics.median(ratios):.1f}x,"
        f" least {min(ratios):.1f}x"
    )


def side_by_side(rows: list[Row], python: str) -> None:
    print(f"{'seconds':52}{'recorded':>10}{'compiler':>10}{'hexfit':>10}")
    pairs = []
    for row in rows:
        theirs, ours = compile_seconds(row, python), plan(row)
        pairs.append((theirs, ours.wall, ours.cpu))
        name = f"{row['file']}, {row['soc']} at {row['vtcm_mb']}"
        print(f"{name:52}{float(row['compile_s']):10.2f}{theirs:10.2f}{ours.wall:10.2f}", flush=True)
    summarize("Side by side", pairs)
    print(f"The compiler's recorded times for them come to {sum(float(row['compile_s']) for row in rows):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python")
    parser.add_argument("--every", type=int, default=12, help="the sample is one row in so many, by recorded time")
    arguments = parser.parse_args()
    files = {model["file"] for model in listed_models([])}
    rows = [row for row in whole_compiles() if row["level"] == "0" and row["file"] in files]
    rows.sort(key=lambda row: float(row["compile_s"]))
    if arguments.python:
        side_by_side(rows[arguments.every // 2 :: arguments.every], arguments.python)
    runs = ((row, plan(row)) for row in rows)
    summarize("Against recorded times", [(float(row["compile_s"]), run.wall, run.cpu) for row, run in runs])


if __name__ == "__main__":
    main()
