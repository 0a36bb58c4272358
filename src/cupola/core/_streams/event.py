"""Events."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ... import _engine
from ...bindings import driver as raw_driver
from ...bindings._library import library
from .._base import backrefs
from .._base.driver import driver
from .._base.options import as_options
from .._base.ownership import Owned, using
from .context import Context

if TYPE_CHECKING:
    from .._device import Device
    from .event_ipc import IPCEventDescriptor

BLOCKING_SYNC, DISABLE_TIMING, INTERPROCESS = 1, 2, 4  # CUevent_flags


@dataclass
class EventOptions:
    """Whether an event keeps a time, puts a waiting thread to sleep, or can go to another process."""

    timing_enabled: bool | None = False
    blocking_sync: bool | None = False
    ipc_enabled: bool | None = False


def _flags(given: EventOptions | dict[str, Any]) -> int:
    options = as_options(EventOptions, given)
    if options.ipc_enabled and options.timing_enabled:
        raise TypeError("an event with ipc_enabled cannot also have timing_enabled")
    return (
        (0 if options.timing_enabled else DISABLE_TIMING)
        | (BLOCKING_SYNC if options.blocking_sync else 0)
        | (INTERPROCESS if options.ipc_enabled else 0)
    )


class Event(Owned, _engine.Event):
    """A point in a stream. `end - start` is the time between two, in milliseconds."""

    __slots__ = ("__weakref__",)
    _made_by = "Device.create_event or Stream.record"

    @property
    def handle(self) -> Any:
        """The CUevent; null once closed."""
        return driver.CUevent(self._live_address())

    @property
    def device(self) -> Device:
        """The device that the event was made on."""
        return backrefs.device(self._device)

    @property
    def context(self) -> Context:
        """The context that the event was made in."""
        return Context._adopt(self._context, self._device)

    @property
    def is_timing_enabled(self) -> bool:
        """Whether the event keeps a time."""
        return not self._flags & DISABLE_TIMING

    @property
    def is_blocking_sync(self) -> bool:
        """Whether sync() sleeps instead of spinning."""
        return bool(self._flags & BLOCKING_SYNC)

    @property
    def is_ipc_enabled(self) -> bool:
        """Whether the event can go to another process."""
        return bool(self._flags & INTERPROCESS)

    @property
    def is_done(self) -> bool:
        """Whether the work before the event has finished."""
        with using(self):
            (status,) = raw_driver.cuEventQuery(self._address)
        if status and status != driver.CUresult.CUDA_ERROR_NOT_READY:
            raise library("driver").failure("cuEventQuery", status)
        return not status

    @property
    def ipc_descriptor(self) -> IPCEventDescriptor:
        """What another process needs to open this event. Pickling the event sends that."""
        descriptor: IPCEventDescriptor = backrefs.module("_streams.event_ipc").describe(self)
        return descriptor

    @classmethod
    def from_ipc_descriptor(cls, ipc_descriptor: IPCEventDescriptor) -> Event:
        """Open another process's event."""
        event: Event = backrefs.module("_streams.event_ipc").open_event(cls, ipc_descriptor)
        return event

    def __reduce__(self) -> tuple[Any, ...]:  # type: ignore[override]
        if not self.is_ipc_enabled:
            raise TypeError("an Event cannot be copied or pickled unless it was made with ipc_enabled")
        return Event.from_ipc_descriptor, (self.ipc_descriptor,)

    def _release(self) -> None:
        """For an event from another process; the engine releases the others."""
        driver.cuEventDestroy(self._address)

    def sync(self) -> None:
        """Wait until the work before the event has finished."""
        self._hold()
        try:
            driver.cuEventSynchronize(self._address)
        finally:
            self._drop()

    def __sub__(self, other: Event) -> float:
        if not isinstance(other, Event):
            return NotImplemented
        with using(self, other):
            if not (self.is_timing_enabled and other.is_timing_enabled):
                raise RuntimeError("to subtract events, create both with EventOptions(timing_enabled=True)")
            status, milliseconds = raw_driver.cuEventElapsedTime(other._address, self._address)
        if status == driver.CUresult.CUDA_ERROR_INVALID_HANDLE:
            raise RuntimeError("to subtract events, record both first, on one device")
        if status == driver.CUresult.CUDA_ERROR_NOT_READY:
            raise RuntimeError("an event has not happened yet; call sync() on it before subtracting")
        if status:
            raise library("driver").failure("cuEventElapsedTime", status)
        return float(milliseconds)

    def __repr__(self) -> str:
        return f"<Event handle={self._live_address():#x}>"


_engine.set_hooks(Event=Event, event_flags=_flags)
