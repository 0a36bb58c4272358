"""A node's predecessors or successors, as a set that writes through to the graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, MutableSet
from collections.abc import Set as AbstractSet
from typing import TYPE_CHECKING, Any, Self

from .._base.driver import driver
from ._support import listed

if TYPE_CHECKING:
    from ._node import GraphNode


class AdjacencySetProxy(MutableSet["GraphNode"]):
    """Adding a node to it adds an edge to the graph, and removing one removes the edge.

    It is no LiveSet, since the order in which edges are added counts when a graph is updated.
    """

    __slots__ = ("_is_forward", "_node")

    def __init__(self, node: GraphNode, is_fwd: bool) -> None:
        self._node, self._is_forward = node, is_fwd

    @classmethod
    def _from_iterable(cls, it: Iterable[Any]) -> set[Any]:
        return set(it)

    def _edges(self) -> dict[int, Any]:
        """The data of each, by the node at its other end. A destroyed node has none."""
        if not self._node.is_valid:
            return {}
        query = (
            driver.cuGraphNodeGetDependentNodes_v2
            if self._is_forward
            else driver.cuGraphNodeGetDependencies_v2
        )
        others, data = listed(query, self._node._record.address)
        return dict(zip(map(int, others), data, strict=True))

    def _change(self, function: Any, others: list[int], data: list[Any] | None) -> None:
        if others:
            graph, own = self._node._start()
            ends = (own * len(others), others) if self._is_forward else (others, own * len(others))
            function(graph._contents.address, *ends, data, len(others))

    def _remove(self, unwanted: Iterable[int]) -> None:
        edges = self._edges()
        others = [other for other in set(unwanted) if other in edges]
        self._change(driver.cuGraphRemoveDependencies_v2, others, [edges[other] for other in others])

    def _members(self, values: Iterable[object]) -> list[int]:
        graph = self._node.graph
        return [value._record.address for value in values if graph._has(value)]  # type: ignore[attr-defined]

    def _replace(self, nodes: Iterable[GraphNode]) -> None:
        nodes = list(nodes)
        self.update(nodes)  # first, so that a bad one changes nothing
        self._remove(self._edges().keys() - set(self._members(nodes)))

    def __contains__(self, x: object) -> bool:
        return any(address in self._edges() for address in self._members([x]))

    def __iter__(self) -> Iterator[GraphNode]:
        return iter([self._node.graph._node_at(address) for address in self._edges()])

    def __len__(self) -> int:
        return len(self._edges())

    def add(self, value: GraphNode) -> None:
        """Add an edge with this node, unless there is one."""
        self.update([value])

    def update(self, *others: Iterable[GraphNode]) -> None:
        """Add an edge for each node that has none yet."""
        graph, _ = self._node._start()
        wanted = graph._addresses(node for nodes in others for node in nodes)
        present = self._edges()
        self._change(
            driver.cuGraphAddDependencies_v2, [a for a in dict.fromkeys(wanted) if a not in present], None
        )

    def discard(self, value: object) -> None:
        """Remove the edge with this node, if there is one."""
        self._remove(self._members([value]))

    def clear(self) -> None:
        """Remove all these edges."""
        self._remove(self._edges())

    def __ior__(self, it: AbstractSet[Any]) -> Self:  # type: ignore[misc]
        self.update(it)
        return self

    def __isub__(self, it: AbstractSet[Any]) -> Self:
        self._remove(self._members(it))
        return self

    def __repr__(self) -> str:
        return f"{{{', '.join(map(repr, self))}}}"
