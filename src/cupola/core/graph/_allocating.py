"""Executable graphs that allocate, which driver 580 cannot be trusted with in two ways.

It corrupts its records of a live allocation if the graph is uploaded, or if `auto_free_on_launch` frees what
another executable graph of the definition allocated. A later copy or free then crashes.
"""

from __future__ import annotations

import threading
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...bindings import driver as raw_driver
from .._base.driver import driver
from .._base.options import as_options
from .._base.ownership import using
from .._memory.capture import beside_captures
from .._streams.stream import Stream, as_stream, is_capturing
from . import _executable
from ._options import GraphCompleteOptions
from ._support import listed

if TYPE_CHECKING:
    from .._streams.event import Event
    from ._contents import Contents

# The event after each graph's latest launch. On the graph, the collector could close it first.
_last_launch: dict[int, Event] = {}


def instantiate(contents: Contents, given: GraphCompleteOptions | None) -> _executable.Graph:
    options, root = as_options(GraphCompleteOptions, given), contents.root
    if not (balance := _balance(contents)):
        return _executable.Graph._instantiate(contents, options)
    unfreed = list(+balance)
    may_be_live = bool(unfreed) and root.was_instantiated
    made = Graph._instantiate(contents, replace(options, upload_stream=None) if may_be_live else options)
    made._leaves_memory, made._may_be_live = bool(unfreed), may_be_live
    made._inherited = unfreed if may_be_live and options.auto_free_on_launch else []
    made._lock, root.was_instantiated = threading.RLock(), True
    return made


def _balance(contents: Contents) -> Counter[int]:
    """For each address that the graph allocates: how much more often it does that than it frees it."""
    types = driver.CUgraphNodeType
    allocation, free = types.CU_GRAPH_NODE_TYPE_MEM_ALLOC, types.CU_GRAPH_NODE_TYPE_MEM_FREE
    (nodes,) = listed(driver.cuGraphGetNodes, contents.address)
    kinds = list(map(driver.cuGraphNodeGetType, nodes))
    balance: Counter[int] = Counter()
    for node, kind in zip(nodes, kinds, strict=True) if allocation in kinds else ():
        if kind == allocation:
            balance[int(driver.cuGraphMemAllocNodeGetParams(node).dptr)] += 1
        elif kind == free:
            balance[int(driver.cuGraphMemFreeNodeGetParams(node))] -= 1
    return balance


class Graph(_executable.Graph):
    """It is not uploaded while memory of its own may be live; a launch does that anyway."""

    __slots__ = ("_inherited", "_leaves_memory", "_lock", "_may_be_live")
    _inherited: list[int]  # what the first launch frees by hand
    _leaves_memory: bool
    _lock: threading.RLock
    _may_be_live: bool

    def launch(self, stream: Any) -> None:
        """Queue the graph on `stream`, after any earlier launch of it."""
        stream = as_stream(stream)
        self._hold()  # using() would also enter its context, and so mistake a default stream
        try:
            with self._lock, using(stream):
                self._free_inherited(stream)
                self._may_be_live = self._leaves_memory
                super().launch(stream)
                _last_launch[id(self)] = stream.record()
        finally:
            self._drop()

    def _free_inherited(self, stream: Stream) -> None:
        if self._inherited and not is_capturing(stream):
            with beside_captures():
                for address in self._inherited:
                    raw_driver.cuMemFreeAsync(address, stream._address)  # refused unless it is live
            self._inherited = []

    def _upload(self, stream: int) -> None:
        if not self._may_be_live:
            super()._upload(stream)

    def _order_after_launches(self, stream: Stream) -> None:
        if last := _last_launch.get(id(self)):
            stream.wait(last)
        if self._is_exposed and not (last and self._leaves_memory):  # only an upload finds launches by handle
            super()._order_after_launches(stream)

    def _release(self) -> None:
        try:
            super()._release()
        finally:
            _last_launch.pop(id(self), None)
