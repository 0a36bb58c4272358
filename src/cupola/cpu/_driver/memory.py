"""Device, pinned and managed memory, and what a pointer says of itself."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from .._ptx import Allocation, Memory
from . import state
from .devices import MEMORY_BYTES
from .dispatch import enum, implements, value_types
from .state import Context, Device, Object, Refusal, current, require

if TYPE_CHECKING:
    from .pools import Pool

_HOST, _DEVICE = 1, 2  # CUmemorytype
_READ_WRITE = 3
_PITCH = 512
_ON_HOST = ("pinned", "registered", "host virtual")

# Owns every block. A device's Memory has a window onto each block that its kernels may touch.
_home = Memory()
_counting = threading.RLock()  # a finalizer may free a block while its thread holds this


def require_room(size: int, device: Device | None) -> None:
    """None stands for the host."""
    room = MEMORY_BYTES - (device.used if device else 0)
    require(size <= room, f"{size} bytes were asked for, and {room} are free", "OUT_OF_MEMORY")


class Block(Object):
    """One allocation. `kind` is "device", "managed", "virtual" or one of `_ON_HOST`.

    With `at`, the caller provides the memory.
    """

    def __init__(
        self,
        kind: str,
        size: int,
        device: Device,
        context: Context | None,
        pool: Pool | None = None,
        at: int = 0,
    ) -> None:
        self.kind, self.size, self.device, self.pool = kind, size, device, pool
        with _counting:
            require_room(size, device if kind == "device" else None)
            self._count(size)
        try:
            self.allocation = _home.register(at, size, kind) if at else _home.allocate(size, kind)
        except (MemoryError, ValueError) as error:
            self._count(-size)
            status = "OUT_OF_MEMORY" if isinstance(error, MemoryError) else "HOST_MEMORY_ALREADY_REGISTERED"
            raise Refusal(status, str(error)) from None
        self.address = self.allocation.address
        self.allocation.owner = self
        self.flags = 0
        self.advice: dict[object, Any] = {}  # for managed memory
        self.windows: dict[Device, Allocation] = {}
        self.update_access()
        super().__init__(context)  # last, since other threads can then find it

    def _count(self, size: int) -> None:
        with _counting:
            if self.pool:
                self.pool.count(size)
            if self.kind == "device":
                self.device.used += size

    def is_open_to(self, device: Device) -> bool:
        if self.pool and self.kind != "managed":
            return device.ordinal in self.pool.open_to
        return self.kind != "device" or device is self.device or device.ordinal in self.device.open_to

    def update_access(self) -> None:
        for device in state.devices:
            is_open = not self.allocation.freed and self.is_open_to(device)
            if is_open and device not in self.windows:
                self.windows[device] = device.memory.register(self.address, self.size, self.kind)
            elif not is_open and device in self.windows:
                device.memory.free(self.windows.pop(device))

    def destroy(self) -> None:
        super().destroy()
        self.allocation.owner = None
        _home.free(self.allocation)
        self.update_access()
        self._count(-self.size)


def update_access() -> None:
    for block in list(state.objects.values()):
        if isinstance(block, Block):
            block.update_access()


def block_at(address: int) -> Block | None:
    found = _home.find(address)
    return found.owner if found and isinstance(found.owner, Block) else None


def find(address: int) -> tuple[Allocation, Device] | None:
    """The allocation around an address, be it a block or a module's variable."""
    if block := block_at(address):
        return block.allocation, block.device
    return next(((found, device) for device in state.devices if (found := device.memory.find(address))), None)


def describe(address: int) -> str:
    return _home.describe(address)


def was_freed(address: int) -> bool:
    return _home.was_freed(address)


def free(address: int, *kinds: str) -> None:
    if address:
        block = block_at(address)
        if block is None or block.address != address or block.kind not in kinds:
            raise Refusal("INVALID_VALUE", f"{address:#x} cannot be freed here: it is {describe(address)}")
        block.destroy()


def _allocate(kind: str, size: int) -> Block:
    context = current()
    require(size, "the size is 0")
    return Block(kind, size, context.device, context)


@implements()
def cuMemAlloc(size: int) -> int:
    return _allocate("device", size).address


