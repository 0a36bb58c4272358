"""Checks the addresses of a memory instruction, and turns them into an array and indices into it."""

from typing import Any, NamedTuple

import numpy as np

from .errors import LaneFault, Reason
from .memory import host_view, relative
from .program import SHARED_START
from .state import Group
from .syntax import Array

CONSTANT_KIND = "constant variable"

# Global and constant addresses are generic as they stand. The other spaces appear in windows of 4 GiB,
# which lie above any address that a process can have.
WINDOWS = {"shared": 0x71 << 56, "local": 0x72 << 56, "param": 0x73 << 56}
_FIRST_WINDOW = min(WINDOWS.values())
_SPACE_AT = {base >> 56: space for space, base in WINDOWS.items()}


def in_window(addresses: Array, space: str) -> Array:
    inside: Array = addresses >> 56 == WINDOWS[space] >> 56
    return inside


class Access(NamedTuple):
    """One instruction's use of memory: `size` bytes for each lane, as elements of `dtype`."""

    space: str  # "generic" if the instruction names none
    dtype: np.dtype[Any]
    size: int
    verb: str  # "read", "write" or "atomic update"
    alignment: int = 0  # if it is not `size`

    def locate(self, group: Group, addresses: Array) -> tuple[Array, Array]:
        """An array, and for each lane the index of its first element. `addresses` is int64, one a lane."""
        low_bits = (self.alignment or self.size) - 1
        if int(np.bitwise_or.reduce(addresses)) & low_bits:
            raise self._fault(group, addresses, addresses & low_bits != 0, "misaligned_address")
        low, high = int(addresses.min()), int(addresses.max())
        space = self.space
        if space == "generic" and high >= _FIRST_WINDOW:
            if low >> 56 != high >> 56:
                return self._mixed(group, addresses)
            if low >> 56 in _SPACE_AT:
                space = _SPACE_AT[low >> 56]
                base = WINDOWS[space]
                addresses, low, high = addresses - base, low - base, high - base
        if self.verb != "read" and space != "local":
            group.batch.stored = True
        if space in WINDOWS:
            return self._replace(space=space)._private(group, addresses, low, high)
        return self._global(group, addresses, low, high)

    @property
    def _shift(self) -> int:
        return self.dtype.itemsize.bit_length() - 1

    def _global(self, group: Group, addresses: Array, low: int, high: int) -> tuple[Array, Array]:
        memory = group.batch.launch.memory
        found = memory.find(low)
        if found and high + self.size <= found.address + found.size:
            constant = found.kind == CONSTANT_KIND
            if self.verb != "read" if constant else self.space == "const":
                raise self._fault(group, addresses, addresses == low)
            index = addresses >> self._shift
            index -= found.address >> self._shift
            return found.view(self.dtype), index
        valid, keep = memory.contains(addresses, self.size)
        if self.space == "const":
            valid &= is_constant(group, addresses)
        elif self.verb != "read":
            valid &= ~is_constant(group, addresses)
        if not valid.all():
            raise self._fault(group, addresses, ~valid)
        return self._span(addresses, keep)

    def _private(self, group: Group, addresses: Array, low: int, high: int) -> tuple[Array, Array]:
        batch, start = group.batch, 0
        if self.space == "shared":
            store, start, end = batch.shared, batch.launch.program.shared_floor, batch.launch.shared_end
            rows = batch.block_of[group.index] * store.shape[1]
        elif self.space == "local":
            store, end = batch.local, group.frame.top
            rows = group.lanes * store.shape[1]
        else:
            store, end = batch.launch.params, batch.launch.program.param_bytes if self.verb == "read" else 0
            rows = np.zeros(1, np.int64)
        if low < start or high + self.size > end:
            raise self._fault(group, addresses, (addresses < start) | (addresses > end - self.size))
        return store.reshape(-1).view(self.dtype), (addresses + rows) >> self._shift

    def _mixed(self, group: Group, addresses: Array) -> tuple[Array, Array]:
        """Generic addresses in several spaces meet in the one space that holds them all: the host's."""
        host, keep = np.empty_like(addresses), []
        windows = addresses >> 56
        for window in np.unique(windows):
            chosen = windows == window
            part = Group(group.batch, group.frame, group.lanes[chosen])
            view, index = self.locate(part, addresses[chosen])
            host[chosen] = (index << self._shift) + view.__array_interface__["data"][0]
            keep.append(view)
        return self._span(host, keep)

    def _span(self, host: Array, keep: object) -> tuple[Array, Array]:
        # The view crosses memory that is not mapped: nothing but the checked indices may be touched.
        low = int(host.min())
        count = (int(host.max()) + self.size - low) >> self._shift
        return host_view(low, count, self.dtype, keep), (host - low) >> self._shift

    def _fault(
        self, group: Group, addresses: Array, bad: Array, reason: Reason = "illegal_address"
    ) -> LaneFault:
        first = int(bad.argmax())
        address, space = int(addresses[first]), self.space
        if space == "generic" and address >> 56 in _SPACE_AT:
            space = _SPACE_AT[address >> 56]
            address -= WINDOWS[space]
        adjective = "misaligned" if reason == "misaligned_address" else "invalid"
        what = f"{adjective} {self.verb} of {self.size} bytes at {space} address {address % (1 << 64):#x}"
        return LaneFault(reason, int(group.lanes[first]), f"{what}: {_describe(group, space, address)}")


def is_constant(group: Group, addresses: Array) -> Array:
    inside = np.zeros(len(addresses), bool)
    for each in group.batch.launch.program.image.statics.values():
        if each.kind == CONSTANT_KIND:
            inside |= (addresses >= each.address) & (addresses < each.address + each.size)
    return inside


def _describe(group: Group, space: str, address: int) -> str:
    launch = group.batch.launch
    if space == "shared":
        size = launch.shared_end - SHARED_START
        parts = f"{launch.program.shared_bytes} static, {launch.dynamic_shared} dynamic"
        return f"{relative(address - SHARED_START, size)} the block's {size} bytes of shared memory ({parts})"
    if space == "local":
        return f"{relative(address, group.frame.top)} the thread's {group.frame.top} bytes of local memory"
    if space == "param":
        size = launch.program.param_bytes
        return f"{relative(address, size)} the kernel's {size} bytes of read-only parameters"
    return launch.memory.describe(address % (1 << 64))
