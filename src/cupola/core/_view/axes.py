"""Arithmetic on shapes and strides."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

Extents = tuple[int, ...]

MOST_DIMENSIONS = 64


def integers(given: Iterable[Any], what: str) -> Extents:
    if not isinstance(given, Iterable):
        raise TypeError(f"{what} is a tuple of integers, not {type(given).__name__}")
    found = tuple(map(operator.index, given))
    if len(found) > MOST_DIMENSIONS:
        raise ValueError(f"{what} has {len(found)} dimensions, and the most is {MOST_DIMENSIONS}")
    if any(abs(number) >= 2**63 for number in found):
        raise OverflowError(f"{what} {found} does not fit in 64 bits")
    return found


def axis_of(given: int, count: int) -> int:
    if not -count <= operator.index(given) < count:
        raise ValueError(f"there is no axis {given} among {count}")
    return given % count


def permutation(given: Any, count: int) -> Extents:
    order = () if isinstance(given, str) else tuple(axis_of(a, count) for a in integers(given, "the order"))
    if isinstance(given, str) or sorted(order) != list(range(count)):
        raise ValueError(f"{given!r} is not an order of {count} axes")
    return order


def dense_strides(shape: Extents, order: Sequence[int]) -> Extents:
    """`order` goes from the slowest axis to the fastest."""
    strides, step = [0] * len(shape), 0 if 0 in shape else 1
    for axis in reversed(order):
        strides[axis] = step
        step *= shape[axis]
    return tuple(strides)


def merged(shape: Extents, strides: Extents, mask: int = -1) -> tuple[Extents, Extents, int]:
    """Joins each axis whose bit is in `mask` to the one before, where it can. Also gives those bits."""
    lengths, steps, joined = [*shape[:1]] or [1], [*strides[:1]] or [1], 0
    for axis in range(1, len(shape)):
        if mask >> axis & 1 and steps[-1] == strides[axis] * shape[axis]:
            lengths[-1] *= shape[axis]
            steps[-1] = strides[axis]
            joined |= 1 << axis
        else:
            lengths.append(shape[axis])
            steps.append(strides[axis])
    return tuple(lengths), tuple(steps), joined


def inferred(shape: Extents, volume: int) -> Extents:
    """Replaces a -1 by the length that gives `volume` elements."""
    known = math.prod(length for length in shape if length != -1)
    if shape.count(-1) == 1 and known > 0:
        shape = tuple(volume // known if length == -1 else length for length in shape)
    if math.prod(shape) != volume or min(shape, default=0) < 0:
        raise ValueError(f"{volume} elements cannot have the shape {shape}")
    return shape


def split(runs: list[tuple[int, int]], shape: Extents) -> Extents | None:
    """The strides with which `shape` goes through `runs` of (length, stride) in C order, if any do."""
    strides, left, step = [], 1, 1
    for length in reversed(shape):
        if left == 1 and runs:
            left, step = runs.pop()
        if left % length:
            return None
        strides.append(step)
        left, step = left // length, step * length
    return tuple(reversed(strides))
