"""The commands' JSON as objects, and their failures as exceptions."""

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hexfit import _display
from hexfit._records import sweep_records

if TYPE_CHECKING:
    import onnx


class Record(dict[str, Any]):
    """A JSON object whose members are attributes too. The subclasses only declare their types."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"no field {name!r}; there are: {', '.join(self)}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*self, *super().__dir__()]

    def __repr__(self) -> str:
        return _display.abridged(self)


class Answer(Record):
    """What a command printed as JSON. `str()` gives what it prints for people, and a notebook shows its report."""

    text: str
    _page = ""  # What `html=` writes, for the commands that have it.

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<hexfit.{type(self).__name__} {_display.cut(self._summary() if self else 'with no fields')}>"

    def _summary(self) -> str:
        return f"with {', '.join(self)}"

    def _repr_html_(self) -> str:
        return _display.framed(self._page) if self._page else _display.preformatted(self.text)

    def _reword(self, old: str, new: str) -> None:
        """The text may have been wrapped at any space of `old`."""
        words = re.compile(r"\s+".join(map(re.escape, old.split(" "))))
        self.text, self._page = (new.join(words.split(text)) for text in (self.text, self._page))


class ForecastTraffic(Record):
    spill: int
    fill: int
    read_total: int
    write_total: int


class Traffic(ForecastTraffic):
    weights: int
    inputs: int
    outputs: int
    reread: int
    inter_core: int


class Latency(Record):
    low: float
    expected: float
    high: float


class Target(Record):
    name: str
    arch: str
    vtcm_bytes: int
    cores: int


class Bounds(Record):
    compulsory_bytes: int
    this_order_bytes: int


class Remark(Record):
    code: str
    node: str
    message: str
    fix: str


class Forecast(Record):
    level: int
    verdict: Literal["fits", "spills"]
    spill_fill_buffer_bytes: int
    traffic: ForecastTraffic
    latency_ms: Latency


class PlanRecord(Record):
    target: Target
    complete: bool
    deployable: Literal["yes", "partly", "no"]
    verdict: Literal["fits", "spills"]
    peak_vtcm_bytes: int
    spill_fill_buffer_bytes: int
    tasks: int
    traffic: Traffic
    bounds: Bounds
    latency_ms: Latency
    forecast: Forecast  # Absent with no_forecast=True.
    casts: list[Record]
    warnings: list[Remark]
    notes: list[str]


class Plan(PlanRecord, Answer):
    """A plan that a call gave, which has its text too."""

    def _repr_html_(self) -> str:
        note = "" if self._page else '<p>Its report is too large to show unasked; html="report.html" makes it.</p>'
        return super()._repr_html_() + note

    def _summary(self) -> str:
        return _display.plan_line(self)


class Sweep(Answer):
    complete: bool
    points: list[Record]
    spilling_starts: list[Record]

    @property
    def records(self) -> list[dict[str, Any]]:
        """A flat row for each point, with its settings and its forecast: `pandas.DataFrame(sweep.records)`."""
        return sweep_records(self.points)

    def _summary(self) -> str:
        return f"of {len(self.points)} points; `records` has a row for each"


class Optimized(Answer):
    file: str | None
    applied: list[Record]
    skipped: list[Record]
    io_changes: list[Record]
    checked: Record
    before: PlanRecord | None
    after: PlanRecord
    vendor: Record | None
    quantised: Record | None
    notes: list[str]

    @functools.cached_property
    def model(self) -> "onnx.ModelProto | None":
        """The result with its weights, but for those that the original lacks too. None after a dry run."""
        import onnx
        from onnx import external_data_helper as external

        if self.file is None:
            return None
        model, folder = onnx.load(self.file, format="protobuf", load_external_data=False), Path(self.file).parent
        for tensor in filter(external.uses_external_data, model.graph.initializer):
            if (folder / external.ExternalDataInfo(tensor).location).exists():
                external.load_external_data_for_tensor(tensor, str(folder))
        return model

    def _summary(self) -> str:
        before = f"; {_display.milliseconds(self.before)} before" if self.before else ""
        return f"{_display.plan_line(self.after)}{before}; rewrites applied: {len(self.applied)}"

    def _keep_in_memory(self) -> None:
        """Loads `model`, so that its file may go."""
        if self.model is not None:
            self._reword(f"Wrote {self.file}", "Optimised it")
        self["file"] = None


class Port(Record):
    name: str
    dtype: str
    shape: list[int]


class Inspection(Answer):
    complete: bool
    nodes: int
    weight_bytes: int
    macs: int
    inputs: list[Port]
    outputs: list[Port]
    unknown_ops: list[str]
    patterns: Record


class Error(Exception):
    """A failure, with its cause and its fix. `answer` is what was worked out before it, if anything."""

    answer: Answer | None = None


class BadInput(Error, ValueError):
    """A bad call or an unreadable input: the command line's exit code 2."""


class Unmet(Error):
    """A requested condition does not hold: the command line's exit code 1."""
