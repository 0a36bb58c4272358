"""The exceptions for a failure in any CUDA library."""

# The statuses of a kernel that faulted, in the driver and the runtime alike. Every later call returns it too.
FAULTS = frozenset({700, 702, 710, 714, 715, 716, 717, 718, 719, 721})
AFTER_A_FAULT = (
    "; an earlier kernel faulted, and this call only found out. The context is lost, so restart the process. "
    "To find the line, compile with ProgramOptions(lineinfo=True), and run the program under "
    "compute-sanitizer or with CUPOLA_DRIVER=cpu"
)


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
