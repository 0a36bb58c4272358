"""Stream-ordered memory pools."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ... import _engine
from .._base import backrefs
from .._base.driver import driver, entered, primary_context
from .._base.options import as_options
from .._base.ownership import using
from .._streams.stream import as_stream
from .resource import MemoryResource

if TYPE_CHECKING:
    from .._device import Device

_KEEP_EVERYTHING = 2**64 - 1


def _attribute(name: str, kind: type, doc: str) -> property:
    def key() -> Any:
        return driver.CUmemPool_attribute[f"CU_MEMPOOL_ATTR_{name.upper()}"]

    def get(self: PoolAttributes) -> Any:
        with using(self._pool):
            return kind(int(driver.cuMemPoolGetAttribute(self._pool._address, key())))

    def put(self: PoolAttributes, value: int) -> None:
        with using(self._pool):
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


class Pool(_engine.Pool, MemoryResource):
    """What device and pinned pools share. Buffers outlive the closing of their pool."""

    _is_owned = False

    def _adopt(self, handle: Any, device: int, owned: bool) -> None:
        self._is_owned = owned
        self._open(int(handle), device, owned, type(self).deallocate is Pool.deallocate)
        # By default a pool gives its memory back at every synchronization, and must then map it again.
        if self.attributes.release_threshold == 0:
            self.attributes.release_threshold = _KEEP_EVERYTHING

    def deallocate(self, ptr: Any, size: int, *, stream: Any) -> None:
        """Take memory back after the work now queued on `stream`."""
        stream = as_stream(stream)
        with using(stream):
            driver.cuMemFreeAsync(ptr, stream._address)

    def trim(self, min_bytes_to_keep: int = 0) -> None:
        """Give unused memory back to the system."""
        with using(self):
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


def create_pool(location_type: str, location_id: int, max_size: int, ipc_enabled: bool) -> Any:
    if ipc_enabled:
        raise NotImplementedError("Cupola cannot share memory pools between processes yet")
    properties = driver.CUmemPoolProps()
    properties.allocType = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = driver.CUmemLocationType[f"CU_MEM_LOCATION_TYPE_{location_type}"]
    properties.location.id = location_id
    properties.maxSize = max_size
    return driver.cuMemPoolCreate(properties)


@dataclass
class DeviceMemoryResourceOptions:
    """`max_size` is in bytes; 0 leaves the limit to the driver."""

    ipc_enabled: bool = False
    max_size: int = 0


class DeviceMemoryResource(Pool):
    """The device's current pool; or with `options`, a new pool that this object owns."""

    def __init__(self, device_id: Device | int, options: DeviceMemoryResourceOptions | None = None) -> None:
        device = backrefs.device(device_id).device_id
        with entered(primary_context(device)):
            if options is None:
                self._adopt(driver.cuDeviceGetMemPool(device), device, owned=False)
            else:
                options = as_options(DeviceMemoryResourceOptions, options)
                self._adopt(
                    create_pool("DEVICE", device, options.max_size, options.ipc_enabled), device, owned=True
                )

    @property
    def is_host_accessible(self) -> bool:
        return False

    @property
    def device_id(self) -> int:
        return self._device
