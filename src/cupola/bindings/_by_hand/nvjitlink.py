"""nvJitLink's companion."""

from .._errors import CUDAError
from .._library import library
from .._loader import SharedObject
from . import read_log, status_error

_nvjitlink = library("nvjitlink")


class nvJitLinkError(CUDAError):
    """An nvJitLink call failed."""


def open_library() -> SharedObject:
    return SharedObject("nvjitlink", "nvJitLinkVersion")


def failure(function: str, number: int, handle: object) -> CUDAError:
    has_log = function in ("add_data", "add_file", "complete")
    log = read_log(_nvjitlink, "nvJitLinkGetErrorLog", handle) if has_log else None
    return status_error(nvJitLinkError, _nvjitlink.types.named("nvJitLinkResult").cls(number), function, log)
