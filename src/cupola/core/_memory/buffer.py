"""Buffers."""

from __future__ import annotations

import operator
from _thread import get_ident
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ... import _engine
from .._base import backrefs
from .._base.driver import driver, entered
from .._base.ownership import Owned, using
from .._interop import dlpack
from .._streams.stream import (
    LEGACY,
    LEGACY_DEFAULT_STREAM,
    PER_THREAD,
    Stream,
    as_stream,
    borrow,
    default_stream,
    is_capturing,
    order_after,
)
from . import copies
from .arguments import as_size
from .location import Location, locate
from .resource import MemoryResource, NotShareableError

if TYPE_CHECKING:
    from .copy_options import CopyOptions
    from .ipc import IPCBufferDescriptor

ANY_DEVICE = -1  # as `_device`: kernels on every device can use the memory


class _Anchor(_engine.Buffer):
    """The owner of a buffer's slices, and of theirs. It holds the buffer, and nobody can close it."""

    __slots__ = ()


class Buffer(Owned, _engine.Buffer):
    """Untyped memory. It is freed in stream order when closed or dropped. `buffer[a:b]` is a part of it."""

    __slots__ = ("__weakref__",)
    __iter__: ClassVar[None] = None  # having slices does not make it a sequence
    _made_by = "Device.allocate, a MemoryResource or Buffer.from_handle"

    @staticmethod
    def from_handle(
        ptr: Any, size: int, mr: MemoryResource | None = None, owner: object = None, *, stream: Any = None
    ) -> Buffer:
        """Wrap existing memory. `mr` will be asked to free it, on `stream`; `owner` is only kept alive."""
        return Buffer._wrap(ptr, size, mr, owner, stream)

    @classmethod
    def _wrap(cls, ptr: Any, size: int, mr: MemoryResource | None, owner: object, stream: Any) -> Self:
        if mr is not None and owner is not None:
            raise ValueError("give a Buffer either mr or owner, not both")
        if not isinstance(mr, MemoryResource | None):
            raise TypeError(f"mr must be a MemoryResource, not {type(mr).__name__}; is it the owner?")
        if hasattr(ptr, "__int__") and not hasattr(ptr, "__float__"):  # another library's handle
            ptr = int(ptr)
        if stream is None and mr is not None and mr.is_device_accessible:
            stream = default_stream()
        return cls._adopt(int(driver.CUdeviceptr(ptr)), as_size(size), mr, owner, stream)

    @classmethod
    def from_ipc_descriptor(cls, mr: Any, ipc_descriptor: IPCBufferDescriptor, *, stream: Any) -> Buffer:
        """Map another process's buffer. `mr` is this process's side of the resource that it came from."""
        if not isinstance(mr, MemoryResource):
            raise TypeError(f"mr must be a MemoryResource, not {type(mr).__name__}")
        return mr._import(ipc_descriptor, as_stream(stream))

    @property
    def ipc_descriptor(self) -> IPCBufferDescriptor:
        """What another process gives to `from_ipc_descriptor`. The resource must have IPC enabled."""
        with using(self):
            if self._whole() is not self:
                raise NotShareableError("a slice has no descriptor; share its owner, or pickle the slice")
            resource: MemoryResource = self._memory_resource or MemoryResource()
            return resource._export(self)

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
        """The object that `from_handle` was asked to keep alive; for a slice, the whole Buffer."""
        if (whole := self._whole()) is not self:
            return whole
        return self._owner if self._memory_resource is None else None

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
        facts = self._facts()
        is_unsaid = type(facts).is_managed is MemoryResource.is_managed  # as by many users' resources
        if is_unsaid and facts.is_host_accessible and facts.is_device_accessible:
            facts = locate(self._whole()._address)
        return bool(facts.is_managed)

    @property
    def is_mapped(self) -> bool:
        """Whether the memory came from another process."""
        return self._whole()._is_imported()

    def _is_imported(self) -> bool:
        return False

    def _facts(self) -> MemoryResource | Location:
        if self.is_closed:
            raise RuntimeError("Buffer has been closed")
        return locate(self._whole()._address) if self._memory_resource is None else self._memory_resource

    def __getitem__(self, part: slice) -> Buffer:
        """A Buffer over these bytes, with no copy. The whole is not freed until its slices have gone."""
        if not isinstance(part, slice):
            raise TypeError(f"a Buffer takes a slice in bytes, such as buffer[0:16], not {part!r}")
        start, stop, step = part.indices(self._size)
        if step != 1:
            raise ValueError(f"a slice of a Buffer is contiguous, so its step cannot be {step}")
        if self.is_closed:
            raise RuntimeError("Buffer has been closed")
        anchor = self._owner if isinstance(self._owner, _Anchor) else _Anchor._adopt(0, 0, None, self, None)
        address, size = self._address + start, max(stop - start, 0)
        made = self._slice_class()._adopt(address, size, self._memory_resource, anchor, None)
        made._device = self._device
        return made

    @classmethod
    def _slice_class(cls) -> type[Buffer]:
        return Buffer

    def _whole(self) -> Buffer:
        """The buffer that this is a slice of, which may be closed; or else itself."""
        owner = self._owner
        return owner._owner if isinstance(owner, _Anchor) else self  # type: ignore[return-value]

    def set_deallocation_stream(self, stream: Any) -> None:
        """Choose the stream that will free the memory. Nothing is synchronized.

        A slice frees nothing; when it goes, the stream that frees the whole is made to wait for this one.
        """
        self._set_stream(stream)

    def copy_from(self, src: Any, *, stream: Any, options: CopyOptions | None = None) -> None:
        """Queue a copy from a Buffer or a host array of the same size."""
        if options is not None:
            backrefs.module("_memory.batches").copy_with_options(self, src, as_stream(stream), options)
        else:
            copy = copies.between_buffers if isinstance(src, Buffer) else copies.from_host
            copy(self, src, as_stream(stream))

    def copy_to(self, dst: Any = None, *, stream: Any, options: CopyOptions | None = None) -> Any:
        """Queue a copy to `dst`, by default a new Buffer, and return it. A host array is waited for."""
        stream = as_stream(stream)
        if dst is None:
            dst = self._allocate_like(stream)
        if options is not None:
            backrefs.module("_memory.batches").copy_with_options(dst, self, stream, options)
        else:
            copy = copies.between_buffers if isinstance(dst, Buffer) else copies.to_host
            copy(dst, self, stream)
        return dst

    def _allocate_like(self, stream: Stream) -> Buffer:
        with using(self):
            if self._memory_resource is None:
                raise ValueError("this Buffer has no memory resource to allocate from, so give a destination")
            made: Buffer = self._memory_resource.allocate(self._size, stream=stream)
        return made[: self._size] if made._size > self._size else made  # some resources round up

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
            if stream != -1:
                self._order_export(stream, device[0])
            return self._export(device, max_version is not None and max_version[0] >= 1)

    def _order_export(self, stream: int | None, device_type: int) -> None:
        """A view calls this too, even after close(), since it holds the memory."""
        source = self if self._parent is not None else self._whole()
        source._order_before(borrow(stream or LEGACY, None) if device_type == dlpack.CUDA else None)

    def _order_before(self, consumer: Stream | None, context: int = 0) -> None:
        """Makes `consumer`, or with None the host, wait for the buffer's stream."""
        own = self._stream()
        with entered(self._context):
            if own is None or is_capturing(own):  # what is captured has not been queued
                return
            if consumer is None:
                own.sync()
                return
        with entered(context or self._context):
            order_after(consumer, own._address, self._context)

    def _stream(self) -> Any:
        """The stream that frees the buffer. The buffer's hold keeps it usable after it is closed."""
        held = self._parent
        if held is not None and held._address == PER_THREAD and self._thread != get_ident():
            return LEGACY_DEFAULT_STREAM  # it waits for every thread's own stream
        if held is None or not held.is_closed:
            return held
        return Stream._adopt(held._address, held._context, held._device, False, None)

    def _deallocate(self) -> None:
        whole = self._whole()
        if whole is self:
            with entered(self._context):
                self._memory_resource.deallocate(self._address, self._size, stream=self._stream())
        elif self._parent is not None:
            self._order_before(whole._stream(), whole._context)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Buffer):
            return NotImplemented
        is_open = not self.is_closed and not other.is_closed
        return self is other or (is_open and (self._address, self._size) == (other._address, other._size))

    def __hash__(self) -> int:
        return hash((self._address, self._size))

    def __reduce__(self) -> tuple[Any, ...]:  # type: ignore[override]
        """Shares the memory and does not copy it, so this needs a resource with IPC enabled."""
        whole = self._whole()
        if whole is self:
            descriptor = self.ipc_descriptor
            return backrefs.module("_memory.ipc").receive_buffer, (self._memory_resource, descriptor)
        if self.is_closed or whole.is_closed:
            raise RuntimeError("this slice, or the Buffer that it is a part of, has been closed")
        start = self._address - whole._address
        return operator.getitem, (whole, slice(start, start + self._size))

    def __repr__(self) -> str:
        return f"<Buffer ptr={self.handle:#x} size={self.size}{' is_mapped=True' * self.is_mapped}>"


_engine.set_hooks(Buffer=Buffer)
