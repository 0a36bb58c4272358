"""The device's address space, which is this process's own."""

import bisect
import mmap
import threading
from collections import deque
from typing import Any

import numpy as np

from .limits import QUARANTINE_BYTES, QUARANTINE_COUNT
from .syntax import Array, align_up

_ALIGNMENT = 256
_MAP_FROM = 16 << 10  # from this size on, pages come from the system untouched, and go back when freed
_SMALL_GUARD = 1 << 10
_LARGE_GUARD = 1 << 20


class _Foreign:
    def __init__(self, address: int, count: int, dtype: np.dtype[Any], keep: object) -> None:
        self.keep = keep
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": (count,),
            "typestr": dtype.str,
        }


def host_view(address: int, count: int, dtype: np.dtype[Any], keep: object = None) -> Array:
    """`count` elements of this process's memory, unchecked. The array keeps `keep` alive."""
    return np.asarray(_Foreign(address, count, dtype, keep))


class Allocation:
    """A range that kernels may touch. `owner` is for the caller's use."""

    __slots__ = ("_backing", "_views", "address", "freed", "kind", "label", "owner", "size")

    def __init__(self, address: int, size: int, kind: str, label: str, backing: object) -> None:
        self.address = address
        self.size = size
        self.kind = kind
        self.label = label
        self.freed = False
        self.owner: object = None
        self._backing = backing
        self._views: dict[np.dtype[Any], Array] = {}

    def view(self, dtype: np.dtype[Any]) -> Array:
        """The elements from `address`, rounded down to a multiple of their size, to the end."""
        view = self._views.get(dtype)
        if view is None:
            slack = self.address % dtype.itemsize
            count = (self.size + slack) // dtype.itemsize
            view = self._views[dtype] = host_view(self.address - slack, count, dtype, self._backing)
        return view

    def __repr__(self) -> str:
        state = "freed " if self.freed else ""
        label = f" {self.label!r}" if self.label else ""
        return f"{state}{self.kind} allocation{label} of {self.size} bytes at {self.address:#x}"


