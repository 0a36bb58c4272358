"""The exceptions for a failure in any CUDA library."""


class CUDAError(Exception):
    """A CUDA call failed. `status` is its enum member, `function` its name, and `log` any compiler output."""

    status: int | None = None
    function: str | None = None
    log: str | None = None


def failed(error: CUDAError, function: str, status: int, log: str | None = None) -> CUDAError:
    error.function, error.status, error.log = function, status, log
    return error


class CUDAOutOfMemoryError(CUDAError, MemoryError):
    """A CUDA call failed for lack of memory."""


class NVRTCError(CUDAError):
    """An NVRTC call failed. After a compile, the message ends with the compiler's log."""


class MissingFunctionError(CUDAError, RuntimeError):
    """The installed library is too old, or too new, to have the function that was called."""
