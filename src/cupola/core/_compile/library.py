"""Compiled code, loaded into the driver."""

import os
import weakref
from typing import Any

from ...bindings import driver as raw_driver
from ...bindings.checked import CUDAError
from .._base.driver import current_context, driver, initialize
from .._base.errors import warn_unreleased

_LOG_BYTES = 1 << 14


class Library:
    """A CUlibrary, unloaded when the last kernel from it has gone."""

    def __init__(self, image: bytes, ptx: bytes) -> None:
        """`ptx` is for a driver that cannot run `image`."""
        initialize()
        try:
            self.handle = _load(image)
        except CUDAError as error:
            if not ptx or error.status != driver.CUresult.CUDA_ERROR_NO_BINARY_FOR_GPU:
                raise
            self.handle = _load(ptx)
        weakref.finalize(self, _unload, self.handle, os.getpid()).atexit = False

    def symbols(self) -> list[str]:
        count = driver.cuLibraryGetKernelCount(self.handle)
        kernels = driver.cuLibraryEnumerateKernels(count, self.handle) if count else []
        return [driver.cuKernelGetName(kernel).decode() for kernel in kernels]


def _load(image: bytes) -> Any:
    try:
        return driver.cuLibraryLoadData(image, None, None, 0, None, None, 0)
    except CUDAError as error:
        add_jit_log(error, image)
        raise


def add_jit_log(error: CUDAError, image: bytes) -> None:
    """Loads bad PTX again as a module, for the log: a library may compile later, when no log is there."""
    results = driver.CUresult
    if error.status not in (results.CUDA_ERROR_INVALID_PTX, results.CUDA_ERROR_UNSUPPORTED_PTX_VERSION):
        return
    log = bytearray(_LOG_BYTES)
    if current_context():
        keys = [
            driver.CUjit_option.CU_JIT_ERROR_LOG_BUFFER,
            driver.CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ]
        status, module = raw_driver.cuModuleLoadDataEx(image, 2, keys, [log, len(log)])
        if not status:
            driver.cuModuleUnload(module)
    error.log = log.partition(b"\0")[0].decode(errors="replace")
    if error.log and error.log not in str(error):
        error.args = (f"{error}\n{error.log}",)


def _unload(handle: Any, process: int) -> None:
    if process == os.getpid():
        try:
            driver.cuLibraryUnload(handle)
        except CUDAError as error:
            warn_unreleased("library", error)
