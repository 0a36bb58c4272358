"""The calls that can be captured, and the work that each becomes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ....bindings import driver
from ..launches import READERS
from ..state import require
from ..streams import context_of
from .allocations import AllocateWork, FreeWork
from .work import CopyWork, FillWork, HostWork, KernelWork, Work

_HOST, _DEVICE, _UNIFIED = 1, 2, 4  # CUmemorytype


def _copy(target_type: int, source_type: int, target: int, source: int, size: int, stream: int) -> Work:
    copy = driver.CUDA_MEMCPY3D()
    for side, kind, address in ("dst", target_type, target), ("src", source_type, source):
        setattr(copy, f"{side}MemoryType", kind)
        setattr(copy, f"{side}{'Host' if kind == _HOST else 'Device'}", address)
    copy.WidthInBytes, copy.Height, copy.Depth = size, 1, 1
    return _copy_rows(copy, stream)


def _copy_rows(given: Any, stream: int) -> Work:
    require(given is not None, "the description is null")
    copy = driver.CUDA_MEMCPY3D()
    copy.Depth = 1
    for name in dir(given):
        if name.startswith(("src", "dst", "Width", "Height", "Depth")):
            setattr(copy, name, getattr(given, name))
    return CopyWork(copy, context_of(stream))


def _fill_rows(size: int, address: int, pitch: int, value: int, width: int, height: int, stream: int) -> Work:
    fill = driver.CUDA_MEMSET_NODE_PARAMS()
    fill.dst, fill.pitch, fill.value = address, pitch, value
    fill.elementSize, fill.width, fill.height = size, width, height
    return FillWork(fill, context_of(stream))


def _fill(size: int, address: int, value: int, count: int, stream: int) -> Work:
    return _fill_rows(size, address, 0, value, count, 1, stream)


def _kernel(read: Callable[..., Any], *arguments: Any) -> Work:
    return KernelWork(read(*arguments))


def _allocate(size: int, *rest: int) -> Work:
    return AllocateWork(size, context_of(rest[-1]).device)


# Each takes the inputs of its function.
RECORDERS: dict[str, Callable[..., Work]] = {
    **{name: partial(_kernel, read) for name, read in READERS.items()},
    "cuMemcpyAsync": partial(_copy, _UNIFIED, _UNIFIED),
    "cuMemcpyHtoDAsync": partial(_copy, _DEVICE, _HOST),
    "cuMemcpyDtoHAsync": partial(_copy, _HOST, _DEVICE),
    "cuMemcpyDtoDAsync": partial(_copy, _DEVICE, _DEVICE),
    "cuMemcpy2DAsync": _copy_rows,
    "cuMemcpy3DAsync": _copy_rows,
    **{f"cuMemsetD{8 * size}Async": partial(_fill, size) for size in (1, 2, 4)},
    **{f"cuMemsetD2D{8 * size}Async": partial(_fill_rows, size) for size in (1, 2, 4)},
    "cuLaunchHostFunc": lambda stream, function, data: HostWork(function, data),
    "cuLaunchHostFunc_v2": lambda stream, function, data, mode: HostWork(function, data),
    "cuMemAllocAsync": _allocate,
    "cuMemAllocFromPoolAsync": _allocate,
    "cuMemFreeAsync": lambda address, stream: FreeWork(address),
}
