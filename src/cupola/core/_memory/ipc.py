"""Sharing pools and their buffers with other processes. What arrives is checked before it is used."""

from __future__ import annotations

import threading
import weakref
import zlib
from multiprocessing import reduction
from typing import Any
from uuid import UUID, uuid4

from ...bindings.checked import CUDAError
from .._base import backrefs
from .._base.driver import driver, entered
from .._base.ownership import Made, using
from .._streams.context import context_for
from .._streams.event import Event
from .._streams.stream import LEGACY_DEFAULT_STREAM, Stream
from .arguments import as_size
from .buffer import ANY_DEVICE, Buffer
from .capture import beside_captures
from .ipc_handle import IPCAllocationHandle, duplicate
from .location import locate
from .pool import POSIX_FD, ShareablePool
from .resource import MemoryResource

_PAYLOAD_BYTES = 64

_registry: weakref.WeakValueDictionary[UUID, ShareablePool] = weakref.WeakValueDictionary()
_mappings: weakref.WeakValueDictionary[tuple[int, bytes], _Mapping] = weakref.WeakValueDictionary()
_lock = threading.RLock()


# ---- pools ----


def export_pool(pool: ShareablePool) -> None:
    fd = driver.cuMemPoolExportToShareableHandle(pool._address, POSIX_FD, 0)
    pool._shared = IPCAllocationHandle._adopt(int(fd), uuid4())
    reduction.register(type(pool), _send_pool)


def import_pool(pool: ShareablePool, given: int | IPCAllocationHandle, device: int) -> None:
    handle = duplicate(given)
    with entered(context_for(device)), beside_captures():
        pool._adopt(driver.cuMemPoolImportFromShareableHandle(int(handle), POSIX_FD, 0), device, owned=True)
    pool._shared = handle
    reduction.register(type(pool), _send_pool)
    if handle.uuid is not None:
        register(pool, handle.uuid)


def _find(uuid: UUID | None) -> ShareablePool | None:
    found = None if uuid is None else _registry.get(uuid)
    return None if found is None or found.is_closed else found


def registered(uuid: UUID) -> ShareablePool:
    if (found := _find(uuid)) is None:
        raise RuntimeError(
            f"the pool {uuid} was not found in this process; send it through multiprocessing, or register() "
            "a mapping of it, and keep a reference to it"
        )
    return found


def register(pool: ShareablePool, uuid: UUID) -> ShareablePool:
    handle = pool.allocation_handle
    if not isinstance(uuid, UUID):
        raise TypeError(f"a pool is registered by a UUID, not {type(uuid).__name__}")
    with _lock:
        if found := _find(uuid):
            return found
        if handle.uuid not in (None, uuid):
            raise ValueError(f"this pool is {handle.uuid}, so it cannot be registered as {uuid}")
        handle._uuid, _registry[uuid] = uuid, pool
    return pool


def _send_pool(pool: ShareablePool) -> tuple[Any, ...]:
    where = () if pool._device == ANY_DEVICE else (backrefs.device(pool._device),)  # pickled by its UUID
    return _receive_pool, (type(pool), pool.allocation_handle, *where)


def _receive_pool(cls: Any, handle: IPCAllocationHandle, *where: Any) -> ShareablePool:
    with _lock, handle:
        return _find(handle.uuid) or cls.from_allocation_handle(*where, handle)


# ---- buffers ----


class IPCBufferDescriptor(Made):
    """Names a buffer to another process, for as long as the buffer lives."""

    _made_by = "Buffer.ipc_descriptor"
    _size: int

    @property
    def size(self) -> int:
        """The buffer's size in bytes."""
        return self._size


class _PoolDescriptor(IPCBufferDescriptor):
    """The payload is the driver's, which trusts it: a damaged one can crash the process."""

    _payload: bytes

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, _PoolDescriptor) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._payload)

    def __reduce__(self) -> tuple[Any, ...]:  # type: ignore[override]
        return _receive_descriptor, (self._payload, zlib.crc32(self._payload), self._size)


def _receive_descriptor(payload: bytes, checksum: int, size: int) -> _PoolDescriptor:
    if not isinstance(payload, bytes) or len(payload) != _PAYLOAD_BYTES or zlib.crc32(payload) != checksum:
        raise ValueError("this IPC descriptor was damaged on its way")
    return _describe(payload, size)


