"""Graphs that are built, read and changed node by node."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterable
from typing import Any, NoReturn

from .._base.driver import driver, initialize
from .._base.options import as_options
from . import _allocating, _branches, _kinds, _work
from ._adding import Adds
from ._condition import GraphCondition
from ._contents import Contents, Record, Root
from ._executable import Graph
from ._node import GraphNode
from ._options import GraphCompleteOptions, GraphDebugPrintOptions
from ._support import driver_id, listed, refusal, require_type

_CLASSES: dict[str, type[GraphNode]] = {
    "KERNEL": _kinds.KernelNode,
    "MEMCPY": _kinds.MemcpyNode,
    "MEMSET": _kinds.MemsetNode,
    "HOST": _kinds.HostCallbackNode,
    "GRAPH": _kinds.ChildGraphNode,
    "EMPTY": _kinds.EmptyNode,
    "WAIT_EVENT": _kinds.EventWaitNode,
    "EVENT_RECORD": _kinds.EventRecordNode,
    "MEM_ALLOC": _kinds.AllocNode,
    "MEM_FREE": _kinds.FreeNode,
    "CONDITIONAL": _branches.ConditionalNode,
}


class GraphDefinition(Adds):
    """A graph's nodes and edges. It keeps alive what they use. One thread at a time may change it."""

    __slots__ = ("__weakref__", "_contents", "_top")

    def __init__(self) -> None:
        initialize()
        root = Root.around(int(driver.cuGraphCreate(0)))
        self._top = self._contents = Contents(root, root._address)

    @classmethod
    def _of(cls, top: Contents, contents: Contents) -> GraphDefinition:
        self = object.__new__(cls)
        self._top, self._contents = top, contents
        return self

    def _inner(self, contents: Contents) -> GraphDefinition:
        return GraphDefinition._of(self._top, contents)

    def _address(self) -> int:
        if not self._contents.address:
            raise RuntimeError("this GraphDefinition is no longer valid: its node or its capture has gone")
        return self._contents.address

    def _start(self) -> tuple[GraphDefinition, list[int]]:
        self._address()
        return self, []

    def _whole(self) -> Contents:
        """The contents, if they are all there."""
        self._address()
        root = self._contents.root
        if root.open_bodies:
            raise RuntimeError("the body of a conditional node is still building; call its end_building()")
        if root.problem:
            raise RuntimeError(f"the graph is incomplete: {root.problem}")
        return self._contents

    _as_update = _whole

    # ---- for nodes ----

    def _node(self, record: Record) -> GraphNode:
        node: GraphNode | None = record.wrapper() if record.wrapper else None
        if node is None:
            named = getattr(_branches, record.conditional[0]) if record.conditional else None
            node = object.__new__(named or _CLASSES.get(record.kind, GraphNode))
            node._graph, node._record, record.wrapper = self, record, weakref.ref(node)
        return node

    def _node_at(self, address: Any) -> GraphNode:
        return self._node(self._contents.record(int(address)))

    def _has(self, value: object) -> bool:
        return isinstance(value, GraphNode) and value.is_valid and value._graph._contents is self._contents

    def _addresses(self, nodes: Iterable[GraphNode]) -> list[int]:
        found = []
        for node in nodes:
            require_type(node, GraphNode, "each node")
            found.append(node._address())
            if not self._has(node):
                raise refusal(
                    "cuGraphAddDependencies", f"{node!r} is in another graph, and edges stay in one"
                )
        return found

    @staticmethod
    def _checked(child: GraphDefinition) -> Contents:
        require_type(child, GraphDefinition, "child")
        return child._whole()

    def _as_child(self, child: GraphDefinition) -> _work.Work:
        contents = self._checked(child)
        if contents.root is self._contents.root and self._contents in contents.family():
            raise refusal("cuGraphAddNode", "a graph cannot be embedded in itself, or in a graph inside it")
        return _work.child(contents)

    def _add_conditional(self, before: list[Any], name: str, condition: GraphCondition, count: int) -> Record:
        require_type(condition, GraphCondition, "condition")
        if not condition._belongs_with(self._contents):
            raise refusal("cuGraphAddNode", "the condition was created for another graph")
        work = _work.Work("CONDITIONAL")
        made = work.params.conditional
        made.type = driver.CUgraphConditionalNodeType[
            f"CU_GRAPH_COND_TYPE_{getattr(_branches, name)._type.name}"
        ]
        made.handle, made.size, made.ctx = condition.handle, count, condition._context
        record = _work.add(self._contents, before, work)
        record.conditional = name, condition
        record.bodies = tuple(Contents(self._contents.root, int(body)) for body in made.phGraph_out)
        return record

    # ---- public ----

    @property
    def handle(self) -> Any:
        """The CUgraph; null once invalid. A graph made from it by other means keeps nothing alive."""
        return driver.CUgraph(self._contents.address)

    @property
    def id(self) -> int:
        """The graph's number in DOT files and profilers. It needs a driver for CUDA 13.1."""
        return driver_id("cuGraphGetId", self._address())

    @property
    def is_valid(self) -> bool:
        """False for a child or a body whose node has been destroyed, or has got another child."""
        return bool(self._contents.address)

    def empty(self) -> _kinds.EmptyNode:
        """Add a node that does nothing."""
        return self.join()

    def create_condition(self, default_value: int | None = None) -> GraphCondition:
        """A condition for one conditional node. Each launch starts it at `default_value`, if given."""
        self._address()
        return GraphCondition._create(self._contents, self._contents.place()._context, default_value)

    def nodes(self) -> set[GraphNode]:
        """Every node, but not those inside children and bodies."""
        return set(map(self._node_at, listed(driver.cuGraphGetNodes, self._address())[0]))

    def edges(self) -> set[tuple[GraphNode, GraphNode]]:
        """Every pair of a node and one that depends on it."""
        sources, targets, _ = listed(driver.cuGraphGetEdges_v2, self._address())
        return set(zip(map(self._node_at, sources), map(self._node_at, targets), strict=True))

    def instantiate(self, options: GraphCompleteOptions | None = None) -> Graph:
        """An executable graph of the nodes as they are now."""
        return _allocating.instantiate(self._whole(), options)

    def debug_dot_print(
        self, path: str | os.PathLike[str], options: GraphDebugPrintOptions | None = None
    ) -> None:
        """Write the graph to a file in GraphViz's DOT language."""
        flags = as_options(GraphDebugPrintOptions, options)._to_flags()
        driver.cuGraphDebugDotPrint(self._address(), os.fsencode(path), flags)

    def __eq__(self, other: object) -> bool:
        return self._contents is other._contents if isinstance(other, GraphDefinition) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._contents)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a GraphDefinition belongs to its process, so it cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<GraphDefinition handle={self._contents.address:#x}>"