class Memory:
    """Every allocation of a device. Safe to use from several threads.

    `used` is the number of live bytes, and `heap_limit` the most that kernels may hold through malloc().
    """

    def __init__(self) -> None:
        self.used = 0
        self.heap_limit = 8 << 20
        self.heap_used = 0
        self.atomic_lock = threading.Lock()  # makes atomics atomic between concurrent launches
        # Re-entrant, because the garbage collector may run a finalizer that frees while the lock is held.
        self._lock = threading.RLock()
        self._starts: list[int] = []
        self._changes = 0
        self._live: dict[int, Allocation] = {}
        self._bounds: tuple[Array, Array, list[object]] | None = None
        self._quarantine: deque[Allocation] = deque()
        self._quarantined_bytes = 0

    def allocate(self, size: int, kind: str, label: str = "", *, align: int = _ALIGNMENT) -> Allocation:
        """`size` zeroed bytes with unused space on both sides. Raises MemoryError."""
        if size < 0:
            raise ValueError(f"cannot allocate {size} bytes")
        align = max(align, _ALIGNMENT)
        backing: Array | mmap.mmap
        if size < _MAP_FROM:
            guard = _SMALL_GUARD
            backing = np.zeros(size + 2 * guard + align, np.uint8)
        else:
            guard = _LARGE_GUARD
            try:
                backing = mmap.mmap(-1, size + 2 * guard + align, access=mmap.ACCESS_COPY)
            except (OSError, OverflowError) as error:
                raise MemoryError(f"cannot allocate {size} bytes of {kind} memory: {error}") from None
        start = np.frombuffer(backing, np.uint8).__array_interface__["data"][0]
        return self._insert(Allocation(align_up(start + guard, align), size, kind, label, backing))

    def register(self, address: int, size: int, kind: str) -> Allocation:
        """Adopt host memory, which the caller keeps alive. Raises ValueError if it overlaps an allocation."""
        if address <= 0 or size <= 0 or address + size >= 1 << 56:
            raise ValueError(f"cannot register {size} bytes at {address:#x}")
        allocation = Allocation(address, size, kind, "", None)
        with self._lock:
            other = self._at_or_before(address + size - 1)
            if other and other.address + max(other.size, 1) > address:
                raise ValueError(f"{size} bytes at {address:#x} overlap the {other}")
            return self._insert(allocation)

    def free(self, allocation: Allocation) -> None:
        """Free or unregister. Raises ValueError if the allocation is not live here."""
        with self._lock:
            if self._live.get(allocation.address) is not allocation:
                raise ValueError(f"cannot free the {allocation}: it is not live")
            del self._starts[self._count_up_to(allocation.address) - 1]
            self._changes += 1
            del self._live[allocation.address]
            self._bounds = None
            self.used -= allocation.size
            allocation.freed = True
            allocation._views.clear()
            if isinstance(allocation._backing, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
                allocation._backing.madvise(mmap.MADV_DONTNEED)
            self._quarantine.append(allocation)
            self._quarantined_bytes += allocation.size
            while len(self._quarantine) > QUARANTINE_COUNT or (
                self._quarantined_bytes > QUARANTINE_BYTES and len(self._quarantine) > 1
            ):
                oldest = self._quarantine.popleft()
                self._quarantined_bytes -= oldest.size
                oldest._backing = None

    def find(self, address: int) -> Allocation | None:
        """The live allocation that contains `address`."""
        with self._lock:
            found = self._at_or_before(address)
        return found if found and address < found.address + max(found.size, 1) else None

    def was_freed(self, address: int) -> bool:
        """Whether `address` is in memory that was freed lately, and that nothing else can have reused."""
        with self._lock:
            freed = self._quarantine.copy()
        return any(a._backing is not None and 0 <= address - a.address < a.size for a in freed)

    def contains(self, addresses: Array, size: int) -> tuple[Array, object]:
        """Which accesses of `size` bytes lie within one live allocation, and what keeps those mapped."""
        with self._lock:
            bounds = self._bounds
            if bounds is None:
                live = sorted(self._live.copy().items())
                starts = np.array([0, *(start for start, _ in live)], np.int64)
                ends = np.array([0, *(start + each.size for start, each in live)], np.int64)
                bounds = self._bounds = starts, ends, [each._backing for _, each in live]
        starts, ends, keep = bounds
        before = np.searchsorted(starts, addresses, "right") - 1
        return (addresses > 0) & (addresses <= ends[before] - size), keep

    def describe(self, address: int) -> str:
        """Where `address` lies relative to the nearest allocation, live or lately freed."""
        with self._lock:
            known = [*self._live.copy().values(), *reversed(self._quarantine.copy())]
        if not known:
            return "nothing is allocated"
        near = min(known, key=lambda a: max(a.address - address, address - a.address - a.size + 1, 0))
        null = "this looks like a null pointer; it is " if address < 1 << 16 else ""
        return f"{null}{relative(address - near.address, near.size)} the {near}"

    def _count_up_to(self, address: int) -> int:
        """A finalizer may run on this very thread as the search returns, and free something."""
        while True:
            changes = self._changes
            count = bisect.bisect_right(self._starts, address)
            if changes == self._changes:
                return count

    def _at_or_before(self, address: int) -> Allocation | None:
        index = self._count_up_to(address)
        return self._live[self._starts[index - 1]] if index else None

    def _insert(self, allocation: Allocation) -> Allocation:
        with self._lock:
            self._live[allocation.address] = allocation
            bisect.insort(self._starts, allocation.address)
            self._changes += 1
            self._bounds = None
            self.used += allocation.size
        return allocation


def relative(offset: int, size: int) -> str:
    if offset < 0:
        return f"{-offset} bytes before"
    return f"{offset} bytes into" if offset < size else f"{offset - size} bytes past the end of"
