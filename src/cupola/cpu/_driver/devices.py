"""Starting up, error text, and what a device says of itself."""

import os
import threading
from typing import Any

from ...bindings import driver
from . import state
from .dispatch import enum, implements, status_of
from .state import Refusal, require

MEMORY_BYTES = 16 << 30  # a limit, not a reservation
MOST_DEVICES = 8
PRIORITIES = (0, -5)  # of streams: the lowest and the highest

# Limits are an H100's, so that what launches here launches there. Whatever is not listed is 0.
ATTRIBUTES = {
    "COMPUTE_CAPABILITY_MAJOR": 9,
    "MAX_THREADS_PER_BLOCK": 1024,
    "MAX_BLOCK_DIM_X": 1024,
    "MAX_BLOCK_DIM_Y": 1024,
    "MAX_BLOCK_DIM_Z": 64,
    "MAX_GRID_DIM_X": 2**31 - 1,
    "MAX_GRID_DIM_Y": 65535,
    "MAX_GRID_DIM_Z": 65535,
    "MAX_SHARED_MEMORY_PER_BLOCK": 49152,
    "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 232448,
    "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": 233472,
    "RESERVED_SHARED_MEMORY_PER_BLOCK": 1024,
    "TOTAL_CONSTANT_MEMORY": 65536,
    "WARP_SIZE": 32,
    "MAX_PITCH": 2**31 - 1,
    "MAX_REGISTERS_PER_BLOCK": 65536,
    "MAX_REGISTERS_PER_MULTIPROCESSOR": 65536,
    "MAX_THREADS_PER_MULTIPROCESSOR": 2048,
    "MAX_BLOCKS_PER_MULTIPROCESSOR": 32,
    "MULTIPROCESSOR_COUNT": 16,
    "CLOCK_RATE": 1_000_000,
    "TEXTURE_ALIGNMENT": 512,
    "TEXTURE_PITCH_ALIGNMENT": 32,
    "NUMA_ID": -1,
    **dict.fromkeys(
        (
            "CAN_MAP_HOST_MEMORY",
            "CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM",
            "CONCURRENT_MANAGED_ACCESS",
            "COOPERATIVE_LAUNCH",
            "HOST_MEMORY_POOLS_SUPPORTED",
            "HOST_NUMA_MEMORY_POOLS_SUPPORTED",
            "HOST_REGISTER_SUPPORTED",
            "MANAGED_MEMORY",
            "MEMORY_POOLS_SUPPORTED",
            "STREAM_PRIORITIES_SUPPORTED",
            "UNIFIED_ADDRESSING",
        ),
        1,
    ),
}

_starting = threading.Lock()


@implements()
def cuInit(flags: int) -> None:
    require(flags == 0, "the flags must be 0")
    count = os.environ.get("CUPOLA_CPU_DEVICES", "").strip() or "1"
    allowed = map(str, range(1, MOST_DEVICES + 1))
    require(count in allowed, f"CUPOLA_CPU_DEVICES is {count!r}; set it to a number from 1 to {MOST_DEVICES}")
    with _starting:
        state.devices[:] = state.devices or [state.Device(ordinal) for ordinal in range(int(count))]


@implements()
def cuDriverGetVersion() -> int:
    return int(driver.CUDA_VERSION)


@implements()
def cuGetErrorName(status: int) -> bytes:
    require(status in enum("CUresult"), f"there is no status {status}")
    return bytes(enum("CUresult")(status).name.encode())


@implements()
def cuGetErrorString(status: int) -> bytes:
    """Unlike a GPU's driver, this says what was wrong with the thread's latest failed call."""
    latest = state.thread.refusal
    if latest and latest.detail and status_of(latest.name) == status:
        return latest.detail.replace("\0", "").encode(errors="replace")
    return cuGetErrorName(status).removeprefix(b"CUDA_").removeprefix(b"ERROR_").lower().replace(b"_", b" ")


@implements()
def cuDeviceGetCount() -> int:
    return len(state.devices)


@implements()
def cuDeviceGet(ordinal: int) -> int:
    return state.device(ordinal).ordinal


@implements()
def cuDeviceGetName(length: int, ordinal: int) -> bytes:
    state.device(ordinal)
    require(length > 0, "the name needs room")
    return b"Cupola CPU device"


@implements()
def cuDeviceTotalMem(ordinal: int) -> int:
    state.device(ordinal)
    return MEMORY_BYTES


@implements("cuDeviceGetUuid", "cuDeviceGetUuid_v2")
def get_uuid(ordinal: int) -> Any:
    uuid = driver.CUuuid()
    uuid.bytes = b"cupola-cpu-dev-" + bytes([state.device(ordinal).ordinal])
    return uuid


@implements()
def cuDeviceGetPCIBusId(length: int, ordinal: int) -> bytes:
    return b"0000:%02X:00.0" % state.device(ordinal).ordinal


@implements()
def cuDeviceGetByPCIBusId(bus_id: bytes) -> int:
    for device in state.devices:
        if cuDeviceGetPCIBusId(0, device.ordinal).lower() == bus_id.lower():
            return device.ordinal
    raise Refusal("INVALID_DEVICE", f"there is no device at {bus_id!r}")


@implements()
def cuDeviceGetAttribute(key: int, ordinal: int) -> int:
    state.device(ordinal)
    name = enum("CUdevice_attribute")(key).name.removeprefix("CU_DEVICE_ATTRIBUTE_")
    require(key in enum("CUdevice_attribute") and name != "MAX", f"there is no device attribute {key}")
    return ordinal if name == "PCI_BUS_ID" else ATTRIBUTES.get(name, 0)


@implements()
def cuDeviceComputeCapability(ordinal: int) -> tuple[int, int]:
    state.device(ordinal)
    return ATTRIBUTES["COMPUTE_CAPABILITY_MAJOR"], 0


@implements()
def cuDeviceCanAccessPeer(ordinal: int, peer: int) -> int:
    return int(state.device(ordinal) is not state.device(peer))
