"""Writes a network in one of several forms: those of forms/make_forms.py in the shared data, at any size, and windows."""

import functools
import importlib.util
from pathlib import Path
from typing import Any

from running import ROOT, SHARED

FORMS = SHARED / "forms"
FOLDER = ROOT / "build" / "forms"


@functools.cache
def shared_builders() -> Any:
    spec = importlib.util.spec_from_file_location("make_forms", FORMS / "make_forms.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def windows(net: Any, side: int, width: int, heads: int, window: int, form: list[str]) -> None:
    """Attention in square windows. low: they are cut and joined by transposes of rank 4, not 6."""
    x, count, tokens, size = net.input(1, side, side, width), side // window, window * window, width // heads

    def swap(t: str, first: int, second: int) -> str:
        if "low" in form:
            return str(net.turn(net.reshape(t, count, first, second, window * width), 0, 2, 1, 3))
        return str(net.turn(net.reshape(t, 1, count, first, second, window, width), 0, 1, 3, 2, 4, 5))

    for _ in range(4):
        h = net.reshape(swap(net.norm(x, width), window, count), count * count, tokens, width)
        q, keys, v = (
            net.turn(net.reshape(net.linear(h, width, width, False), count * count, tokens, heads, size), *order)
            for order in ((0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3))
        )
        y = net.reshape(net.turn(net.attend(q, keys, v, None, size**-0.5), 0, 2, 1, 3), count * count, tokens, width)
        y = swap(net.linear(y, width, width, False), count, window)
        x = net.op("Add", x, net.reshape(y, 1, side, side, width))
        h = net.op("Gelu", net.linear(net.norm(x, width), width, 4 * width, False))
        x = net.op("Add", x, net.linear(h, 4 * width, width, False))
    net.output(x)


def form_file(network: str, form: str) -> Path:
    """`network` is a name in make_forms.py, or a builder and its sizes, as in `encoder 145 512 8`."""
    path = FOLDER / f"{network.replace(' ', '_')}-{form}.onnx"
    if not path.exists():
        builders = shared_builders()
        name, *sizes = network.split()
        build = windows if name == "windows" else getattr(builders, name, None)
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.onnx")
        builders.make((build, *map(int, sizes)) if sizes else builders.NETWORKS[name], form, str(partial))
        partial.replace(path)
    return path
