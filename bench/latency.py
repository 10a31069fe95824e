"""Calibrates the built-in targets on published timings, and scores them with each family of networks left out.

Usage: ./dev bench latency [--write] [fit] [llm]   (default: fit and llm)
  fit    the errors of `hexfit calibrate`; --write replaces targets/fitted/latency.toml and the plot
  llm    token rates under the built-in targets; --write replaces targets/fitted/decoders.toml
"""

import argparse
import csv
import functools
import json
import math
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from fitting import FITTED, plot
from numpy.typing import NDArray
from running import MODELS, SHARED, Row, hexfit, read_rows, whole_compiles
from scipy.optimize import nnls
from scipy.stats import spearmanr

Array = NDArray[np.float64]

HARDWARE = SHARED / "hardware"
HUB = SHARED / "hub"
STAND_INS = {"QCS8550": "SM8550"}  # The chip that ran the proxy rows. They calibrate it, but are not scored.
FEWEST_ROWS = 40  # Of a chip that is fitted.

# From each model's public config.json: hidden size, MLP size, layers, heads, KV heads, vocabulary.
DECODERS = {
    "baichuan2_7b": (4096, 11008, 32, 32, 32, 125696),
    "falcon_v3_7b_instruct": (3072, 23040, 28, 12, 4, 131072),
    "ibm_granite_v3_1_8b_instruct": (4096, 12800, 40, 32, 8, 49155),
    "llama_v2_7b_chat": (4096, 11008, 32, 32, 32, 32000),
    "llama_v3_1_8b_instruct": (4096, 14336, 32, 32, 8, 128256),
    "llama_v3_2_1b_instruct": (2048, 8192, 16, 32, 8, 128256),
    "llama_v3_2_3b_instruct": (3072, 8192, 28, 24, 8, 128256),
    "llama_v3_8b_instruct": (4096, 14336, 32, 32, 8, 128256),
    "mistral_7b_instruct_v0_3": (4096, 14336, 32, 32, 8, 32768),
    "phi_3_5_mini_instruct": (3072, 8192, 32, 32, 32, 32064),
    "qwen2_5_7b_instruct": (3584, 18944, 28, 28, 4, 152064),
    "qwen2_7b_instruct": (3584, 18944, 28, 28, 4, 152064),
}
DECODER_KEYS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
)


def chips_of_known_vtcm() -> set[str]:
    return {row["soc"] for row in read_rows(HARDWARE / "socs.csv") if row["vtcm_mb"]}


def timing_rows() -> list[Row]:
    """Each with its `group`: "scored", "assumed" if the chip's VTCM size is not published, or "stand-in"."""
    known = chips_of_known_vtcm()
    rows = []
    for row in read_rows(HUB / "timings.csv"):
        stood_in = row["suspect_reason"] == "proxy" and row["soc"] in STAND_INS
        if row["suspect"] == "0" or stood_in:
            group = "stand-in" if stood_in else "scored" if row["soc"] in known else "assumed"
            rows.append(
                {key: row[key] for key in ("file", "family", "precision", "latency_ms")}
                | {"soc": STAND_INS.get(row["soc"], row["soc"]), "group": group}
            )
    count = Counter(row["soc"] for row in rows)
    return [row for row in rows if count[row["soc"]] >= FEWEST_ROWS]


def calibrate(rows: list[Row], folder: Path, output: Path) -> list[dict[str, dict[str, float]]]:
    table = folder / "timings.csv"
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    options = ["--models", HUB, "--vendor-level", 3, "--shared", "--cross-validate", "-o", output]
    answer = hexfit("calibrate", table, *options)
    if answer["skipped"]:
        raise SystemExit("\n".join(answer["skipped"]))
    return list(answer["timings"])


@functools.cache
def counts(file: str) -> tuple[float, float, float, float]:
    """MACs, weights, activations and vector work, the last three in elements."""
    path = HUB / file
    graph = onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False), data_prop=True).graph
    sizes = {v.name: math.prod(d.dim_value for d in v.type.tensor_type.shape.dim) for v in graph.value_info}
    written = [(node.op_type, sizes.get(node.output[0], 0)) for node in graph.node]
    vector = sum(size for kind, size in written if kind not in ("Conv", "MatMul", "Gemm"))
    facts = hexfit("inspect", path)
    return facts["macs"], facts["weight_bytes"] / 4, sum(size for _, size in written), vector


