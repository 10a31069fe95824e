"""Fits the forecast to the totals of Qualcomm's compiler, and scores it with each family of networks left out.

Usage: ./dev bench forecast [--write]   (--write replaces targets/fitted/forecast.toml and the plot)
"""

import argparse
import functools
import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from itertools import product

import numpy as np
from fitting import FITTED, family_of, plot
from numpy.typing import NDArray
from running import MIB, MODELS, ROOT, Row, hexfit, model_words, whole_compiles
from scipy.optimize import least_squares

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

CLEAR_SPILL = 2 * MIB  # Less than this, and the vendor's own verdict turns on chip and level.
SHARES = (0.8, 0.9)
REGION = 2
LIMITS = list(product((1, 2, 3, 4, 6, 10), (1, 1.2, 1.5, 2)))  # Of overflow, and of the bytes that wait.
FLOORS = np.linspace(0, 1, 11)  # Of the forecast's spills, as a share of its plan's.
OLD_VERSIONS = ("v68", "v69")  # v68 compiled nothing whole, and borrows from v69.
CACHE = ROOT / "build" / "forecast"


@functools.cache
def cache_folder() -> str:
    """Plans are kept until the source or a default changes. Fitted factors do not bear on them."""
    digest = hashlib.sha256()
    for path in [*sorted((ROOT / "src").rglob("*.*")), ROOT / "targets" / "defaults.toml"]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def basis(row: Row, share: float, region: int, vtcm: str) -> dict[str, int]:
    """The traffic of the forecast's plan under a policy, before any factor. Every chip has the same layout."""
    policy = CACHE / cache_folder() / f"{share}-{region}" / "target.toml"
    path = policy.with_name(f"{row['file'].replace('/', '-')}-{row['dim_bindings']}-{vtcm}.json")
    if not path.exists():
        policy.parent.mkdir(parents=True, exist_ok=True)
        policy.write_text(f'base = "sm8650"\n[forecast]\nusable_share = {share}\nlongest_region = {region}\n')
        answer = hexfit("forecast", *model_words(row), "--target", policy, "--vtcm", vtcm)
        path.write_text(json.dumps(answer["forecast"]["basis"]))
    counts: dict[str, int] = json.loads(path.read_text())
    return counts


class Table:
    """The compiles that ran whole on the NPU, as columns."""

    def __init__(self) -> None:
        self.rows = whole_compiles()
        versions = {target["name"]: target["arch"] for target in hexfit("targets")["targets"]}
        self.old = np.array([versions[row["soc"]] in OLD_VERSIONS for row in self.rows])
        self.family = np.array([family_of(row["file"]) for row in self.rows])
        self.budget = self.column("vtcm_mb") * MIB
        self.level3 = self.column("level") == 3
        self.spilled = self.column("spill_bytes") + self.column("fill_bytes")
        self.total = self.column("read_total_bytes") + self.column("write_total_bytes")
        self.spills = self.spilled > CLEAR_SPILL
        self.fits = self.spilled == 0
        self._plans: dict[float, dict[str, Array]] = {}

    def column(self, name: str) -> Array:
        return np.array([float(row[name]) for row in self.rows])

    def plans(self, share: float) -> dict[str, Array]:
        if share not in self._plans:
            bases = [basis(row, share, REGION, row["vtcm_mb"]) for row in self.rows]
            self._plans[share] = {key: np.array([one[key] for one in bases], float) for key in bases[0]}
        return self._plans[share]

    def accuracy(self, says_spills: Mask, rows: Mask) -> float:
        return float(says_spills[rows & self.spills].mean() + (~says_spills[rows & self.fits]).mean()) / 2


@dataclass(frozen=True)
class Fit:
    share: float
    limits: tuple[float, float]
    spill: Array  # Coefficients of `spill_terms`.
    floor: float
    read: Array  # Coefficients of `read_terms`.
    spilled: Array  # The forecast for every row.
    total: Array


def spill_terms(table: Table, planned: Array, waiting: Array) -> Array:
    """The logarithm of spilled_bytes() in src/qualcomm/forecast/totals.cpp is linear in these, in budgets."""
    budget = np.clip(table.budget / (4 * MIB), 0.5, 2)
    return np.column_stack(
        [np.ones(len(budget)), np.log(1 + planned), np.log(0.3 + waiting), np.log(budget), table.level3]
    )


def read_terms(table: Table, plans: dict[str, Array]) -> Array:
    return np.column_stack([plans["depthwise"] * ~table.old, plans["depthwise"] * table.old])


def robust_fit(terms: Array, wanted: Array, scale: float) -> Array:
    """Errors above `scale` count linearly, not squared, since the vendor's totals are erratic."""
    start = np.zeros(terms.shape[1])
    return np.array(least_squares(lambda x: terms @ x - wanted, start, loss="soft_l1", f_scale=scale).x)


def fit_factors(table: Table, rows: Mask, share: float) -> Fit:
    plans = table.plans(share)
    planned = (plans["spill"] + plans["fill"]) / table.budget
    overflow, waiting = plans["overflow"] / table.budget, plans["most_waiting"] / table.budget
    verdicts = {pair: (planned > 0) | (overflow > pair[0]) | (waiting > pair[1]) for pair in LIMITS}
    limits = max(LIMITS, key=lambda pair: table.accuracy(verdicts[pair], rows))
    says_spills = verdicts[limits]
    both = rows & table.spills & says_spills
    terms = spill_terms(table, planned, waiting)
    spill = robust_fit(terms[both], np.log(table.spilled[both] / table.budget[both]), 1)
    floored = {floor: table.budget * np.maximum(np.exp(terms @ spill), floor * planned) for floor in FLOORS}
    floor = min(floored, key=lambda one: float(np.sum(np.log(floored[one][both] / table.spilled[both]) ** 2)))
    spilled = says_spills * floored[floor]

    other = plans["weights"] + plans["other_reads"] + plans["other_writes"]
    quiet = rows & table.fits
    relative = read_terms(table, plans) / table.total[:, None]
    read = robust_fit(relative[quiet], (1 - other / table.total)[quiet], 0.02)
    return Fit(share, limits, spill, floor, read, spilled, read_terms(table, plans) @ read + other + spilled)


