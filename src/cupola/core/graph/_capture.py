"""One capture, from its beginning to its end. A builder and its forks share it."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from ... import _engine
from .._base.driver import current_context, driver, entered
from .._base.ownership import using
from .._memory.buffer import Buffer
from .._streams.stream import Stream
from ._contents import Contents, Kept, Record, Root
from ._definition import GraphDefinition
from ._transplant import transplant

NONE, ACTIVE, INVALIDATED = range(3)  # CUstreamCaptureStatus
_REPLACE = 1  # CU_STREAM_SET_CAPTURE_DEPENDENCIES


class Capture:
    """It is also what the engine calls with each object that the captured work uses."""

    def __init__(self, stream: Stream, mode: int, body: GraphDefinition | None) -> None:
        """With `body`, the work goes there at the end."""
        self._stream, self._held = stream, Kept(stream)
        with using(stream):
            self._context = current_context()
            driver.cuStreamBeginCapture(stream._address, mode)
            self._id, graph = map(int, driver.cuStreamGetCaptureInfo_v3(stream._address)[1:3])
        self._own_graph, self._is_body, self.is_open = Root.around(graph), body is not None, True
        if body is None:
            top = Contents(self._own_graph, graph)
            body = GraphDefinition._of(top, top)
        self.graph, self.contents = body, body._contents
        self.contents.root.open_bodies += self._is_body
        self.contents.place(self._context)
        self._stand_ins: dict[int, int] = {}
        self.allocations: weakref.WeakValueDictionary[int, Buffer] = weakref.WeakValueDictionary()
        self.leftovers: list[Buffer] = []  # other graphs' memory, to be freed afterwards
        self.joined_to: dict[int, Stream] = {}  # by the handle of a fork's stream
        _engine.set_keeper(self._id, self)

    @staticmethod
    def of(stream: Stream) -> Capture | None:
        keeper: Any = stream._keep
        return keeper if isinstance(keeper, Capture) else None

    def __call__(self, *objects: object) -> None:
        contents = self.contents
        for each in objects:
            if id(each) not in contents.used and not self._allocates(each):
                contents.keep((each,))

    def _allocates(self, value: object) -> bool:
        """Such a buffer, or a view of one, is not kept, since dropping it must still add its free."""
        while isinstance(value, _engine.View):
            value = value.exporting_obj
        return isinstance(value, Buffer) and value._whole()._owner is self.contents.root

    def add(self, stream: Stream, make: Callable[[list[Any]], Record]) -> Record:
        """Adds a node after the work so far on `stream`. `make` takes its dependencies."""
        with using(stream):
            self.graph._address()
            tips = driver.cuStreamGetCaptureInfo_v3(stream._address)[3]
            record = make([] if self._is_body else tips)
            node = record.address
            if self._is_body:
                node = int(driver.cuGraphAddEmptyNode(self._own_graph._address, tips, len(tips)))
                self._stand_ins[node] = record.address
            driver.cuStreamUpdateCaptureDependencies_v2(stream._address, [node], None, 1, _REPLACE)
        return record

    def end(self) -> None:
        """The stream is free afterwards, even if this raises."""
        self.is_open = False
        try:
            with entered(self._context):
                self._end()
        except BaseException:
            if self._is_body:
                self.contents.root.problem = "the capture of a conditional node's body failed"
            raise
        finally:
            self.contents.root.open_bodies -= self._is_body
            _engine.set_keeper(self._id, None)
            self.leftovers.clear()
            self.joined_to.clear()
            del self._held

    def _end(self) -> None:
        own = self._own_graph
        own.is_lost = True
        try:
            driver.cuStreamEndCapture(self._stream._address)
        except BaseException:
            if not self._is_body:
                self.contents.invalidate()
            raise
        own.is_lost = False
        self.contents.keep(each for each in self.allocations.values() if not each.is_closed)
        if self._is_body:
            transplant(own._address, self.graph._address(), self._context, self._stand_ins)
            self.contents.keep([own])  # for what other libraries have tied to it
