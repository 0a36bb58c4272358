"""Stream capture. While any is open, every call of the driver comes through `intercept`."""

from __future__ import annotations

import ctypes
import itertools
import re
import threading
from typing import Any

from .. import state
from ..dispatch import Call, implements
from ..launches import READERS
from ..state import Refusal, lookup, require
from ..streams import Event, Stream, context_of
from .allocations import AllocateWork
from .recorders import RECORDERS
from .structure import Graph, Node, graph_of
from .work import RecordWork, WaitWork, Work

_GLOBAL, _THREAD_LOCAL, _RELAXED = range(3)
_NONE, _ACTIVE, _INVALIDATED = range(3)
_LEGACY, _PER_THREAD = 1, 2

# Calls with a stream that are no work on it; and calls that only the relaxed mode allows beside a capture.
_QUERIES = re.compile(r"cuStream(Destroy|GetCtx|GetGreenCtx|GetId|GetPriority|.*Captur)")
_UNSAFE = re.compile(
    r"cuMem(Alloc|Free|HostAlloc)|cu(Stream|Event)(Synchronize|Query)|cuGraph(Instantiate|ExecDestroy)"
)

_ids = itertools.count(1)


class Capture:
    def __init__(self, origin: int, graph: Graph, mode: int, tips: list[Node]) -> None:
        self.id, self.origin, self.graph, self.mode = next(_ids), origin, graph, mode
        self.thread, self.context = threading.get_ident(), context_of(origin)
        self.tips = {_key(origin): tips}  # for each of its streams, what the next node will depend on
        self.events: dict[int, list[Node]] = {}  # the same, where each event was recorded
        self.is_valid = True
        self.reported: Any = None  # what cuStreamGetCaptureInfo's answer points to

    def spoil(self, name: str, detail: str) -> Refusal:
        self.is_valid = False
        return Refusal(name, detail)

    def add(self, stream: int, work: Work) -> None:
        self.tips[_key(stream)] = [Node(self.graph, work, self.tips[_key(stream)])]

    def is_joined(self) -> bool:
        reached, waiting = set(), list(self.tips[_key(self.origin)])
        while waiting:
            reached.add(node := waiting.pop())
            waiting += [other for other in node.before if other not in reached]
        return all(node in reached for tips in self.tips.values() for node in tips)


def _key(stream: int) -> int:
    return -threading.get_ident() if stream == _PER_THREAD else stream


def _captures() -> list[Capture]:
    return list(state.captures)


def _capture_of(stream: int) -> Capture | None:
    return next((capture for capture in _captures() if _key(stream) in capture.tips), None)


def _blocking() -> list[Capture]:
    """The captures of streams that the legacy default stream waits for."""
    return [
        capture
        for capture in _captures()
        if any(key < 0 or getattr(state.objects.get(key), "flags", 1) == 0 for key in list(capture.tips))
    ]


def intercept(call: Call) -> Any:
    """Records a call, refuses it as a GPU's driver would, or lets it run."""
    if _QUERIES.match(call.name):
        return call.run()
    capture = None if call.stream is None else _capture_of(call.stream)
    if capture and not capture.is_valid:
        raise Refusal("STREAM_CAPTURE_INVALIDATED", "an earlier error has spoiled the stream's capture")
    if call.name == "cuStreamWaitEvent":
        return _wait(capture, *call.inputs)
    if call.name.startswith("cuEventRecord"):
        return _record(capture, call, *call.inputs)
    if capture is None:
        _check_beside(call)
        return call.run()
    if call.name not in RECORDERS:
        raise capture.spoil("STREAM_CAPTURE_UNSUPPORTED", f"{call.name} cannot be captured")
    try:
        work = RECORDERS[call.name](*call.inputs)
    except Refusal:
        capture.is_valid = call.name not in READERS
        raise
    assert call.stream is not None
    capture.add(call.stream, work)
    return work.block.address if isinstance(work, AllocateWork) else None


def _record(capture: Capture | None, call: Call, event: int, stream: int, is_external: int = 0) -> None:
    lookup(event, Event)
    for each in _captures():
        each.events.pop(event, None)
    if capture is None:
        _check_beside(call)
        call.run()
    elif is_external:
        capture.add(stream, RecordWork(event))
    else:
        capture.events[event] = capture.tips[_key(stream)]


def _wait(capture: Capture | None, stream: int, event: int, is_external: int) -> None:
    context_of(stream)
    was_recorded = lookup(event, Event).time is not None
    source = next((each for each in _captures() if event in each.events), None)
    if capture and is_external:
        capture.add(stream, WaitWork(event))
    elif source is None:
        if capture and was_recorded:
            raise capture.spoil("STREAM_CAPTURE_ISOLATION", "a capture cannot wait for work outside it")
    elif stream <= _LEGACY:
        raise source.spoil("STREAM_CAPTURE_IMPLICIT", "the legacy default stream cannot be captured")
    elif capture and capture is not source:
        source.is_valid = False
        raise capture.spoil("STREAM_CAPTURE_MERGE", "the event is from another capture")
    else:
        source.tips[_key(stream)] = list(
            dict.fromkeys(source.tips.get(_key(stream), []) + source.events[event])
        )


