"""nvFatbin's companion."""

import ctypes
import operator
from typing import Any

from .._errors import CUDAError
from .._images import HEADER_BYTES, check_whole
from .._library import library
from .._loader import SharedObject
from . import status_error

_nvfatbin = library("nvfatbin")


class nvFatbinError(CUDAError):
    """An nvFatbin call failed."""


def open_library() -> SharedObject:
    return SharedObject("nvfatbin", "nvFatbinVersion")


def failure(function: str, number: int, handle: object) -> CUDAError:
    return status_error(nvFatbinError, _nvfatbin.types.named("nvFatbinResult").cls(number), function)


def add_cubin(handle: int, code: Any, size: int, arch: str, identifier: str) -> None:
    """Add a cubin of `size` bytes. Raises ValueError for one that is cut short, which nvFatbin would pack."""
    head = max(min(operator.index(size), HEADER_BYTES), 0)
    if code is not None and not isinstance(code, int):
        check_whole(memoryview(code).cast("B")[:head].tobytes(), size, "cubin")
    elif code:
        check_whole(ctypes.string_at(code, head), size, "cubin")
    _nvfatbin.raw("nvFatbinAddCubin", checked=True)(handle, code, size, arch, identifier)
