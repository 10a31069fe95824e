"""Each function's keywords, with their types. What they mean comes from the command line's help.

A new option of the command line is one line here; test_keywords.py fails until it is added.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

Path = str | os.PathLike[str]
Names = str | Iterable[str]
Arrays = Path | Mapping[str, Any]


class _Request(TypedDict, total=False):
    """What every function of a model takes, but for the options that a sweep can vary."""

    shapes: Mapping[str, Iterable[int]] | None
    assume: Mapping[str, int] | None
    from_: Names | None
    to: Names | None
    encodings: Path | None
    precision_for: Mapping[str, str] | None
    effort: str | None
    partition: str | None
    order: str | None
    placer: str | None
    disable: Names | None
    largest_task: float | None
    threads: int | None
    dump_mps: Path | None
    no_forecast: bool
    judge: str | None


class _Point(TypedDict, total=False):
    target: Path | None
    vtcm: float | str | None
    precision: str | None
    dims: Mapping[str, int] | None
    context: int | None
    chunk: int | None
    cores: int | None
    vendor_level: int | None
    kv_cache: str | None
    kv_bits: int | None


class Grid(TypedDict, total=False):
    """The same options as lists."""

    target: Path | Iterable[Path] | None
    vtcm: float | str | Iterable[float | str] | None
    precision: Names | None
    dims: Mapping[str, int | Iterable[int]] | None
    context: int | Iterable[int] | None
    chunk: int | Iterable[int] | None
    cores: int | Iterable[int] | None
    vendor_level: int | Iterable[int] | None
    kv_cache: Names | None
    kv_bits: int | Iterable[int] | None


class ModelOptions(_Point, _Request, total=False):
    pass


class _Reporting(ModelOptions, total=False):
    html: Path | None
    trace: Path | None
    require_fit: bool
    require_npu: bool
    max_latency: float | None


class _Compiling(TypedDict, total=False):
    compile: bool
    python: Path | None
    timeout: float | None


class PlanOptions(_Reporting, total=False):
    output: Path | None
    verbose: bool


class RunOptions(_Reporting, total=False):
    output: Path | None
    outputs: Path | None


class OptimizeOptions(_Reporting, _Compiling, total=False):
    allow_io: Names | None
    only: Names | None
    skip: Names | None
    dry_run: bool
    inputs: Arrays | None
    calibration: Arrays | None
    share_weights: Path | None


class ExplainOptions(ModelOptions, total=False):
    layer: str | None


class AdviseOptions(ModelOptions, total=False):
    max_latency: float | None


class SweepOptions(Grid, _Request, total=False):
    csv: Path | None
    chart: Path | None
    html: Path | None


class DiffOptions(ModelOptions, total=False):
    max_growth: float | None


class SplitOptions(ModelOptions, total=False):
    max_bytes: int | str | None


class CompareOptions(ModelOptions, _Compiling, total=False):
    log: Path | None
    context_info: Path | None
    profile: Path | None
    graph: int | None
