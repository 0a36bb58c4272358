# mypy: disable-error-code="no-any-return"
"""Multi-instance GPUs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._calls import COUNT, HANDLES, Items, listed, raising, struct

if TYPE_CHECKING:
    from ... import nvml

# These calls take no capacity and answer no size query. No GPU has more than eight slices.
_MOST_INSTANCES = 256


def _profile(function: str, device: int, profile: int) -> Any:
    """The header asks for version 2 of the struct, and NVML goes by the version inside it."""
    info = struct("nvmlGpuInstanceProfileInfo_v3_t")()
    raising(function)(device, profile, info)
    return info


def device_get_gpu_instance_profile_info_v(device: int, profile: int) -> nvml.GpuInstanceProfileInfo_v3:
    """Describes one GpuInstanceProfile."""
    return _profile("nvmlDeviceGetGpuInstanceProfileInfoV", device, profile)


def device_get_gpu_instance_profile_info_by_id_v(
    device: int, profile_id: int
) -> nvml.GpuInstanceProfileInfo_v3:
    """Describes the profile that has this `id`."""
    return _profile("nvmlDeviceGetGpuInstanceProfileInfoByIdV", device, profile_id)


def device_get_gpu_instance_possible_placements_v2(device: int, profile_id: int) -> nvml.GpuInstancePlacement:
    """Where an instance of the profile could go."""
    return listed(
        "nvmlDeviceGetGpuInstancePossiblePlacements_v2",
        device,
        profile_id,
        Items("nvmlGpuInstancePlacement_t"),
        COUNT,
    )


def device_get_gpu_instances(device: int, profile_id: int) -> list[int]:
    """The existing instances of a profile."""
    return listed("nvmlDeviceGetGpuInstances", device, profile_id, HANDLES, COUNT, room=_MOST_INSTANCES)


def gpu_instance_get_compute_instance_possible_placements(
    gpu_instance: int, profile_id: int
) -> nvml.ComputeInstancePlacement:
    """Where a compute instance of the profile could go."""
    return listed(
        "nvmlGpuInstanceGetComputeInstancePossiblePlacements",
        gpu_instance,
        profile_id,
        Items("nvmlComputeInstancePlacement_t"),
        COUNT,
    )


def gpu_instance_get_compute_instances(gpu_instance: int, profile_id: int) -> list[int]:
    """The existing compute instances of a profile."""
    return listed(
        "nvmlGpuInstanceGetComputeInstances", gpu_instance, profile_id, HANDLES, COUNT, room=_MOST_INSTANCES
    )
