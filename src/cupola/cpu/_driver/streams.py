"""Streams, events and host callbacks."""

import ctypes
import time

from .devices import PRIORITIES
from .dispatch import implements
from .state import Context, Object, current, lookup, require

_LAST_DEFAULT_STREAM = 2
_NON_BLOCKING = 1
_DISABLE_TIMING, _INTERPROCESS = 2, 4


class Stream(Object):
    flags = 0
    priority = 0


class Event(Object):
    flags = 0
    time: float | None = None

    def mark(self) -> None:
        self.time = time.perf_counter()


def context_of(stream: int) -> Context:
    """Checks a stream's handle, and gives the context in which its work runs."""
    context = current() if stream <= _LAST_DEFAULT_STREAM else lookup(stream, Stream).context
    assert context is not None
    return context


@implements("cuStreamCreate", "cuStreamCreateWithPriority")
def create(flags: int, priority: int = 0) -> int:
    context = current()
    require(flags in (0, _NON_BLOCKING), f"{flags} is not a stream flag")
    stream = Stream(context)
    stream.flags, stream.priority = flags, max(min(priority, PRIORITIES[0]), PRIORITIES[1])
    return stream.handle


@implements("cuStreamSynchronize", "cuStreamQuery")
def check(stream: int) -> None:
    context_of(stream)


@implements()
def cuStreamGetFlags(stream: int) -> int:
    context_of(stream)
    return lookup(stream, Stream).flags if stream > _LAST_DEFAULT_STREAM else 0


@implements()
def cuStreamGetPriority(stream: int) -> int:
    context_of(stream)
    return lookup(stream, Stream).priority if stream > _LAST_DEFAULT_STREAM else 0


@implements()
def cuStreamGetCtx(stream: int) -> int:
    return context_of(stream).handle


@implements()
def cuStreamGetDevice(stream: int) -> int:
    return context_of(stream).device.ordinal


@implements()
def cuStreamGetId(stream: int) -> int:
    context_of(stream)
    return stream or 1


@implements()
def cuStreamWaitEvent(stream: int, event: int, flags: int) -> None:
    context_of(stream)
    lookup(event, Event)


@implements("cuLaunchHostFunc", "cuLaunchHostFunc_v2")
def launch_host_function(stream: int, function: int, data: int, sync_mode: int = 0) -> None:
    context_of(stream)
    require(function, "the function is null")
    ctypes.CFUNCTYPE(None, ctypes.c_size_t)(function)(data)


@implements()
def cuStreamAddCallback(stream: int, function: int, data: int, flags: int) -> None:
    context_of(stream)
    require(function and not flags, "the function is null, or the flags are not 0")
    ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_int, ctypes.c_size_t)(function)(stream, 0, data)


@implements()
def cuEventCreate(flags: int) -> int:
    context = current()
    require(flags < 8, f"{flags} is not a set of event flags")
    require(not flags & _INTERPROCESS or flags & _DISABLE_TIMING, "an interprocess event cannot keep a time")
    event = Event(context)
    event.flags = flags
    return event.handle


@implements()
def cuEventDestroy(event: int) -> None:
    lookup(event, Event).destroy()


@implements("cuEventRecord", "cuEventRecordWithFlags")
def record(handle: int, stream: int, flags: int = 0) -> None:
    event = lookup(handle, Event)
    require(
        event.context is context_of(stream),
        "the event and the stream are in different contexts",
        "INVALID_HANDLE",
    )
    event.mark()


@implements("cuEventSynchronize", "cuEventQuery")
def check_event(event: int) -> None:
    lookup(event, Event)


@implements("cuEventElapsedTime", "cuEventElapsedTime_v2")
def elapsed_time(*handles: int) -> float:
    start, end = (lookup(handle, Event) for handle in handles)
    require(not (start.flags | end.flags) & _DISABLE_TIMING, "an event keeps no time", "INVALID_HANDLE")
    require(start.time and end.time, "an event has not been recorded", "INVALID_HANDLE")
    return 1000 * ((end.time or 0) - (start.time or 0))
