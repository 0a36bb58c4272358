"""Compiled code, loaded into the driver."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ...bindings import driver as raw_driver
from ...bindings._library import library
from ...bindings.checked import CUDAError
from ...pathfinder import DynamicLibNotFoundError
from .._base import backrefs
from .._base.driver import current_context, driver, initialize
from .._base.ownership import release_with
from . import ptx

_LOG_BYTES = 1 << 14


class Library:
    """A CUlibrary, unloaded when the last kernel from it has gone."""

    def __init__(self, image: bytes, is_ptx: bool, fallback: Callable[[], bytes] | None) -> None:
        """`fallback` gives PTX for a device that cannot run `image`."""
        initialize()
        try:
            self.handle = _load_ptx([image]) if is_ptx else _load_now(image) if fallback else _load(image)
        except CUDAError as error:
            is_foreign = error.status == driver.CUresult.CUDA_ERROR_NO_BINARY_FOR_GPU
            if not is_foreign or not fallback or not ptx.is_whole(assembly := fallback()):
                raise
            self.handle = _load_ptx(ptx.units(assembly))
        self._unloading = release_with(self, "library", _unload, self.handle)

    def give_away(self) -> Any:
        """The handle, for a caller who may unload it, as Numba does. A second unload could crash."""
        self._unloading.detach()
        return self.handle

    def symbols(self) -> list[str]:
        count = driver.cuLibraryGetKernelCount(self.handle)
        kernels = driver.cuLibraryEnumerateKernels(count, self.handle) if count else []
        return [driver.cuKernelGetName(kernel).decode() for kernel in kernels]


def _load_now(cubin: bytes) -> Any:
    """The driver accepts a cubin for another GPU as if it had no kernels, and fails when asked for one."""
    handle = _load(cubin)
    if not driver.cuLibraryGetKernelCount(handle):
        status, _ = raw_driver.cuLibraryGetKernel(handle, "_")
        if status == driver.CUresult.CUDA_ERROR_NO_BINARY_FOR_GPU:
            driver.cuLibraryUnload(handle)
            raise library("driver").failure("cuLibraryGetKernel", status)
    return handle


def _load_ptx(units: list[bytes]) -> Any:
    """A driver refuses PTX of a later release, but runs the cubin that nvJitLink makes of it."""
    if any(map(_too_new, units)):
        with suppress(CUDAError, DynamicLibNotFoundError):  # the driver's own refusal will say more
            return _load(backrefs.module("_compile.link_backends").assemble(units))
    return _load(units[0] if len(units) == 1 else backrefs.module("_compile.link_backends").join(units))


def _too_new(unit: bytes) -> str | None:
    return ptx.too_new(unit, "the driver", driver.cuDriverGetVersion())


def _load(image: bytes) -> Any:
    try:
        # The public form would take as long to pack no options as the driver takes to load a small cubin.
        return library("driver").raw("cuLibraryLoadData", checked=True)(image, None, None, 0, None, None, 0)
    except CUDAError as error:
        add_jit_log(error, image)
        raise


def add_jit_log(error: CUDAError, image: bytes) -> None:
    """Loads bad PTX again as a module, for the log: a library may compile later, when no log is there."""
    results = driver.CUresult
    if error.status not in (results.CUDA_ERROR_INVALID_PTX, results.CUDA_ERROR_UNSUPPORTED_PTX_VERSION):
        return
    if complaint := _too_new(image):
        cure = "Upgrade the driver, or install an nvJitLink that is as new as the PTX."
        error.args = (f"{error}\n{complaint}. {cure}",)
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


def _unload(handle: Any) -> None:
    driver.cuLibraryUnload(handle)  # named only now, since binding it would delay a process's first kernel
