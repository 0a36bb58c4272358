"""Sharing pools and their buffers with other processes. What arrives from one is checked before it is used."""

from __future__ import annotations

import operator
import os
import threading
import weakref
from multiprocessing import context, reduction
from typing import Any, NoReturn, Self
from uuid import UUID, uuid4

from .._base import backrefs
from .._base.driver import current_context, driver, entered, initialize, primary_context
from .._base.ownership import Made, using
from .._streams.context import device_of
from .._streams.stream import LEGACY_DEFAULT_STREAM, Stream
from .arguments import as_size
from .buffer import ANY_DEVICE, Buffer
from .capture import beside_captures
from .pool import POSIX_FD, ShareablePool
from .resource import MemoryResource

_PAYLOAD_BYTES = 64

_registry: weakref.WeakValueDictionary[UUID, ShareablePool] = weakref.WeakValueDictionary()
_lock = threading.RLock()


class IPCAllocationHandle(Made):
    """An open file descriptor for a pool or a piece of virtual memory. `multiprocessing` can send it."""

    _made_by = "a pool's allocation_handle"
    _fd: int
    _uuid: UUID | None

    @classmethod
    def _adopt(cls, fd: int, uuid: UUID | None = None) -> Self:
        self = object.__new__(cls)
        self._fd, self._uuid = fd, uuid
        self._closer = weakref.finalize(self, os.close, fd)
        self._closer.atexit = False  # a queue's thread may still be sending it
        os.set_inheritable(fd, False)
        return self

    @property
    def handle(self) -> int:
        """The file descriptor; -1 once closed."""
        return -1 if self.is_closed else self._fd

    @property
    def uuid(self) -> UUID | None:
        """The pool's name, if it is known."""
        return self._uuid

    @property
    def is_closed(self) -> bool:
        """Whether close() has been called."""
        return not self._closer.alive

    def close(self) -> None:
        """Close the file descriptor. Closing twice is harmless."""
        self._closer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __int__(self) -> int:
        if self.is_closed:
            raise RuntimeError("IPCAllocationHandle has been closed")
        return self._fd

    def __reduce__(self) -> NoReturn:
        raise TypeError("pickle cannot carry a file descriptor; send it through multiprocessing")


def duplicate(given: int | IPCAllocationHandle) -> IPCAllocationHandle:
    if isinstance(given, IPCAllocationHandle):
        return IPCAllocationHandle._adopt(os.dup(int(given)), given.uuid)
    if operator.index(given) < 0:
        raise ValueError(f"a file descriptor cannot be {given}")
    return IPCAllocationHandle._adopt(os.dup(given))


def _send_handle(handle: IPCAllocationHandle) -> tuple[Any, ...]:
    if starting := context.get_spawning_popen():
        # A new process is handed its descriptors after pickling, when a temporary one would be closed.
        vars(starting).setdefault("_cupola_handles", []).append(handle)
    return _receive_handle, (reduction.DupFd(int(handle)), handle.uuid)


def _receive_handle(sent: Any, uuid: UUID | None) -> IPCAllocationHandle:
    return IPCAllocationHandle._adopt(sent.detach(), uuid)


reduction.register(IPCAllocationHandle, _send_handle)


# ---- pools ----


def export_pool(pool: ShareablePool) -> None:
    fd = driver.cuMemPoolExportToShareableHandle(pool._address, POSIX_FD, 0)
    pool._shared = IPCAllocationHandle._adopt(int(fd))
    register(pool, uuid4())
    reduction.register(type(pool), _send_pool)


def import_pool(pool: ShareablePool, given: int | IPCAllocationHandle, device: int) -> None:
    handle = duplicate(given)
    with entered(_context_for(device)), beside_captures():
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
    _payload: bytes

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, _PoolDescriptor) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._payload)

    def __reduce__(self) -> tuple[Any, ...]:  # type: ignore[override]
        return _describe, (self._payload, self._size)


def _describe(payload: bytes, size: int) -> _PoolDescriptor:
    if not isinstance(payload, bytes) or len(payload) != _PAYLOAD_BYTES:
        raise ValueError(f"this IPC descriptor is damaged: its payload must be {_PAYLOAD_BYTES} bytes")
    made = object.__new__(_PoolDescriptor)
    made._payload, made._size = payload, as_size(size, "an IPC descriptor's size")
    return made


def export_buffer(pool: ShareablePool, buffer: Buffer) -> IPCBufferDescriptor:
    if not pool.is_ipc_enabled:
        raise pool._not_shareable()
    if isinstance(buffer._owner, _Import):
        return buffer._owner.descriptor
    if not buffer._size:
        return _describe(bytes(_PAYLOAD_BYTES), 0)
    return _describe(bytes(driver.cuMemPoolExportPointer(buffer._address)), buffer._size)


class _Import(Buffer):
    """The owner of an imported buffer. It holds the pool, whose closing would unmap the memory."""

    is_imported = True
    descriptor: _PoolDescriptor


def import_buffer(pool: ShareablePool, descriptor: Any, stream: Stream) -> Buffer:
    if not pool.is_ipc_enabled:
        raise pool._not_shareable()
    if not isinstance(descriptor, _PoolDescriptor):
        raise TypeError(f"a pool imports the ipc_descriptor of a pool's buffer, not {type(descriptor).__name__}")
    descriptor = _describe(descriptor._payload, descriptor._size)
    origin = _Import._adopt(0, 0, None, pool, None)
    origin.descriptor = descriptor
    data = driver.CUmemPoolPtrExportData()
    data.reserved = descriptor._payload
    with using(stream):
        address = int(driver.cuMemPoolImportPointer(pool._address, data)) if descriptor.size else 0
        buffer = Buffer._adopt(address, descriptor.size, pool, origin, stream)
        if descriptor.size:
            start, size = driver.cuMemGetAddressRange(address)
            if descriptor.size > (real := int(start) + size - address):
                buffer.close()
                raise ValueError(f"the descriptor says {descriptor.size} bytes, but the memory has {real}")
    return buffer


def receive_buffer(resource: MemoryResource, descriptor: IPCBufferDescriptor) -> Buffer:
    """Unpickles a buffer, which a new process does before it can choose a device."""
    with entered(_context_for(resource.device_id)):
        return Buffer.from_ipc_descriptor(resource, descriptor, stream=LEGACY_DEFAULT_STREAM)


def _context_for(device: int) -> int:
    initialize()
    here = current_context()
    return here if here and device in (ANY_DEVICE, device_of(here)) else primary_context(max(device, 0))
