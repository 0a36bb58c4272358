"""What names a buffer of virtual memory to another process: a handle for each of its chunks."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar, Self

from .._base.enums import VirtualMemoryHandleType
from .ipc import IPCBufferDescriptor
from .ipc_handle import IPCAllocationHandle, duplicate

_FABRIC_HANDLE_BYTES = 64


class VirtualDescriptor(IPCBufferDescriptor):
    _handle_type: ClassVar[VirtualMemoryHandleType]
    _handles: tuple[Any, ...]
    _sizes: tuple[int, ...]

    @classmethod
    def _checked(cls, handles: Iterable[Any], sizes: Iterable[int], size: int | None) -> Self:
        self = object.__new__(cls)
        self._handles, self._sizes = tuple(handles), tuple(sizes)
        if len(self._handles) != len(self._sizes):
            raise ValueError(f"there are {len(self._handles)} handles and {len(self._sizes)} sizes")
        for each in self._sizes:
            if not hasattr(each, "__index__") or not 0 < each < 2**63:
                raise ValueError(f"each of the sizes must be a positive number of bytes, not {each!r}")
        self._sizes = tuple(map(operator.index, self._sizes))
        total = sum(self._sizes)
        self._size = total if size is None else operator.index(size)
        if not 0 <= self._size <= total:
            raise ValueError(f"the size is {size}, but the handles cover {total} bytes")
        return self

    @property
    def handle_type(self) -> VirtualMemoryHandleType:
        """What the importing resource must have as its own `handle_type`."""
        return self._handle_type

    @property
    def handles(self) -> tuple[Any, ...]:
        """One for each chunk of physical memory, in the order of their addresses."""
        return self._handles

    @property
    def sizes(self) -> tuple[int, ...]:
        """The size of each chunk, in bytes."""
        return self._sizes


class VirtualMemoryFdBufferDescriptor(VirtualDescriptor):
    """Owns a file descriptor for each chunk, which keeps its memory. `multiprocessing` can send it."""

    _handle_type = VirtualMemoryHandleType.POSIX_FD

    @classmethod
    def from_fds(
        cls, fds: Iterable[int | IPCAllocationHandle], sizes: Iterable[int], *, size: int | None = None
    ) -> Self:
        """Rebuild a descriptor that came by a way of your own. An int is duplicated, and stays yours."""
        handles = [fd if isinstance(fd, IPCAllocationHandle) else duplicate(fd) for fd in fds]
        if any(handle.is_closed for handle in handles):
            raise RuntimeError("IPCAllocationHandle has been closed")
        return cls._checked(handles, sizes, size)

    @property
    def fds(self) -> tuple[int, ...]:
        """The handles as numbers, which stay open only while this object lives."""
        return tuple(map(int, self._handles))

    def __reduce__(self) -> tuple[Any, ...]:  # type: ignore[override]
        return partial(self.from_fds, size=self._size), (self._handles, self._sizes)


class VirtualMemoryFabricBufferDescriptor(VirtualDescriptor):
    """Plain bytes for each chunk. The exporter must keep its buffer until this has been imported."""

    _handle_type = VirtualMemoryHandleType.FABRIC
    _owner_uuid: str | None

    @classmethod
    def from_handles(
        cls,
        handles: Iterable[bytes],
        sizes: Iterable[int],
        *,
        size: int | None = None,
        owner_uuid: str | None = None,
    ) -> Self:
        """Rebuild a descriptor that came by a way of your own."""
        self = cls._checked((bytes(memoryview(handle)) for handle in handles), sizes, size)
        for handle in self._handles:
            if len(handle) != _FABRIC_HANDLE_BYTES:
                raise ValueError(f"a fabric handle has {_FABRIC_HANDLE_BYTES} bytes, not {len(handle)}")
        self._owner_uuid = owner_uuid
        return self

    @property
    def owner_uuid(self) -> str | None:
        """The UUID of the device that holds the memory, if the exporter gave it."""
        return self._owner_uuid

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._handles)

    def __reduce__(self) -> tuple[Any, ...]:  # type: ignore[override]
        rebuild = partial(self.from_handles, size=self._size, owner_uuid=self._owner_uuid)
        return rebuild, (self._handles, self._sizes)
