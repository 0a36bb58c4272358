"""Memory whose addresses are reserved apart from its pages, so that a buffer can grow with no copy."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._base import backrefs
from .._base.driver import driver, entered, primary_context
from .._base.errors import CUDAWarning
from .._base.options import as_options
from .._base.ownership import using
from .._streams.stream import LEGACY_DEFAULT_STREAM, PER_THREAD, Stream, as_stream, is_capturing
from .arguments import as_size
from .buffer import Buffer
from .ipc_handle import IPCAllocationHandle
from .resource import MemoryResource, NotShareableError
from .shortage import explained
from .virtual_descriptors import (
    VirtualDescriptor,
    VirtualMemoryFabricBufferDescriptor,
    VirtualMemoryFdBufferDescriptor,
)
from .virtual_options import (
    HANDLE_TYPES,
    VirtualMemoryResourceOptions,
    checked,
    grants_of,
    granularity_of,
    properties_of,
)
from .virtual_ranges import Chunk, Range

if TYPE_CHECKING:
    from .._device import Device

__all__ = ["VirtualMemoryBuffer", "VirtualMemoryResource", "VirtualMemoryResourceOptions"]


class VirtualMemoryBuffer(Buffer):
    """A buffer of a VirtualMemoryResource. Its memory is freed with the last buffer that maps it."""

    __slots__ = ()

    def close(self, stream: Any = None) -> None:
        """Wait for `stream`, by default the one that it was allocated with, and unmap.

        While that stream is being captured, this raises RuntimeError and leaves the buffer open.
        """
        awaited = self._stream() if stream is None else as_stream(stream)
        if not self.is_closed and awaited is not None and awaited._address > PER_THREAD:
            with using(awaited):
                if is_capturing(awaited):
                    raise RuntimeError("virtual memory cannot be unmapped while its stream is being captured")
        super().close(stream)

    def _is_imported(self) -> bool:
        return isinstance(self._owner, Range) and self._owner.is_imported

    def _deallocate(self) -> None:
        """Only waits: the owner is the Range, which unmaps itself when it is let go."""
        if (stream := self._stream()) is None:
            return
        with entered(self._context):
            if is_capturing(stream):
                warnings.warn(
                    "virtual memory was unmapped without waiting for its stream, which is being captured",
                    CUDAWarning,
                    stacklevel=2,
                )
            else:
                stream.sync()


class VirtualMemoryResource(MemoryResource):
    """Allocates with the driver's virtual memory calls. That is slow, but a buffer can then grow."""

    device: Device | None  # None for host memory
    config: VirtualMemoryResourceOptions

    def __init__(self, device_id: Device | int, config: VirtualMemoryResourceOptions | None = None) -> None:
        device = backrefs.device(device_id)
        self._home = device.device_id
        self.config = as_options(VirtualMemoryResourceOptions, config)
        self.device = device if self._options().location_type == "device" else None

    def _options(self, config: VirtualMemoryResourceOptions | None = None) -> VirtualMemoryResourceOptions:
        return checked(self.config if config is None else config, self._home)

    def allocate(self, size: int, *, stream: Any = None) -> VirtualMemoryBuffer:
        """At least `size` bytes, usable at once. Freeing waits for `stream`, or else the legacy stream."""
        stream, options = None if stream is None else as_stream(stream), self._options()
        with entered(primary_context(self._home)):
            size = self._round(as_size(size), options)
            if not size:
                return self._buffer(None, 0, stream)
            made = Range.reserve([self._create(size, options)], *self._placement(options))
            return self._buffer(made, size, stream)

    def modify_allocation(
        self, buf: Buffer, new_size: int, config: VirtualMemoryResourceOptions | None = None
    ) -> VirtualMemoryBuffer:
        """A new buffer of at least `new_size` bytes that begins with the very memory of `buf`.

        `buf` stays open. The address is the same if there is room after it. `config` is for the added memory.
        """
        if not isinstance(buf, VirtualMemoryBuffer):
            raise TypeError(f"only a whole VirtualMemoryBuffer can grow, not this {type(buf).__name__}")
        if buf.memory_resource is not self and not buf.is_closed:
            raise TypeError("this buffer came from another VirtualMemoryResource; grow it with that one")
        own, options = self._options(), self._options(config)
        for name in "location_type", "handle_type", "numa_id":
            if getattr(options, name) != getattr(own, name):
                raise ValueError(f"config must keep the resource's {name}, which is {getattr(own, name)}")
        with using(buf), entered(primary_context(self._home)):
            made = buf._owner if isinstance(buf._owner, Range) else None
            size, mapped = buf._size, made.end - made.start if made else 0
            if as_size(new_size, "new_size") > size:
                size = mapped + self._round(max(as_size(new_size) - mapped, 0), options)
            if size > mapped:
                chunk, placement = self._create(size - mapped, options), self._placement(options)
                made = made.grown(chunk, *placement) if made else Range.reserve([chunk], *placement)
            stream = buf._stream()
            if stream is not None and buf._parent.is_closed:  # it cannot be held again, and gets no more work
                stream.sync()
                stream = None
            return self._buffer(made, size, stream)

    def deallocate(self, ptr: Any, size: int, *, stream: Any = None) -> None:
        """Wait for `stream`, then unmap and free one reservation of your own making."""
        stream = None if stream is None else as_stream(stream)
        with entered(primary_context(self._home)):
            if stream is not None:
                stream.sync()
            if size:
                driver.cuMemUnmap(ptr, size)
                driver.cuMemAddressFree(ptr, size)

    def _round(self, size: int, options: VirtualMemoryResourceOptions) -> int:
        return size + -size % granularity_of(options, self._home)

    def _placement(self, options: VirtualMemoryResourceOptions) -> tuple[int, int]:
        return options.addr_align or granularity_of(options, self._home), options.addr_hint or 0

    def _create(self, size: int, options: VirtualMemoryResourceOptions) -> Chunk:
        advice = "Fabric handles need an NVLink fabric, and access to an IMEX channel."
        with explained(size, self, advice if options.handle_type == "fabric" else ""):
            handle = driver.cuMemCreate(size, properties_of(options, self._home), 0)
        return Chunk.adopt(handle, size, grants_of(options, self._home))

    def _buffer(self, made: Range | None, size: int, stream: Stream | None) -> VirtualMemoryBuffer:
        """Call this in the device's context, which is where a default stream is then taken to be."""
        if stream is None or stream._address <= PER_THREAD:
            stream = None if self.device is None else LEGACY_DEFAULT_STREAM
        buffer = VirtualMemoryBuffer._adopt(made.start if made else 0, size, self, made, stream)
        if self.device is not None:
            buffer._device = self._home
        return buffer

    def _export(self, buffer: Buffer) -> VirtualDescriptor:
        if not self.is_ipc_enabled:
            raise self._not_shareable()
        if not isinstance(buffer, VirtualMemoryBuffer):
            raise NotShareableError("only memory that the resource itself allocated can be shared")
        if buffer.is_mapped:
            raise NotShareableError(
                "imported memory cannot be exported; pass on the descriptor that it came by"
            )
        chunks = buffer._owner.chunks() if isinstance(buffer._owner, Range) else []
        kind, sizes = self.config.handle_type, [chunk.size for chunk in chunks]
        handles = (driver.cuMemExportToShareableHandle(c._address, HANDLE_TYPES[kind], 0) for c in chunks)
        if kind == "fabric":
            return VirtualMemoryFabricBufferDescriptor.from_handles(
                handles, sizes, size=buffer._size, owner_uuid=backrefs.device(self._home).uuid
            )
        fds = (IPCAllocationHandle._adopt(int(fd)) for fd in handles)
        return VirtualMemoryFdBufferDescriptor.from_fds(fds, sizes, size=buffer._size)

    def _import(self, descriptor: Any, stream: Stream) -> VirtualMemoryBuffer:
        if not isinstance(descriptor, VirtualDescriptor):
            raise TypeError(
                f"this resource imports a VirtualMemoryBuffer's descriptor, not {type(descriptor).__name__}"
            )
        if not self.is_ipc_enabled:
            raise self._not_shareable()
        options = self._options()
        if descriptor.handle_type != options.handle_type:
            raise ValueError(
                f"the descriptor's handle_type is '{descriptor.handle_type}', "
                f"and the resource's is '{options.handle_type}'; they must be equal"
            )
        # Checked again, since it came from another process. The driver checks each size as it maps.
        sound = descriptor._checked(descriptor.handles, descriptor.sizes, descriptor.size)
        with entered(primary_context(self._home)):
            chunks = [self._open(*each, options) for each in zip(sound.handles, sound.sizes, strict=True)]
            made = Range.reserve(chunks, *self._placement(options)) if chunks else None
            return self._buffer(made, sound.size, stream)

    def _open(self, shared: Any, size: int, options: VirtualMemoryResourceOptions) -> Chunk:
        handle = driver.cuMemImportFromShareableHandle(
            shared if isinstance(shared, bytes) else int(shared), HANDLE_TYPES[options.handle_type]
        )
        chunk = Chunk.adopt(handle, size, grants_of(options, self._home), is_imported=True)
        where = driver.cuMemGetAllocationPropertiesFromHandle(handle).location
        if where.type != driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE or where.id != self._home:
            raise ValueError(
                f"the memory is not on device {self._home}; import it with a resource of the device that "
                "holds it, and name other devices in its peers"
            )
        return chunk

    @property
    def is_device_accessible(self) -> bool:
        return self.device is not None

    @property
    def is_host_accessible(self) -> bool:
        return self.device is None

    @property
    def device_id(self) -> int:
        return -1 if self.device is None else self._home

    @property
    def is_ipc_enabled(self) -> bool:
        """Whether buffers can go to other processes: on a device, with "posix_fd" or "fabric" handles."""
        return self.device is not None and self.config.handle_type in ("posix_fd", "fabric")

    def __reduce__(self) -> tuple[Any, ...]:
        """Devices are pickled by their UUIDs, since another process may number them differently."""
        peers = tuple(map(backrefs.device, self.config.peers))
        return _rebuild, (type(self), self.device, peers, replace(self.config, peers=()))

    def __repr__(self) -> str:
        return f"<VirtualMemoryResource device={self.device}>"


def _rebuild(cls: Any, device: Device | None, peers: tuple[Device, ...], config: Any) -> Any:
    return cls(device, replace(config, peers=map(int, peers)))
