"""Stream-ordered pools. Memory is never reused, so that a kernel that touches freed memory is caught."""

from typing import Any

from . import memory, state
from .devices import MEMORY_BYTES
from .dispatch import enum, implements
from .state import Device, Object, lookup, require
from .streams import context_of

_READ_WRITE = 3
_PINNED = 1
_SETTINGS = (
    "REUSE_FOLLOW_EVENT_DEPENDENCIES",
    "REUSE_ALLOW_OPPORTUNISTIC",
    "REUSE_ALLOW_INTERNAL_DEPENDENCIES",
)


class Pool(Object):
    def __init__(self, device: Device, on_host: bool = False, limit: int = 0) -> None:
        super().__init__()
        self.device, self.on_host, self.limit = device, on_host, limit or MEMORY_BYTES
        self.open_to = set() if on_host else {device.ordinal}
        self.used = self.most_used = 0
        self.settings = {"RELEASE_THRESHOLD": 0, **dict.fromkeys(_SETTINGS, 1)}

    def count(self, size: int) -> None:
        self.used += size
        self.most_used = max(self.most_used, self.used)


def _pool(handle: int) -> Pool:
    return lookup(handle, Pool, "INVALID_VALUE")


def _attribute(key: int) -> str:
    return str(enum("CUmemPool_attribute")(key).name.removeprefix("CU_MEMPOOL_ATTR_"))


@implements()
def cuDeviceGetDefaultMemPool(ordinal: int) -> int:
    device = state.device(ordinal)
    device.default_pool = device.default_pool or Pool(device)
    return int(device.default_pool.handle)


@implements()
def cuDeviceGetMemPool(ordinal: int) -> int:
    chosen = state.device(ordinal).pool
    return chosen.handle if chosen and chosen.handle in state.objects else cuDeviceGetDefaultMemPool(ordinal)


@implements()
def cuDeviceSetMemPool(ordinal: int, handle: int) -> None:
    device, pool = state.device(ordinal), _pool(handle)
    require(pool.device is device and not pool.on_host, "the pool is not on that device")
    device.pool = pool


@implements()
def cuMemPoolCreate(properties: Any) -> int:
    require(
        properties is not None and properties.allocType and properties.location.type,
        "the properties are not set",
    )
    require(properties.allocType == _PINNED, "the CPU device has no managed pools", "NOT_SUPPORTED")
    require(not properties.handleTypes, "the CPU device cannot share pools", "NOT_SUPPORTED")
    on_host = "HOST" in properties.location.type.name
    require(on_host or 0 <= properties.location.id < len(state.devices), "there is no such device")
    return Pool(state.device(0 if on_host else properties.location.id), on_host, properties.maxSize).handle


@implements()
def cuMemPoolDestroy(handle: int) -> None:
    pool = _pool(handle)
    require(pool is not pool.device.default_pool, "a default pool cannot be destroyed")
    pool.destroy()


@implements()
def cuMemPoolTrimTo(handle: int, keep: int) -> None:
    _pool(handle)


@implements()
def cuMemPoolGetAttribute(handle: int, key: int) -> int:
    pool, name = _pool(handle), _attribute(key)
    if name.endswith(("_MEM_CURRENT", "_MEM_HIGH")):
        return pool.most_used if name.endswith("HIGH") else pool.used
    require(name in pool.settings, f"the CPU device's pools have no {name}", "NOT_SUPPORTED")
    return pool.settings[name]


@implements()
def cuMemPoolSetAttribute(handle: int, key: int, value: Any) -> None:
    pool, name = _pool(handle), _attribute(key)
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
            grant.flags or pool.on_host or device is not pool.device,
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
    pool = _pool(handle)
    room = pool.limit - pool.used
    require(size <= room, f"{size} bytes were asked for, and the pool has room for {room}", "OUT_OF_MEMORY")
    return (
        memory.Block("pinned" if pool.on_host else "device", size, pool.device, None, pool).address
        if size
        else 0
    )


@implements()
def cuMemAllocAsync(size: int, stream: int) -> int:
    return cuMemAllocFromPoolAsync(size, cuDeviceGetMemPool(context_of(stream).device.ordinal), stream)


@implements()
def cuMemFreeAsync(address: int, stream: int) -> None:
    context_of(stream)
    block = memory.block_at(address)
    memory.free(address, block.kind if block and block.pool else "device")