@implements()
def cuMemAllocPitch(width: int, height: int, element: int) -> tuple[int, int]:
    require(element in (4, 8, 16), "the element size must be 4, 8 or 16")
    pitch = -(-width // _PITCH) * _PITCH
    return cuMemAlloc(pitch * height), pitch


@implements()
def cuMemAllocManaged(size: int, flags: int) -> int:
    require(flags in (1, 2), "the flags must be CU_MEM_ATTACH_GLOBAL or CU_MEM_ATTACH_HOST")
    return _allocate("managed", size).address


@implements("cuMemAllocHost", "cuMemHostAlloc")
def allocate_pinned(size: int, flags: int = 0) -> int:
    current()
    require(flags < 8, f"{flags} is not a set of host allocation flags")
    if not size:
        return 0
    block = _allocate("pinned", size)
    block.flags = flags
    return block.address


@implements()
def cuMemFree(address: int) -> None:
    free(address, "device", "managed")


@implements()
def cuMemFreeHost(address: int) -> None:
    free(address, "pinned")


@implements()
def cuMemHostRegister(address: int, size: int, flags: int) -> None:
    context = current()
    require(address and size, "the range is empty")
    Block("registered", size, context.device, context, at=address).flags = flags


@implements()
def cuMemHostUnregister(address: int) -> None:
    require(block_at(address), f"{address:#x} is not registered", "HOST_MEMORY_NOT_REGISTERED")
    free(address, "registered")


def _host_block(address: int) -> Block:
    block = block_at(address)
    if block is None or block.kind not in ("pinned", "registered"):
        raise Refusal("INVALID_VALUE", f"{address:#x} is not pinned")
    return block


@implements()
def cuMemHostGetDevicePointer(address: int, flags: int) -> int:
    _host_block(address)
    return address


@implements()
def cuMemHostGetFlags(address: int) -> int:
    return _host_block(address).flags


@implements()
def cuMemGetInfo() -> tuple[int, int]:
    return MEMORY_BYTES - current().device.used, MEMORY_BYTES


@implements()
def cuMemGetAddressRange(address: int) -> tuple[int, int]:
    current()
    found = find(address)
    if found is None:
        raise Refusal("NOT_FOUND", f"{address:#x} is {describe(address)}")
    return found[0].address, found[0].size


def _pointer_facts(address: int) -> dict[str, int]:
    """Holds only the attributes that apply to the address."""
    found = find(address)
    if found is None:
        return {}
    (allocation, device), block = found, block_at(address)
    here = state.thread.stack[-1].device if state.thread.stack else device
    on_host, is_managed = allocation.kind in _ON_HOST, allocation.kind.startswith("managed")
    is_reachable = here in block.windows if block else here is device
    return {
        "CONTEXT": block.context.handle if block and block.context else 0,
        "MEMORY_TYPE": _HOST if on_host else _DEVICE,
        "SYNC_MEMOPS": 0,
        "BUFFER_ID": block.handle if block else allocation.address,
        "IS_MANAGED": is_managed,
        "DEVICE_ORDINAL": device.ordinal,
        "IS_LEGACY_CUDA_IPC_CAPABLE": 0,
        "RANGE_START_ADDR": allocation.address,
        "RANGE_SIZE": allocation.size,
        "MAPPED": 1,
        "ALLOWED_HANDLE_TYPES": 0,
        "IS_GPU_DIRECT_RDMA_CAPABLE": 0,
        "ACCESS_FLAGS": _READ_WRITE if is_reachable else 0,
        "MEMPOOL_HANDLE": block.pool.handle if block and block.pool else 0,
        **({"DEVICE_POINTER": address} if is_reachable else {}),
        **({"HOST_POINTER": address} if on_host or is_managed else {}),
    }


def _key_name(key: int) -> str:
    return str(enum("CUpointer_attribute")(key).name.removeprefix("CU_POINTER_ATTRIBUTE_"))


@implements()
def cuPointerGetAttribute(key: int, address: int) -> int:
    facts = _pointer_facts(address)
    require(_key_name(key) in facts, f"{address:#x} has no {_key_name(key)}")
    return facts[_key_name(key)]


@implements()
def cuPointerGetAttributes(count: int, keys: list[int], places: list[int], address: int) -> None:
    """An address that CUDA does not know is no error here; its attributes are empty."""
    facts, types = {"DEVICE_ORDINAL": -2, **_pointer_facts(address)}, value_types("CUpointer_attribute")
    for key, place in zip(keys, places, strict=True):
        if _key_name(key) in facts:
            types[key].write(place, facts[_key_name(key)])
