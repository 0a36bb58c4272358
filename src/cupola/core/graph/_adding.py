"""The methods that add a node, which a definition and a node have alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from ...bindings.checked import CUDAError
from .._base.checks import unsigned
from .._base.enums import GraphMemoryType
from .._launch.launch import explain
from .._memory.copies import fill_pattern
from . import _work

if TYPE_CHECKING:
    from .._device import Device
    from .._launch.config import LaunchConfig
    from .._launch.kernel import Kernel
    from .._memory.buffer import Buffer
    from .._streams.event import Event
    from . import _branches as branches
    from . import _kinds as kinds
    from ._condition import GraphCondition
    from ._definition import GraphDefinition
    from ._node import GraphNode


class Adds:
    """A node that is added through another depends on it. One added through the definition depends on none.

    Each runs in the context that is current now. The graph keeps alive every object that it is given.
    """

    __slots__ = ()

    def _start(self) -> tuple[GraphDefinition, list[int]]:
        """The graph, and what a new node depends on. Raises if either is gone."""
        raise NotImplementedError

    def _add(self, work: _work.Work, others: tuple[GraphNode, ...] = ()) -> Any:
        graph, before = self._start()
        if others:
            before = list(dict.fromkeys(before + graph._addresses(others)))
        return graph._node(_work.add(graph._contents, before, work))

    def launch(self, config: LaunchConfig, kernel: Kernel, *args: Any) -> kinds.KernelNode:
        """Add a kernel. Its arguments are checked as by `launch`, and their values are copied now."""
        graph, before = self._start()
        place = graph._contents.place()
        try:
            record = _work.add(graph._contents, before, _work.launch(place, config, kernel, args))
        except CUDAError as error:
            explain(error, place, config, kernel)
            raise
        node = graph._node(record)
        try:
            _work.set_shape(record.address, config)
            _work.set_hints(record.address, config, is_new=True)
        except BaseException:
            node._withdraw()
            raise
        return cast("kinds.KernelNode", node)

    def join(self, *nodes: GraphNode) -> kinds.EmptyNode:
        """Add an empty node that also depends on all of `nodes`."""
        return cast("kinds.EmptyNode", self._add(_work.Work("EMPTY"), nodes))

    def allocate(
        self,
        size: int,
        *,
        device: Device | int | None = None,
        memory_type: GraphMemoryType = GraphMemoryType.DEVICE,
        peer_access: list[Device | int] | None = None,
    ) -> kinds.AllocNode:
        """Add an allocation of `size` bytes, by default on the current device. Its address is known now."""
        return cast("kinds.AllocNode", self._add(_work.allocation(size, device, memory_type, peer_access)))

    def deallocate(self, dptr: int) -> kinds.FreeNode:
        """Add a free of memory that this graph or another allocates."""
        return cast("kinds.FreeNode", self._add(_work.free(dptr)))

    def memset(
        self,
        dst: Buffer | int,
        value: Any,
        width: int,
        height: int = 1,
        pitch: int = 0,
        *,
        dst_owner: object = None,
    ) -> kinds.MemsetNode:
        """Add a fill of `height` rows of `width` elements, `pitch` bytes apart.

        `value` is a byte, or has 1, 2 or 4 bytes as `np.float32(1)` does. An address may have an owner.
        """
        place, target = self._start()[0]._contents.place(), _work.operand(dst, dst_owner, "dst")
        work = _work.fill(place, target, fill_pattern(value), width, height, pitch)
        return cast("kinds.MemsetNode", self._add(work))

    def memcpy(
        self,
        dst: Buffer | int,
        src: Buffer | int,
        size: int,
        *,
        dst_owner: object = None,
        src_owner: object = None,
    ) -> kinds.MemcpyNode:
        """Add a copy of `size` bytes. The owner of an address, if given, is kept alive."""
        target, source = _work.operand(dst, dst_owner, "dst"), _work.operand(src, src_owner, "src")
        work = _work.copy(self._start()[0]._contents.place(), target, source, size)
        return cast("kinds.MemcpyNode", self._add(work))

    def embed(self, child: GraphDefinition) -> kinds.ChildGraphNode:
        """Add a copy of `child` as it is now, which may have no allocation, free or conditional node."""
        return cast("kinds.ChildGraphNode", self._add(self._start()[0]._as_child(child)))

    def record(self, event: Event) -> kinds.EventRecordNode:
        """Add a node that records `event`."""
        return cast("kinds.EventRecordNode", self._add(_work.event("EVENT_RECORD", event)))

    def wait(self, event: Event) -> kinds.EventWaitNode:
        """Add a node that waits for `event`."""
        return cast("kinds.EventWaitNode", self._add(_work.event("WAIT_EVENT", event)))

    def callback(self, fn: Callable[..., object], *, user_data: Any = None) -> kinds.HostCallbackNode:
        """Add a host function, of the kinds that `host_launch` takes. It must not call CUDA."""
        return cast("kinds.HostCallbackNode", self._add(_work.host(fn, user_data)))

    def _branch(self, name: str, condition: GraphCondition, count: int) -> Any:
        graph, before = self._start()
        return graph._node(graph._add_conditional(before, name, condition, count))

    def if_then(self, condition: GraphCondition) -> branches.IfNode:
        """Add a node whose graph `then` runs if the condition is not 0."""
        return cast("branches.IfNode", self._branch("IfNode", condition, 1))

    def if_else(self, condition: GraphCondition) -> branches.IfElseNode:
        """Add a node whose graph `then` runs if the condition is not 0, and otherwise `else_`."""
        return cast("branches.IfElseNode", self._branch("IfElseNode", condition, 2))

    def while_loop(self, condition: GraphCondition) -> branches.WhileNode:
        """Add a node whose graph `body` runs for as long as the condition is not 0."""
        return cast("branches.WhileNode", self._branch("WhileNode", condition, 1))

    def switch(self, condition: GraphCondition, count: int) -> branches.SwitchNode:
        """Add a node with `count` branches. The one whose index is the condition runs, if there is one."""
        return cast(
            "branches.SwitchNode", self._branch("SwitchNode", condition, unsigned(count, "count", 32))
        )
