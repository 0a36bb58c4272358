"""Advice on managed memory. The memory never moves here, so advice is only checked and remembered."""

import ctypes
from typing import Any

import numpy as np

from . import memory, state
from .copies import require_batchable
from .dispatch import enum, implements
from .pages import PAGE
from .state import Refusal, require
from .streams import context_of

Place = tuple[int, int]  # a CUmemLocationType and an id
_DEVICE, _HOST, _NUMA, _NUMA_CURRENT = 1, 2, 3, 4
_THE_HOST: Place = _HOST, -1
_NOWHERE: Place = 0, -2
_DISCARDED = 0xCD  # as uninitialized shared memory, so that reading it shows


def _place(location: Any) -> Place:
    """From a CUmemLocation, or from CUDA 12's ordinal."""
    if isinstance(location, int):
        return _THE_HOST if location == -1 else (_DEVICE, state.device(location).ordinal)
    if location.type == _DEVICE:
        return _DEVICE, state.device(location.id).ordinal
    require(location.type in (_HOST, _NUMA, _NUMA_CURRENT), f"{location.type.name} is not a location")
    require(location.type != _NUMA or location.id == 0, "the CPU device has only NUMA node 0")
    return _THE_HOST if location.type == _HOST else (_NUMA, 0)


def _pages(address: int, size: int, what: object) -> Any:
    """What is remembered under `what`, as a row of two numbers for each page of the range."""
    found, block = memory.find(address), memory.block_at(address)
    if found is None or not found[0].kind.startswith("managed"):
        raise Refusal("INVALID_VALUE", f"{address:#x} is not managed: it is {memory.describe(address)}")
    offset = address - found[0].address
    require(0 < size <= found[0].size - offset, f"{size} bytes at {address:#x} are not within the {found[0]}")
    notes = block.advice if block else {}  # a module's variable remembers nothing
    if what not in notes:
        notes[what] = np.full((-(-found[0].size // PAGE), 2), _NOWHERE, np.int8)
    return notes[what][offset // PAGE : -(-(offset + size) // PAGE)]


def _common(address: int, size: int, what: object) -> Place:
    rows = _pages(address, size, what)
    return (int(rows[0, 0]), int(rows[0, 1])) if (rows == rows[0]).all() else _NOWHERE


@implements("cuMemAdvise", "cuMemAdvise_v2")
def advise(address: int, size: int, advice: int, location: Any) -> None:
    require(advice in enum("CUmem_advise"), f"there is no advice {advice}")
    verb, _, what = enum("CUmem_advise")(advice).name.removeprefix("CU_MEM_ADVISE_").partition("_")
    has_place = what == "ACCESSED_BY" or (verb, what) == ("SET", "PREFERRED_LOCATION")
    place = _place(location) if has_place else _THE_HOST
    require(what != "ACCESSED_BY" or place[0] != _NUMA, "a NUMA node cannot be an accessor")
    _pages(address, size, place if what == "ACCESSED_BY" else what)[:] = place if verb == "SET" else _NOWHERE


@implements()
def cuMemRangeGetAttribute(out: int, room: int, key: int, address: int, size: int) -> None:
    require(key in enum("CUmem_range_attribute"), f"there is no range attribute {key}")
    name = enum("CUmem_range_attribute")(key).name.removeprefix("CU_MEM_RANGE_ATTRIBUTE_")
    require(out and room and room % 4 == 0 and (room == 4 or name == "ACCESSED_BY"), "the size is wrong")
    if name == "ACCESSED_BY":
        places = [_THE_HOST, *((_DEVICE, device.ordinal) for device in state.devices)]
        values = [place[1] for place in places if _common(address, size, place) != _NOWHERE]
    else:
        kind, number = _common(address, size, name.removesuffix("_TYPE").removesuffix("_ID"))
        if name == "READ_MOSTLY":
            values = [int(kind != 0)]
        elif name.endswith(("_TYPE", "_ID")):
            values = [kind if name.endswith("_TYPE") else number]
        else:
            values = [-1 if kind == _NUMA else number]
    ctypes.memmove(out, np.array(values + [_NOWHERE[1]] * (room // 4), np.int32).tobytes(), room)


@implements("cuMemPrefetchAsync", "cuMemPrefetchAsync_v2")
def prefetch(address: int, size: int, location: Any, *rest: int) -> None:
    context_of(rest[-1])
    _pages(address, size, "LAST_PREFETCH_LOCATION")[:] = _place(location)


@implements()
def cuMemPrefetchBatchAsync(
    addresses: list[Any], sizes: list[Any], count: int, places: list[Any], starts: list[Any], *rest: int
) -> None:
    require_batchable(rest[-1], count, starts)
    for index, (address, size) in enumerate(zip(addresses, sizes, strict=True)):
        prefetch(int(address), int(size), places[sum(int(start) <= index for start in starts) - 1], rest[-1])


@implements()
def cuMemDiscardBatchAsync(
    addresses: list[Any], sizes: list[Any], count: int, flags: int, stream: int
) -> None:
    require_batchable(stream, count, [0])
    for address, size in zip(map(int, addresses), map(int, sizes), strict=True):
        _pages(address, size, "LAST_PREFETCH_LOCATION")
        ctypes.memset(address, _DISCARDED, size)


@implements()
def cuMemDiscardAndPrefetchBatchAsync(addresses: list[Any], sizes: list[Any], count: int, *rest: Any) -> None:
    cuMemPrefetchBatchAsync(addresses, sizes, count, *rest)
    cuMemDiscardBatchAsync(addresses, sizes, count, 0, rest[-1])
