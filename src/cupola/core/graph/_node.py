"""What every node of a graph definition has."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from ...bindings.checked import CUDAError
from .._base.driver import driver
from .._base.ownership import Made
from ._adding import Adds
from ._contents import NOTHING, Record
from ._edges import AdjacencySetProxy
from ._support import driver_id
from ._work import Work

if TYPE_CHECKING:
    from ._definition import GraphDefinition
    from ._views import ExecutableGraphNode


class GraphNode(Made, Adds):
    """A node, which keeps its definition alive. There is one object for each, so `is` and `==` agree."""

    __slots__ = ("__weakref__", "_graph", "_record")
    _made_by = "the methods of a GraphDefinition or of another node"
    _view: ClassVar[type[ExecutableGraphNode] | None] = None
    _shown: ClassVar[tuple[str, ...]] = ()  # the properties in its repr
    _graph: GraphDefinition
    _record: Record

    def _address(self) -> int:
        if not self._record.address:
            raise RuntimeError(f"this {type(self).__name__} has been destroyed")
        return self._record.address

    def _start(self) -> tuple[GraphDefinition, list[int]]:
        return self._graph, [self._address()]

    def _change(self, work: Work) -> None:
        driver.cuGraphNodeSetParams(self._address(), work.params)
        work.note_in(self._record)

    @property
    def type(self) -> Any:
        """The CUgraphNodeType; None once destroyed."""
        return driver.cuGraphNodeGetType(self._record.address) if self.is_valid else None

    @property
    def local_id(self) -> int:
        """The node's number within its graph. It needs a driver for CUDA 13.1."""
        return driver_id("cuGraphNodeGetLocalId", self._address())

    @property
    def tools_id(self) -> int:
        """The node's number in profilers. It needs a driver for CUDA 13.1."""
        return driver_id("cuGraphNodeGetToolsId", self._address())

    @property
    def graph(self) -> GraphDefinition:
        """The definition that has the node."""
        return self._graph

    @property
    def handle(self) -> Any:
        """The CUgraphNode; None once destroyed."""
        return driver.CUgraphNode(self._record.address) if self.is_valid else None

    @property
    def is_valid(self) -> bool:
        """False once the node, or a node that held its graph, has been destroyed."""
        return bool(self._record.address)

    def destroy(self) -> None:
        """Take the node and its edges out of the graph. Doing so twice is harmless."""
        record = self._record
        if record.address:
            driver.cuGraphDestroyNode(record.address)
            del self._graph._contents.records[record.address]
            record.address, record.kept, record.operands = 0, NOTHING, None
            record.forget_bodies()

    def _withdraw(self) -> None:
        """For a node that could not be finished. A graph that allocates cannot lose a node."""
        try:
            self.destroy()
        except CUDAError:
            self._graph._contents.root.problem = "adding one of its kernels failed halfway"

    @property
    def pred(self) -> AdjacencySetProxy:
        """The nodes that this one depends on, as a set that can be changed or assigned."""
        return AdjacencySetProxy(self, False)

    @pred.setter
    def pred(self, value: Iterable[GraphNode]) -> None:
        self.pred._replace(value)

    @property
    def succ(self) -> AdjacencySetProxy:
        """The nodes that depend on this one, as a set that can be changed or assigned."""
        return AdjacencySetProxy(self, True)

    @succ.setter
    def succ(self, value: Iterable[GraphNode]) -> None:
        self.succ._replace(value)

    def __eq__(self, other: object) -> bool:
        return self._record is other._record if isinstance(other, GraphNode) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._record)

    def __repr__(self) -> str:
        if not self.is_valid:
            return f"<{type(self).__name__} destroyed>"
        values = {"handle": self._record.address, **{name: getattr(self, name) for name in self._shown}}
        words = (
            f"{name}={value:#x}" if name in ("handle", "dptr", "dst", "src") else f"{name}={value}"
            for name, value in values.items()
        )
        return f"<{type(self).__name__} {' '.join(words)}>"
