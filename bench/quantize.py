"""What `optimize --calibration` gains over ONNX Runtime's plain recipe, on four networks with their real weights.

Usage: ./dev bench quantize [FOLDER [WORD...]]   (a word picks the cases that hold it, such as "vit w8a16 ours")

Without a folder it prints the tables from data/quantize.csv. With one, into which bench/quantize_networks.py has
exported the networks, it first measures the cases again. That needs a Python with onnxruntime-qnn in HEXFIT_PYTHON.
Times are the estimates of Qualcomm's compiler for SA8775P at 8 MB and level 3. Both routes take their scales from the
same samples, and are compared here with the exported model on the others.
"""

import csv
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from running import ROOT, Row, answered, measure, read_rows

CHIP = ["--target", "sa8775p", "--vtcm", "8", "--vendor-level", "3", "--effort", "quick", "--timeout", "1800"]
RECORD = ROOT / "data" / "quantize.csv"
COLUMNS = ["case", "status", "estimate_ms", "unpriced_ops", "sqnr_db", "cosine"]
TRANSFORMERS = ["minilm", "whisper", "vit"]
NETWORKS = [*TRANSFORMERS, "resnet50"]
PRECISIONS = ["w8a16", "w8a8"]

Sample = dict[str, Any]


def samples_of(model: Path, held_back: bool) -> list[Sample]:
    """Every fourth is held back, as `optimize` does it."""
    with np.load(model.with_suffix(".npz")) as file:
        samples = [dict(zip(file, arrays, strict=True)) for arrays in zip(*file.values(), strict=True)]
    return [sample for i, sample in enumerate(samples) if (i % 4 == 3) == held_back]


def plain_recipe(model: Path, result: Path, precision: str) -> None:
    """As the documentation of ONNX Runtime's QNN provider gives it."""
    from onnxruntime.quantization import QuantType, quantize
    from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config, qnn_preprocess_model

    class Reader:
        samples = iter(samples_of(model, held_back=False))

        def get_next(self) -> Sample | None:
            return next(self.samples, None)

    prepared = result.with_suffix(".prepared.onnx")
    source = prepared if qnn_preprocess_model(model, prepared) else model
    activations = QuantType.QUInt16 if precision == "w8a16" else QuantType.QUInt8
    config = get_qnn_qdq_config(source, Reader(), activation_type=activations, weight_type=QuantType.QUInt8)
    quantize(source, result, config)
    prepared.unlink(missing_ok=True)


def outputs(model: Path, samples: list[Sample]) -> Any:
    """Without ONNX Runtime's fusions, whose integer kernels are a CPU's and may saturate."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options)
    return np.stack([session.run(None, sample)[0] for sample in samples]).astype(np.float64)


def accuracy(model: Path, result: Path) -> list[str]:
    samples = samples_of(model, held_back=True)
    expected, actual = outputs(model, samples).ravel(), outputs(result, samples).ravel()
    signal, noise = np.linalg.norm(expected), np.linalg.norm(actual - expected)
    return [f"{20 * np.log10(signal / noise):.1f}", f"{expected @ actual / signal / np.linalg.norm(actual):.4f}"]


def measured(folder: Path, case: str) -> Row:
    network, precision, *route = case.split()
    model = folder / f"{network}.onnx"
    result = folder / f"{case.replace(' ', '_')}.onnx" if route else model
    if route == ["plain"]:
        plain_recipe(model, result, precision)
    elif route:
        samples = model.with_suffix(".npz")
        answered("optimize", model, *CHIP, "--precision", precision, "--calibration", samples, "-o", result)
    errors = accuracy(model, result) if route else ["", ""]
    vendor = measure("compare", result, *CHIP, "--compile").answer["vendor"]
    estimate = vendor["estimate"] or {}
    figures = [vendor["status"], estimate.get("expected_ms", ""), estimate.get("unpriced_ops", "")]
    return dict(zip(COLUMNS, map(str, [case, *figures, *errors]), strict=True))


def cases() -> Iterator[str]:
    for network in NETWORKS:
        yield f"{network} float"
        yield from (f"{network} {precision} {route}" for precision in PRECISIONS for route in ("plain", "ours"))


def recorded() -> dict[str, Row]:
    return {row["case"]: row for row in read_rows(RECORD)} if RECORD.exists() else {}


def record(row: Row) -> None:
    rows = recorded() | {row["case"]: row}
    with RECORD.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows[case] for case in cases() if case in rows)


def time_of(row: Row) -> str:
    """The estimate of a model that is not whole covers only its parts on the NPU."""
    time = f"{float(row['estimate_ms']):.2f}" if row["estimate_ms"] else ""
    return time if row["status"] == "whole" else f"{time} ({row['status']})"


def print_table(precision: str, rows: dict[str, Row]) -> None:
    print(f"\n| {precision} | float, ms | plain, ms | ours, ms | gain over plain | plain, dB | ours, dB |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    gains = {}
    for network in NETWORKS:
        wanted = [f"{network} float", f"{network} {precision} plain", f"{network} {precision} ours"]
        if not all(case in rows for case in wanted):
            continue
        exported, plain, ours = (rows[case] for case in wanted)
        gains[network] = float(plain["estimate_ms"] or "nan") / float(ours["estimate_ms"] or "nan")
        cells = [*map(time_of, (exported, plain, ours)), f"{gains[network]:.2f}x", plain["sqnr_db"], ours["sqnr_db"]]
        print("|", " | ".join([network, *cells]), "|")
    if all(network in gains for network in TRANSFORMERS):
        mean = statistics.geometric_mean(gains[network] for network in TRANSFORMERS)
        print(f"\nOver the transformers at {precision}, the geometric mean of the gain is {mean:.2f}x.")


def main(arguments: list[str]) -> None:
    for word in (arguments[1:] or [""]) if arguments else []:
        for case in (case for case in cases() if word in case):
            record(measured(Path(arguments[0]), case))
    for precision in PRECISIONS:
        print_table(precision, recorded())


if __name__ == "__main__":
    main(sys.argv[1:])
