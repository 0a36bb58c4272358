"""Small things that every part of this package needs."""

from collections.abc import Callable
from typing import Any

from ...bindings._errors import failed
from ...bindings._loader import dotted
from ...bindings.checked import CUDAError
from .._base.checks import InvalidValueError
from .._base.driver import driver

_FIRST_WITH_IDS = 13010


class GraphError(CUDAError, RuntimeError):
    """The driver cannot make a graph executable, or cannot update one."""


def refusal(function: str, detail: str) -> CUDAError:
    return failed(InvalidValueError(detail), function, driver.CUresult.CUDA_ERROR_INVALID_VALUE)


def require_type(value: Any, cls: type, name: str) -> None:
    if not isinstance(value, cls):
        raise TypeError(f"{name} must be a {cls.__name__}, not {type(value).__name__}")


def listed(query: Callable[..., Any], handle: int) -> list[list[Any]]:
    """The arrays of a function that first gives their length."""
    *arrays, count = query(handle, 0)
    return list(query(handle, count)[:-1]) if count else [[] for _ in arrays]


def driver_id(function: str, handle: int) -> int:
    if (version := driver.cuDriverGetVersion()) < _FIRST_WITH_IDS:
        raise NotImplementedError(
            f"the IDs of graphs and nodes need a driver for CUDA 13.1, not {dotted(version)}"
        )
    return int(getattr(driver, function)(handle))
