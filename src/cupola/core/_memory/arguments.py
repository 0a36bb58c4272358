"""The check on the sizes that memory's functions take."""

import operator
from typing import Any


class SizeError(OverflowError, ValueError):
    """A number that cannot be a count of bytes."""


def as_size(given: Any, name: str = "size") -> int:
    try:
        size = operator.index(given)
    except TypeError:
        raise TypeError(f"{name} must be a whole number of bytes, not {given!r}") from None
    if not 0 <= size < 2**63:
        raise SizeError(f"{name} cannot be {size} bytes")
    return size