def _check_beside(call: Call) -> None:
    """For a call that is no part of a capture, but may spoil some."""
    name, mode, spoiled = "STREAM_CAPTURE_UNSUPPORTED", state.thread.capture_mode, []
    if call.name.startswith("cuCtxSynchronize"):
        spoiled = [capture for capture in _captures() if capture.context.device is state.current().device]
    elif call.name in ("cuEventQuery", "cuEventSynchronize"):
        spoiled = [capture for capture in _captures() if call.inputs[0] in capture.events]
        name = "CAPTURED_EVENT" if spoiled else name
    elif call.stream in (0, _LEGACY) and not call.name.startswith("cuStreamGet") and _blocking():
        name, spoiled = "STREAM_CAPTURE_IMPLICIT", _blocking()
    if not spoiled and mode != _RELAXED and _UNSAFE.match(call.name):
        here = threading.get_ident()
        spoiled = [
            capture
            for capture in _captures()
            if (capture.mode != _RELAXED if capture.thread == here else capture.mode == mode == _GLOBAL)
        ]
    for capture in spoiled:
        capture.is_valid = False
    require(not spoiled, f"{call.name} is not allowed during this capture, and has spoiled it", name)


# ---- beginning and ending ----


def _begin(stream: int, mode: int, graph: Graph | None, tips: list[Node]) -> None:
    context_of(stream)
    require(stream > _LEGACY, "the legacy default stream cannot be captured", "STREAM_CAPTURE_UNSUPPORTED")
    require(mode in (_GLOBAL, _THREAD_LOCAL, _RELAXED), f"{mode} is not a capture mode")
    require(not _capture_of(stream), "the stream is being captured already", "ILLEGAL_STATE")
    state.captures.append(Capture(stream, graph or Graph(), mode, tips))


@implements()
def cuStreamBeginCapture(stream: int, mode: int) -> None:
    _begin(stream, mode, None, [])


@implements()
def cuStreamBeginCaptureToGraph(stream: int, handle: int, dependencies: list[Any], *rest: Any) -> None:
    graph = graph_of(handle)
    _begin(stream, rest[-1], graph, graph.members(dependencies))


def _open_capture(stream: int) -> Capture:
    context_of(stream)
    capture = _capture_of(stream)
    require(capture, "the stream is not being captured", "ILLEGAL_STATE")
    assert capture is not None
    return capture


@implements()
def cuStreamEndCapture(stream: int) -> int:
    capture = _open_capture(stream)
    if stream != capture.origin:
        raise capture.spoil("STREAM_CAPTURE_UNMATCHED", "the capture began on another stream")
    state.captures.remove(capture)
    try:
        is_at_home = capture.mode == _RELAXED or capture.thread == threading.get_ident()
        require(is_at_home, "the capture began on another thread", "STREAM_CAPTURE_WRONG_THREAD")
        require(capture.is_valid, "an earlier error has spoiled the capture", "STREAM_CAPTURE_INVALIDATED")
        require(capture.is_joined(), "a stream's work has not been joined", "STREAM_CAPTURE_UNJOINED")
    except Refusal:
        capture.graph.destroy()
        raise
    return capture.graph.handle


@implements()
def cuStreamIsCapturing(stream: int) -> int:
    context_of(stream)
    if not state.captures:
        return _NONE
    is_implicit = stream <= _LEGACY and _blocking()
    require(not is_implicit, "a stream that this one waits for is being captured", "STREAM_CAPTURE_IMPLICIT")
    capture = _capture_of(stream)
    return _NONE if capture is None else _ACTIVE if capture.is_valid else _INVALIDATED


@implements("cuStreamGetCaptureInfo")
def capture_info(stream: int) -> tuple[int, ...]:
    if (status := cuStreamIsCapturing(stream)) != _ACTIVE:
        return status, 0, 0, 0, 0
    capture = _open_capture(stream)
    tips = capture.tips[_key(stream)]
    capture.reported = (ctypes.c_size_t * len(tips))(*(node.handle for node in tips))
    return status, capture.id, capture.graph.handle, ctypes.addressof(capture.reported), len(tips)


@implements()
def cuStreamGetCaptureInfo_v3(stream: int) -> tuple[int, ...]:
    *front, count = capture_info(stream)
    return *front, 0, count


@implements("cuStreamUpdateCaptureDependencies", "cuStreamUpdateCaptureDependencies_v2")
def update_dependencies(stream: int, dependencies: list[Any], *rest: Any) -> None:
    capture, replaces = _open_capture(stream), rest[-1]
    require(capture.is_valid, "an earlier error has spoiled the capture", "STREAM_CAPTURE_INVALIDATED")
    kept = [] if replaces else capture.tips[_key(stream)]
    capture.tips[_key(stream)] = list(dict.fromkeys(kept + capture.graph.members(dependencies)))


@implements()
def cuThreadExchangeStreamCaptureMode(mode: int) -> int:
    require(mode in (_GLOBAL, _THREAD_LOCAL, _RELAXED), f"{mode} is not a capture mode")
    before, state.thread.capture_mode = state.thread.capture_mode, int(mode)
    return before


@implements()
def cuStreamDestroy(stream: int) -> None:
    """A capture ends with the stream that began it."""
    lookup(stream, Stream).destroy()
    if (capture := _capture_of(stream)) and capture.origin == stream:
        state.captures.remove(capture)
        capture.graph.destroy()
