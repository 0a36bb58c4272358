"""Buffers."""

from __future__ import annotations

import operator
from typing import Any

from ... import _engine
from .._base.driver import current_context, driver, entered
from .._base.ownership import Owned, using
from .._interop import dlpack
from .._streams.stream import LEGACY, Stream, as_stream, borrow, default_stream, order_after
from . import copies
from .location import Location, locate
from .resource import MemoryResource

ANY_DEVICE = -1  # as `_device`: kernels on every device can use the memory


class Buffer(Owned, _engine.Buffer):
    """Untyped memory. It is freed in stream order when closed or dropped."""

    __slots__ = ("__weakref__",)
    _made_by = "Device.allocate, a MemoryResource or Buffer.from_handle"

    @staticmethod
    def from_handle(
        ptr: Any, size: int, mr: MemoryResource | None = None, owner: object = None, *, stream: Any = None
    ) -> Buffer:
        """Wrap existing memory. `mr` will be asked to free it, on `stream`; `owner` is only kept alive."""
        if mr is not None and owner is not None:
            raise ValueError("give a Buffer either mr or owner, not both")
        if not isinstance(mr, MemoryResource | None):
            raise TypeError(f"mr must be a MemoryResource, not {type(mr).__name__}; is it the owner?")
        if not 0 <= operator.index(size) < 2**63:
            raise ValueError(f"a Buffer cannot have {size} bytes")
        if stream is None and mr is not None and mr.is_device_accessible:
            stream = default_stream()
        return Buffer._adopt(int(driver.CUdeviceptr(ptr)), operator.index(size), mr, owner, stream)

    @property
    def handle(self) -> int:
        """The address; 0 once closed."""
        return self._live_address()

    @property
    def size(self) -> int:
        """The size in bytes; 0 once closed."""
        return 0 if self.is_closed else self._size

    @property
    def memory_resource(self) -> MemoryResource | None:
        """What will free the memory, if anything."""
        return None if self.is_closed else self._memory_resource

    @property
    def owner(self) -> object:
        """The object that `from_handle` was asked to keep alive."""
        return self._owner

    @property
    def device_id(self) -> int:
        """The device that holds the memory, or -1 for host memory."""
        return self._facts().device_id

    @property
    def is_device_accessible(self) -> bool:
        """Whether kernels can use the memory."""
        return self._facts().is_device_accessible

    @property
    def is_host_accessible(self) -> bool:
        """Whether the host can use the memory, through `np.from_dlpack(buffer)` for one."""
        return self._facts().is_host_accessible

    @property
    def is_managed(self) -> bool:
        """Whether the memory migrates between host and device."""
        return self._facts().is_managed

    def _facts(self) -> MemoryResource | Location:
        if self.is_closed:
            raise RuntimeError("Buffer has been closed")
        return locate(self._address) if self._memory_resource is None else self._memory_resource

    def set_deallocation_stream(self, stream: Any) -> None:
        """Choose the stream that will free the memory. Nothing is synchronized."""
        self._set_stream(stream)

    def copy_from(self, src: Any, *, stream: Any) -> None:
        """Queue a copy from a Buffer or a host array of the same size."""
        copy = copies.between_buffers if isinstance(src, Buffer) else copies.from_host
        copy(self, src, as_stream(stream))

    def copy_to(self, dst: Any = None, *, stream: Any) -> Any:
        """Queue a copy to `dst`, by default a new Buffer, and return it. A host array is waited for."""
        stream = as_stream(stream)
        if dst is None:
            with using(self):
                if self._memory_resource is None:
                    raise ValueError(
                        "this Buffer has no memory resource to allocate from, so give a destination"
                    )
                dst = self._memory_resource.allocate(self._size, stream=stream)
        copy = copies.between_buffers if isinstance(dst, Buffer) else copies.to_host
        copy(dst, self, stream)
        return dst

    def fill(self, value: Any, *, stream: Any) -> None:
        """Queue a fill with a byte (0 to 255) or with a value of 1, 2 or 4 bytes, such as `np.float32(1)`."""
        copies.fill(self, value, as_stream(stream))

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.is_managed:
            return dlpack.CUDA_MANAGED, 0
        if not self.is_host_accessible:
            return dlpack.CUDA, self.device_id
        return dlpack.CUDA_HOST if self.is_device_accessible else dlpack.CPU, 0

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Export the memory as int8. The consumer is ordered after the stream that will free the buffer."""
        device = self.__dlpack_device__()
        if dl_device is not None and tuple(dl_device) == (dlpack.CPU, 0) and self.is_host_accessible:
            device = dlpack.CPU, 0
        if copy or (dl_device is not None and tuple(dl_device) != device):
            raise BufferError("a Buffer is exported in place; use copy_to() to move it")
        with using(self):
            if self._parent is not None and stream != -1:
                if device[0] == dlpack.CUDA:
                    order_after(borrow(stream or LEGACY, None), self._parent._address, current_context())
                else:
                    self._stream().sync()
            return self._export(device, max_version is not None and max_version[0] >= 1)

    def _stream(self) -> Any:
        """The stream that frees the buffer. The buffer's hold keeps it usable after it is closed."""
        held = self._parent
        if held is None or not held.is_closed:
            return held
        return Stream._adopt(held._address, held._context, held._device, False, None)

    def _deallocate(self) -> None:
        with entered(self._context):
            self._memory_resource.deallocate(self._address, self._size, stream=self._stream())

    def __repr__(self) -> str:
        return f"<Buffer ptr={self.handle:#x} size={self.size}>"


_engine.set_hooks(Buffer=Buffer)
