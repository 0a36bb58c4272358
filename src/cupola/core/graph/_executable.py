"""Executable graphs. native/graph.c launches them."""

from __future__ import annotations

import atexit
import ctypes
import weakref
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from ... import _engine
from ...bindings._errors import failed
from ...bindings._library import library
from ...bindings.checked import CUDAError
from .._base.driver import driver, entered
from .._base.errands import Errand
from .._base.ownership import Made, using
from .._launch.host import HostFunction
from .._memory.capture import beside_captures
from .._streams.context import Context
from .._streams.stream import Stream, as_stream, create
from ._node import GraphNode
from ._options import GraphCompleteOptions
from ._support import GraphError, driver_id

if TYPE_CHECKING:
    from ._builder import GraphBuilder
    from ._contents import Contents
    from ._definition import GraphDefinition

# By the ends of the names in CUgraphInstantiateResult and CUgraphExecUpdateResult.
_REASONS = {
    "INVALID_STRUCTURE": "its edges form a cycle",
    "NODE_OPERATION_NOT_SUPPORTED": (
        "a conditional node's body, or a graph for device_launch, has a node that only the host can run"
    ),
    "MULTIPLE_CTXS_NOT_SUPPORTED": "a conditional node's body, or a graph for device_launch, spans contexts",
    "CONDITIONAL_HANDLE_UNUSED": "it has a condition that no conditional node tests",
    "TOPOLOGY_CHANGED": "its nodes or edges differ, or were added in another order",
    "NODE_TYPE_CHANGED": "a node is of another kind",
    "FUNCTION_CHANGED": "a node has a kernel that cannot replace the former",
    "PARAMETERS_CHANGED": "a node has parameters that cannot replace the former",
    "ATTRIBUTES_CHANGED": "a kernel node has other attributes, such as its cluster or priority",
    "NOT_SUPPORTED": "it has a node that cannot be updated",
}
_NO_COPY = (ctypes.c_size_t * 3)()

_live: weakref.WeakSet[Graph] = weakref.WeakSet()


def _explained(error: Any, what: str, result: Any) -> Any:
    reason = next((text for end, text in _REASONS.items() if result.name.endswith(f"_{end}")), None)
    if reason is None:
        return error
    return failed(GraphError(f"{what}: {reason} ({result.name})"), error.function or "", error.status or 0)


