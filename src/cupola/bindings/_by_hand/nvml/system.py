# mypy: disable-error-code="no-any-return"
"""The machine as a whole, and its S-class units."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._calls import COUNT, HANDLES, Items, listed

if TYPE_CHECKING:
    from ... import nvml


def system_get_topology_gpu_set(cpu_number: int) -> list[int]:
    """The devices that have an affinity with this CPU."""
    return listed("nvmlSystemGetTopologyGpuSet", cpu_number, COUNT, HANDLES)


def system_get_hic_version() -> nvml.HwbcEntry:
    """The host interface cards."""
    return listed("nvmlSystemGetHicVersion", COUNT, Items("nvmlHwbcEntry_t"))


def unit_get_devices(unit: int) -> list[int]:
    """The devices in a unit."""
    return listed("nvmlUnitGetDevices", unit, COUNT, HANDLES)
