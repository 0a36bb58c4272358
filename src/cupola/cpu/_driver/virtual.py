"""Virtual memory: reserved addresses, physical chunks, and the mappings between them."""

import os
import weakref
from typing import Any

from ...bindings import driver
from . import memory, pages, state
from .devices import ATTRIBUTES
from .dispatch import implements
from .pages import PAGE, File
from .state import Device, Object, Refusal, lookup, require

_GRANULARITY = 2 << 20
_PINNED = _POSIX_FD = _DEVICE = 1
_HOST, _NUMA = 2, 3
_TAG = b"chunk"

_reservations: dict[int, int] = {}  # their sizes, by address

ATTRIBUTES.update(
    VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED=1,  # the first name of VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
    VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED=1,
    HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED=1,
    HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED=1,
    HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED=1,
    MEMPOOL_SUPPORTED_HANDLE_TYPES=_POSIX_FD,
)


class Pages:
    """Physical memory, which lasts as long as a handle or a mapping refers to it."""

    def __init__(self, file: File, size: int, kind: int, number: int, handle_types: int) -> None:
        self.file, self.size, self.kind, self.number, self.handle_types = (
            file,
            size,
            kind,
            number,
            handle_types,
        )
        self.device = state.device(number if kind == _DEVICE else 0)


class Chunk(Object):
    def __init__(self, physical: Pages) -> None:
        super().__init__()
        self.physical = physical


class Mapping(memory.Block):
    def __init__(self, address: int, size: int, physical: Pages) -> None:
        self.physical: Pages | None = physical
        self.access: dict[int, int] = {}  # CUmemAccess_flags by ordinal, with -1 for the host
        kind = "virtual" if physical.kind == _DEVICE else "host virtual"
        super().__init__(kind, size, physical.device, None, at=address)

    def is_open_to(self, device: Device) -> bool:
        return bool(self.access.get(device.ordinal))

    def destroy(self) -> None:
        super().destroy()
        pages.vacate(self.address, self.size)
        self.physical = None


def _require_whole(**numbers: int) -> None:
    for name, number in numbers.items():
        require(number and number % _GRANULARITY == 0, f"the {name} must be a multiple of {_GRANULARITY}")


def _count(device: Device, size: int) -> None:
    device.used += size


@implements()
def cuMemGetAllocationGranularity(properties: Any, option: int) -> int:
    require(properties is not None and option in (0, 1), "the properties or the option are wrong")
    return _GRANULARITY


@implements()
def cuMemAddressReserve(size: int, alignment: int, hint: int, flags: int) -> int:
    _require_whole(size=size)
    require(not alignment & (alignment - 1) and not flags, "the alignment or the flags are wrong")
    address = pages.reserve(size, max(alignment, _GRANULARITY), hint)
    _reservations[address] = size
    return address


@implements()
def cuMemAddressFree(address: int, size: int) -> None:
    require(_reservations.get(address) == size, f"{size} bytes at {address:#x} are not one reservation")
    require(not _is_mapped(address, size), "a part of the range is still mapped")
    pages.unmap(address, _reservations.pop(address))


def _is_mapped(address: int, size: int) -> bool:
    return any(map(memory.block_at, range(address, address + size, _GRANULARITY)))


@implements()
def cuMemCreate(size: int, properties: Any, flags: int) -> int:
    _require_whole(size=size)
    require(properties is not None and properties.type == _PINNED and not flags, "the type must be pinned")
    kind, number = int(properties.location.type), properties.location.id
    require(kind in (_DEVICE, _HOST) or (kind, number) == (_NUMA, 0), "there is no such location")
    handle_types = int(properties.requestedHandleTypes)
    require(handle_types in (0, _POSIX_FD), "the CPU device exports only file descriptors", "NOT_SUPPORTED")
    device = state.device(number if kind == _DEVICE else 0)
    memory.require_room(size, device if kind == _DEVICE else None)
    physical = Pages(File.create(_TAG, size, kind, number), size, kind, number, handle_types)
    physical.file.extend(PAGE + size)
    if kind == _DEVICE:
        _count(device, size)
        weakref.finalize(physical, _count, device, -size)
    return Chunk(physical).handle


@implements()
def cuMemRelease(handle: int) -> None:
    lookup(handle, Chunk, "INVALID_VALUE").destroy()


@implements()
def cuMemMap(address: int, size: int, offset: int, handle: int, flags: int) -> None:
    physical = lookup(handle, Chunk, "INVALID_VALUE").physical
    _require_whole(address=address, size=size)
    require(
        not offset and size == physical.size, f"all {physical.size} bytes must be mapped", "NOT_SUPPORTED"
    )
    is_reserved = any(0 <= address - start <= room - size for start, room in _reservations.copy().items())
    require(is_reserved and not _is_mapped(address, size), "the range is not reserved, or is already mapped")
    Mapping(physical.file.map(PAGE, size, address), size, physical)


def _mappings(address: int, size: int) -> list[Mapping]:
    found, end = [], address + size
    while address < end:
        block = memory.block_at(address)
        if not isinstance(block, Mapping) or block.address != address:
            raise Refusal("INVALID_VALUE", f"no mapping starts at {address:#x}")
        found.append(block)
        address += block.size
    require(found and address == end, "the range must cover whole mappings")
    return found


@implements()
def cuMemUnmap(address: int, size: int) -> None:
    for mapping in _mappings(address, size):
        mapping.destroy()


def _accessor(location: Any) -> int:
    return state.device(location.id).ordinal if location.type == _DEVICE else -1


@implements()
def cuMemSetAccess(address: int, size: int, grants: list[Any], count: int) -> None:
    require(grants, "no access is described")
    access = {_accessor(grant.location): int(grant.flags) for grant in grants}
    for mapping in _mappings(address, size):
        mapping.access.update(access)
        mapping.update_access()


@implements()
def cuMemGetAccess(location: Any, address: int) -> int:
    block = memory.block_at(address)
    if location is None or not isinstance(block, Mapping):
        raise Refusal("INVALID_VALUE", f"{address:#x} is not mapped virtual memory")
    return block.access.get(_accessor(location), 0)


@implements()
def cuMemExportToShareableHandle(handle: int, handle_type: int, flags: int) -> int:
    physical = lookup(handle, Chunk, "INVALID_VALUE").physical
    require(
        handle_type and handle_type == physical.handle_types, "the memory was not made with that handle type"
    )
    return os.dup(physical.file.fd)


@implements()
def cuMemImportFromShareableHandle(fd: int, handle_type: int) -> int:
    require(handle_type == _POSIX_FD, "the CPU device imports only file descriptors", "NOT_SUPPORTED")
    file, (size, kind, number) = File.receive(fd, _TAG)
    return Chunk(Pages(file, size, kind, number, 0)).handle


@implements()
def cuMemGetAllocationPropertiesFromHandle(handle: int) -> Any:
    physical, properties = lookup(handle, Chunk, "INVALID_VALUE").physical, driver.CUmemAllocationProp()
    properties.type, properties.requestedHandleTypes = _PINNED, physical.handle_types
    properties.location.type, properties.location.id = physical.kind, physical.number
    return properties
