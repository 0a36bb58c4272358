"""Device memory where the driver has no pools, as on some virtual GPUs."""

from typing import Any

from .._base.driver import driver, entered, primary_context
from .._streams.stream import as_stream
from .arguments import as_size
from .buffer import Buffer
from .resource import MemoryResource
from .shortage import explained


class SynchronousMemoryResource(MemoryResource):
    def __init__(self, device_id: int) -> None:
        self._device_id = device_id

    def allocate(self, size: int, *, stream: Any) -> Buffer:
        size, stream = as_size(size), as_stream(stream)
        with entered(primary_context(self._device_id)), explained(size, self):
            address = driver.cuMemAlloc(size) if size else 0
        buffer = Buffer.from_handle(address, size, self, stream=stream)
        buffer._device = self._device_id
        return buffer

    def deallocate(self, ptr: Any, size: int, *, stream: Any) -> None:
        as_stream(stream).sync()
        driver.cuMemFree(ptr)

    @property
    def is_device_accessible(self) -> bool:
        return True

    @property
    def is_host_accessible(self) -> bool:
        return False

    @property
    def device_id(self) -> int:
        return self._device_id
