"""Memory that graphs allocate. An address is fixed when its node is made, and is backed from then on."""

import weakref
from collections import Counter
from typing import Any

from ....bindings import driver
from .. import memory, state
from ..dispatch import enum, implements
from ..state import Device, require
from .work import Work

_PINNED = 1
_used: Counter[Device] = Counter()
_most: Counter[tuple[Device, str]] = Counter()  # "USED" and "RESERVED" are reset apart


class Reservation(memory.Block):
    """It is live from a launch that allocates it until it is freed, and goes once no node has it either."""

    is_live = False
    has_node = True

    def set_live(self, is_live: bool) -> None:
        self.is_live = is_live
        _used[self.device] += self.size if is_live else -self.size
        for name in ("USED", "RESERVED"):
            _most[self.device, name] = max(_most[self.device, name], _used[self.device])

    def destroy(self) -> None:
        """Every function that frees comes here."""
        require(self.is_live, f"the graph memory at {self.address:#x} is not allocated now")
        self.set_live(False)
        if not self.has_node:
            super().destroy()

    def lose_node(self) -> None:
        self.has_node = False
        if not self.is_live:
            super().destroy()


class AllocateWork(Work):
    kind = "MEM_ALLOC"

    def __init__(self, size: int, device: Device, peers: tuple[int, ...] = ()) -> None:
        require(size, "the size is 0")
        self.block, self._grants = Reservation("device", size, device, None), []
        for peer in peers:
            grant = driver.CUmemAccessDesc()
            grant.location.type, grant.location.id, grant.flags = 1, state.device(peer).ordinal, 3
            self._grants.append(grant)
        self._parameters = made = driver.CUDA_MEM_ALLOC_NODE_PARAMS()
        made.poolProps.allocType, made.poolProps.location.type = _PINNED, 1
        made.poolProps.location.id, made.bytesize, made.dptr = device.ordinal, size, self.block.address
        made.accessDescs, made.accessDescCount = self._grants, len(peers)
        weakref.finalize(self, self.block.lose_node).atexit = False

    @classmethod
    def read(cls, given: Any) -> "AllocateWork":
        """The address is written back."""
        properties = given.poolProps
        is_plain = properties.allocType == _PINNED and properties.location.type.name.endswith("_DEVICE")
        require(is_plain, "the CPU device's graphs allocate only device memory", "NOT_SUPPORTED")
        peers = tuple(grant.location.id for grant in given.accessDescs)
        work = cls(given.bytesize, state.device(properties.location.id), peers)
        given.dptr = work.block.address
        return work

    def run(self, stream: int) -> None:
        self.block.set_live(True)

    def parameters(self) -> Any:
        return self._parameters


class FreeWork(Work):
    kind = "MEM_FREE"

    def __init__(self, address: Any) -> None:
        block = memory.block_at(int(address))
        require(
            isinstance(block, Reservation) and block.address == int(address),
            f"a graph cannot free {int(address):#x}, which no graph allocated",
        )
        assert block is not None
        self.block = block

    def run(self, stream: int) -> None:
        self.block.destroy()

    def parameters(self) -> Any:
        return self.block.address


def _attribute(key: int) -> tuple[str, str]:
    """Such as ("USED", "HIGH")."""
    words = enum("CUgraphMem_attribute")(key).name.split("_")
    return words[-3], words[-1]


@implements()
def cuDeviceGetGraphMemAttribute(ordinal: int, key: int) -> int:
    device, (name, when) = state.device(ordinal), _attribute(key)
    return _most[device, name] if when == "HIGH" else _used[device]


@implements()
def cuDeviceSetGraphMemAttribute(ordinal: int, key: int, value: Any) -> None:
    device, (name, when) = state.device(ordinal), _attribute(key)
    require(when == "HIGH" and int(value) == 0, "only a high-water mark can be set, and only to 0")
    _most[device, name] = _used[device]


@implements()
def cuDeviceGraphMemTrim(ordinal: int) -> None:
    state.device(ordinal)