def linear_baseline(rows: list[Row], measured: Array) -> Array:
    """For each chip, a non-negative linear fit of relative error, with the row's family left out."""
    widths = {"float": (4, 2, 2, 2), "w8a16": (2, 1, 2, 2), "w8a8": (1, 1, 1, 1)}
    terms = np.array([[1, *np.multiply(counts(row["file"]), widths[row["precision"]])] for row in rows], float)
    terms /= terms.max(axis=0)
    chips, families = column(rows, "soc"), column(rows, "family")
    predicted = np.zeros(len(rows))
    for chip, family in set(zip(chips, families, strict=True)):
        seen, out = (chips == chip) & (families != family), (chips == chip) & (families == family)
        predicted[out] = terms[out] @ nnls(terms[seen] / measured[seen, None], np.ones(seen.sum()))[0]
    return predicted


def column(rows: list[Row], name: str) -> NDArray[np.str_]:
    return np.array([row[name] for row in rows])


def error_cells(predicted: Array, measured: Array) -> str:
    errors = np.abs(predicted / measured - 1)
    return f"{len(errors)} | {np.median(errors):.1%} | {np.percentile(errors, 90):.1%}"


def gain_errors(rows: list[Row], ratios: Array) -> Array:
    """The error of float time over quantised time, wherever one network was timed both ways on one chip."""
    of_float = {
        (row["file"], row["soc"]): x for row, x in zip(rows, ratios, strict=True) if row["precision"] == "float"
    }
    pairs = [
        (of_float.get((row["file"], row["soc"])), x)
        for row, x in zip(rows, ratios, strict=True)
        if row["precision"] != "float"
    ]
    return np.array([abs(whole / quantised - 1) for whole, quantised in pairs if whole])


def report_compilers_estimate(rows: list[Row], expected: Array, measured: Array) -> None:
    """On the rows that it has one for: float networks that compiled whole."""
    compiles = [row for row in whole_compiles() if row["estimate_ms"]]
    estimates = {
        ((MODELS / row["file"]).resolve(), row["soc"].upper(), "float"): row["estimate_ms"] for row in compiles
    }
    theirs = np.array(
        [estimates.get(((HUB / row["file"]).resolve(), row["soc"], row["precision"]), 0) for row in rows], float
    )
    both = theirs > 0
    print(f"| the compiler's own estimate | {error_cells(theirs[both], measured[both])} | |")
    print(f"| the same rows, left out | {error_cells(expected[both], measured[both])} | |")


def report_misses(rows: list[Row], ratios: Array) -> None:
    cases = np.array([f"{Path(row['file']).stem} {row['precision']}" for row in rows])
    misses = {case: float(np.median(ratios[cases == case])) for case in set(cases)}
    worst = sorted(misses, key=lambda case: -abs(math.log(misses[case])))[:16]
    print("Worst misses, as the median over chips:", ", ".join(f"{case} {misses[case] - 1:+.0%}" for case in worst))


