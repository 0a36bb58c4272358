"""Graphs, their nodes and edges, and the user objects that they hold."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ....bindings import driver
from ..dispatch import enum, implements
from ..state import Object, lookup, require
from .work import Work

_MOVE = 1  # CU_GRAPH_USER_OBJECT_MOVE


class UserObject(Object):
    def __init__(self, data: int, destructor: int, count: int) -> None:
        super().__init__()
        self._data, self._destructor, self._count = data, destructor, count

    def count(self, change: int) -> None:
        self._count += change
        if self._count <= 0:
            self.destroy()
            ctypes.CFUNCTYPE(None, ctypes.c_size_t)(self._destructor)(self._data)


class References(Counter[UserObject]):
    """Those of one graph, executable or not."""

    def take(self, others: References) -> None:
        for user_object, count in others.items():
            user_object.count(count)
        self.update(others)

    def release(self) -> None:
        while self:
            user_object, count = self.popitem()
            user_object.count(-count)


class Node(Object):
    def __init__(
        self, graph: Graph, work: Work, before: Iterable[Node], bodies: Iterable[Graph] = ()
    ) -> None:
        super().__init__()
        self.graph, self.work = graph, work
        self.before: dict[Node, None] = {}
        self.after: dict[Node, None] = {}
        self.bodies: list[Graph] = []
        self.adopt(bodies)
        graph.nodes[self] = None
        graph.has_memory |= work.kind.startswith("MEM_")
        for other in before:
            other.after[self] = self.before[other] = None

    def adopt(self, bodies: Iterable[Graph]) -> None:
        """Makes `bodies` its child graph or its branches."""
        replaced, self.bodies = self.bodies, list(bodies)
        for body in self.bodies:
            body.parent = self
        for body in replaced:
            body.destroy()

    def destroy(self) -> None:
        super().destroy()
        self.adopt(())
        del self.graph.nodes[self]
        for other in self.before:
            del other.after[self]
        for other in self.after:
            del other.before[self]
        self.work = Work()


class Graph(Object):
    def __init__(self) -> None:
        super().__init__()
        self.nodes: dict[Node, None] = {}  # in the order of their making
        self.parent: Node | None = None
        self.references = References()
        self.conditions: list[Any] = []
        self.copies: dict[int, Node] = {}  # in a clone, by the handles of the originals
        self.has_memory = False
        self.executable: Object | None = None  # the latest

    def family(self) -> Iterator[Graph]:
        """This graph and every one inside it."""
        waiting = [self]
        while waiting:
            yield (graph := waiting.pop())
            waiting += [body for node in graph.nodes for body in node.bodies]

    def clone(self) -> Graph:
        for node in self.nodes:
            is_plain = node.work.kind not in ("MEM_ALLOC", "MEM_FREE", "CONDITIONAL")
            require(is_plain, f"a graph with a {node.work.kind} node cannot be copied", "NOT_SUPPORTED")
        made = Graph()
        made.references.take(self.references)
        made.copies = {n.handle: Node(made, n.work, (), map(Graph.clone, n.bodies)) for n in self.nodes}
        for node in self.nodes:
            made.copies[node.handle].before = {made.copies[other.handle]: None for other in node.before}
            made.copies[node.handle].after = {made.copies[other.handle]: None for other in node.after}
        return made

    def members(self, handles: Iterable[Any]) -> list[Node]:
        nodes = [node_of(handle) for handle in handles]
        require(all(node.graph is self for node in nodes), "a node is from another graph")
        return nodes

    def destroy(self) -> None:
        super().destroy()
        for node in list(self.nodes):
            node.destroy()
        self.conditions.clear()
        self.references.release()


def graph_of(handle: Any) -> Graph:
    return lookup(int(handle), Graph, "INVALID_VALUE")


def node_of(handle: Any, *kinds: str) -> Node:
    node = lookup(int(handle), Node, "INVALID_VALUE")
    require(not kinds or node.work.kind in kinds, f"that is a node of the kind {node.work.kind}")
    return node


def _reducible(graph: Graph) -> None:
    require(
        not graph.has_memory, "nothing can be removed from a graph that allocates or frees", "NOT_SUPPORTED"
    )


@implements()
def cuGraphCreate(flags: int) -> int:
    require(flags == 0, "the flags must be 0")
    return Graph().handle


@implements()
def cuGraphDestroy(handle: int) -> None:
    graph = graph_of(handle)
    require(graph.parent is None, "the graph belongs to a node")
    graph.destroy()


@implements()
def cuGraphClone(handle: int) -> int:
    return graph_of(handle).clone().handle


@implements()
def cuGraphNodeFindInClone(node: int, clone: int) -> int:
    copies = graph_of(clone).copies
    require(node in copies, "the clone has no copy of that node")
    return copies[node].handle


@implements()
def cuGraphDestroyNode(handle: int) -> None:
    node = node_of(handle)
    _reducible(node.graph)
    node.destroy()


@implements()
def cuGraphNodeGetType(node: int) -> int:
    return int(enum("CUgraphNodeType")[f"CU_GRAPH_NODE_TYPE_{node_of(node).work.kind}"])


@implements()
def cuGraphNodeGetContainingGraph(node: int) -> int:
    return node_of(node).graph.handle


@implements()
def cuGraphGetId(graph: int) -> int:
    return graph_of(graph).handle


@implements("cuGraphNodeGetLocalId", "cuGraphNodeGetToolsId")
def node_id(node: int) -> int:
    return node_of(node).handle


def _listed(room: int, *columns: Iterable[Node], with_data: bool = False) -> tuple[Any, ...]:
    """With no room, the count is of all that there are."""
    lists: list[list[Any]] = [[node.handle for node in column] for column in columns]
    count = len(lists[0])
    if with_data:
        lists.append([driver.CUgraphEdgeData()] * count)
    return *lists, min(room, count) if room else count


@implements()
def cuGraphGetNodes(graph: int, room: int) -> tuple[Any, ...]:
    return _listed(room, graph_of(graph).nodes)


@implements()
def cuGraphGetRootNodes(graph: int, room: int) -> tuple[Any, ...]:
    return _listed(room, (node for node in graph_of(graph).nodes if not node.before))


def _implement_queries(suffix: str) -> None:
    """The second version of each has the edges' data too."""

    @implements(f"cuGraphGetEdges{suffix}")
    def edges(graph: int, room: int) -> tuple[Any, ...]:
        pairs = [(other, node) for node in graph_of(graph).nodes for other in node.before]
        return _listed(room, (a for a, _ in pairs), (b for _, b in pairs), with_data=bool(suffix))

    @implements(f"cuGraphNodeGetDependencies{suffix}")
    def before(node: int, room: int) -> tuple[Any, ...]:
        return _listed(room, node_of(node).before, with_data=bool(suffix))

    @implements(f"cuGraphNodeGetDependentNodes{suffix}")
    def after(node: int, room: int) -> tuple[Any, ...]:
        return _listed(room, node_of(node).after, with_data=bool(suffix))


