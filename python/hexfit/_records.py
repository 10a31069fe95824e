"""A sweep's points as flat rows."""

from collections.abc import Mapping
from typing import Any

from hexfit._options import Grid
from hexfit._spelling import in_python, keyword_of, options_of

# A column, and where it is in a plan's JSON. "judged" stands for the forecast, or for the plan itself if that is judged.
_COLUMNS = {
    "latency_ms": "judged.latency_ms.expected",
    "latency_low_ms": "judged.latency_ms.low",
    "latency_high_ms": "judged.latency_ms.high",
    "verdict": "judged.verdict",
    "spill_bytes": "judged.traffic.spill",
    "fill_bytes": "judged.traffic.fill",
    "read_bytes": "judged.traffic.read_total",
    "write_bytes": "judged.traffic.write_total",
    "vtcm_bytes": "target.vtcm_bytes",
    "deployable": "deployable",
    "complete": "complete",
}
_DECODER_COLUMNS = {name: f"llm.{name}" for name in ("tokens_per_s", "ttft_ms", "kv_bytes", "ddr_bytes", "min_parts")}


def _value(word: str) -> int | float | str:
    if not word.replace(".", "", 1).isdecimal():
        return word
    return float(word) if "." in word else int(word)


def _settings(words: list[str]) -> list[tuple[str, str]]:
    """Each keyword and its value, from a point's words. A flag has no word for its value."""
    settings, remaining = [], iter(words)
    for word in remaining:
        keyword = keyword_of(word.removeprefix("--"))
        settings.append((keyword, next(remaining, "") if options_of("sweep")[keyword].value else ""))
    return settings


def _member(record: Any, path: str) -> Any:
    for name in path.split("."):
        record = (record or {}).get(name)
    return record


def _record(point: Mapping[str, Any], columns: Mapping[str, str]) -> dict[str, Any]:
    settings, plan = _settings(point["options"]), point["plan"] or {}
    row: dict[str, Any] = {}
    for keyword, word in settings:
        if keyword == "dims":
            name, _, word = word.rpartition("=")
            is_taken = name in (*Grid.__annotations__, *columns, "judged", "error")
            row[f"dims.{name}" if is_taken else name] = _value(word)
        elif keyword in Grid.__annotations__:
            row[keyword] = word if keyword == "target" else _value(word)
    given = dict(settings)
    of_plan = given.get("judge", "").strip().lower() == "plan" or "no_forecast" in given
    source = {**plan, "judged": plan if of_plan else plan.get("forecast")}
    row |= {column: _member(source, path) for column, path in columns.items()}
    error = point.get("error")
    return row | {"judged": "plan" if of_plan else "forecast", "error": error and in_python(error)}


def sweep_records(points: list[Any]) -> list[dict[str, Any]]:
    is_decoder = any(_member(point, "plan.llm") for point in points)
    return [_record(point, _COLUMNS | _DECODER_COLUMNS if is_decoder else _COLUMNS) for point in points]
