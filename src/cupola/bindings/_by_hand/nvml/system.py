# mypy: disable-error-code="no-any-return"
"""The machine as a whole, and its S-class units."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._calls import COUNT, HANDLES, Items, filled, listed, raising

if TYPE_CHECKING:
    from ... import nvml


def system_get_driver_branch() -> str:
    """The branch that the driver was built from."""
    return raising("nvmlSystemGetDriverBranch")().branch


def system_get_topology_gpu_set(cpu_number: int) -> list[int]:
    """The devices that have an affinity with this CPU."""
    return listed("nvmlSystemGetTopologyGpuSet", cpu_number, COUNT, HANDLES)


def system_get_hic_version() -> nvml.HwbcEntry:
    """The host interface cards."""
    return listed("nvmlSystemGetHicVersion", COUNT, Items("nvmlHwbcEntry_t"))


def system_get_conf_compute_key_rotation_threshold_info() -> int:
    """The attacker advantage at which keys are rotated."""
    return filled("nvmlSystemGetConfComputeKeyRotationThresholdInfo").attacker_advantage


def system_set_conf_compute_key_rotation_threshold_info(max_attacker_advantage: int) -> None:
    """Sets the attacker advantage at which keys are rotated."""
    filled("nvmlSystemSetConfComputeKeyRotationThresholdInfo", max_attacker_advantage=max_attacker_advantage)


def unit_get_devices(unit: int) -> list[int]:
    """The devices in a unit."""
    return listed("nvmlUnitGetDevices", unit, COUNT, HANDLES)
