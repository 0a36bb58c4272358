"""The kinds of node. A property asks the driver, so it is right for a captured node too."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from ...bindings._callbacks import is_python_callable
from ...bindings.checked import CUDAError
from .._base.driver import driver
from .._base.enums import GraphMemoryType
from .._launch.config import LaunchConfig
from .._launch.host import HostFunction
from .._launch.kernel import Kernel
from .._launch.launch import explain
from .._memory.copies import fill_pattern
from .._streams.event import Event
from . import _views, _work
from ._contents import Contents
from ._node import GraphNode
from ._support import refusal

if TYPE_CHECKING:
    from .._memory.buffer import Buffer
    from .._streams.stream import Stream
    from ._definition import GraphDefinition

_HOST, _ARRAY = 1, 3  # CUmemorytype


def _field(path: str, doc: str) -> Any:
    """An integer among the node's parameters, or with several paths a tuple of them."""
    read = operator.attrgetter(*path.split())
    convert: Any = tuple if " " in path else int
    return property(lambda self: convert(read(self._parameters())), doc=doc)


def _or(given: Any, before: Any) -> Any:
    return before if given is None else given


class _Described(GraphNode):
    __slots__ = ()
    _getter: ClassVar[str]

    def _parameters(self) -> Any:
        return getattr(driver, self._getter)(self._address())

    def _find(self, cls: type, identity: object) -> Any:
        return self._graph._contents.find(self._record, cls, identity)

    def _place(self) -> Stream:
        """The driver does not say in which context a captured copy or fill is."""
        self._address()
        return self._record.place or self._graph._contents.first_place()

    def _operand(self, name: str, address: int) -> _work.Operand:
        return (self._record.operands or {}).get(name) or _work.Operand(address)


class EmptyNode(GraphNode):
    """It does nothing but join its predecessors."""

    __slots__ = ()


class KernelNode(_Described):
    """A kernel's launch."""

    __slots__ = ()
    _getter, _view, _shown = "cuGraphKernelNodeGetParams", _views.ExecutableKernelNode, ("grid", "block")

    grid = _field("gridDimX gridDimY gridDimZ", "The blocks along x, y and z.")
    block = _field("blockDimX blockDimY blockDimZ", "The threads of a block along x, y and z.")
    shmem_size = _field("sharedMemBytes", "The dynamic shared memory of a block, in bytes.")

    @property
    def kernel(self) -> Kernel:
        """The kernel. Raises RuntimeError if another library launched a bare CUfunction."""
        if not (handle := int(self._parameters().kern)):
            raise RuntimeError("the node was captured from a CUfunction, which has no Kernel")
        return self._find(Kernel, handle) or Kernel.from_handle(handle)

    @property
    def config(self) -> LaunchConfig:
        """The launch's shape and priority. With a cluster, its grid counts clusters."""
        cluster, is_cooperative = _work.shape_of(self._address())
        grid = tuple(map(operator.floordiv, self.grid, cluster or (1, 1, 1)))
        priority = _work.attribute(self._address(), _work.PRIORITY)[0]
        return LaunchConfig(grid, cluster, self.block, self.shmem_size, is_cooperative, priority=priority)

    def _place(self) -> Stream:
        self._address()
        return self._record.place or self._graph._contents.place(int(self._parameters().ctx))

    def update(
        self, *, config: LaunchConfig | None = None, kernel: Kernel | None = None, args: Any = None
    ) -> None:
        """Change what is given. A new kernel needs `args`. The cluster and is_cooperative cannot change."""
        if kernel is not None and args is None:
            raise ValueError("a new kernel needs args too, even if they are ()")
        address, place, kernel = self._address(), self._place(), self.kernel if kernel is None else kernel
        shape = self.config if config is None else config
        _work.require_shape(address, shape, kernel, place)
        if args is None:
            work = _work.reshaped(place, self._parameters(), shape, kernel)
            work.kept = self._record.kept
        else:
            work = _work.launch(place, shape, kernel, args)
        try:
            self._change(work)
        except CUDAError as error:
            explain(error, place, shape, kernel)
            raise
        _work.set_hints(address, shape, is_new=False)


class AllocNode(_Described):
    """An allocation. Its address is fixed, and has memory from this node until a free."""

    __slots__ = ()
    _getter, _shown = "cuGraphMemAllocNodeGetParams", ("dptr", "bytesize")

    dptr = _field("dptr", "The address.")
    bytesize = _field("bytesize", "The size in bytes.")
    device_id = _field("poolProps.location.id", "The device that has the memory.")

    @property
    def memory_type(self) -> GraphMemoryType:
        """Whether the memory is on the device, on the host, or managed."""
        properties = self._parameters().poolProps
        if properties.allocType == _work.MANAGED:
            return GraphMemoryType.MANAGED
        return GraphMemoryType.HOST if "HOST" in properties.location.type.name else GraphMemoryType.DEVICE

    @property
    def peer_access(self) -> tuple[int, ...]:
        """The devices that were given access."""
        return tuple(grant.location.id for grant in self._parameters().accessDescs)


class FreeNode(_Described):
    """A free of graph memory."""

    __slots__ = ()
    _getter, _shown = "cuGraphMemFreeNodeGetParams", ("dptr",)

    @property
    def dptr(self) -> int:
        """The address."""
        return int(self._parameters())


