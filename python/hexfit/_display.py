"""How results show themselves: in a line at a prompt, and as a report in a notebook."""

import html
from collections.abc import Mapping
from typing import Any

_LONGEST = 300
_PLACES = {"yes": "all on the NPU", "partly": "partly on the CPU", "no": "not expected to run"}


def cut(text: str, length: int = _LONGEST) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def abridged(record: Mapping[str, Any]) -> str:
    """As a dict shows, if that is short. Otherwise every field is named, and long values are left out."""
    members = {name: repr(value) for name, value in record.items()}
    if sum(len(name) + len(shown) for name, shown in members.items()) > _LONGEST:
        for name, value in record.items():
            if isinstance(value, (dict, list)) and len(members[name]) > 90:
                members[name] = "{...}" if isinstance(value, dict) else f"[...{len(value)} items]"
    return "{" + ", ".join(f"{name!r}: {cut(shown)}" for name, shown in members.items()) + "}"


def milliseconds(plan: Mapping[str, Any]) -> str:
    """The forecast's, if there is one."""
    time = plan.get("forecast", plan)["latency_ms"]["expected"]
    return f"{float(f'{time:.3g}'):g} ms"


def plan_line(plan: Mapping[str, Any]) -> str:
    whose = "forecast" if "forecast" in plan else "hexfit's own plan"
    parts = [f"{whose} {milliseconds(plan)}", plan.get("forecast", plan)["verdict"], _PLACES[plan["deployable"]]]
    parts += [] if plan["complete"] else ["incomplete"]
    parts += [f"warnings: {len(plan['warnings'])}"] if plan["warnings"] else []
    return f"{cut(plan['model'], 60)} on {plan['target']['name']}: {', '.join(parts)}"


def framed(page: str) -> str:
    """The page in a frame whose scripts and styles cannot reach the notebook."""
    style = "width:100%;height:760px;border:1px solid #ccc;background:white"
    return (
        f'<iframe title="hexfit report" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
    )


def preformatted(text: str) -> str:
    return f"<pre>{html.escape(text)}</pre>"
