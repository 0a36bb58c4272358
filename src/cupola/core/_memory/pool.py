"""Stream-ordered memory pools."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, Self

from ... import _engine
from .._base import backrefs
from .._base.driver import driver, entered, primary_context
from .._base.options import as_options
from .._base.ownership import using
from .._streams.stream import Stream, as_stream
from . import pool_ending
from .arguments import as_size
from .buffer import Buffer
from .capture import beside_captures
from .location import place
from .resource import MemoryResource

if TYPE_CHECKING:
    from uuid import UUID

    from .._device import Device
    from .ipc import IPCBufferDescriptor
    from .ipc_handle import IPCAllocationHandle
    from .peers import PeerSet

POSIX_FD = 1  # CUmemAllocationHandleType
_KEEP_EVERYTHING = 2**64 - 1


def _attribute(name: str, kind: type, doc: str) -> property:
    def key() -> Any:
        return driver.CUmemPool_attribute[f"CU_MEMPOOL_ATTR_{name.upper()}"]

    def get(self: PoolAttributes) -> Any:
        with using(self._pool), beside_captures():
            return kind(int(driver.cuMemPoolGetAttribute(self._pool._address, key())))

    def put(self: PoolAttributes, value: int) -> None:
        with using(self._pool), beside_captures():
            driver.cuMemPoolSetAttribute(self._pool._address, key(), value)

    return property(get, None if name.endswith("_current") else put, doc=doc)


class PoolAttributes:
    """A pool's settings and counters. Sizes are in bytes."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    release_threshold = _attribute("release_threshold", int, "How much unused memory the pool keeps.")
    reserved_mem_current = _attribute("reserved_mem_current", int, "What the pool has taken from the system.")
    reserved_mem_high = _attribute("reserved_mem_high", int, "The most that it has taken; set 0 to reset.")
    used_mem_current = _attribute("used_mem_current", int, "What live buffers occupy.")
    used_mem_high = _attribute("used_mem_high", int, "The most that they have occupied; set 0 to reset.")
    reuse_allow_internal_dependencies = _attribute(
        "reuse_allow_internal_dependencies", bool, "Whether a stream may be made to wait, to reuse memory."
    )
    reuse_allow_opportunistic = _attribute(
        "reuse_allow_opportunistic", bool, "Whether another stream's finished frees are reused."
    )
    reuse_follow_event_dependencies = _attribute(
        "reuse_follow_event_dependencies", bool, "Whether frees on a stream that was waited for are reused."
    )

    def __repr__(self) -> str:
        names = [name for name, value in vars(PoolAttributes).items() if isinstance(value, property)]
        return f"PoolAttributes({', '.join(f'{name}={getattr(self, name)}' for name in names)})"


def allocation_type(kind: str) -> Any:
    return driver.CUmemAllocationType[f"CU_MEM_ALLOCATION_TYPE_{kind}"]


class Pool(_engine.Pool, MemoryResource):
    """What device, pinned and managed pools share. Buffers outlive the closing of their pool."""

    _is_owned = _is_mapped = False
    _max_size = 0
    _shared: IPCAllocationHandle | None = None
    _queued_frees: pool_ending.Frees | None = None

    def _create(
        self, location: Any, device: int, max_size: int = 0, shared: bool = False, kind: str = "PINNED"
    ) -> None:
        properties = driver.CUmemPoolProps()
        properties.allocType = allocation_type(kind)
        properties.location = location
        properties.maxSize = self._max_size = as_size(max_size, "max_size")
        properties.handleTypes = POSIX_FD if shared else 0
        if shared or self.is_managed:
            self._queued_frees = pool_ending.Frees()
        with beside_captures():
            pool_ending.sweep()
            self._adopt(driver.cuMemPoolCreate(properties), device, owned=True)
            if shared:
                backrefs.module("_memory.ipc").export_pool(self)

    def _adopt(self, handle: Any, device: int, owned: bool) -> None:
        self._is_owned = owned
        self._open(
            int(handle), device, owned, type(self).deallocate is Pool.deallocate and not self._queued_frees
        )
        # By default a pool gives its memory back at every synchronization, and must then map it again.
        if not self._is_mapped and not self.is_managed and self.attributes.release_threshold == 0:
            self.attributes.release_threshold = _KEEP_EVERYTHING

    def deallocate(self, ptr: Any, size: int, *, stream: Any) -> None:
        """Take memory back after the work now queued on `stream`."""
        stream = as_stream(stream)
        with using(stream):
            driver.cuMemFreeAsync(ptr, stream._address)
            if frees := self._queued_frees:
                frees.note(stream)

    def _end_pool(self) -> None:
        frees, self._queued_frees = self._queued_frees, None
        (frees or pool_ending).end(self._address)

    def trim(self, min_bytes_to_keep: int = 0) -> None:
        """Give unused memory back to the system."""
        with using(self), beside_captures():
            driver.cuMemPoolTrimTo(self._address, min_bytes_to_keep)

    def close(self) -> None:
        """Destroy the pool once its buffers are freed. A device's own pool stays open."""
        if self._is_owned:
            super().close()

    @property
    def attributes(self) -> PoolAttributes:
        """The pool's settings and counters."""
        return PoolAttributes(self)

    @property
    def handle(self) -> Any:
        """The CUmemoryPool; null once closed."""
        return driver.CUmemoryPool(0 if self.is_closed else self._address)

    @property
    def is_handle_owned(self) -> bool:
        """Whether close() destroys the pool."""
        return self._is_owned

    @property
    def is_device_accessible(self) -> bool:
        return True

    @property
    def is_ipc_enabled(self) -> bool:
        """Whether the pool and its buffers can go to other processes."""
        return self._shared is not None

    @property
    def is_mapped(self) -> bool:
        """Whether this stands for another process's pool. If so it cannot allocate."""
        return self._is_mapped

    @property
    def uuid(self) -> UUID | None:
        """What a shared pool is known by in every process."""
        return None if self._shared is None else self._shared.uuid

    def __reduce__(self) -> tuple[Any, ...]:
        raise self._not_shareable()


