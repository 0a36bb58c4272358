"""Clocks and performance states."""

from dataclasses import dataclass
from typing import Any

from ...bindings import nvml
from ._codes import Codes
from ._queries import Part, below
from .typing import ClockId, ClocksEventReasons, ClockType

CLOCK_TYPES = Codes(ClockType, MEMORY="MEM")
REASONS = Codes(ClocksEventReasons)
_CLOCK_IDS = Codes(ClockId)
_PSTATES = 16


@dataclass(frozen=True, slots=True, eq=False)
class ClockOffsets:
    """How far a clock is set from its usual speed, and how far it may be, in MHz."""

    clock_offset_mhz: int
    min_offset_mhz: int
    max_offset_mhz: int


class ClockInfo(Part):
    """One clock of a device. Speeds are in MHz, and a `pstate` goes from 0, the fastest, to 15."""

    __slots__ = ()

    def get_current_mhz(self, clock_id: ClockId | str = ClockId.CURRENT) -> int:
        """The speed now, or the one that `clock_id` names."""
        return int(nvml.device_get_clock(*self._arguments, _CLOCK_IDS.number(clock_id)))

    def get_max_mhz(self) -> int:
        """The highest speed."""
        return int(nvml.device_get_max_clock_info(*self._arguments))

    def get_max_customer_boost_mhz(self) -> int:
        """The highest speed that the board's maker allows for boosting."""
        return int(nvml.device_get_max_customer_boost_clock(*self._arguments))

    def get_min_max_clock_of_pstate_mhz(self, pstate: int) -> tuple[int, int]:
        """The lowest and the highest speed in a performance state."""
        state = below(_PSTATES, pstate, "performance state")
        least, most = nvml.device_get_min_max_clock_of_p_state(*self._arguments, state)
        return least, most

    def get_offsets(self, pstate: int) -> ClockOffsets:
        """The offset in a performance state, and its limits."""
        found = nvml.device_get_clock_offsets(*self._arguments, below(_PSTATES, pstate, "performance state"))
        return ClockOffsets(found.clock_offset_m_hz, found.min_clock_offset_m_hz, found.max_clock_offset_m_hz)


@dataclass(frozen=True, slots=True, eq=False)
class GpuDynamicPstatesUtilization:
    """How busy one domain was in the last second, and the percentages at which the state steps up or down."""

    is_present: bool
    percentage: int
    inc_threshold: int
    dec_threshold: int


class GpuDynamicPstatesInfo(tuple[GpuDynamicPstatesUtilization, ...]):
    """One item for each domain that a GPU may have."""

    __slots__ = ()


def dynamic_pstates(found: Any) -> GpuDynamicPstatesInfo:
    return GpuDynamicPstatesInfo(
        GpuDynamicPstatesUtilization(bool(d.b_is_present), d.percentage, d.inc_threshold, d.dec_threshold)
        for d in found.utilization
    )


def known_pstate(number: int) -> int | None:
    return number if number < _PSTATES else None


def known_pstates(numbers: list[int]) -> list[int]:
    return [number for number in numbers if number < _PSTATES]
