"""Questions about the driver, and about pairs of GPUs."""

from ...bindings import nvml
from ._codes import Codes
from ._device import Device
from ._links import LEVELS
from ._queries import initialize
from .typing import GpuP2PCapsIndex, GpuP2PStatus, GpuTopologyLevel

_CAPABILITIES = Codes(GpuP2PCapsIndex)
_P2P_STATUSES = Codes(GpuP2PStatus, GpuP2PStatus.UNKNOWN)


def get_user_mode_driver_version() -> tuple[int, ...]:
    """The newest CUDA that the driver runs, such as (13, 0)."""
    initialize()
    version = nvml.system_get_cuda_driver_version()
    return version // 1000, version % 1000 // 10


def get_kernel_mode_driver_version() -> tuple[int, ...]:
    """The driver's release, such as (580, 65, 6)."""
    initialize()
    return tuple(map(int, nvml.system_get_driver_version().split(".")))


def get_nvml_version() -> tuple[int, ...]:
    """The version of the NVML library, such as (13, 580, 65, 6)."""
    initialize()
    return tuple(map(int, nvml.system_get_nvml_version().split(".")))


def get_driver_branch() -> str:
    """The branch that the driver was built from, such as 'r580_00'."""
    initialize()
    return str(nvml.system_get_driver_branch())


def get_num_devices() -> int:
    """How many GPUs the machine has, whatever CUDA_VISIBLE_DEVICES says."""
    return Device.get_device_count()


def get_process_name(pid: int) -> str:
    """The name that a process was started with. Raises NotFoundError if NVML cannot see the process."""
    initialize()
    return str(nvml.system_get_process_name(pid))


def get_topology_common_ancestor(device1: Device, device2: Device) -> GpuTopologyLevel:
    """The nearest point at which the paths to two GPUs meet."""
    return LEVELS.member(nvml.device_get_topology_common_ancestor(_handle(device1), _handle(device2)))


def get_p2p_status(device1: Device, device2: Device, index: GpuP2PCapsIndex | str) -> GpuP2PStatus:
    """Whether one GPU can do `index`, such as "read", with the other."""
    status = nvml.device_get_p2p_status(_handle(device1), _handle(device2), _CAPABILITIES.number(index))
    return _P2P_STATUSES.member(status)


def _handle(device: Device) -> int:
    if not isinstance(device, Device):
        raise TypeError(
            f"expected a system.Device, not {device!r}; make one with system.Device(index=...), "
            "or with to_system_device() from a CUDA device"
        )
    return device._handle
