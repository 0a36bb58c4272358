"""What a node does, as the driver's parameters and the objects behind them.

One description serves to add a node, to change it, and to change it in an executable graph.
"""

from __future__ import annotations

import ctypes
import operator
import struct
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from ... import _engine
from .._base import backrefs
from .._base.checks import unsigned
from .._base.driver import driver
from .._base.enums import GraphMemoryType
from .._launch.config import LaunchConfig
from .._launch.host import host_function
from .._launch.kernel import Kernel
from .._launch.launch import allow_shared
from .._memory import location
from .._memory.buffer import Buffer
from .._streams.event import Event
from .._streams.stream import Stream
from ._contents import NOTHING, Contents, Kept, Record
from ._support import refusal, require_type

_UNIFIED = 4  # CUmemorytype
_ON_DEVICE, _ON_HOST = 1, 2  # CUmemLocationType
_PINNED, MANAGED = 1, 2  # CUmemAllocationType
COOPERATIVE, CLUSTER, POLICY, PRIORITY = 2, 4, 5, 8  # CUlaunchAttributeID
_POLICIES = ("DEFAULT", "SPREAD", "LOAD_BALANCING")


class Operand(NamedTuple):
    """One side of a copy or a fill. `room` is the size of a Buffer, and None for a bare address."""

    address: int
    room: int | None = None
    owner: object = None

    def check(self, name: str, extent: int) -> None:
        if self.room is not None and extent > self.room:
            raise refusal(
                "cuGraphAddNode", f"{name} has {self.room} bytes, but the node would touch {extent}"
            )


@cache
def _node_type(kind: str) -> Any:
    return driver.CUgraphNodeType[f"CU_GRAPH_NODE_TYPE_{kind}"]


class Work:
    """`params` may point into `storage`."""

    __slots__ = ("kept", "kind", "operands", "params", "place", "storage")

    def __init__(self, kind: str, place: Stream | None = None, kept: Kept = NOTHING) -> None:
        self.kind, self.place, self.kept = kind, place, kept
        self.operands: dict[str, Operand] | None = None
        self.storage: object = None
        self.params = driver.CUgraphNodeParams()
        self.params.type = _node_type(kind)

    def note_in(self, record: Record) -> None:
        record.kept, record.operands, record.place = self.kept, self.operands, self.place


def add(contents: Contents, before: list[Any], work: Work) -> Record:
    address = int(driver.cuGraphAddNode_v2(contents.address, before, None, len(before), work.params))
    record = contents.records[address] = Record(address, work.kind)
    work.note_in(record)
    return record


def operand(given: Any, owner: object, name: str, before: Operand | None = None) -> Operand:
    """With `before`, None leaves the operand as it is."""
    if given is None and before is not None:
        if owner is not None:
            raise ValueError(f"{name}_owner goes with an address, so give {name} too")
        return before
    for each in given, owner:
        if isinstance(each, _engine.Resource) and each.is_closed:
            raise RuntimeError(f"{type(each).__name__} has been closed")
    if isinstance(given, Buffer):
        if owner is not None:
            raise ValueError(f"{name}_owner goes with an address; a Buffer is kept alive anyway")
        return Operand(given._address, given._size, given)
    return Operand(address_of(given, name), None, owner)


def address_of(given: Any, name: str) -> int:
    if isinstance(given, bool) or hasattr(given, "__dlpack__") or not hasattr(given, "__index__"):
        wanted = "an address" if name == "dptr" else "a Buffer or an address"
        raise TypeError(f"{name} is {wanted}, not {type(given).__name__}")
    return unsigned(given, name)


def fill(place: Stream, target: Operand, value: tuple[int, int], width: Any, height: Any, pitch: Any) -> Work:
    width, height, pitch = unsigned(width, "width"), unsigned(height, "height"), unsigned(pitch, "pitch")
    target.check("dst", pitch * (height - 1) + width * value[1])
    work = Work("MEMSET", place, Kept(target.owner))
    work.operands, made = {"dst": target}, work.params.memset
    made.dst, made.pitch, made.width, made.height = target.address, pitch, width, height
    made.value, made.elementSize = value
    made.ctx = place._context
    return work


def copy(place: Stream, target: Operand, source: Operand, size: Any) -> Work:
    size = unsigned(size, "size")
    target.check("dst", size)
    source.check("src", size)
    if 0 < abs(target.address - source.address) < size:
        raise ValueError("dst and src overlap")
    work = Work("MEMCPY", place, Kept(target.owner, source.owner))
    work.operands, made = {"dst": target, "src": source}, work.params.memcpy.copyParams
    made.dstMemoryType = made.srcMemoryType = _UNIFIED
    made.dstDevice, made.srcDevice = target.address, source.address
    made.WidthInBytes, made.Height, made.Depth = size, 1, 1
    work.params.memcpy.copyCtx = place._context
    return work


def launch(place: Stream, config: LaunchConfig, kernel: Kernel, args: Any) -> Work:
    work = Work("KERNEL", place)
    work.storage, work.kept = _engine.fill_kernel_node(
        work.params.kernel.getPtr(), place, config, kernel, args
    )
    return work


