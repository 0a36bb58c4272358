"""Stream-ordered pools. Memory is never reused, so that a kernel that touches freed memory is caught."""

import os
import struct
import threading
from typing import Any

from ...bindings import driver
from . import memory, pages, state
from .devices import MEMORY_BYTES
from .dispatch import enum, implements
from .pages import PAGE, File
from .state import Device, Object, Refusal, lookup, require
from .streams import context_of

_READ_WRITE = 3
_PINNED, _MANAGED = 1, 2  # CUmemAllocationType
_DEVICE, _HOST, _NUMA = 1, 2, 3  # CUmemLocationType
_POSIX_FD = 1
_EXPORT = struct.Struct("Qq48x")  # the pool's inode, and the offset of the buffer's record
_SETTINGS = (
    "REUSE_FOLLOW_EVENT_DEPENDENCIES",
    "REUSE_ALLOW_OPPORTUNISTIC",
    "REUSE_ALLOW_INTERNAL_DEPENDENCIES",
)


class Pool(Object):
    """`kind` is that of its blocks. A pool that can be shared keeps them in a file."""

    def __init__(self, device: Device, kind: str = "device", limit: int = 0) -> None:
        super().__init__()
        self.device, self.kind, self.limit = device, kind, limit or MEMORY_BYTES
        self.open_to = {device.ordinal} if kind == "device" else set()
        self.file: File | None = None
        self.end = PAGE  # of the file
        self.is_imported = False
        self.imports: dict[int, int] = {}  # addresses, by their offsets in the file
        self.used = self.most_used = 0
        self.settings = {"RELEASE_THRESHOLD": 0, **dict.fromkeys(_SETTINGS, 1)}

    def require_room(self, size: int) -> None:
        room = self.limit - self.used
        require(
            size <= room, f"{size} bytes were asked for, and the pool has room for {room}", "OUT_OF_MEMORY"
        )

    def count(self, size: int) -> None:
        self.require_room(size)
        self.used += size
        self.most_used = max(self.most_used, self.used)


class SharedBlock(memory.Block):
    """Part of a pool's file: a page with its record, and then the memory."""

    def __init__(self, pool: Pool, file: File, offset: int, size: int) -> None:
        memory.require_room(size, pool.device if pool.kind == "device" else None)
        self.file, self.offset, self.imports = file, offset, pool.imports
        super().__init__(pool.kind, size, pool.device, None, pool, at=file.map(offset, PAGE + size) + PAGE)

    def destroy(self) -> None:
        super().destroy()
        if self.imports.pop(self.offset, None) is None:
            pages.give_back(self.address - PAGE, PAGE + self.size)
        pages.unmap(self.address - PAGE, PAGE + self.size)
        del self.file


_located: dict[tuple[str, int, int], Pool] = {}  # the default pools that are not a device's
_lock = threading.RLock()


def _pool(handle: int) -> Pool:
    return lookup(handle, Pool, "INVALID_VALUE")


def _own_pool(handle: int) -> Pool:
    pool = _pool(handle)
    require(not pool.is_imported, "the pool belongs to another process", "NOT_PERMITTED")
    return pool


def _home(location: Any, allocation: int) -> tuple[Device, str]:
    """The device and the kind of a pool's blocks."""
    require(allocation in (_PINNED, _MANAGED), "the allocation type is not set")
    is_known = location.type in (_DEVICE, _HOST) or (location.type, location.id) == (_NUMA, 0)
    require(is_known or (allocation == _MANAGED and not location.type), "there is no such location")
    require(location.type != _DEVICE or 0 <= location.id < len(state.devices), "there is no such device")
    kind = "managed" if allocation == _MANAGED else "device" if location.type == _DEVICE else "pinned"
    return state.device(location.id if location.type == _DEVICE else 0), kind


def _attribute(key: int) -> str:
    return str(enum("CUmemPool_attribute")(key).name.removeprefix("CU_MEMPOOL_ATTR_"))


@implements()
def cuDeviceGetDefaultMemPool(ordinal: int) -> int:
    device = state.device(ordinal)
    with _lock:
        device.default_pool = device.default_pool or Pool(device)
    return int(device.default_pool.handle)


@implements()
def cuDeviceGetMemPool(ordinal: int) -> int:
    chosen = state.device(ordinal).pool
    return chosen.handle if chosen and chosen.handle in state.objects else cuDeviceGetDefaultMemPool(ordinal)


@implements()
def cuDeviceSetMemPool(ordinal: int, handle: int) -> None:
    device, pool = state.device(ordinal), _pool(handle)
    require(pool.device is device and pool.kind == "device", "the pool is not on that device")
    device.pool = pool


@implements()
def cuMemGetDefaultMemPool(location: Any, allocation: int) -> int:
    require(location is not None, "the location is null")
    device, kind = _home(location, allocation)
    if kind == "device":
        return cuDeviceGetDefaultMemPool(device.ordinal)
    with _lock:
        if (key := (kind, int(location.type), device.ordinal)) not in _located:
            _located[key] = Pool(device, kind)
        return _located[key].handle


@implements()
def cuMemGetMemPool(location: Any, allocation: int) -> int:
    pool = _pool(cuMemGetDefaultMemPool(location, allocation))
    return cuDeviceGetMemPool(pool.device.ordinal) if pool.kind == "device" else pool.handle