class Graph(Made, _engine.Graph):
    """A graph that is ready to launch. It no longer depends on its definition.

    `graph[node]` is the executable form of a node of that definition, through which it can be updated.
    The graph keeps alive all that it uses, until its last launch has finished; close() does not wait.
    """

    __slots__ = ("__weakref__", "_launches_before")
    _made_by = "GraphBuilder.complete or GraphDefinition.instantiate"
    _launches_before: int  # its latest whole update

    @classmethod
    def _instantiate(cls, contents: Contents, options: GraphCompleteOptions) -> Self:
        params = driver.CUDA_GRAPH_INSTANTIATE_PARAMS()
        self, place = cls.__new__(cls), contents.first_place()
        self._track(contents.snapshot(), [])
        self._launches_before, params.flags = 0, options._to_flags()
        stream = place if options.upload_stream is None else as_stream(options.upload_stream)
        with using(stream), beside_captures():
            params.hUploadStream = 0 if stream is place else stream._address
            try:
                handle = driver.cuGraphInstantiateWithParams(contents.address, params)
            except CUDAError as error:
                raise _explained(error, "the graph cannot be instantiated", params.result_out) from None
        _live.add(self._own(int(handle), place._context, place._device, None))
        return self

    def _live_address(self) -> int:
        return 0 if self.is_closed else self._address

    @property
    def handle(self) -> Any:
        """The CUgraphExec; null once closed."""
        self._is_exposed = True
        return driver.CUgraphExec(self._live_address())

    @property
    def id(self) -> int:
        """The graph's number in DOT files and profilers. It needs a driver for CUDA 13.1."""
        with using(self):
            return driver_id("cuGraphExecGetId", self._address)

    def upload(self, stream: Any) -> None:
        """Queue the graph's transfer to the device, which spares its first launch that."""
        stream = as_stream(stream)
        with using(self), using(stream):
            self._upload(stream._address)

    def _upload(self, stream: int) -> None:
        driver.cuGraphUpload(self._address, stream)

    def update(self, source: GraphBuilder | GraphDefinition) -> None:
        """Take the parameters of `source`, which must have the same nodes and edges, made in the same order.

        It holds from the next launch on. If it fails, the graph is as it was.
        """
        if not hasattr(type(source), "_as_update"):
            raise TypeError(
                f"update() takes a GraphBuilder or a GraphDefinition, not {type(source).__name__}"
            )
        with using(self), beside_captures():
            contents = source._as_update()
            kept = contents.snapshot()
            _update(self._address, contents.address)
            if self._is_exposed or self._launches != self._launches_before:
                self._retired.append(self._kept)
            self._launches_before = self._launches
            self._track(kept, self._retired)

    if TYPE_CHECKING:

        def __getitem__(self, node: GraphNode) -> Any: ...

    def _why_no_view(self, node: object) -> Exception:
        if not isinstance(node, GraphNode) or node._view is None:
            return TypeError(f"an executable graph has no view of a {type(node).__name__}")
        return RuntimeError(
            "Graph has been closed" if self.is_closed else f"{node!r} is no longer in a graph"
        )

    def _order_after_launches(self, stream: Stream) -> None:
        """An upload waits for them, whatever their streams. docs/architecture.md says why a user object is
        not used instead."""
        driver.cuGraphUpload(self._address, stream._address)

    def _hand_over(self) -> None:
        """Keeps what the graph uses until the launches so far have finished."""
        if not (self._launches or self._is_exposed):
            return
        kept = [self._kept, *self._retired]
        calls_back = _has_host_function(kept)  # at exit, an errand that has a function is waited for
        errand = Errand(kept, _engine.COPY_ON_HOST if calls_back else 0, ctypes.addressof(_NO_COPY))
        try:
            with create(Context._adopt(self._context, self._device), None) as stream:
                self._order_after_launches(stream)
                run = _engine.RUN_ERRAND if calls_back else _engine.MARK_DONE
                driver.cuLaunchHostFunc(stream._address, run, errand.address)
        except CUDAError:
            try:
                driver.cuCtxSynchronize()
            finally:
                errand.cancel()

    def _release(self) -> None:
        with entered(self._context), beside_captures():
            try:
                self._hand_over()
            finally:
                if self._fence:
                    driver.cuEventDestroy(self._fence)
                driver.cuGraphExecDestroy(self._address)
                self._track({}, [])

    def __repr__(self) -> str:
        return f"<Graph handle={self._live_address():#x}>"


def _has_host_function(waiting: list[Any]) -> bool:
    """In any nest of lists, snapshots and Kept."""
    waiting = list(waiting)
    while waiting:
        each = waiting.pop()
        if not isinstance(each, _engine.Kept):
            waiting += each.values() if isinstance(each, dict) else each
        elif HostFunction in map(type, each):
            return True
    return False


def _update(executable: int, graph: int) -> None:
    """The bindings give no outputs after a failure, and here the output is its reason."""
    function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 3)(
        library("driver").address("cuGraphExecUpdate")
    )
    outcome = driver.CUgraphExecUpdateResultInfo()
    if status := function(executable, graph, outcome.getPtr()):
        error = library("driver").failure("cuGraphExecUpdate", status)
        raise _explained(error, "the graph cannot be updated from this source", outcome.result)


@atexit.register
def _let_callbacks_run() -> None:
    """One that starts during shutdown can crash the interpreter. The errands' own handler runs next."""
    for graph in list(_live):
        if not graph.is_closed and _has_host_function([graph._kept, *graph._retired]):
            with suppress(CUDAError), entered(graph._context), beside_captures():
                graph._hand_over()
