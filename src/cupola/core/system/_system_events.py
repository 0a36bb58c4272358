"""GPUs joining and leaving the driver."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...bindings import nvml
from .._base.checks import whole
from ._codes import Codes
from ._device import Device
from ._events import Listener
from ._queries import initialize
from .typing import SystemEventType

_TYPES = Codes(SystemEventType, UNBIND="GPU_DRIVER_UNBIND", BIND="GPU_DRIVER_BIND")
_MOST_EVENTS = 4096  # in one answer; any more stay queued for the next wait


@dataclass(frozen=True, slots=True, eq=False)
class SystemEvent:
    """A GPU joined or left. `gpu_id` is its PCI address, as `domain << 16 | bus << 8 | device`."""

    event_type: SystemEventType
    gpu_id: int

    @property
    def device(self) -> Device:
        """The GPU at that address. Raises NotFoundError while it is not bound to the driver."""
        domain, bus, device = self.gpu_id >> 16, self.gpu_id >> 8 & 0xFF, self.gpu_id & 0xFF
        return Device(pci_bus_id=f"{domain:08X}:{bus:02X}:{device:02X}.0")


class SystemEvents(tuple[SystemEvent, ...]):
    """The events that one wait found."""

    __slots__ = ()


def _register(mask: int, handle: int) -> None:
    try:
        nvml.system_register_events(mask, handle)
    except nvml.UnknownError as error:
        error.add_note(
            "Driver 580 takes only one registration for system events in a process, even if the first is "
            "closed. Register every type at once, and keep the result."
        )
        raise


class RegisteredSystemEvents(Listener):
    """The events of the machine, from `register_events()` on."""

    __slots__ = ()

    def __init__(self, events: SystemEventType | str | Iterable[SystemEventType | str]) -> None:
        mask = _TYPES.mask(events)
        initialize()
        super().__init__(
            nvml.system_event_set_create(), nvml.system_event_set_free, lambda handle: _register(mask, handle)
        )

    def wait(self, timeout_ms: int | None = 0, buffer_size: int = 1) -> SystemEvents:
        """Up to `buffer_size` events. Raises `system.TimeoutError` after `timeout_ms`, which None turns off.

        With 0 there is no wait, and the result may be empty.
        """
        room = min(whole("buffer_size", 1 if buffer_size is True else buffer_size, least=1), _MOST_EVENTS)
        found = self._wait(timeout_ms, lambda handle, step: nvml.system_event_set_wait(handle, step, room))
        return SystemEvents(SystemEvent(_TYPES.member(each.event_type), each.gpu_id) for each in found)


def register_events(
    events: SystemEventType | str | Iterable[SystemEventType | str],
) -> RegisteredSystemEvents:
    """Start recording when GPUs join the driver or leave it. A driver may allow this only once a process."""
    return RegisteredSystemEvents(events)
