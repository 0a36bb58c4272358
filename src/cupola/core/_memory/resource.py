"""The interface of anything that hands out Buffers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .._streams.stream import Stream
    from .buffer import Buffer
    from .ipc import IPCBufferDescriptor


class NotShareableError(TypeError, RuntimeError):
    """Memory cannot go to another process, or be pickled."""


class MemoryResource:
    """Subclass this for your own allocator, and return `Buffer.from_handle(ptr, size, mr=self)` from it."""

    def allocate(self, size: int, *, stream: Any) -> Buffer:
        """A Buffer of `size` bytes, usable from this point in `stream`."""
        raise self._missing("allocate")

    def deallocate(self, ptr: Any, size: int, *, stream: Any) -> None:
        """Take memory back after the work now queued on `stream`. A Buffer calls this when it is released."""
        raise self._missing("deallocate")

    @property
    def is_device_accessible(self) -> bool:
        """Whether kernels can use the memory."""
        raise self._missing("is_device_accessible")

    @property
    def is_host_accessible(self) -> bool:
        """Whether the host can use the memory."""
        raise self._missing("is_host_accessible")

    @property
    def is_managed(self) -> bool:
        """Whether the memory migrates between host and device."""
        return False

    @property
    def device_id(self) -> int:
        """The device that holds the memory, or -1 for none."""
        raise self._missing("device_id")

    def _export(self, buffer: Buffer) -> IPCBufferDescriptor:
        raise self._not_shareable()

    def _import(self, descriptor: Any, stream: Stream) -> Buffer:
        raise self._not_shareable()

    def _not_shareable(self) -> NotShareableError:
        return NotShareableError(
            "this memory is not IPC-enabled, so it belongs to its process and cannot be copied or pickled; "
            "use a pool made with ipc_enabled=True, or send the contents as a host array"
        )

    def _missing(self, name: str) -> TypeError:
        return TypeError(f"{type(self).__name__} must implement {name}")
