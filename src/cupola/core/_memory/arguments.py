"""Checks on the sizes and choices that memory's functions take."""

import operator
from enum import StrEnum
from typing import Any, TypeVar

E = TypeVar("E", bound=StrEnum)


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


def as_choice(cls: type[E], given: Any, name: str) -> E:
    try:
        return cls(given)
    except ValueError:
        choices = ", ".join(repr(member.value) for member in cls)
        raise ValueError(f"{name} is {given!r}, but must be one of {choices}") from None
