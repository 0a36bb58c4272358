"""Streams."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ... import _engine
from ...bindings._loader import per_thread_default_stream
from .._base import backrefs
from .._base.driver import current_context, driver, entered, initialize
from .._base.options import as_options
from .._base.ownership import Owned, using
from .context import Context, device_of
from .event import Event

if TYPE_CHECKING:
    from .._device import Device
    from ..graph import GraphBuilder
    from .partition import DeviceResources

LEGACY, PER_THREAD = 1, 2  # with 0, the handles that mean a default stream of whichever context is current
_NON_BLOCKING = 1


@dataclass
class StreamOptions:
    """`nonblocking` streams do not wait for the legacy default stream. A lower `priority` runs sooner."""

    nonblocking: bool = True
    priority: int | None = None


class Stream(Owned, _engine.Stream):
    """A queue of work that a device does in order. Work already queued still runs after close()."""

    __slots__ = ("__weakref__", "_is_nonblocking")
    _is_nonblocking: bool  # unset until it is known
    _made_by = "Device.create_stream or Stream.from_handle"

    @staticmethod
    def from_handle(handle: Any) -> Stream:
        """Wrap a stream that something else made, and must keep alive."""
        return borrow(handle, None)

    @property
    def handle(self) -> Any:
        """The CUstream; null once closed."""
        return driver.CUstream(self._live_address())

    @property
    def context(self) -> Context:
        """The stream's context; for a default stream, the current one."""
        with using(self):
            return Context._adopt(current_context(), device_of(0))

    @property
    def device(self) -> Device:
        """The stream's device; for a default stream, the current one."""
        return backrefs.device(self.context.device_id)

    @property
    def resources(self) -> DeviceResources:
        """The share of the device that the stream's context has."""
        return self.context.resources

    @property
    def is_nonblocking(self) -> bool:
        """Whether the stream runs without waiting for the legacy default stream."""
        with using(self):
            if not hasattr(self, "_is_nonblocking"):
                if is_capturing(self):
                    raise RuntimeError(
                        "asking for a stream's flags would spoil the graph that it is capturing"
                    )
                self._is_nonblocking = bool(driver.cuStreamGetFlags(self._address) & _NON_BLOCKING)
            return self._is_nonblocking

    @property
    def priority(self) -> int:
        """Lower numbers run sooner."""
        with using(self):
            return int(driver.cuStreamGetPriority(self._address))

    def sync(self) -> None:
        """Wait until everything queued has finished. An error in a kernel surfaces here."""
        self._hold()
        try:
            driver.cuStreamSynchronize(self._address)
        finally:
            self._drop()

    def wait(self, event_or_stream: Event | Stream) -> None:
        """Make later work on this stream wait for an event, or for what is now queued on another stream."""
        if not isinstance(event_or_stream, Event):
            with as_stream(event_or_stream).record() as event:
                return self.wait(event)
        with using(self, event_or_stream):
            driver.cuStreamWaitEvent(self._address, event_or_stream._address, 0)

    def create_graph_builder(self) -> GraphBuilder:
        """A builder that captures the work queued on this stream."""
        builder: GraphBuilder = backrefs.module("graph").GraphBuilder._on(self)
        return builder

    def close(self) -> None:
        """Release the stream once no buffer needs it. The two shared default streams stay open."""
        if self is not LEGACY_DEFAULT_STREAM and self is not PER_THREAD_DEFAULT_STREAM:
            super().close()

    def __cuda_stream__(self) -> tuple[int, int]:
        with using(self):
            return 0, self._address

    def __repr__(self) -> str:
        return f"<Stream handle={self._live_address():#x} context={self._context:#x}>"


LEGACY_DEFAULT_STREAM = Stream._adopt(LEGACY, 0, -1, False, None)
PER_THREAD_DEFAULT_STREAM = Stream._adopt(PER_THREAD, 0, -1, False, None)


def is_capturing(stream: Stream) -> bool:
    """Call this inside `using(stream)`."""
    return bool(driver.cuStreamIsCapturing(stream._address))


def default_stream() -> Stream:
    return PER_THREAD_DEFAULT_STREAM if per_thread_default_stream() else LEGACY_DEFAULT_STREAM


def create(context: Context, given: StreamOptions | dict[str, Any] | None) -> Stream:
    options, green = as_options(StreamOptions, given), context._green
    with entered(context._address):
        lowest, highest = driver.cuCtxGetStreamPriorityRange()
        priority = lowest if options.priority is None else operator.index(options.priority)
        if not highest <= priority <= lowest:
            raise ValueError(f"priority is {priority}, but this device has {highest} to {lowest}")
        if green is None:
            handle = driver.cuStreamCreateWithPriority(_NON_BLOCKING if options.nonblocking else 0, priority)
        elif options.nonblocking:
            handle = driver.cuGreenCtxStreamCreate(green._address, _NON_BLOCKING, priority)
        else:
            raise ValueError("a green context's streams must be nonblocking")
    made = Stream._adopt(int(handle), context._address, context.device_id, True, None)
    made._is_nonblocking = bool(options.nonblocking)
    return made


def borrow(handle: Any, owner: object) -> Stream:
    address = int(driver.CUstream(handle))
    if address <= PER_THREAD:
        return Stream._adopt(address, 0, -1, False, owner)
    initialize()
    context = int(driver.cuStreamGetCtx(address))
    return Stream._adopt(address, context, device_of(context), False, owner)


def wrap(foreign: Any) -> Stream:
    """A Stream around any object with `__cuda_stream__`, which it keeps alive."""
    protocol = getattr(foreign, "__cuda_stream__", None)
    if protocol is None:
        cure = "; for the default stream, pass device.default_stream" if foreign is None else ""
        raise TypeError(
            f"expected a Stream or an object with __cuda_stream__, not {type(foreign).__name__}{cure}"
        )
    answer = protocol() if callable(protocol) else protocol
    if not isinstance(answer, tuple | list) or len(answer) != 2 or answer[0] != 0:
        raise RuntimeError(f"__cuda_stream__ must give (0, handle), but gave {answer!r}")
    return borrow(answer[1], foreign)


def as_stream(given: Any) -> Stream:
    """The stream behind a Stream, a GraphBuilder, or an object with `__cuda_stream__`."""
    if isinstance(given, Stream):
        return given
    stream: Stream = given._as_stream() if hasattr(type(given), "_as_stream") else wrap(given)
    return stream


def order_after(stream: Stream, producer: int, context: int) -> None:
    """Makes `stream` wait for the stream with handle `producer` in `context`."""
    with using(stream):
        is_same = (stream._address or LEGACY) == (producer or LEGACY) and context == current_context()
        # A graph being captured cannot depend on work outside it.
        if is_same or is_capturing(stream):
            return
    with entered(context):
        event = borrow(producer or LEGACY, None).record()
    with event:
        stream.wait(event)


_engine.set_hooks(as_stream=as_stream)
