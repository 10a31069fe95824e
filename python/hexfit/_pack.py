"""Offsets for buffers with known lifetimes."""

import operator
from collections.abc import Iterable
from typing import SupportsIndex

from hexfit import _core
from hexfit._answers import BadInput, Unmet


def _integers(name: str, values: Iterable[SupportsIndex]) -> list[int]:
    integers = [operator.index(value) for value in values]
    if any(abs(value) >= 1 << 63 for value in integers):
        raise BadInput(f"{name} has a value that does not fit in 64 bits")
    return integers


def pack(
    lower: Iterable[SupportsIndex],
    upper: Iterable[SupportsIndex],
    size: Iterable[SupportsIndex],
    capacity: SupportsIndex | None = None,
    *,
    alignment: Iterable[SupportsIndex] | None = None,
    minimize: bool = False,
    timeout: float | None = None,
) -> list[int]:
    """An offset for each buffer, alive during [lower, upper), so that buffers alive together never share a byte.

    Without a capacity, or with `minimize`, the height is lowered as far as the search gets. Raises Unmet if the
    buffers cannot fit, or if `timeout` seconds pass first; the message says which.
    """
    starts, ends, sizes = _integers("lower", lower), _integers("upper", upper), _integers("size", size)
    alignments = [1] * len(sizes) if alignment is None else _integers("alignment", alignment)
    if not len(starts) == len(ends) == len(sizes) == len(alignments):
        raise BadInput("lower, upper, size and alignment must have the same length")
    limit = None if capacity is None else _integers("capacity", [capacity])[0]
    if timeout is not None and not 0 <= timeout < 1e9:
        raise BadInput("timeout must be a number of seconds, or None")
    buffers = list(zip(starts, ends, sizes, alignments, strict=True))
    try:
        packed, impossible, offsets, conflict = _core.pack(buffers, limit, bool(minimize), timeout)
    except ValueError as error:
        raise BadInput(str(error)) from None
    if impossible:
        raise Unmet(f"no packing exists in {limit} bytes: the buffers at {conflict} cannot fit together")
    if not packed:
        raise Unmet(f"the search ended with no packing in {limit} bytes, though one may exist; give a longer timeout")
    return offsets
