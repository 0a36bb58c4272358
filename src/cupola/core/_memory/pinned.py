"""Page-locked host memory, which kernels can use and which copies at full speed."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from ...bindings.checked import CUDAError
from .._base import backrefs
from .._base.driver import driver, entered
from .._base.options import as_options
from .._streams.stream import as_stream, default_stream
from .arguments import as_size
from .buffer import ANY_DEVICE, Buffer
from .capture import beside_captures
from .location import grant, place
from .pool import ShareablePool
from .resource import MemoryResource
from .shortage import explained

if TYPE_CHECKING:
    from .ipc_handle import IPCAllocationHandle

_FIRST_WITH_PLAIN_HOST_POOLS = 13000


class _Pinned(MemoryResource):
    @property
    def is_device_accessible(self) -> bool:
        return True

    @property
    def is_host_accessible(self) -> bool:
        return True

    @property
    def is_managed(self) -> bool:
        return False

    @property
    def device_id(self) -> int:
        return -1


class LegacyPinnedMemoryResource(_Pinned):
    """Pinned memory from one driver call per buffer. It is usable at once, but slow to get and to free."""

    def allocate(self, size: int, *, stream: Any = None) -> Buffer:
        """A Buffer of `size` bytes. Freeing it waits for `stream`."""
        size, stream = as_size(size), default_stream() if stream is None else as_stream(stream)
        with entered(stream.context._address), explained(size, self):
            address = driver.cuMemAllocHost(size) if size else 0
        buffer = Buffer.from_handle(address, size, self, stream=stream)
        buffer._device = ANY_DEVICE
        return buffer

    def deallocate(self, ptr: Any, size: int, *, stream: Any = None) -> None:
        """Wait for `stream`, and free the memory."""
        if stream is not None:
            as_stream(stream).sync()
        if size:
            driver.cuMemFreeHost(ptr)


@dataclass
class PinnedMemoryResourceOptions:
    """`max_size` is in bytes, with 0 for the driver's limit. `numa_id` chooses the host's memory node.

    `ipc_enabled` lets buffers go to other processes; the node is then by default the current device's.
    """

    ipc_enabled: bool = False
    max_size: int = 0
    numa_id: int | None = None


class PinnedMemoryResource(ShareablePool, _Pinned):
    """A stream-ordered pool of pinned memory, open to every device that has pools."""

    _numa_id = -1

    def __init__(self, options: PinnedMemoryResourceOptions | None = None) -> None:
        options = as_options(PinnedMemoryResourceOptions, options)
        device = backrefs.device()
        if options.numa_id is not None:
            self._numa_id = operator.index(options.numa_id)
            if self._numa_id < 0:
                raise ValueError(f"numa_id cannot be {options.numa_id}")
        elif options.ipc_enabled or driver.cuDriverGetVersion() < _FIRST_WITH_PLAIN_HOST_POOLS:
            self._numa_id = max(device.properties.host_numa_id, 0)
        location = place("HOST") if self._numa_id < 0 else place("HOST_NUMA", self._numa_id)
        try:
            self._create(location, ANY_DEVICE, options.max_size, options.ipc_enabled)
        except CUDAError as error:
            error.add_note("LegacyPinnedMemoryResource works where the driver has no such pool.")
            raise
        self._open_to_devices()

    @classmethod
    def from_allocation_handle(cls, alloc_handle: int | IPCAllocationHandle) -> Self:
        """Map another process's pool. The caller still owns `alloc_handle`."""
        self = cls._map(alloc_handle, ANY_DEVICE)
        self._open_to_devices()
        return self

    def _open_to_devices(self) -> None:
        devices = [
            each for each in backrefs.device().get_all_devices() if each.properties.memory_pools_supported
        ]
        grants = [grant(place("DEVICE", device.device_id)) for device in devices]
        with beside_captures():
            driver.cuMemPoolSetAccess(self._address, grants, len(grants))

    @property
    def numa_id(self) -> int:
        """The host's memory node, or -1 if the driver chooses or the pool is another process's."""
        return self._numa_id