def _describe(payload: bytes, size: int) -> _PoolDescriptor:
    made = object.__new__(_PoolDescriptor)
    made._payload, made._size = payload, as_size(size, "an IPC descriptor's size")
    return made


def export_buffer(pool: ShareablePool, buffer: Buffer) -> IPCBufferDescriptor:
    if not pool.is_ipc_enabled:
        raise pool._not_shareable()
    if isinstance(buffer, ImportedBuffer):
        return buffer._descriptor
    if not buffer._size:
        return _describe(bytes(_PAYLOAD_BYTES), 0)
    return _describe(bytes(driver.cuMemPoolExportPointer(buffer._address)), buffer._size)


class _Mapping:
    """Another process's buffer in this one. The driver maps it once and counts no users, so this does."""

    def __init__(self) -> None:
        self.address = self.size = self.users = 0
        self._left: list[Event] = []  # where earlier users finished with it

    def enter(self, pool: ShareablePool, descriptor: _PoolDescriptor) -> None:
        """Counts a user even if it raises."""
        with _lock:
            self.users += 1
            if descriptor.size and not self.address:
                data = driver.CUmemPoolPtrExportData()
                data.reserved = descriptor._payload
                self.address = int(driver.cuMemPoolImportPointer(pool._address, data))
                start, size = driver.cuMemGetAddressRange(self.address)
                self.size = int(start) + size - self.address
        if descriptor.size > self.size:
            raise ValueError(f"the descriptor says {descriptor.size} bytes, but the memory has {self.size}")

    def leave(self, pool: ShareablePool, stream: Stream) -> None:
        with _lock:
            self._left = [*(event for event in self._left if not event.is_done), stream.record()]
            self.users -= 1
            if not self.users and self.address:
                address, self.address = self.address, 0
                for event in self._left:
                    stream.wait(event)
                pool.deallocate(address, self.size, stream=stream)


class ImportedBuffer(Buffer):
    """Its owner is the pool, whose closing would unmap it."""

    __slots__ = ("_descriptor", "_mapping")
    _descriptor: _PoolDescriptor
    _mapping: _Mapping

    def _is_imported(self) -> bool:
        return True

    def _deallocate(self) -> None:
        with entered(self._context):
            self._mapping.leave(self._memory_resource, self._stream())


def _never_destroy(pool: ShareablePool) -> None:
    """Destroying a mapped pool that has had pinned memory leaves its addresses mapped in driver 580. A later
    pool or graph that gets them then fails, with "out of memory" or "already mapped"."""
    pool._hold()


def import_buffer(pool: ShareablePool, descriptor: Any, stream: Stream) -> Buffer:
    if not pool.is_ipc_enabled:
        raise pool._not_shareable()
    if not isinstance(descriptor, _PoolDescriptor):
        raise TypeError(f"a pool imports the descriptor of a pool's buffer, not {type(descriptor).__name__}")
    if not pool.is_mapped:
        raise CUDAError("this pool is the one that exports; import with one from from_allocation_handle()")
    with using(stream), using(pool), beside_captures():
        with _lock:
            mapping = _mappings.setdefault((pool._address, descriptor._payload), _Mapping())
        try:
            mapping.enter(pool, descriptor)
            home = locate(mapping.address).device_id if descriptor.size else pool._device
            if home == ANY_DEVICE and descriptor.size:
                _never_destroy(pool)
            if (home == ANY_DEVICE) != pool.is_host_accessible:
                kind = "pinned" if home == ANY_DEVICE else "device"
                raise ValueError(f"this is {kind} memory, but its pool was mapped as a {type(pool).__name__}")
            buffer = ImportedBuffer._adopt(mapping.address, descriptor.size, pool, pool, stream)
        except BaseException:
            mapping.leave(pool, stream)
            raise
        buffer._descriptor, buffer._mapping, buffer._device = descriptor, mapping, home
    return buffer


def receive_buffer(resource: MemoryResource, descriptor: IPCBufferDescriptor) -> Buffer:
    """Unpickles a buffer, which a new process does before it can choose a device."""
    with entered(context_for(resource.device_id)):
        return Buffer.from_ipc_descriptor(resource, descriptor, stream=LEGACY_DEFAULT_STREAM)