_implement_queries("")
_implement_queries("_v2")


def _edges(graph: Graph, sources: list[Any], targets: list[Any]) -> list[tuple[Node, Node]]:
    pairs = list(zip(graph.members(sources), graph.members(targets), strict=True))
    require(len(set(pairs)) == len(pairs), "an edge is given twice")
    return pairs


@implements("cuGraphAddDependencies", "cuGraphAddDependencies_v2")
def add_edges(graph: int, sources: list[Any], targets: list[Any], *rest: Any) -> None:
    """Nodes run one at a time here, so an edge's data changes nothing."""
    pairs = _edges(graph_of(graph), sources, targets)
    require(all(a is not b and b not in a.after for a, b in pairs), "an edge is a loop, or is there already")
    for source, target in pairs:
        source.after[target] = target.before[source] = None


@implements("cuGraphRemoveDependencies", "cuGraphRemoveDependencies_v2")
def remove_edges(graph: int, sources: list[Any], targets: list[Any], *rest: Any) -> None:
    pairs = _edges(graph_of(graph), sources, targets)
    _reducible(graph_of(graph))
    require(all(target in source.after for source, target in pairs), "there is no such edge")
    for source, target in pairs:
        del source.after[target], target.before[source]


# ---- user objects ----


def _user_object(handle: int) -> UserObject:
    return lookup(handle, UserObject, "INVALID_VALUE")


@implements()
def cuUserObjectCreate(data: int, destructor: int, count: int, flags: int) -> int:
    require(destructor and count and flags == 1, "it needs a destructor, a count and NO_DESTRUCTOR_SYNC")
    return UserObject(data, destructor, count).handle


@implements()
def cuUserObjectRetain(handle: int, count: int) -> None:
    _user_object(handle).count(count)


@implements()
def cuUserObjectRelease(handle: int, count: int) -> None:
    _user_object(handle).count(-count)


@implements()
def cuGraphRetainUserObject(graph: int, handle: int, count: int, flags: int) -> None:
    user_object = _user_object(handle)
    graph_of(graph).references[user_object] += count
    user_object.count(0 if flags & _MOVE else count)


@implements()
def cuGraphReleaseUserObject(graph: int, handle: int, count: int) -> None:
    references, user_object = graph_of(graph).references, _user_object(handle)
    require(references[user_object] >= count, "the graph does not have that many references")
    references[user_object] -= count
    if not references[user_object]:
        del references[user_object]
    user_object.count(-count)