def score_fit(folder: Path, write: bool) -> None:
    every_row = timing_rows()
    timings = calibrate(every_row, folder, (FITTED if write else folder) / "latency.toml")
    every_time = np.array(
        [
            [
                *(one["left_out_ms"][end] for end in ("low", "expected", "high")),
                one["fitted_ms"]["expected"],
                one["measured_ms"],
            ]
            for one in timings
        ]
    )
    groups = column(every_row, "group")
    rows = [row for row in every_row if row["group"] == "scored"]
    low, expected, high, fitted, measured = every_time[groups == "scored"].T

    print(f"{len(set(column(rows, 'file')))} networks in {len(set(column(rows, 'family')))} families")
    print("| | rows | median | 90th percentile | Spearman |\n| --- | --: | --: | --: | --: |")
    print(f"| each family left out | {error_cells(expected, measured)} | |")
    print(f"| fitted to all | {error_cells(fitted, measured)} | |")
    print(f"| linear baseline, left out | {error_cells(linear_baseline(rows, measured), measured)} | |")
    report_compilers_estimate(rows, expected, measured)
    for name in ("precision", "soc", "family"):
        for value in sorted(set(column(rows, name))):
            part = column(rows, name) == value
            rank = f"{spearmanr(expected[part], measured[part]).statistic:.3f} " if name == "soc" else ""
            print(f"| {value} | {error_cells(expected[part], measured[part])} | {rank}|")
    for chip in sorted(set(column(every_row, "soc")[groups == "assumed"])):
        _, left_out, _, _, true = every_time[column(every_row, "soc") == chip].T
        print(f"| {chip}, VTCM assumed | {error_cells(left_out, true)} | {spearmanr(left_out, true).statistic:.3f} |")
    print(f"Between low and high: {np.mean((low <= measured) & (measured <= high)):.1%}", end="; ")
    print(f"below {np.mean(measured < low):.1%}; median high / low: {np.median(high / low):.2f}")
    gains = gain_errors(rows, expected / measured)
    print(f"The gain from quantising, {len(gains)} pairs: within {np.median(gains):.1%} at the median")
    report_misses(rows, expected / measured)
    if write:
        points = list(zip(column(rows, "family"), measured, expected, strict=True))
        plot("latency", points, ("Measured (ms)", "Expected, family left out (ms)"), 1.25)


def token_ms(row: Row, kv_factor: float, folder: Path) -> float:
    config, chip = folder / "config.json", folder / "chip.toml"
    config.write_text(
        json.dumps({"model_type": "llama", **dict(zip(DECODER_KEYS, DECODERS[row["model"]], strict=True))})
    )
    chip.write_text(f'base = "{row["soc"]}"\nddr.kv_factor = {kv_factor}\n')
    options = ["--context", row["context_length"], "--precision", "w4a16", "--kv-cache", "append", "--vendor-level", 3]
    return float(hexfit("forecast", config, "--target", chip, *options)["forecast"]["latency_ms"]["expected"])


def score_decoders(folder: Path, write: bool) -> None:
    """Fits the one value that only decoders show. A token's time is all but linear in its inverse."""
    known = chips_of_known_vtcm()
    rows = [
        row for row in read_rows(HARDWARE / "llm_throughput.csv") if row["model"] in DECODERS and row["soc"] in known
    ]
    rows = [row for row in rows if (row["suspect"], row["precision"]) == ("0", "w4a16")]
    at_one, at_half = (np.array([token_ms(row, factor, folder) for row in rows]) for factor in (1, 0.5))
    measured = column(rows, "tokens_per_s").astype(float)
    factors = np.arange(0.25, 1.01, 0.05)
    rates = np.array([1000 / (at_one + (at_half - at_one) * (1 / factor - 1)) for factor in factors])

    def best(seen: NDArray[np.bool_]) -> int:
        return int(np.abs(np.log(rates / measured))[:, seen].mean(axis=1).argmin())

    # Models of one shape are left out together.
    shapes = np.array([str(DECODERS[row["model"]]) for row in rows])
    left_out = np.array([rates[best(shapes != shape), i] for i, shape in enumerate(shapes)])
    factor = factors[best(np.ones(len(rows), bool))]
    print(f"| token rates, each model left out | {error_cells(left_out, measured)} | |")
    print(f"| token rates with ddr.kv_factor = 1, not {factor:.2f} | {error_cells(1000 / at_one, measured)} | |")
    if write:
        value = f'{{ value = {factor:.2f}, basis = "fitted", source = "token rates of qualcomm/ai-hub-models" }}'
        (FITTED / "decoders.toml").write_text(
            f"# Written by bench/latency.py --write.\n\n[all]\nddr.kv_factor = {value}\n"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("parts", nargs="*", default=["fit", "llm"])
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - {"fit", "llm"}:
        parser.error(f"there is no part called {unknown.pop()}")
    if not HUB.is_dir():
        print(f"skipped: the timings are not in {HUB}")
        return
    with tempfile.TemporaryDirectory() as folder:
        if "fit" in arguments.parts:
            score_fit(Path(folder), arguments.write)
        if "llm" in arguments.parts:
            score_decoders(Path(folder), arguments.write)


if __name__ == "__main__":
    main()
