"""Checks that a buffer holds every row of a two-dimensional copy or fill."""

import ctypes
import operator
from collections.abc import Callable
from typing import Any

from .._library import NOT_INPUTS, library
from .._types import ADDRESS
from . import Result, shows_raw_signature


def checking_rows(name: str, **pitches: str) -> Callable[..., Result]:
    """`pitches` has each argument that may be a buffer, and the argument that is its pitch."""
    runtime = library("runtime")
    parameters = [argument[0] for argument in runtime.entry(name)[6] if argument[1] not in NOT_INPUTS]

    @shows_raw_signature
    def call(*args: Any, **keywords: Any) -> Result:
        given = dict(zip(parameters, args, strict=False), **keywords)
        for memory, pitch in pitches.items():
            if type(given.get(memory, 0)) is not int:
                _check(name, memory, given[memory], [given.get(key) for key in (pitch, "width", "height")])
        result: Result = runtime.raw(name)(*args, **keywords)
        return result

    return call


def _check(function: str, argument: str, memory: Any, sizes: list[Any]) -> None:
    cell = ctypes.c_uint64()
    try:
        pitch, width, height = map(operator.index, sizes)
        _, length = ADDRESS.write(ctypes.addressof(cell), memory)
    except (TypeError, ValueError, OverflowError):
        return  # the call itself refuses it, and names the argument
    needed = pitch * (height - 1) + width if width and height else 0
    if 0 <= length < needed:
        raise ValueError(
            f"{function}() argument '{argument}': it has {length} bytes, "
            f"but {height} rows of {width} at a pitch of {pitch} need {needed}"
        )
