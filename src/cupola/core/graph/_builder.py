"""Graphs that are built by capturing the work queued on streams."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from ... import _engine
from ...bindings.checked import CUDAError
from .._base.checks import unsigned
from .._base.driver import driver
from .._base.ownership import Made, using
from .._launch.host import host_function
from .._streams.stream import Stream, create
from . import _work
from ._capture import ACTIVE, INVALIDATED, Capture
from ._condition import GraphCondition
from ._contents import Contents
from ._definition import GraphDefinition
from ._executable import Graph
from ._options import GraphCompleteOptions, GraphDebugPrintOptions
from ._support import require_type

_MODES = {"global": 0, "thread_local": 1, "relaxed": 2}  # CUstreamCaptureMode


class GraphBuilder(Made, _engine.Resource):
    """It stands in for a stream. Between begin_building() and end_building(), work is recorded instead of
    run, and the graph keeps alive what that work uses. Closing or dropping a builder ends its capture."""

    __slots__ = ("__weakref__", "_body", "_capture", "_is_fork", "_stream")
    _made_by = "Device.create_graph_builder or Stream.create_graph_builder"
    _body: GraphDefinition | None  # for the builder of a conditional node's body
    _capture: Capture | None
    _is_fork: bool
    _stream: Stream | None

    def __init__(self) -> None:
        raise NotImplementedError(f"a GraphBuilder cannot be made directly; use {self._made_by}")

    @classmethod
    def _on(cls, stream: Stream) -> Self:
        self = cls.__new__(cls)
        self._stream, self._body, self._capture, self._is_fork = stream, None, None, False
        with using(stream):
            return self._own(0, 0, stream._device, None)

    def _offshoot(self) -> GraphBuilder:
        return GraphBuilder._on(create(self.stream.context, None))

    def _release(self) -> None:
        capture, self._capture = self._capture, None
        try:
            if capture and capture.is_open and not self._is_fork:
                capture.end()
        finally:
            self._stream = self._body = None

    def __exit__(self, *error: object) -> None:
        """What was raised in the block is the cause of any failure to end the capture."""
        with suppress(*[CUDAError] * (error[0] is not None)):
            self.close()

    @property
    def stream(self) -> Stream:
        """The stream that is captured."""
        return self._open_stream()

    def _open_stream(self) -> Stream:
        if self.is_closed or self._stream is None:
            raise RuntimeError("GraphBuilder has been closed")
        return self._stream

    def _as_stream(self) -> Stream:
        """Other builders pass work on when they are not building, but a body's would run unconditionally."""
        if self._body is not None and not (self._capture and self._capture.is_open):
            raise RuntimeError(
                "the builder of a body takes work only after its begin_building(), until it ends"
            )
        return self._open_stream()

    def __cuda_stream__(self) -> tuple[int, int]:
        return self._open_stream().__cuda_stream__()

    @property
    def is_join_required(self) -> bool:
        """Whether this came from split(), and so ends with join()."""
        return self._is_fork

    @property
    def is_building(self) -> bool:
        """Whether work is being recorded. Raises RuntimeError if a call has spoiled the capture."""
        stream = self._open_stream()
        if not (self._capture and self._capture.is_open):
            return False
        with using(stream):
            status = driver.cuStreamIsCapturing(stream._address)
        if status == INVALIDATED:
            raise RuntimeError(
                "a failed call has spoiled the capture; end_building() or close() frees the stream"
            )
        return bool(status == ACTIVE)

    def _building(self, action: str, error: type[Exception] = RuntimeError) -> Capture:
        if not self.is_building or self._capture is None:
            raise error(
                f"{action} needs a builder that is building, between begin_building() and end_building()"
            )
        return self._capture

    def _built(self, error: type[Exception] = RuntimeError) -> GraphDefinition:
        self._open_stream()
        if self._capture is None or self._capture.is_open or self._is_fork:
            raise error("the graph has not finished building; call begin_building() and end_building() first")
        if not self._capture.contents.address:
            raise error("the capture failed, so this builder has no graph")
        return self._capture.graph

    def _as_update(self) -> Contents:
        return self._built(ValueError)._whole()

    def begin_building(self, mode: str | None = "relaxed") -> Self:
        """Start to record. In the mode "thread_local", a call on this thread that could wait for the device
        fails and spoils the capture; in "global", so does one on any thread."""
        if self._capture is not None:
            state = "is building already" if self._capture.is_open else "has ended, and cannot begin again"
            raise RuntimeError(f"this builder {state}")
        if not isinstance(mode, str) or mode not in _MODES:
            raise ValueError(f"mode is 'global', 'thread_local' or 'relaxed', not {mode!r}")
        if self._body is not None:
            self._body._address()
        self._capture = Capture(self._open_stream(), _MODES[mode], self._body)
        return self

    def end_building(self) -> Self:
        """Stop recording. If the capture was spoiled, this raises; the stream is usable again either way."""
        self._open_stream()
        if self._is_fork:
            raise RuntimeError("a builder from split() ends with GraphBuilder.join(), not end_building()")
        if self._capture is None or not self._capture.is_open:
            raise RuntimeError("this builder is not building")
        self._capture.end()
        return self

    @property
    def graph_definition(self) -> GraphDefinition:
        """The graph itself, to read or add to once building has ended; for a body, also before it begins."""
        self._open_stream()
        if self._is_fork:
            raise RuntimeError("a builder from split() has no graph of its own; ask the one that was split")
        return self._body if self._body is not None and self._capture is None else self._built()

    def complete(self, options: GraphCompleteOptions | None = None) -> Graph:
        """An executable graph of what was built."""
        return self._built().instantiate(options)

    def debug_dot_print(
        self, path: str | os.PathLike[str], options: GraphDebugPrintOptions | None = None
    ) -> None:
        """Write what was built to a file in GraphViz's DOT language."""
        self._built().debug_dot_print(path, options)

    def split(self, count: int) -> tuple[GraphBuilder, ...]:
        """This builder and `count - 1` new ones, whose work may run side by side until they are joined."""
        if operator.index(count) < 2:
            raise ValueError(f"a split has at least 2 parts, not {count}")
        capture = self._building("split()")
        forks = [self._offshoot() for _ in range(count - 1)]
        with self.stream.record() as event:
            for fork in forks:
                fork._is_fork, fork._capture = True, capture
                _wait(fork.stream, event)
        return self, *forks

    @staticmethod
    def join(*graph_builders: GraphBuilder) -> GraphBuilder:
        """Make one builder wait for the work of the others, and close those. It is the first that needs no
        joining itself, or else the first of all."""
        for builder in graph_builders:
            require_type(builder, GraphBuilder, "each argument of join()")
        builders = list(dict.fromkeys(graph_builders))
        if len(builders) < 2:
            raise ValueError("join() takes at least two different builders")
        main = next((builder for builder in builders if not builder._is_fork), builders[0])
        builders.remove(main)
        if any(builder._capture is not main._capture for builder in builders if not builder.is_closed):
            raise RuntimeError("the builders are not all parts of one split()")
        try:
            capture = main._building("join()")
            for builder in builders:
                with builder.stream.record() as event:
                    _wait(main.stream, event)
                capture.joined_to[builder.stream._address] = main.stream
        finally:
            for builder in builders:
                builder.close()
        return main

    def embed(self, child: GraphBuilder) -> None:
        """Add a copy of what `child` has built."""
        require_type(child, GraphBuilder, "child")
        graph, capture = child._built(ValueError), self._building("embed()", ValueError)
        work = capture.graph._as_child(graph)
        capture.add(self.stream, lambda before: _work.add(capture.contents, before, work))

    def callback(self, fn: Callable[..., object], *, user_data: Any = None) -> None:
        """Add a host function, of the kinds that `host_launch` takes. It must not call CUDA."""
        capture, function = self._building("callback()"), host_function(fn, user_data)
        capture(function)
        with using(self.stream):
            driver.cuLaunchHostFunc(self.stream._address, function.address, function.data)

    def create_condition(self, default_value: int | None = None) -> GraphCondition:
        """A condition for one conditional node. Each launch starts it at `default_value`, if given."""
        capture = self._building("create_condition()")
        capture.graph._address()
        return GraphCondition._create(capture.contents, self.stream.context._address, default_value)

    def _branch(self, name: str, condition: GraphCondition, count: int) -> tuple[GraphBuilder, ...]:
        capture = self._building("a conditional node")
        graph = capture.graph
        record = capture.add(
            self.stream, lambda before: graph._add_conditional(before, name, condition, count)
        )
        builders = tuple(self._offshoot() for _ in record.bodies)
        for builder, body in zip(builders, record.bodies, strict=True):
            builder._body = graph._inner(body)
        return builders

    def if_then(self, condition: GraphCondition) -> GraphBuilder:
        """The builder, not yet begun, of what runs if the condition is not 0."""
        return self._branch("IfNode", condition, 1)[0]

    def if_else(self, condition: GraphCondition) -> tuple[GraphBuilder, GraphBuilder]:
        """The builders, not yet begun, of what runs if the condition is not 0, and of what runs else."""
        then, otherwise = self._branch("IfElseNode", condition, 2)
        return then, otherwise

    def switch(self, condition: GraphCondition, count: int) -> tuple[GraphBuilder, ...]:
        """The builders, not yet begun, of `count` branches. The one whose index is the condition runs."""
        return self._branch("SwitchNode", condition, unsigned(count, "count", 32))

    def while_loop(self, condition: GraphCondition) -> GraphBuilder:
        """The builder, not yet begun, of what runs for as long as the condition is not 0."""
        return self._branch("WhileNode", condition, 1)[0]


def _wait(stream: Stream, event: _engine.Event) -> None:
    """Such a wait becomes an edge, so the graph need not keep the event."""
    with using(stream):
        driver.cuStreamWaitEvent(stream._address, event._address, 0)
