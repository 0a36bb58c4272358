"""The machine's GPUs as NVML sees them. Nothing here needs a CUDA context, and NVML starts on first use."""

from . import exceptions, typing  # noqa: F401
from ._device import Device
from ._links import NvlinkInfo
from ._machine import (
    get_driver_branch,
    get_kernel_mode_driver_version,
    get_num_devices,
    get_nvml_version,
    get_p2p_status,
    get_process_name,
    get_topology_common_ancestor,
    get_user_mode_driver_version,
)
from ._system_events import register_events
from .exceptions import *  # noqa: F403

CUDA_BINDINGS_NVML_IS_COMPATIBLE = True  # Cupola's own bindings always have NVML

__all__ = [
    "CUDA_BINDINGS_NVML_IS_COMPATIBLE",
    "Device",
    "NvlinkInfo",
    "get_driver_branch",
    "get_kernel_mode_driver_version",
    "get_num_devices",
    "get_nvml_version",
    "get_p2p_status",
    "get_process_name",
    "get_topology_common_ancestor",
    "get_user_mode_driver_version",
    "register_events",
]
__all__ += exceptions.__all__
