"""Turns a status into an exception. The explanation comes from the library itself."""

from typing import Any

from ._errors import CUDAError, CUDAOutOfMemoryError, NVRTCError
from ._library import Library
from ._loader import forked_after_init


def failure(library: Library, function: str, number: int, first_argument: object) -> CUDAError:
    status = library.status().cls(number)
    if library.name == "nvrtc":
        log = _compile_log(library, first_argument) if function == "nvrtcCompileProgram" else None
        error: CUDAError = NVRTCError(f"{function} failed with {status.name}" + (f":\n{log}" if log else ""))
        error.log = log
    else:
        kind = CUDAOutOfMemoryError if status.name == "CUDA_ERROR_OUT_OF_MEMORY" else CUDAError
        error = kind(f"{function} failed with {status.name}{_explanation(library, status)}")
    error.status = status
    error.function = function
    return error


def _explanation(library: Library, status: Any) -> str:
    text = library.raw("cuGetErrorString")(status)[1]
    explanation = f": {text.decode(errors='replace')}" if text else ""
    if status.name == "CUDA_ERROR_NOT_INITIALIZED" and forked_after_init():
        explanation += "; CUDA does not survive a fork, so start child processes with 'spawn'"
    return explanation


def _compile_log(library: Library, program: object) -> str | None:
    status, size = library.raw("nvrtcGetProgramLogSize")(program)
    if status:
        return None
    log = bytearray(size)
    library.raw("nvrtcGetProgramLog")(program, log)
    return log.rstrip(b"\0\n").decode(errors="replace")
