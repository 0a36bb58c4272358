# mypy: disable-error-code="no-any-return"
"""Virtual GPUs: their types, placements and instances."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._calls import COUNT, TEXT, UINTS, Items, gathered, listed, open_ended

if TYPE_CHECKING:
    from ... import nvml

_USUAL_TEXT = 64  # bytes; not every function answers a size query


def device_get_supported_vgpus(device: int) -> list[int]:
    """The vGPU types that the device supports."""
    return listed("nvmlDeviceGetSupportedVgpus", device, COUNT, UINTS)


def device_get_creatable_vgpus(device: int) -> list[int]:
    """The vGPU types that there is room for now."""
    return listed("nvmlDeviceGetCreatableVgpus", device, COUNT, UINTS)


def device_get_active_vgpus(device: int) -> list[int]:
    """The running vGPU instances."""
    return listed("nvmlDeviceGetActiveVgpus", device, COUNT, UINTS)


def device_get_vgpu_type_supported_placements(
    device: int, vgpu_type_id: int, mode: int
) -> nvml.VgpuPlacementList_v2:
    """Where a vGPU of the type could go, in one VgpuPgpu mode."""
    return gathered(
        "nvmlDeviceGetVgpuTypeSupportedPlacements", "placement_ids", device, vgpu_type_id, mode=mode
    )


def device_get_vgpu_type_creatable_placements(
    device: int, vgpu_type_id: int, mode: int
) -> nvml.VgpuPlacementList_v2:
    """Those of the supported placements that are free."""
    return gathered(
        "nvmlDeviceGetVgpuTypeCreatablePlacements", "placement_ids", device, vgpu_type_id, mode=mode
    )


def device_get_vgpu_metadata(device: int) -> nvml.VgpuPgpuMetadata:
    """The physical GPU's side of `get_vgpu_compatibility`."""
    return open_ended("nvmlDeviceGetVgpuMetadata", "nvmlVgpuPgpuMetadata_t", device)


def device_get_pgpu_metadata_string(device: int) -> str:
    """The physical GPU's properties, as opaque text."""
    return listed("nvmlDeviceGetPgpuMetadataString", device, TEXT, COUNT, room=_USUAL_TEXT)


def device_get_vgpu_utilization(
    device: int, last_seen_time_stamp: int
) -> tuple[int, nvml.VgpuInstanceUtilizationSample]:
    """The ValueType, and one sample for each vGPU instance."""
    samples = Items("nvmlVgpuInstanceUtilizationSample_t")
    return listed("nvmlDeviceGetVgpuUtilization", device, last_seen_time_stamp, COUNT, samples)


def device_get_vgpu_instances_utilization_info(device: int) -> nvml.VgpuInstancesUtilizationInfo_v1:
    """As `device_get_vgpu_utilization`, with more engines."""
    return gathered("nvmlDeviceGetVgpuInstancesUtilizationInfo", "vgpu_util_array", device)


def device_get_vgpu_process_utilization(
    device: int, last_seen_time_stamp: int
) -> nvml.VgpuProcessUtilizationSample:
    """One sample for each process in a vGPU that was busy since the time stamp."""
    samples = Items("nvmlVgpuProcessUtilizationSample_t")
    return listed("nvmlDeviceGetVgpuProcessUtilization", device, last_seen_time_stamp, COUNT, samples)


def device_get_vgpu_processes_utilization_info(
    device: int, last_seen_time_stamp: int
) -> nvml.VgpuProcessesUtilizationInfo_v1:
    """As `device_get_vgpu_process_utilization`, with more engines."""
    return gathered(
        "nvmlDeviceGetVgpuProcessesUtilizationInfo",
        "vgpu_proc_util_array",
        device,
        last_seen_time_stamp=last_seen_time_stamp,
    )


def gpu_instance_get_active_vgpus(gpu_instance: int) -> nvml.ActiveVgpuInstanceInfo_v1:
    """The vGPU instances that run in a GPU instance."""
    return gathered("nvmlGpuInstanceGetActiveVgpus", "vgpu_instances", gpu_instance)


def gpu_instance_get_creatable_vgpus(gpu_instance: int) -> nvml.VgpuTypeIdInfo_v1:
    """The vGPU types that a GPU instance has room for now."""
    return gathered("nvmlGpuInstanceGetCreatableVgpus", "vgpu_type_ids", gpu_instance)


def gpu_instance_get_vgpu_type_creatable_placements(
    gpu_instance: int, vgpu_type_id: int
) -> nvml.VgpuCreatablePlacementInfo_v1:
    """Where in a GPU instance a vGPU of the type could go now."""
    return gathered(
        "nvmlGpuInstanceGetVgpuTypeCreatablePlacements",
        "placement_ids",
        gpu_instance,
        vgpu_type_id=vgpu_type_id,
    )


def vgpu_type_get_class(vgpu_type_id: int) -> str:
    """The class of a vGPU type, such as "Compute"."""
    return listed("nvmlVgpuTypeGetClass", vgpu_type_id, TEXT, COUNT, room=_USUAL_TEXT)


def vgpu_type_get_name(vgpu_type_id: int) -> str:
    """The name of a vGPU type."""
    return listed("nvmlVgpuTypeGetName", vgpu_type_id, TEXT, COUNT, room=_USUAL_TEXT)


def vgpu_instance_get_accounting_pids(vgpu_instance: int) -> list[int]:
    """The guest's processes that have accounting statistics."""
    return listed("nvmlVgpuInstanceGetAccountingPids", vgpu_instance, COUNT, UINTS)


def vgpu_instance_get_encoder_sessions(vgpu_instance: int) -> nvml.EncoderSessionInfo:
    """The guest's active encoder sessions."""
    return listed(
        "nvmlVgpuInstanceGetEncoderSessions", vgpu_instance, COUNT, Items("nvmlEncoderSessionInfo_t")
    )


def vgpu_instance_get_fbc_sessions(vgpu_instance: int) -> nvml.FBCSessionInfo:
    """The guest's active frame buffer capture sessions."""
    return listed("nvmlVgpuInstanceGetFBCSessions", vgpu_instance, COUNT, Items("nvmlFBCSessionInfo_t"))


def vgpu_instance_get_gpu_pci_id(vgpu_instance: int) -> str:
    """The PCI address that the guest sees."""
    return listed("nvmlVgpuInstanceGetGpuPciId", vgpu_instance, TEXT, COUNT, room=_USUAL_TEXT)


def vgpu_instance_get_metadata(vgpu_instance: int) -> nvml.VgpuMetadata:
    """The vGPU's side of `get_vgpu_compatibility`."""
    return open_ended("nvmlVgpuInstanceGetMetadata", "nvmlVgpuMetadata_t", vgpu_instance)