def reshaped(place: Stream, old: Any, config: LaunchConfig, kernel: Kernel) -> Work:
    """The launch that `old` describes, with a copy of its arguments, in another shape."""
    work, layout = Work("KERNEL", place), kernel.arguments_info
    if layout and not int(old.kernelParams):
        raise NotImplementedError("the node's arguments were given as one buffer, so give args too")
    places = (ctypes.c_size_t * len(layout)).from_address(int(old.kernelParams))
    values = [
        ctypes.create_string_buffer(ctypes.string_at(at, each.size))
        for at, each in zip(places, layout, strict=True)
    ]
    pointers = (ctypes.c_size_t * len(values))(*map(ctypes.addressof, values))
    work.storage, made = (values, pointers), work.params.kernel
    made.kern, made.ctx, made.kernelParams = (
        kernel._address,
        place._context,
        ctypes.addressof(pointers) if values else 0,
    )
    made.gridDimX, made.gridDimY, made.gridDimZ = map(operator.mul, config.grid, config.cluster or (1, 1, 1))
    made.blockDimX, made.blockDimY, made.blockDimZ = config.block
    made.sharedMemBytes = config.shmem_size
    if config.shmem_size:
        allow_shared(kernel, config.shmem_size, place._device)
    return work


def host(fn: Any, user_data: Any) -> Work:
    function = host_function(fn, user_data)
    work = Work("HOST", None, Kept(function))
    work.params.host.fn, work.params.host.userData = function.address, function.data
    return work


def event(kind: str, given: Event) -> Work:
    require_type(given, Event, "event")
    if given.is_closed:
        raise RuntimeError("Event has been closed")
    work = Work(kind, None, Kept(given))
    (work.params.eventRecord if kind == "EVENT_RECORD" else work.params.eventWait).event = given._address
    return work


def child(contents: Contents) -> Work:
    work = Work("GRAPH", None, contents.everything())
    work.params.graph.graph = contents.address
    return work


def allocation(size: Any, device: Any, memory_type: Any, peers: Iterable[Any] | None) -> Work:
    if memory_type not in tuple(GraphMemoryType):
        raise ValueError(f"memory_type is 'device', 'host' or 'managed', not {memory_type!r}")
    work = Work("MEM_ALLOC")
    made, on_host = work.params.alloc, memory_type == GraphMemoryType.HOST
    made.bytesize = unsigned(size, "size")
    made.poolProps.allocType = MANAGED if memory_type == GraphMemoryType.MANAGED else _PINNED
    made.poolProps.location.type = _ON_HOST if on_host else _ON_DEVICE
    made.poolProps.location.id = 0 if on_host else backrefs.device(device).device_id
    grants = [
        location.grant(location.place("DEVICE", backrefs.device(peer).device_id)) for peer in peers or ()
    ]
    made.accessDescs, made.accessDescCount = grants, len(grants)
    return work


def free(dptr: Any) -> Work:
    work = Work("MEM_FREE")
    work.params.free.dptr = address_of(dptr, "dptr")
    return work


# ---- a kernel node's attributes, which are set apart from its parameters ----


def attribute(node: int, key: int) -> tuple[int, int, int]:
    return struct.unpack_from("3i", bytes(driver.cuGraphKernelNodeGetAttribute(node, key)))


def _set_attribute(node: int, key: int, *words: int) -> None:
    value, data = driver.CUlaunchAttributeValue(), struct.pack(f"{len(words)}i", *words)
    ctypes.memmove(value.getPtr(), data, len(data))
    driver.cuGraphKernelNodeSetAttribute(node, key, value)


def set_shape(node: int, config: LaunchConfig) -> None:
    if config.cluster:
        _set_attribute(node, CLUSTER, *config.cluster)
    if config.is_cooperative:
        _set_attribute(node, COOPERATIVE, 1)


def set_hints(node: int, config: LaunchConfig, is_new: bool) -> None:
    if config.priority or not is_new:
        _set_attribute(node, PRIORITY, config.priority)
    if config.cluster_scheduling_policy_preference:
        _set_attribute(node, POLICY, _POLICIES.index(config.cluster_scheduling_policy_preference))


def shape_of(node: int) -> tuple[tuple[int, int, int] | None, bool]:
    """Its cluster, and whether it is cooperative."""
    cluster = attribute(node, CLUSTER)
    return cluster if any(cluster) else None, bool(attribute(node, COOPERATIVE)[0])


def require_shape(node: int, config: LaunchConfig, kernel: Kernel | None, place: Stream) -> bool:
    """Raises unless `config` fits what an update cannot change. Returns whether the node has any of that."""
    require_type(config, LaunchConfig, "config")
    cluster, is_cooperative = shape_of(node)
    wanted = config.cluster
    if cluster and not wanted and isinstance(kernel, Kernel):  # it may be compiled with its cluster
        own = kernel.attributes[place._device]
        wanted = own.required_cluster_width, own.required_cluster_height, own.required_cluster_depth
    if (wanted, config.is_cooperative) != (cluster, is_cooperative):
        raise NotImplementedError(
            f"the node has cluster={cluster} and is_cooperative={is_cooperative}; no update changes those"
        )
    return bool(cluster or is_cooperative)