class MemsetNode(_Described):
    """A fill."""

    __slots__ = ()
    _getter, _view, _shown = "cuGraphMemsetNodeGetParams", _views.ExecutableMemsetNode, ("dptr", "value")

    dptr = _field("dst", "The address of the first row.")
    value = _field("value", "The bits of an element, as an unsigned integer.")
    element_size = _field("elementSize", "1, 2 or 4 bytes.")
    width = _field("width", "The elements in a row.")
    height = _field("height", "The number of rows.")
    pitch = _field("pitch", "The bytes from one row to the next.")

    def update(
        self,
        *,
        dst: Buffer | int | None = None,
        value: Any = None,
        width: int | None = None,
        height: int | None = None,
        pitch: int | None = None,
        dst_owner: object = None,
    ) -> None:
        """Change what is given."""
        old = self._parameters()
        target = _work.operand(dst, dst_owner, "dst", self._operand("dst", int(old.dst)))
        pattern = (old.value, old.elementSize) if value is None else fill_pattern(value)
        extent = _or(width, old.width), _or(height, old.height), _or(pitch, old.pitch)
        self._change(_work.fill(self._place(), target, pattern, *extent))


class MemcpyNode(_Described):
    """A copy."""

    __slots__ = ()
    _getter, _view, _shown = "cuGraphMemcpyNodeGetParams", _views.ExecutableMemcpyNode, ("dst", "src", "size")

    size = _field("WidthInBytes", "The bytes that are copied; of each row, if there are several.")

    def _side(self, name: str) -> int:
        copy = self._parameters()
        return int(
            getattr(copy, name + ("Host" if getattr(copy, f"{name}MemoryType") == _HOST else "Device"))
        )

    @property
    def dst(self) -> int:
        """The destination's address."""
        return self._side("dst")

    @property
    def src(self) -> int:
        """The source's address."""
        return self._side("src")

    def update(
        self,
        *,
        dst: Buffer | int | None = None,
        src: Buffer | int | None = None,
        size: int | None = None,
        dst_owner: object = None,
        src_owner: object = None,
    ) -> None:
        """Change what is given. Raises NotImplementedError unless the copy is of one plain range."""
        old = self._parameters()
        offsets = (getattr(old, side + axis) for side in ("src", "dst") for axis in ("XInBytes", "Y", "Z"))
        if old.Height * old.Depth != 1 or any(offsets) or _ARRAY in (old.srcMemoryType, old.dstMemoryType):
            raise NotImplementedError("a copy of several rows, at an offset or of an array cannot be updated")
        target = _work.operand(dst, dst_owner, "dst", self._operand("dst", self.dst))
        source = _work.operand(src, src_owner, "src", self._operand("src", self.src))
        self._change(_work.copy(self._place(), target, source, _or(size, old.WidthInBytes)))


class ChildGraphNode(GraphNode):
    """A graph inside another."""

    __slots__ = ()
    _view = _views.ExecutableChildGraphNode

    @property
    def child_graph(self) -> GraphDefinition:
        """The node's own copy of the graph. Changing it changes the node."""
        address, record = self._address(), self._record
        if not record.bodies:
            contents = Contents(
                self._graph._contents.root, int(driver.cuGraphChildGraphNodeGetGraph(address))
            )
            contents.keep(record.kept)
            record.bodies = (contents,)
        return self._graph._inner(record.bodies[0])

    def update(self, child: GraphDefinition) -> None:
        """Replace the graph with a copy of `child`. The former `child_graph` is no longer valid."""
        work = self._graph._as_child(child)
        if child._contents.root is self._graph._contents.root:
            raise refusal("cuGraphNodeSetParams", "the new child is a part of the node's own graph")
        self._change(work)
        self._record.forget_bodies()


class _EventNode(_Described):
    __slots__ = ()

    @property
    def event(self) -> Event:
        """The event. Raises RuntimeError if it is another library's."""
        found: Event | None = self._find(Event, int(self._parameters()))
        if found is None:
            raise RuntimeError("the node's event is another library's, so it has no Event")
        return found

    def update(self, event: Event) -> None:
        """Replace the event."""
        self._change(_work.event(self._record.kind, event))


class EventRecordNode(_EventNode):
    """It records an event."""

    __slots__ = ()
    _getter, _view = "cuGraphEventRecordNodeGetEvent", _views.ExecutableEventRecordNode


class EventWaitNode(_EventNode):
    """It waits for an event."""

    __slots__ = ()
    _getter, _view = "cuGraphEventWaitNodeGetEvent", _views.ExecutableEventWaitNode


class HostCallbackNode(_Described):
    """A host function."""

    __slots__ = ()
    _getter, _view = "cuGraphHostNodeGetParams", _views.ExecutableHostCallbackNode

    @property
    def callback(self) -> Callable[[], object] | None:  # type: ignore[override]
        """The Python callable, or None for a C function. To add a callback after this, use `join()` first."""
        given = self._parameters()
        found = self._find(HostFunction, (int(given.fn), int(given.userData)))
        return found.fn if found and is_python_callable(found.fn) else None

    def update(self, fn: Callable[..., object], *, user_data: Any = None) -> None:
        """Replace the function and its data."""
        self._change(_work.host(fn, user_data))
