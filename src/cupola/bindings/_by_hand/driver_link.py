"""The driver's linker. It goes on writing to the options of cuLinkCreate until the link is destroyed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._library import library
from .._options import Options
from . import Result

if TYPE_CHECKING:
    from ..driver import CUlinkState, CUresult

_driver = library("driver")
_options: dict[int, Options] = {}  # by link


def _number(state: Any) -> int:
    return int(_driver.types.named("CUlinkState").cls(state))


def _step(name: str, state: Any, *arguments: Any) -> Result:
    result: Result = _driver.raw(name)(state, *arguments)
    if options := _options.get(_number(state)):
        options.write_back()
    return result


def cuLinkCreate(
    numOptions: int, options: Sequence[int] | None, optionValues: Sequence[Any] | None
) -> tuple[CUresult, CUlinkState]:
    """Starts a link. After each step, options that are outputs are written back into a list of values."""
    packed = Options(_driver, "CUjit_option", numOptions, options, optionValues)
    result: Result = _driver.raw("cuLinkCreate")(numOptions, packed.keys, packed.values)
    if not result[0]:
        _options[int(result[1])] = packed
    return result


def cuLinkAddData(
    state: CUlinkState | int,
    typename: int,
    data: Any,
    size: int,
    name: str | bytes,
    numOptions: int,
    options: Sequence[int] | None,
    optionValues: Sequence[Any] | None,
) -> tuple[CUresult]:
    """Adds `size` bytes of PTX, a cubin, a fatbin, an object or a library to a link."""
    with Options(_driver, "CUjit_option", numOptions, options, optionValues) as values:
        return _step("cuLinkAddData", state, typename, data, size, name, numOptions, options, values)


def cuLinkAddFile(
    state: CUlinkState | int,
    typename: int,
    path: str | bytes | os.PathLike[str],
    numOptions: int,
    options: Sequence[int] | None,
    optionValues: Sequence[Any] | None,
) -> tuple[CUresult]:
    """Adds a file to a link."""
    with Options(_driver, "CUjit_option", numOptions, options, optionValues) as values:
        return _step("cuLinkAddFile", state, typename, path, numOptions, options, values)


def cuLinkComplete(state: CUlinkState | int) -> tuple[CUresult, int, int]:
    """Returns the address and the size of the cubin, which lasts until the link is destroyed."""
    return _step("cuLinkComplete", state)


def cuLinkDestroy(state: CUlinkState | int) -> tuple[CUresult]:
    """Ends a link, and lets go of its options."""
    # Taken out first: once the link is gone, another thread's new one can have its address.
    number = _number(state)
    options, is_gone = _options.pop(number, None), False
    try:
        result: Result = _driver.raw("cuLinkDestroy")(state)
        is_gone = not result[0]
    finally:
        if options and not is_gone:
            _options[number] = options
    return result