@implements()
def cuMemPoolCreate(properties: Any) -> int:
    require(properties is not None, "the properties are null")
    device, kind = _home(properties.location, properties.allocType)
    file = None
    if properties.handleTypes:
        require(properties.handleTypes == _POSIX_FD, "pools are shared by file descriptor", "NOT_SUPPORTED")
        require(kind != "managed" and properties.location.type != _HOST, "such a pool cannot be shared")
        file = File.create(b"pool", kind == "device", device.ordinal, 0)
    pool = Pool(device, kind, properties.maxSize)
    pool.file = file
    return pool.handle


@implements()
def cuMemPoolDestroy(handle: int) -> None:
    pool = _pool(handle)
    require(pool not in (pool.device.default_pool, *_located.values()), "a default pool cannot be destroyed")
    pool.destroy()
    pool.file = None


@implements()
def cuMemPoolTrimTo(handle: int, keep: int) -> None:
    _own_pool(handle)


@implements()
def cuMemPoolGetAttribute(handle: int, key: int) -> int:
    pool, name = _own_pool(handle), _attribute(key)
    if name.endswith(("_MEM_CURRENT", "_MEM_HIGH")):
        return pool.most_used if name.endswith("HIGH") else pool.used
    require(name in pool.settings, f"the CPU device's pools have no {name}", "NOT_SUPPORTED")
    return pool.settings[name]


@implements()
def cuMemPoolSetAttribute(handle: int, key: int, value: Any) -> None:
    pool, name = _own_pool(handle), _attribute(key)
    if name.endswith("_MEM_HIGH") and int(value) == 0:
        pool.most_used = pool.used
    else:
        require(name in pool.settings, f"{name} cannot be set to {int(value)}")
        pool.settings[name] = int(value)


@implements()
def cuMemPoolSetAccess(handle: int, grants: list[Any], count: int) -> None:
    pool = _pool(handle)
    for grant in grants:
        device = state.device(grant.location.id)
        require(
            grant.flags or pool.kind != "device" or device is not pool.device,
            "that is the pool's own device",
            "INVALID_DEVICE",
        )
        (pool.open_to.add if grant.flags else pool.open_to.discard)(device.ordinal)
    memory.update_access()


@implements()
def cuMemPoolGetAccess(handle: int, location: Any) -> int:
    require(location is not None, "the location is null")
    return _READ_WRITE if location.id in _pool(handle).open_to else 0


@implements()
def cuMemAllocFromPoolAsync(size: int, handle: int, stream: int) -> int:
    context_of(stream)
    pool = _own_pool(handle)
    pool.require_room(size)
    if not size:
        return 0
    if pool.file is None:
        return memory.Block(pool.kind, size, pool.device, None, pool).address
    with _lock:
        offset = pool.end
        pool.end += PAGE + size + -size % PAGE
        pool.file.extend(pool.end)
    pool.file.write(offset, b"buffer", size, 0, 0)
    return SharedBlock(pool, pool.file, offset, size).address


@implements()
def cuMemAllocAsync(size: int, stream: int) -> int:
    return cuMemAllocFromPoolAsync(size, cuDeviceGetMemPool(context_of(stream).device.ordinal), stream)


@implements()
def cuMemFreeAsync(address: int, stream: int) -> None:
    context_of(stream)
    block = memory.block_at(address)
    memory.free(address, block.kind if block and block.pool else "device")


def _file(pool: Pool) -> File:
    if pool.file is None:
        raise Refusal("INVALID_VALUE", "the pool was not made to be shared")
    return pool.file


@implements()
def cuMemPoolExportToShareableHandle(handle: int, handle_type: int, flags: int) -> int:
    require(handle_type == _POSIX_FD, "pools are shared by file descriptor")
    return os.dup(_file(_own_pool(handle)).fd)


@implements()
def cuMemPoolImportFromShareableHandle(fd: int, handle_type: int, flags: int) -> int:
    require(handle_type == _POSIX_FD, "pools are shared by file descriptor")
    file, (on_device, ordinal, _) = File.receive(fd, b"pool")
    pool = Pool(state.device(ordinal), "device" if on_device else "pinned")
    pool.file, pool.is_imported = file, True
    return pool.handle


@implements()
def cuMemPoolExportPointer(address: int) -> Any:
    block = memory.block_at(address)
    if not isinstance(block, SharedBlock) or block.address != address:
        raise Refusal("INVALID_VALUE", f"{address:#x} is not the start of a shareable pool's allocation")
    exported = driver.CUmemPoolPtrExportData()
    exported.reserved = _EXPORT.pack(os.fstat(block.file.fd).st_ino, block.offset)
    return exported


@implements()
def cuMemPoolImportPointer(handle: int, exported: Any) -> int:
    pool = _pool(handle)
    require(pool.is_imported and exported is not None, "the pool was not imported, or the data is null")
    file, (inode, offset) = _file(pool), _EXPORT.unpack(bytes(exported))
    require(inode == os.fstat(file.fd).st_ino and offset % PAGE == 0, "the buffer is not from this pool")
    size = file.read(offset, b"buffer")[0]
    with _lock:  # as on a GPU, importing twice gives one mapping, which the first free removes
        if offset not in pool.imports:
            pool.imports[offset] = SharedBlock(pool, file, offset, size).address
        return pool.imports[offset]
