"""Copies and fills. Each range is checked, so that a bad one is an error rather than a crash."""

import ctypes
import mmap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...bindings._loader import line, per_thread_default_stream
from . import memory
from .dispatch import implements
from .state import Refusal, require
from .streams import context_of

_HOST, _ARRAY = 1, 3  # CUmemorytype
_NONE_FAILED = 2**64 - 1  # for the index that CUDA 12 returns from a batch
_MS_ASYNC = 1
_msync = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)(
    ("msync", ctypes.CDLL(None))
)


def _check(address: int, size: int, may_be_pageable: bool) -> None:
    if found := memory.find(address):
        end = found[0].address + found[0].size
        while end < address + size and "virtual" in found[0].kind and (after := memory.block_at(end)):
            end += after.size  # one buffer may be several mappings
        over = address + size - end
        require(over <= 0, f"{size} bytes at {address:#x} run {over} past the end of the {found[0]}")
        return
    slack = address % mmap.PAGESIZE  # msync fails on pages that are not mapped
    if not may_be_pageable or memory.was_freed(address) or _msync(address - slack, size + slack, _MS_ASYNC):
        raise Refusal("INVALID_VALUE", f"{address:#x} is not usable memory: {memory.describe(address)}")


def _copy(to_host: bool, from_host: bool, target: int, source: int, size: int, stream: int = 0) -> None:
    context_of(stream)
    if size:
        _check(target, size, to_host)
        _check(source, size, from_host)
        ctypes.memmove(target, source, size)


def _fill_rows(
    width: int, address: int, pitch: int, value: int, count: int, rows: int, stream: int = 0
) -> None:
    context_of(stream)
    if count and rows:
        require(
            address % width == 0 and (rows == 1 or pitch % width == 0), f"the range is not aligned to {width}"
        )
        require(rows == 1 or pitch >= count * width, "the pitch is less than the width")
        extent = pitch * (rows - 1) + count * width
        _check(address, extent, may_be_pageable=False)
        raw = (ctypes.c_char * extent).from_address(address)
        np.ndarray(
            (rows, count), f"u{width}", memoryview(raw), strides=(pitch if rows > 1 else extent, width)
        )[:] = value


def _fill(width: int, address: int, value: int, count: int, stream: int = 0) -> None:
    _fill_rows(width, address, 0, value, count, 1, stream)


def _both(name: str, function: Callable[..., None]) -> None:
    implements(name, f"{name}Async")(function)


for _direction, _sides in {
    "": (True, True),
    "HtoD": (False, True),
    "DtoH": (True, False),
    "DtoD": (False, False),
}.items():
    _both(f"cuMemcpy{_direction}", partial(_copy, *_sides))
for _width in (1, 2, 4):
    _both(f"cuMemsetD{8 * _width}", partial(_fill, _width))
    _both(f"cuMemsetD2D{8 * _width}", partial(_fill_rows, _width))


@implements("cuMemcpyPeer", "cuMemcpyPeerAsync")
def copy_peer(
    target: int, target_context: int, source: int, source_context: int, size: int, stream: int = 0
) -> None:
    _copy(False, False, target, source, size, stream)


def require_batchable(stream: int, count: int, starts: list[Any]) -> None:
    """`starts` has the index of the first item that each attribute applies to."""
    context_of(stream)
    require(
        stream > 1 or (not stream and per_thread_default_stream()), "a batch cannot use the legacy stream"
    )
    numbers = [*map(int, starts), count]
    require(
        count and numbers[0] == 0 and numbers == sorted(set(numbers)), "the count or the indices are wrong"
    )


@implements()
def cuMemcpyBatchAsync(
    targets: list[Any], sources: list[Any], sizes: list[Any], count: int, hints: list[Any], *rest: Any
) -> Any:
    require_batchable(rest[-1], count, rest[0])
    require(all(hint.srcAccessOrder for hint in hints), "a srcAccessOrder is not set")
    for target, source, size in zip(targets, sources, sizes, strict=True):
        _copy(True, True, int(target), int(source), int(size), rest[-1])
    return _NONE_FAILED if line() == 12 else None


def _rows(copy: Any, side: str) -> list[int]:
    """The address of each row on one side of a CUDA_MEMCPY2D or CUDA_MEMCPY3D."""

    def field(name: str) -> int:
        return int(getattr(copy, side + name, 0))

    kind, pitch, depth = field("MemoryType"), field("Pitch"), getattr(copy, "Depth", 1)
    require(kind, f"{side}MemoryType is not set")
    require(kind != _ARRAY, "the CPU device has no CUDA arrays", "NOT_SUPPORTED")
    require(copy.Height * depth == 1 or pitch >= copy.WidthInBytes, f"{side}Pitch is less than the width")
    layer = pitch * field("Height")
    first = (
        field("Host" if kind == _HOST else "Device")
        + field("XInBytes")
        + field("Y") * pitch
        + field("Z") * layer
    )
    _check(first, (depth - 1) * layer + (copy.Height - 1) * pitch + copy.WidthInBytes, kind != 2)
    return [first + z * layer + y * pitch for z in range(depth) for y in range(copy.Height)]


@implements("cuMemcpy2D", "cuMemcpy2DAsync", "cuMemcpy2DUnaligned", "cuMemcpy3D", "cuMemcpy3DAsync")
def copy_rows(copy: Any, stream: int = 0) -> None:
    context_of(stream)
    require(copy is not None, "the description is null")
    if copy.WidthInBytes and copy.Height and getattr(copy, "Depth", 1):
        for target, source in zip(_rows(copy, "dst"), _rows(copy, "src"), strict=True):
            ctypes.memmove(target, source, copy.WidthInBytes)