class ShareablePool(Pool):
    """A pool that can be made with `ipc_enabled`. Sent through `multiprocessing`, it arrives mapped."""

    @classmethod
    def _map(cls, handle: int | IPCAllocationHandle, device: int) -> Self:
        self = cls.__new__(cls)
        self._is_mapped, self._queued_frees = True, pool_ending.Frees()
        vars(self)["allocate"] = _cannot_allocate  # hides the engine's method, at no cost to other pools
        backrefs.module("_memory.ipc").import_pool(self, handle, device)
        return self

    @staticmethod
    def from_registry(uuid: UUID) -> Any:
        """The open pool that this process received or registered as `uuid`. Raises RuntimeError."""
        return backrefs.module("_memory.ipc").registered(uuid)

    def register(self, uuid: UUID) -> Self:
        """Let plainly pickled buffers find this pool. Returns it, or the pool that already has `uuid`."""
        found: Self = backrefs.module("_memory.ipc").register(self, uuid)
        return found

    @property
    def allocation_handle(self) -> IPCAllocationHandle:
        """The file descriptor that another process gives to `from_allocation_handle`. The pool owns it."""
        if self.is_closed:
            raise RuntimeError(f"{type(self).__name__} has been closed")
        if self._shared is None:
            raise self._not_shareable()
        return self._shared

    def close(self) -> None:
        """Destroy the pool once its buffers are freed. A device's own pool stays open."""
        if self._shared is not None:
            self._shared.close()
        super().close()

    def _export(self, buffer: Buffer) -> IPCBufferDescriptor:
        made: IPCBufferDescriptor = backrefs.module("_memory.ipc").export_buffer(self, buffer)
        return made

    def _import(self, descriptor: Any, stream: Stream) -> Buffer:
        made: Buffer = backrefs.module("_memory.ipc").import_buffer(self, descriptor, stream)
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain pickle carries only the name; `multiprocessing` carries the file descriptor too."""
        if (uuid := self.allocation_handle.uuid) is None:
            raise RuntimeError("this mapped pool has no name to be pickled by; register() it first")
        return ShareablePool.from_registry, (uuid,)


def _cannot_allocate(size: int, *, stream: Any) -> NoReturn:
    raise TypeError("a pool that is mapped from another process only receives buffers; it cannot allocate")


@dataclass
class DeviceMemoryResourceOptions:
    """`ipc_enabled` lets buffers go to other processes. `max_size` is in bytes; 0 sets no limit."""

    ipc_enabled: bool = False
    max_size: int = 0


class DeviceMemoryResource(ShareablePool):
    """The device's current pool; or with `options`, a new pool that this object owns."""

    def __init__(self, device_id: Device | int, options: DeviceMemoryResourceOptions | None = None) -> None:
        device = backrefs.device(device_id).device_id
        with entered(primary_context(device)):
            if options is None:
                self._adopt(driver.cuDeviceGetMemPool(device), device, owned=False)
            else:
                options = as_options(DeviceMemoryResourceOptions, options)
                self._create(place("DEVICE", device), device, options.max_size, options.ipc_enabled)

    @classmethod
    def from_allocation_handle(cls, device_id: Device | int, alloc_handle: int | IPCAllocationHandle) -> Self:
        """Map another process's pool on that device. The caller still owns `alloc_handle`."""
        return cls._map(alloc_handle, backrefs.device(device_id).device_id)

    def close(self) -> None:
        """Destroy the pool once its buffers are freed. A device's own pool stays open."""
        try:
            if self._is_owned and not self.is_closed:
                self._step_down()
        finally:
            super().close()

    def _end_pool(self) -> None:
        try:
            self._step_down()
        finally:
            super()._end_pool()

    def _step_down(self) -> None:
        """Destroying a device's current pool brings its default one back, but that may now be a while off."""
        with entered(primary_context(self._device)), beside_captures():
            if int(driver.cuDeviceGetMemPool(self._device)) == self._address:
                driver.cuDeviceSetMemPool(self._device, driver.cuDeviceGetDefaultMemPool(self._device))

    @property
    def peer_accessible_by(self) -> PeerSet:
        """The other devices whose kernels may use the pool's buffers, old and new. A live set."""
        peers: PeerSet = backrefs.module("_memory.peers").PeerSet(self)
        return peers

    @peer_accessible_by.setter
    def peer_accessible_by(self, devices: Iterable[Device | int]) -> None:
        self.peer_accessible_by._become(devices)

    @property
    def is_host_accessible(self) -> bool:
        return False

    @property
    def device_id(self) -> int:
        return self._device