def fit_all(table: Table, rows: Mask) -> Fit:
    """Under the usable share with the least loss."""

    def loss(fit: Fit) -> float:
        errors = np.minimum(log_errors(table, fit.spilled), np.log(10))[rows[table.spills]]
        return float(errors.mean()) + 3 * (1 - table.accuracy(fit.spilled > 0, rows))

    return min((fit_factors(table, rows, share) for share in SHARES), key=loss)


def log_errors(table: Table, spilled: Array) -> Array:
    return np.array(np.abs(np.log(np.maximum(spilled[table.spills], 1) / table.spilled[table.spills])))


def threshold_verdicts(table: Table) -> Mask:
    """The baseline: it spills if the peak of live bytes, layer by layer, is over a fitted multiple of VTCM."""
    load = np.array([basis(row, 1, 1, "4096")["peak_bytes"] for row in table.rows]) / table.budget
    verdicts = np.zeros(len(load), bool)
    for family in set(table.family):
        out = table.family == family
        accuracies = [table.accuracy(load > limit, ~out) for limit in load[~out]]
        verdicts[out] = load[out] > load[~out][np.argmax(accuracies)]
    return verdicts


def report(table: Table, title: str, spilled: Array, total: Array) -> None:
    errors = np.exp(log_errors(table, spilled))
    print(f"{title}:")
    print(f"  balanced accuracy of the verdict: {table.accuracy(spilled > 0, table.spills | table.fits):.1%}")
    print(f"  spill + fill, {len(errors)} rows: within {np.median(errors):.2f}x at the median,", end=" ")
    print(f"{np.percentile(errors, 90):.2f}x at the 90th percentile")
    quiet = np.abs(total / table.total - 1)[table.fits]
    print(f"  totals without spills, {len(quiet)} rows: within {np.median(quiet):.1%} at the median")


def report_misses(table: Table, spilled: Array) -> None:
    print("Misses by over 3x, left out (MB of spill + fill):")
    for row, fact, forecast in zip(table.rows, table.spilled, spilled, strict=True):
        if (fact == 0 < forecast) or (fact > CLEAR_SPILL and not fact / 3 < forecast < fact * 3):
            where = f"{row['file']} {row['soc']} {row['vtcm_mb']} MB level {row['level']}"
            print(f"  {where}: {fact / 1e6:.1f}, forecast {forecast / 1e6:.1f}")


def fitted_toml(table: Table, fit: Fit, ratios: Array) -> str:
    gain, spill_exponent, waiting_exponent, budget_exponent, level3 = fit.spill
    shared = {
        "usable_share": fit.share,
        "overflow_limit": fit.limits[0],
        "waiting_limit": fit.limits[1],
        "spill_gain": np.exp(gain),
        "spill_exponent": spill_exponent,
        "waiting_exponent": waiting_exponent,
        "budget_exponent": budget_exponent,
        "level3_gain": np.exp(level3),
        "least_spill_scale": fit.floor,
        "depthwise_padding": max(0, fit.read[0]),
        "range_low": np.percentile(ratios, 10),
        "range_high": np.percentile(ratios, 90),
    }
    of_old = {"depthwise_padding": fit.read[1]}
    compiles = Counter(row["soc"] for row in table.rows)
    sections = [("all", shared), *((version, of_old) for version in OLD_VERSIONS)]
    sections += [(soc, {"compiles": count}) for soc, count in sorted(compiles.items())]
    text = "# Written by bench/forecast.py --write.\n"
    for name, values in sections:
        text += f"\n[{name}]\n"
        for key, value in values.items():
            text += (
                f'forecast.{key} = {{ value = {value:.3g}, basis = "fitted", source = "data/vendor_compiler.csv" }}\n'
            )
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    if not MODELS.is_dir():
        print(f"skipped: the models are not in {MODELS}")
        return

    table = Table()
    everything = np.ones(len(table.rows), bool)
    spilled, total = np.zeros(len(table.rows)), np.zeros(len(table.rows))
    for family in set(table.family):
        out = table.family == family
        fit = fit_all(table, ~out)
        spilled[out], total[out] = fit.spilled[out], fit.total[out]
    fit = fit_all(table, everything)
    report(table, "Each family left out", spilled, total)
    print(f"  baseline, a threshold on peak live bytes: {table.accuracy(threshold_verdicts(table), everything):.1%}")
    report(table, f"Fitted to all rows (usable share {fit.share})", fit.spilled, fit.total)
    report_misses(table, spilled)

    if arguments.write:
        both = table.spills & (spilled > 0)
        FITTED.mkdir(exist_ok=True)
        (FITTED / "forecast.toml").write_text(fitted_toml(table, fit, table.spilled[both] / spilled[both]))
        points = list(zip(table.family[both], table.spilled[both] / 1e6, spilled[both] / 1e6, strict=True))
        plot("forecast", points, ("Qualcomm's spill + fill (MB)", "Forecast, family left out (MB)"), 1.5)


if __name__ == "__main__":
    main()
