"""nvFatbin's companion."""

from .._errors import CUDAError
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
