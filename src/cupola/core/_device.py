"""Device: the facade over the rest of core."""

from __future__ import annotations

import operator
import threading
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from .. import _engine
from ..bindings.checked import CUDAError
from ._base import backrefs
from ._base.driver import device_count, driver, entered, primary_context
from ._memory.buffer import Buffer
from ._memory.pool import DeviceMemoryResource, Pool
from ._memory.resource import MemoryResource
from ._memory.synchronous import SynchronousMemoryResource
from ._properties import DeviceProperties
from ._streams import context, stream
from ._streams.context import Context
from ._streams.stream import Stream, StreamOptions

if TYPE_CHECKING:
    from . import graph, system, texture
    from ._streams.partition import ContextOptions, DeviceResources


class ComputeCapability(NamedTuple):
    """A device's architecture, which compares as a tuple: `device.compute_capability >= (9, 0)`."""

    major: int
    minor: int


class _Blocks(threading.local):
    def __init__(self) -> None:
        self.before: list[tuple[Context | None, Context | None]] = []


_blocks = _Blocks()  # the `with device:` blocks that this thread is in


class Device(_engine.Device):
    """A GPU: by ordinal, or the current one. Each thread has one Device object for each GPU."""

    _memory_resource: MemoryResource | None = None
    _kept: Context | None = None  # so that a green context lives while it is bound

    @classmethod
    def get_all_devices(cls) -> tuple[Device, ...]:
        """Every device that the process can see."""
        return Device._all(device_count())

    def set_current(self, ctx: Context | None = None) -> Context | None:
        """Use this device on this thread. With `ctx`, use that context instead, and return the one before."""
        if ctx is None:
            self._on_this_thread()._bind(primary_context(self.device_id))
            return None
        if not isinstance(ctx, Context):
            raise TypeError(f"set_current() takes a Context, not {type(ctx).__name__}")
        ctx._check_open()
        previous = context.current()
        device = self if ctx.device_id == self.device_id else Device(ctx.device_id)
        device._on_this_thread()._bind(ctx._address)
        return previous

    def _on_this_thread(self) -> Device:
        """If this object is another thread's, it becomes usable too, but keeps what that thread chose."""
        device = Device(self.device_id)
        if device is not self and not self._context:
            self._context = primary_context(self.device_id)
        return device

    def _bind(self, address: int) -> None:
        driver.cuCtxSetCurrent(address)
        self._context, self._kept = address, Context._adopt(address, self.device_id)

    def __enter__(self) -> Self:
        """Use this device on this thread until the block ends, and then whatever was in use before."""
        device = self._on_this_thread()
        _blocks.before.append((context.current(), device._kept))
        device._bind(device._context or primary_context(self.device_id))
        return self

    def __exit__(self, *error: object) -> None:
        previous, bound = _blocks.before.pop()
        if bound is not None:  # of another device, if generators or tasks end their blocks out of order
            Device(bound.device_id)._bind(bound._address)
        driver.cuCtxSetCurrent(previous._address if previous else 0)

    def _bound_context(self) -> int:
        if not self._context:
            raise CUDAError(
                f"device {self.device_id} is not in use on this thread; call its set_current() first"
            )
        return self._context

    @property
    def context(self) -> Context:
        """The context that set_current() chose."""
        return Context._adopt(self._bound_context(), self.device_id)

    @cached_property
    def resources(self) -> DeviceResources:
        """The multiprocessors and work queues, which can be shared out among green contexts."""
        cls: type[DeviceResources] = backrefs.module("_streams.partition").DeviceResources
        return cls._of(self.device_id, None)

    def create_context(self, options: ContextOptions | None = None) -> Context:
        """A green context, whose kernels run on a share of the device. It is not made current."""
        made: Context = backrefs.module("_streams.partition").create_context(self.device_id, options)
        return made

    def sync(self) -> None:
        """Wait for all the work in this device's context."""
        with entered(self._bound_context()):
            driver.cuCtxSynchronize()

    def create_stream(self, obj: Any = None, options: StreamOptions | None = None) -> Stream:
        """A new stream; or a Stream around `obj`, which has `__cuda_stream__` and is kept alive."""
        bound = self.context
        if obj is None:
            return stream.create(bound, options)
        if options is not None:
            raise ValueError(
                "options are for a new stream, and obj is an existing one; give only one of them"
            )
        return stream.wrap(obj)

    def create_graph_builder(self) -> graph.GraphBuilder:
        """A builder with a stream of its own."""
        builder: type[graph.GraphBuilder] = backrefs.module("graph").GraphBuilder
        return builder._on(self.create_stream())

    def create_opaque_array(self, options: texture.OpaqueArrayOptions) -> texture.OpaqueArray:
        """Memory in the layout that textures and surfaces need."""
        array: type[texture.OpaqueArray] = backrefs.module("texture").OpaqueArray
        return array._create(self.context, options)

    def create_mipmapped_array(self, options: texture.MipmappedArrayOptions) -> texture.MipmappedArray:
        """A series of such arrays, each half the size of the one before."""
        array: type[texture.MipmappedArray] = backrefs.module("texture").MipmappedArray
        return array._create(self.context, options)

    def create_texture_object(
        self, *, resource: texture.ResourceDescriptor, options: texture.TextureObjectOptions | None = None
    ) -> texture.TextureObject:
        """What a kernel samples `resource` through. It keeps that alive."""
        made: type[texture.TextureObject] = backrefs.module("texture").TextureObject
        return made._create(self.context, resource, options)

    def create_surface_object(self, *, resource: texture.ResourceDescriptor) -> texture.SurfaceObject:
        """What a kernel reads and writes an array through. It keeps that alive."""
        made: type[texture.SurfaceObject] = backrefs.module("texture").SurfaceObject
        return made._create(self.context, resource)

    def to_system_device(self) -> system.Device:
        """The same GPU as NVML sees it, matched by UUID."""
        found: type[system.Device] = backrefs.module("system").Device
        return found(uuid=self.uuid)

    @property
    def default_stream(self) -> Stream:
        """The legacy default stream, unless CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM is set."""
        return stream.default_stream()

    @property
    def memory_resource(self) -> MemoryResource:
        """Where allocate() gets memory: the device's own pool, unless this is set."""
        if self._memory_resource is None:
            has_pools = self.properties.memory_pools_supported
            self.memory_resource = (DeviceMemoryResource if has_pools else SynchronousMemoryResource)(
                self.device_id
            )
        assert self._memory_resource is not None
        return self._memory_resource

    @memory_resource.setter
    def memory_resource(self, mr: MemoryResource) -> None:
        if not isinstance(mr, MemoryResource):
            raise TypeError(f"expected a MemoryResource, not {type(mr).__name__}")
        self._memory_resource = mr
        self._pool = mr if isinstance(mr, Pool) and type(mr).allocate is Pool.allocate else None

    def _allocate(self, size: int, stream: Any) -> Buffer:
        return self.memory_resource.allocate(size, stream=stream)

    def can_access_peer(self, peer: Device | int) -> bool:
        """Whether kernels here could be given access to the memory of `peer`."""
        other = Device(peer).device_id
        return other == self.device_id or bool(driver.cuDeviceCanAccessPeer(self.device_id, other))

    @cached_property
    def name(self) -> str:
        """The product name."""
        return _text(driver.cuDeviceGetName(256, self.device_id))

    @cached_property
    def uuid(self) -> str:
        """The identifier that stays the same in every process."""
        digits: str = driver.cuDeviceGetUuid(self.device_id).bytes.hex()
        return "-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))

    @property
    def pci_bus_id(self) -> str:
        """Such as '0000:3B:00.0'."""
        return _text(driver.cuDeviceGetPCIBusId(32, self.device_id))

    @property
    def properties(self) -> DeviceProperties:
        """Every device attribute, by its lower-case name."""
        return DeviceProperties(self.device_id)

    @cached_property
    def compute_capability(self) -> ComputeCapability:
        """Such as (9, 0)."""
        return ComputeCapability(
            self.properties.compute_capability_major, self.properties.compute_capability_minor
        )

    @property
    def arch(self) -> str:
        """The compute capability as compilers spell it, such as '90'."""
        return "{}{}".format(*self.compute_capability)

    def __int__(self) -> int:
        return self.device_id

    def __eq__(self, other: object) -> bool:
        return self.device_id == other.device_id if isinstance(other, Device) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.device_id)

    def __reduce__(self) -> tuple[Any, ...]:
        return _by_uuid, (self.uuid,)

    def __repr__(self) -> str:
        return f"<Device {self.device_id} ({self.name})>"


def _text(padded: bytes) -> str:
    return padded.partition(b"\0")[0].decode()


def _by_uuid(uuid: str) -> Device:
    """Another process may number the devices differently."""
    for device in Device.get_all_devices():
        if device.uuid == uuid:
            return device
    raise RuntimeError(f"this process cannot see the device {uuid}")


def _find(given: Device | int | None) -> Device:
    devices = Device.get_all_devices()
    if given is None:
        current = context.current()
        ordinal = current.device_id if current else 0
    else:
        ordinal = given.device_id if isinstance(given, Device) else operator.index(given)
    if not 0 <= ordinal < len(devices):
        raise ValueError(f"there is no device {ordinal}; this process sees {len(devices)}")
    return devices[ordinal]


backrefs.register_device(Device)
_engine.set_hooks(find_device=_find)
