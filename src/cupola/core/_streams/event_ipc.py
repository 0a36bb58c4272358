"""Events that go to another process."""

from __future__ import annotations

from typing import Any

from .._base import backrefs
from .._base.driver import current_context, driver, entered, primary_context
from .._base.ownership import Made, using
from .event import BLOCKING_SYNC, DISABLE_TIMING, INTERPROCESS, Event


class IPCEventDescriptor(Made):
    """What another process needs to open an event. It can be pickled, and is good while the event lives."""

    _made_by = "Event.ipc_descriptor"
    _state: tuple[bytes, bool]

    def __eq__(self, other: object) -> bool:
        return self._state == other._state if isinstance(other, IPCEventDescriptor) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._state)

    def __reduce__(self) -> tuple[Any, ...]:  # type: ignore[override]
        return _descriptor, self._state


def _descriptor(handle: bytes, is_blocking_sync: bool) -> IPCEventDescriptor:
    made = object.__new__(IPCEventDescriptor)
    made._state = handle, is_blocking_sync
    return made


def describe(event: Event) -> IPCEventDescriptor:
    with using(event):
        if not event.is_ipc_enabled:
            raise RuntimeError("to share an event, create it with EventOptions(ipc_enabled=True)")
        return _descriptor(bytes(driver.cuIpcGetEventHandle(event._address)), event.is_blocking_sync)


def open_event(cls: type[Event], descriptor: IPCEventDescriptor) -> Event:
    """In the current context; in a process that has none yet, in that of the first device."""
    if not isinstance(descriptor, IPCEventDescriptor):
        raise TypeError(f"expected an event's ipc_descriptor, not {type(descriptor).__name__}")
    handle, device = driver.CUipcEventHandle(), backrefs.device().device_id
    handle.reserved, is_blocking_sync = descriptor._state
    context = current_context() or primary_context(device)
    with entered(context):
        event = cls.__new__(cls)._own(int(driver.cuIpcOpenEventHandle(handle)), context, device, None)
    event._flags = INTERPROCESS | DISABLE_TIMING | (BLOCKING_SYNC if is_blocking_sync else 0)
    return event
