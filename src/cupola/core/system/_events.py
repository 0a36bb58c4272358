"""Waiting for NVML's events, and those of one device."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NoReturn, Self

from ...bindings import nvml
from .._base.checks import unsigned
from .._base.ownership import release_with
from ._codes import Codes
from ._queries import Property
from .typing import EventType

if TYPE_CHECKING:
    from ._device import Device

EVENT_TYPES = Codes(EventType)
_STEP_MS = 100  # of a wait, between looks at signals and at close()


class _EventSet:
    """Freed with its last reference. A wait holds one, so it can be closed from another thread."""

    def __init__(self, handle: int, free: Callable[[int], None], what: str) -> None:
        self.handle = handle
        release_with(self, what, free, handle)


class Listener:
    """Records events until it is closed or dropped."""

    __slots__ = ("_set",)

    def __init__(self, handle: int, free: Callable[[int], None], register: Callable[[int], None]) -> None:
        self._set: _EventSet | None = _EventSet(handle, free, type(self).__name__)
        try:
            register(handle)
        except BaseException:
            self.close()
            raise

    def _open_set(self) -> _EventSet:
        if (found := self._set) is None:
            raise RuntimeError(f"{type(self).__name__} has been closed")
        return found

    def _wait(self, timeout_ms: int | None, wait: Callable[[int, int], Any]) -> Any:
        """Waits in steps, and goes by our own clock, since NVML may report a time-out early."""
        left = limit = _STEP_MS if timeout_ms is None else unsigned(timeout_ms, "timeout_ms", 32)
        start = time.monotonic()
        while True:
            held = self._open_set()
            try:
                return wait(held.handle, min(left, _STEP_MS))
            except nvml.TimeoutError:
                if timeout_ms is not None:
                    left = limit - int(1000 * (time.monotonic() - start))
                if left <= 0:
                    raise
            finally:
                del held  # or a traceback would keep the set

    def close(self) -> None:
        """Stop recording. A wait on another thread ends with RuntimeError. Closing twice is harmless."""
        self._set = None

    def __enter__(self) -> Self:
        self._open_set()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} belongs to its process, so it cannot be copied or pickled")


def _of_xid(field: str, doc: str) -> Property[int]:
    def read(event: EventData) -> int:
        if event.event_type != EventType.XID_CRITICAL_ERROR:
            raise ValueError(f"only an Xid error has {field}, and this event is {event.event_type.name}")
        return int(getattr(event._found, field))

    return Property(read, f"{doc} Raises ValueError for any other event than an Xid error.")


class EventData:
    """Something that happened to a device."""

    __slots__ = ("_device", "_found")

    event_data = _of_xid("event_data", "The Xid number.")
    gpu_instance_id = _of_xid("gpu_instance_id", "The MIG GPU instance at fault, or 0xFFFFFFFF.")
    compute_instance_id = _of_xid("compute_instance_id", "The MIG compute instance at fault, or 0xFFFFFFFF.")

    def __init__(self, device: Device, found: Any) -> None:
        self._device, self._found = device, found

    @property
    def device(self) -> Device:
        """Where it happened."""
        return self._device

    @property
    def event_type(self) -> EventType:
        """What happened."""
        return EVENT_TYPES.member(self._found.event_type)


class DeviceEvents(Listener):
    """The events of one device, from `Device.register_events()` on."""

    __slots__ = ("_device",)

    def __init__(self, device: Device, events: EventType | str | Iterable[EventType | str]) -> None:
        self._device, mask = device, EVENT_TYPES.mask(events)
        super().__init__(
            nvml.event_set_create(),
            nvml.event_set_free,
            lambda handle: nvml.device_register_events(device._handle, mask, handle),
        )

    def wait(self, timeout_ms: int | None = 0) -> EventData:
        """The next event. Raises `system.TimeoutError` after `timeout_ms`: at once for 0, never for None."""
        found = self._wait(timeout_ms, nvml.event_set_wait_v2)
        return EventData(self._device._at(found.device_), found)
