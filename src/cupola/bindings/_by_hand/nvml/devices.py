# mypy: disable-error-code="no-any-return"
"""A device's identity, settings and links."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._calls import COUNT, HANDLES, UINTS, filled, listed, new, raising, require_writable, struct

if TYPE_CHECKING:
    from ... import nvml

_UUID_LENGTHS = {1: 40, 2: 16}  # by UUIDType


def device_get_handle_by_uuidv(type: int, uuid: bytes | str) -> int:
    """The device with this UUID: 40 characters for UUIDType.ASCII, or 16 bytes for UUIDType.BINARY."""
    raw = uuid.encode() if isinstance(uuid, str) else memoryview(uuid).tobytes()
    if type not in _UUID_LENGTHS:
        raise ValueError(f"{type!r} is neither UUIDType.ASCII nor UUIDType.BINARY")
    if len(raw) != _UUID_LENGTHS[type]:
        raise ValueError(f"a UUID of this type has {_UUID_LENGTHS[type]} bytes, not {len(raw)}")
    request = new(struct("nvmlUUID_t"), type=type)
    memoryview(request.value)[: len(raw)] = raw
    return raising("nvmlDeviceGetHandleByUUIDV")(request)


def device_get_topology_nearest_gpus(device: int, level: int) -> list[int]:
    """The devices that share an ancestor with this one at a GpuTopologyLevel."""
    return listed("nvmlDeviceGetTopologyNearestGpus", device, level, COUNT, HANDLES)


def device_get_clock_offsets(device: int, clock_type: int, pstate: int) -> nvml.ClockOffset_v1:
    """The offset of one clock in one performance state, and its limits."""
    return filled("nvmlDeviceGetClockOffsets", device, type=clock_type, pstate=pstate)


def device_get_supported_memory_clocks(device: int) -> list[int]:
    """In MHz."""
    return listed("nvmlDeviceGetSupportedMemoryClocks", device, COUNT, UINTS)


def device_get_supported_graphics_clocks(device: int, memory_clock_m_hz: int) -> list[int]:
    """Those that go with a memory clock, in MHz."""
    return listed("nvmlDeviceGetSupportedGraphicsClocks", device, memory_clock_m_hz, COUNT, UINTS)


def device_set_power_management_limit_v2(device: int, power_scope: int, power_value_mw: int) -> None:
    """Sets the limit of a PowerScope, in milliwatts."""
    filled(
        "nvmlDeviceSetPowerManagementLimit_v2", device, power_scope=power_scope, power_value_mw=power_value_mw
    )


def device_set_temperature_threshold(device: int, threshold_type: int, temp: int) -> None:
    """Sets one of the TemperatureThresholds, in degrees Celsius."""
    raising("nvmlDeviceSetTemperatureThreshold")(device, threshold_type, temp)


def device_get_conf_compute_gpu_attestation_report(
    device: int, nonce: bytes
) -> nvml.ConfComputeGpuAttestationReport:
    """The report for a nonce of 32 bytes. A shorter one is padded with zeros."""
    return filled(
        "nvmlDeviceGetConfComputeGpuAttestationReport",
        device,
        nonce=memoryview(nonce).tobytes().ljust(32, b"\0"),
    )


def device_read_prm_counters_v1(device: int, counters: nvml.PRMCounter_v1) -> nvml.PRMCounter_v1:
    """Fills in `counters`, and returns it."""
    require_writable(counters, "nvmlPRMCounter_v1_t", "counters")
    filled("nvmlDeviceReadPRMCounters_v1", device, counters=counters, num_counters=len(counters))
    return counters


def device_read_write_prm_v1(device: int, in_data: bytes) -> tuple[int, bytes]:
    """Sends at most 496 bytes to a port register. Returns the register's status and its reply."""
    data = memoryview(in_data).tobytes()
    register = filled("nvmlDeviceReadWritePRM_v1", device, in_data=data)
    return register.status, register.out_data.tobytes()
