"""NVVM's companion."""

from .._errors import CUDAError
from .._library import library
from .._loader import SharedObject
from . import read_log, status_error

_nvvm = library("nvvm")


class nvvmError(CUDAError):
    """An NVVM call failed."""


def open_library() -> SharedObject:
    return SharedObject("nvvm", "nvvmVersion")


def failure(function: str, number: int, handle: object) -> CUDAError:
    has_log = function in ("compile_program", "verify_program")
    log = read_log(_nvvm, "nvvmGetProgramLog", handle) if has_log else None
    return status_error(nvvmError, _nvvm.types.named("nvvmResult").cls(number), function, log)
