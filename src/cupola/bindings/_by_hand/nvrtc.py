"""NVRTC's companion."""

import ctypes

from .._errors import CUDAError, NVRTCError
from .._library import library
from .._loader import SharedObject
from . import Result, read_log, sizeof, status_error

__all__ = ["failure", "nvrtcGetSupportedArchs", "open_library", "sizeof"]

_nvrtc = library("nvrtc")


def open_library() -> SharedObject:
    return SharedObject("nvrtc", "nvrtcVersion")


def failure(function: str, number: int, program: object) -> CUDAError:
    status = _nvrtc.status().cls(number)
    log = read_log(_nvrtc, "nvrtcGetProgramLog", program) if function == "nvrtcCompileProgram" else None
    return status_error(NVRTCError, status, function, log)


def nvrtcGetSupportedArchs() -> Result:
    """nvrtcGetSupportedArchs() -> status, supportedArchs"""
    status, count = _nvrtc.raw("nvrtcGetNumSupportedArchs")()
    if status:
        return status, None
    archs = (ctypes.c_int * count)()
    (status,) = _nvrtc.raw("nvrtcGetSupportedArchs")(archs)
    return status, None if status else list(archs)
