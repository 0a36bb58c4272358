# mypy: disable-error-code="no-any-return"
"""Event sets, of devices and of the system."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._calls import filled, payload, struct

if TYPE_CHECKING:
    from ... import nvml


def event_set_get_context_data_v1(set: int, index: int) -> bytes:
    """The payload of one context record of the latest event."""
    return payload("nvmlEventSetGetContextData_v1", set, index=index)


def system_register_events(event_types: int, event_set: int) -> None:
    """Starts recording a mask of SystemEventType into the set."""
    filled("nvmlSystemRegisterEvents", event_types=event_types, set=event_set)


def system_event_set_wait(event_set: int, timeout_ms: int, buffer_size: int) -> nvml.SystemEventData_v1:
    """At most `buffer_size` events. Raises NvmlTimeoutError if none comes."""
    events = struct("nvmlSystemEventData_v1_t")(buffer_size)
    request = filled(
        "nvmlSystemEventSetWait", set=event_set, timeoutms=timeout_ms, data_=events, data_size=buffer_size
    )
    return events[: request.num_event]
