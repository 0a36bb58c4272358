"""Opens the runtime, and explains its failures.

libcudart keeps each thread's last error, and PyTorch checks that after every kernel. Through a shared
instance, a failed call of ours would fail PyTorch's next one. So we load a copy of our own. Devices, streams
and memory belong to the driver, and are shared as ever.
"""

import ctypes
import os

from ... import bindings
from ...pathfinder import DynamicLibNotFoundError, _dlopen, load_nvidia_dynamic_lib
from ...pathfinder._gpu import why_driver_is_insufficient
from ...pathfinder._libraries import find_file
from .._errors import AFTER_A_FAULT, FAULTS, CUDAError, CUDAOutOfMemoryError, MissingFunctionError, failed
from .._library import library
from .._loader import dotted, forked_after_init, line, needs_device
from .private_copy import load_private_copy

_runtime = library("runtime")
_TOO_OLD = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 36)  # cudaErrorCallRequiresNewerDriver


class PrivateRuntime:
    """The provider that the loader asks for addresses."""

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self._handle = load_private_copy(path)
        except OSError as error:
            raise DynamicLibNotFoundError(f"a private copy of {path} could not be loaded: {error}") from None
        (self._version,) = _dlopen.read_version(self._handle, "cudaRuntimeGetVersion", 1) or [0]
        if self._version // 1000 != line():  # structs and signatures change between the lines
            raise DynamicLibNotFoundError(f"{self.describe()}, but this process uses CUDA {line()}")

    def address(self, name: str, symbol: str) -> int | None:
        driver = os.environ.get("CUPOLA_DRIVER", "").strip().lower()
        if driver not in ("", "gpu") and needs_device(_runtime, name):
            error = MissingFunctionError(
                f"{name} works only on a real GPU, but CUPOLA_DRIVER is {driver!r}; "
                "use cupola.bindings.driver or cupola.core, or unset it"
            )
            error.function = name
            raise error
        found = _dlopen.symbol(self._handle, symbol)
        if not found and bindings._missing_runtime_functions_give_a_status:
            return ctypes.cast(_TOO_OLD, ctypes.c_void_p).value
        return found

    def describe(self) -> str:
        return f"{self._path} is version {dotted(self._version)}"


def open_library() -> PrivateRuntime:
    try:
        path = find_file("cudart")
    except DynamicLibNotFoundError:
        path = load_nvidia_dynamic_lib("cudart").abs_path or ""  # only the system's loader knows where it is
    return PrivateRuntime(path)


def failure(function: str, number: int, first_argument: object) -> CUDAError:
    status = _runtime.status().cls(number)
    message = f"{function} failed with {status.name}"
    if text := _runtime.raw("cudaGetErrorString")(status)[1]:
        message += f": {text.decode(errors='replace')}"
    if status.name == "cudaErrorInitializationError":
        # Another library may have initialised CUDA in the parent, where we could not see it.
        doubt = "" if forked_after_init() else "if this process was forked: "
        message += f"; {doubt}CUDA does not survive a fork, so start child processes with 'spawn'"
    if status in FAULTS:
        message += AFTER_A_FAULT
    if status.name == "cudaErrorInsufficientDriver" and (why := why_driver_is_insufficient(line())):
        message += f"; {why}"
    if status.name == "cudaErrorCallRequiresNewerDriver":
        message += "; it may also need a newer libcudart, and `cupola doctor` shows both versions"
    kind = CUDAOutOfMemoryError if status.name == "cudaErrorMemoryAllocation" else CUDAError
    return failed(kind(message), function, status)
