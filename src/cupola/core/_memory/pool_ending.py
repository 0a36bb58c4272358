"""Destroys a pool only once its frees have run.

CUDA allows it sooner, and says that it will then wait. But driver 580 corrupts its own heap when it does, and
some later call crashes or hangs.
"""

import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from ... import _engine
from ...bindings.checked import CUDAError
from .._base.driver import driver
from .._base.errands import Errand
from .._base.ownership import release_with
from .._streams.event import Event
from .._streams.stream import Stream, create
from .capture import beside_captures

_PAUSE_SECONDS = 0.002

_busy: deque[int] = deque()  # closed pools that still had memory when they were last asked
_open: set["Frees"] = set()  # or the collector would close their events along with a pool in a cycle


def end(handle: int) -> None:
    """For a pool that can be trimmed, which shows whether its frees have run. If they have not, the driver
    takes its memory at the next synchronization, and the handle waits until a pool is made or ended."""
    with beside_captures():
        driver.cuMemPoolSetAttribute(handle, driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 0)
        _busy.append(handle)
        sweep()


def sweep() -> None:
    """Call this inside `beside_captures()`."""
    reserved = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT
    for _ in range(len(_busy)):
        with suppress(IndexError):  # another thread took it
            driver.cuMemPoolTrimTo(handle := _busy.popleft(), 0)
            if int(driver.cuMemPoolGetAttribute(handle, reserved)):
                _busy.append(handle)
            else:
                driver.cuMemPoolDestroy(handle)


class Frees:
    """For a pool that cannot be trimmed: an event after each free that may not have run yet."""

    def __init__(self) -> None:
        self._events: deque[Event] = deque()

    def note(self, stream: Stream) -> None:
        _open.add(self)
        self._events.append(stream.record())
        self._forget_done(2)

    def _forget_done(self, count: int) -> None:
        with beside_captures(), suppress(IndexError):
            for _ in range(count):
                if not _settle(event := self._events.popleft()):
                    self._events.append(event)

    def end(self, handle: int) -> None:
        """The pool goes with this object, so let go of it afterwards."""
        _open.discard(self)
        self._forget_done(len(self._events))
        if not self._events:
            return _destroy(handle)
        with beside_captures():
            stream = create(self._events[0].context, None)
            for event in self._events:
                stream.wait(event)
            errand = Errand(self)
            try:
                driver.cuLaunchHostFunc(stream._address, _engine.MARK_DONE, errand.address)
            except Exception:
                errand.cancel()
                raise
        release_with(self, "memory pool", partial(_destroy_on_word, self._events, stream), handle)


def _settle(event: Event) -> bool:
    """Whether it is done. A query alone does not make the driver count the frees before it as run."""
    with suppress(CUDAError):  # its context has gone, or is lost
        if not event.is_done:
            return False
        event.sync()
    return True


def _destroy_on_word(events: Iterable[Event], stream: Stream, handle: int) -> None:
    """The driver's thread that gave the word goes on to visit every pool, and crashes if one goes just then.
    It does the same for a stream that was closed while busy, which is why `stream` has been kept."""
    time.sleep(_PAUSE_SECONDS)
    with stream, beside_captures():
        for event in events:
            _settle(event)
        _destroy(handle)


def _destroy(handle: int) -> None:
    with beside_captures():
        driver.cuMemPoolDestroy(handle)
