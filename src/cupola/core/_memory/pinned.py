"""Page-locked host memory, which kernels can use and which copies at full speed."""

import operator
from dataclasses import dataclass
from typing import Any

from .._base import backrefs
from .._base.driver import driver, entered
from .._base.options import as_options
from .._streams.stream import as_stream, default_stream
from .buffer import ANY_DEVICE, Buffer
from .pool import Pool, create_pool
from .resource import MemoryResource
from .shortage import explained

_FIRST_WITH_PLAIN_HOST_POOLS = 13000


class _Pinned(MemoryResource):
    @property
    def is_device_accessible(self) -> bool:
        return True

    @property
    def is_host_accessible(self) -> bool:
        return True

    @property
    def device_id(self) -> int:
        return -1


class LegacyPinnedMemoryResource(_Pinned):
    """Pinned memory from one driver call per buffer. It is usable at once, but slow to get and to free."""

    def allocate(self, size: int, *, stream: Any = None) -> Buffer:
        """A Buffer of `size` bytes. Freeing it waits for `stream`."""
        stream = default_stream() if stream is None else as_stream(stream)
        with entered(stream.context._address), explained(size, self):
            address = driver.cuMemAllocHost(size) if operator.index(size) else 0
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
    """`max_size` is in bytes, with 0 for the driver's limit. `numa_id` chooses the host's memory node."""

    ipc_enabled: bool = False
    max_size: int = 0
    numa_id: int | None = None


class PinnedMemoryResource(Pool, _Pinned):
    """A stream-ordered pool of pinned memory, open to every device that has pools."""

    def __init__(self, options: PinnedMemoryResourceOptions | None = None) -> None:
        options = as_options(PinnedMemoryResourceOptions, options)
        device = backrefs.device()
        if options.numa_id is not None and options.numa_id < 0:
            raise ValueError(f"numa_id cannot be {options.numa_id}")
        self._numa_id = -1 if options.numa_id is None else options.numa_id
        if self._numa_id < 0 and driver.cuDriverGetVersion() < _FIRST_WITH_PLAIN_HOST_POOLS:
            self._numa_id = max(device.properties.host_numa_id, 0)
        location = ("HOST", 0) if self._numa_id < 0 else ("HOST_NUMA", self._numa_id)
        self._adopt(create_pool(*location, options.max_size, options.ipc_enabled), ANY_DEVICE, owned=True)
        grants = [
            _grant(d.device_id) for d in device.get_all_devices() if d.properties.memory_pools_supported
        ]
        driver.cuMemPoolSetAccess(self._address, grants, len(grants))

    @property
    def numa_id(self) -> int:
        """The host's memory node, or -1 if the driver chooses."""
        return self._numa_id


def _grant(device: int) -> Any:
    grant = driver.CUmemAccessDesc()
    grant.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    grant.location.id = device
    grant.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    return grant
