"""The nodes of an executable graph, as `graph[node]` gives them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ... import _engine
from .._base.driver import driver
from .._base.ownership import Made, using
from .._memory.copies import fill_pattern
from . import _work

if TYPE_CHECKING:
    from .._launch.config import LaunchConfig
    from .._launch.kernel import Kernel
    from .._memory.buffer import Buffer
    from .._streams.event import Event
    from .._streams.stream import Stream
    from ._definition import GraphDefinition


class ExecutableGraphNode(Made, _engine.NodeView):
    """A change holds from the graph's next launch on, and leaves the definition as it is."""

    __slots__ = ("__weakref__",)
    _made_by = "graph[node]"

    def _change(self, work: _work.Work) -> None:
        with using(self._graph):
            driver.cuGraphExecNodeSetParams(self._graph._address, self._node._address(), work.params)
            self._graph._replace(self._record.key, work.kept)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} graph={self._graph._live_address():#x} node={self._record.address:#x}>"
        )


class _Switchable(ExecutableGraphNode):
    __slots__ = ()

    def _call(self, function: Callable[..., Any], *arguments: int) -> Any:
        with using(self._graph):
            return function(self._graph._address, self._node._address(), *arguments)

    @property
    def is_enabled(self) -> bool:
        """Whether the node does its work."""
        return bool(self._call(driver.cuGraphNodeGetEnabled))

    def enable(self) -> None:
        """Let the node do its work again."""
        self._call(driver.cuGraphNodeSetEnabled, 1)

    def disable(self) -> None:
        """Make the node act as an empty one."""
        self._call(driver.cuGraphNodeSetEnabled, 0)


class ExecutableKernelNode(_Switchable, _engine.KernelNodeView):
    """A kernel's launch in an executable graph."""

    __slots__ = ()

    def _place_for(self, config: LaunchConfig, kernel: Kernel) -> Stream:
        """The engine asks this until it knows that the node has no cluster and does not cooperate."""
        place: Stream = self._node._place()
        if not _work.require_shape(self._record.address, config, kernel, place):
            self._record.plain_place = place
        return place


class ExecutableMemsetNode(_Switchable):
    """A fill in an executable graph."""

    __slots__ = ()

    def update(self, *, dst: Buffer | int, value: Any, width: int, height: int = 1, pitch: int = 0) -> None:
        """Replace the whole fill."""
        target = _work.operand(dst, None, "dst")
        self._change(_work.fill(self._node._place(), target, fill_pattern(value), width, height, pitch))


class ExecutableMemcpyNode(_Switchable):
    """A copy in an executable graph."""

    __slots__ = ()

    def update(self, *, dst: Buffer | int, src: Buffer | int, size: int) -> None:
        """Replace the whole copy."""
        target, source = _work.operand(dst, None, "dst"), _work.operand(src, None, "src")
        self._change(_work.copy(self._node._place(), target, source, size))


class ExecutableChildGraphNode(ExecutableGraphNode):
    """A child graph in an executable graph."""

    __slots__ = ()

    def update(self, child: GraphDefinition) -> None:
        """Take the parameters of `child`, which must have the same nodes and edges."""
        self._change(_work.child(self._node.graph._checked(child)))


class ExecutableEventRecordNode(ExecutableGraphNode):
    """The recording of an event in an executable graph."""

    __slots__ = ()

    def update(self, event: Event) -> None:
        """Replace the event."""
        self._change(_work.event("EVENT_RECORD", event))


class ExecutableEventWaitNode(ExecutableGraphNode):
    """A wait for an event in an executable graph."""

    __slots__ = ()

    def update(self, event: Event) -> None:
        """Replace the event."""
        self._change(_work.event("WAIT_EVENT", event))


class ExecutableHostCallbackNode(ExecutableGraphNode):
    """A host function in an executable graph."""

    __slots__ = ()

    def update(self, fn: Callable[..., object], *, user_data: Any = None) -> None:
        """Replace the function and its data."""
        self._change(_work.host(fn, user_data))
