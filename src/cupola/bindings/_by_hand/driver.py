"""The driver's companion."""

import ctypes
import functools
import importlib
import os
from collections.abc import Callable, Sequence
from typing import Any

from .._errors import CUDAError, CUDAOutOfMemoryError, failed
from .._library import library
from .._loader import Provider, SharedObject, forked_after_init
from .._options import Options
from . import Result, like
from . import sizeof as sizeof

# The values of CUPOLA_DRIVER that name a module with an `open_driver()`.
_OTHER_DRIVERS = {"cpu": "cupola.cpu._driver"}

_driver = library("driver")


def open_library() -> Provider:
    wanted = os.environ.get("CUPOLA_DRIVER", "").strip().lower() or "gpu"
    if wanted == "gpu":
        return SharedObject("cuda", "cuDriverGetVersion", parts=1)
    if wanted not in _OTHER_DRIVERS:
        raise ValueError(
            f"CUPOLA_DRIVER is {wanted!r}; set it to gpu or {', '.join(_OTHER_DRIVERS)}, or unset it"
        )
    provider: Provider = importlib.import_module(_OTHER_DRIVERS[wanted]).open_driver()
    return provider


def failure(function: str, number: int, first_argument: object) -> CUDAError:
    status = _driver.status().cls(number)
    message = f"{function} failed with {status.name}"
    if text := _driver.raw("cuGetErrorString")(status)[1]:
        message += f": {text.decode(errors='replace')}"
    if status.name == "CUDA_ERROR_NOT_INITIALIZED" and forked_after_init():
        message += "; CUDA does not survive a fork, so start child processes with 'spawn'"
    kind = CUDAOutOfMemoryError if status.name == "CUDA_ERROR_OUT_OF_MEMORY" else CUDAError
    return failed(kind(message), function, status)


def cuCtxCreate(*args: Any, **keywords: Any) -> Result:
    """cuCtxCreate([ctxCreateParams,] flags, dev) -> status, pctx

    CUDA 13 added the first argument. Both forms work on both lines.
    """
    raw = _driver.raw("cuCtxCreate")
    has_params = len(args) + len(keywords) > 2 or "ctxCreateParams" in keywords
    if has_params != (len(raw.__signature__.parameters) == 3):
        raw, args = (_driver.raw("cuCtxCreate_v4"), args) if has_params else (raw, (None, *args))
    result: Result = raw(*args, **keywords)
    return result


def cuPointerGetAttributes(numAttributes: int, attributes: Sequence[int], ptr: Any) -> Result:
    """cuPointerGetAttributes(numAttributes, attributes, ptr) -> status, data"""
    known = _pointer_attributes()
    wanted = list(attributes)[:numAttributes]
    if unknown := [attribute for attribute in wanted if attribute not in known]:
        raise ValueError(f"cuPointerGetAttributes(): no type of value is known for {unknown[0]!r}")
    cells = [(ctypes.c_uint64 * (known[attribute].size // 8 + 1))() for attribute in wanted]
    addresses = [ctypes.addressof(cell) for cell in cells]
    (status,) = _driver.raw("cuPointerGetAttributes")(numAttributes, wanted, addresses, ptr)
    return status, None if status else [known[a].read(at) for a, at in zip(wanted, addresses, strict=True)]


@functools.cache
def _pointer_attributes() -> dict[int, Any]:
    return _driver.types.values("CUpointer_attribute")


def cuModuleLoadDataEx(image: Any, numOptions: int, options: Any, optionValues: Any) -> Result:
    """cuModuleLoadDataEx(image, numOptions, options, optionValues) -> status, module"""
    with Options("CUjit_option", numOptions, options, optionValues) as values:
        result: Result = _driver.raw("cuModuleLoadDataEx")(image, numOptions, options, values)
    return result


def _library_loader(name: str) -> Callable[..., Result]:
    raw = _driver.raw(name)
    signature = raw.__signature__

    def load(*args: Any, **keywords: Any) -> Result:
        code, jit, jit_values, jit_count, own, own_values, own_count = signature.bind(*args, **keywords).args
        with (
            Options("CUjit_option", jit_count, jit, jit_values) as jit_slots,
            Options("CUlibraryOption", own_count, own, own_values) as own_slots,
        ):
            result: Result = raw(code, jit, jit_slots, jit_count, own, own_slots, own_count)
        return result

    return like(raw, load)


cuLibraryLoadData = _library_loader("cuLibraryLoadData")
cuLibraryLoadFromFile = _library_loader("cuLibraryLoadFromFile")
