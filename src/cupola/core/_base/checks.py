"""Checks for the arguments of which the driver would say only "invalid value"."""

import operator
from enum import StrEnum
from typing import Any, TypeVar

from ...bindings.checked import CUDAError
from .driver import driver

Choice = TypeVar("Choice", bound=StrEnum)


class InvalidValueError(CUDAError, ValueError):
    """What the driver would refuse, found before the call so that the cause can be named."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.status = driver.CUresult.CUDA_ERROR_INVALID_VALUE


def whole(name: str, value: Any, least: int | None = None, most: int | None = None) -> int:
    """`value` as an int. A float is never truncated."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    number = operator.index(value)
    if (least is not None and number < least) or (most is not None and number > most):
        allowed = f"at least {least}" if most is None else f"{least} to {most}"
        raise ValueError(f"{name} must be {allowed}, not {number}")
    return number


def wholes(name: str, values: Any, least: int | None = None, most: int | None = None) -> tuple[int, ...]:
    if isinstance(values, str | bytes | set | dict) or not hasattr(values, "__iter__"):
        raise TypeError(f"{name} must be a tuple of integers, not {type(values).__name__}")
    return tuple(whole(f"{name}[{index}]", value, least, most) for index, value in enumerate(values))


def unsigned(value: Any, name: str, bits: int = 64) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is an integer, not {type(value).__name__}") from None
    if not 0 <= number < 1 << bits:
        raise OverflowError(f"{name} is {number}, which is not an unsigned {bits}-bit integer")
    return number


def choice(name: str, value: Any, choices: type[Choice]) -> Choice:
    try:
        return choices(value)
    except ValueError:
        listed = ", ".join(repr(member.value) for member in choices)
        raise ValueError(f"{name} must be one of {listed}, not {value!r}") from None
