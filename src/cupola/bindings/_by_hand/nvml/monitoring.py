# mypy: disable-error-code="no-any-return"
"""Readings, processes and error counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._calls import COUNT, UINT64S, UINTS, Items, gathered, listed, raising, struct

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ... import nvml

_UNKNOWN_ERROR = 999


def _field_values(values: Any) -> Any:
    cls = struct("nvmlFieldValue_t")
    if isinstance(values, cls):
        return values
    fields = cls(len(values))
    for field, key in zip(fields, values, strict=True):
        field.field_id, field.scope_id = key if isinstance(key, tuple | list) else (key, 0)
    return fields


def device_get_samples(device: int, type: int, last_seen_time_stamp: int) -> tuple[int, nvml.Sample]:
    """The ValueType, and the samples of a SamplingType that are newer than the time stamp."""
    return listed("nvmlDeviceGetSamples", device, type, last_seen_time_stamp, COUNT, Items("nvmlSample_t"))


def device_get_field_values(
    device: int, values: nvml.FieldValue | Sequence[int | tuple[int, int]]
) -> nvml.FieldValue:
    """Reads fields, given as a FieldValue to fill, or each as a FieldId or `(FieldId, scope)`.

    A field that could not be read says so in its `nvml_return`.
    """
    fields = _field_values(values)
    fields.nvml_return = _UNKNOWN_ERROR
    if len(fields):
        raising("nvmlDeviceGetFieldValues")(device, len(fields), fields)
    return fields


def device_clear_field_values(device: int, values: nvml.FieldValue | Sequence[int | tuple[int, int]]) -> None:
    """Clears counters, given as for `device_get_field_values`."""
    fields = _field_values(values)
    if len(fields):
        raising("nvmlDeviceClearFieldValues")(device, len(fields), fields)


def device_get_compute_running_processes_v3(device: int) -> nvml.ProcessInfo:
    """The processes that have a compute context."""
    return listed("nvmlDeviceGetComputeRunningProcesses_v3", device, COUNT, Items("nvmlProcessInfo_t"))


def device_get_graphics_running_processes_v3(device: int) -> nvml.ProcessInfo:
    """The processes that have a graphics context."""
    return listed("nvmlDeviceGetGraphicsRunningProcesses_v3", device, COUNT, Items("nvmlProcessInfo_t"))


def device_get_mps_compute_running_processes_v3(device: int) -> nvml.ProcessInfo:
    """The processes that compute through MPS."""
    return listed("nvmlDeviceGetMPSComputeRunningProcesses_v3", device, COUNT, Items("nvmlProcessInfo_t"))


def device_get_running_process_detail_list(device: int, mode: int) -> nvml.ProcessDetailList_v1:
    """The processes of one ProcessMode."""
    return gathered("nvmlDeviceGetRunningProcessDetailList", "proc_array", device, mode=mode)


def device_get_process_utilization(device: int, last_seen_time_stamp: int) -> nvml.ProcessUtilizationSample:
    """One sample for each process that was busy since the time stamp."""
    return listed(
        "nvmlDeviceGetProcessUtilization",
        device,
        Items("nvmlProcessUtilizationSample_t"),
        COUNT,
        last_seen_time_stamp,
    )


def device_get_processes_utilization_info(
    device: int, last_seen_time_stamp: int
) -> nvml.ProcessesUtilizationInfo_v1:
    """As `device_get_process_utilization`, with more engines."""
    return gathered(
        "nvmlDeviceGetProcessesUtilizationInfo",
        "proc_util_array",
        device,
        last_seen_time_stamp=last_seen_time_stamp,
    )


def device_get_accounting_pids(device: int) -> list[int]:
    """The processes that have accounting statistics."""
    return listed("nvmlDeviceGetAccountingPids", device, COUNT, UINTS)


def device_get_encoder_sessions(device: int) -> nvml.EncoderSessionInfo:
    """The active encoder sessions."""
    return listed("nvmlDeviceGetEncoderSessions", device, COUNT, Items("nvmlEncoderSessionInfo_t"))


def device_get_fbc_sessions(device: int) -> nvml.FBCSessionInfo:
    """The active frame buffer capture sessions."""
    return listed("nvmlDeviceGetFBCSessions", device, COUNT, Items("nvmlFBCSessionInfo_t"))


def device_get_retired_pages(device: int, cause: int) -> list[int]:
    """The addresses of the pages with this PageRetirementCause."""
    return listed("nvmlDeviceGetRetiredPages", device, cause, COUNT, UINT64S)


def device_get_retired_pages_v2(device: int, cause: int) -> tuple[list[int], list[int]]:
    """The addresses of the pages with this PageRetirementCause, and when each was retired."""
    return listed("nvmlDeviceGetRetiredPages_v2", device, cause, COUNT, UINT64S, UINT64S)


def device_get_sram_unique_uncorrected_ecc_error_counts(
    device: int,
) -> nvml.EccSramUniqueUncorrectedErrorCounts_v1:
    """One entry for each place in SRAM that had an uncorrected error."""
    return gathered("nvmlDeviceGetSramUniqueUncorrectedEccErrorCounts", "entries", device)
