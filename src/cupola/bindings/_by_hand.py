"""The functions that no argument kind covers, each a few lines over the raw call.

They return `(status, *outputs)`, and the checked form is derived. model/REPORT.md lists them.
"""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

from ._library import Library, library
from ._options import Options

Result = tuple[Any, ...]

_driver = library("driver")
_nvrtc = library("nvrtc")


def function(owner: Library, name: str, checked: bool) -> Callable[..., Any]:
    """The public form of `name` for one of the two faces."""
    plain: Callable[..., Result] = globals().get(name) or _nvrtc_getter(name)
    plain.__module__, plain.__name__, plain.__qualname__ = owner.module, name, name
    if not checked:
        return plain

    @functools.wraps(plain)
    def raising(*args: Any, **keywords: Any) -> Any:
        status, *outputs = plain(*args, **keywords)
        if status:
            raise owner.failure(name, status)
        return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None

    raising.__module__ = owner.module_of(checked)
    return raising


def _nvrtc_getter(name: str) -> Callable[..., Result]:
    """NVRTC writes its whole output into whatever it is given, so the size is checked first."""
    raw = _nvrtc.raw(name)
    signature = raw.__signature__

    def getter(*args: Any, **keywords: Any) -> Result:
        prog, out = signature.bind(*args, **keywords).args
        status, size = _nvrtc.raw(f"{name}Size")(prog)
        if status or not size:
            return (status,)
        if not isinstance(out, int):
            room = memoryview(out).nbytes
            if room < size:
                raise ValueError(f"{name}() writes {size} bytes, but the buffer has {room}; see {name}Size()")
            if room == 1 and type(out) is bytes:
                out = bytearray(1)  # Python shares its one-byte objects, and the output is only a NUL
        result: Result = raw(prog, out)
        return result

    getter.__signature__ = signature  # type: ignore[attr-defined]
    getter.__doc__ = raw.__doc__
    return getter


def nvrtcGetSupportedArchs() -> Result:
    """nvrtcGetSupportedArchs() -> status, supportedArchs"""
    status, count = _nvrtc.raw("nvrtcGetNumSupportedArchs")()
    if status:
        return status, None
    archs = (ctypes.c_int * count)()
    (status,) = _nvrtc.raw("nvrtcGetSupportedArchs")(archs)
    return status, None if status else list(archs)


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

    load.__signature__ = signature  # type: ignore[attr-defined]
    load.__doc__ = raw.__doc__
    return load


cuLibraryLoadData = _library_loader("cuLibraryLoadData")
cuLibraryLoadFromFile = _library_loader("cuLibraryLoadFromFile")
