"""PCI and NVLink."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ...bindings import nvml
from ._codes import Codes
from ._queries import Part, Property, call, query
from .typing import GpuTopologyLevel

if TYPE_CHECKING:
    from ._device import Device

T = TypeVar("T")

LEVELS = Codes(GpuTopologyLevel)
_SENT, _RECEIVED = 0, 1  # PcieUtilCounter


class _NotOnBusError(nvml.InvalidArgumentError, RuntimeError):  # type: ignore[misc]
    """A device that is only part of a GPU has no PCI address."""


def _address(convert: Callable[[Any], T], field: str, doc: str) -> Property[T]:
    return Property(lambda info: convert(getattr(info._found, field)), doc)


class PciInfo(Part):
    """A device's place on the PCI bus, and its link."""

    __slots__ = ("_found",)

    bus_id = _address(str, "bus_id", "Such as '00000000:3B:00.0'.")
    domain = _address(int, "domain", "The first part of `bus_id`.")
    bus = _address(int, "bus", "The second part of `bus_id`.")
    device = _address(int, "device_", "The third part of `bus_id`.")
    vendor_id = _address(lambda both: int(both & 0xFFFF), "pci_device_id", "0x10DE for NVIDIA.")
    device_id = _address(lambda both: int(both >> 16), "pci_device_id", "The vendor's number for the chip.")
    subsystem_id = _address(int, "pci_sub_system_id", "The board's number above its maker's, 16 bits each.")
    link_generation = query(
        int, "device_get_max_pcie_link_generation", "The newest generation that both GPU and machine have."
    )
    max_link_generation = query(
        int, "device_get_gpu_max_pcie_link_generation", "The newest generation that the GPU has."
    )
    current_link_generation = query(int, "device_get_curr_pcie_link_generation", "The generation in use.")
    max_link_width = query(int, "device_get_max_pcie_link_width", "The lanes that both GPU and machine have.")
    current_link_width = query(int, "device_get_curr_pcie_link_width", "The lanes in use.")
    replay_counter = query(int, "device_get_pcie_replay_counter", "How often a packet had to be sent again.")
    rx_throughput = query(int, "device_get_pcie_throughput", "KB/s received, over 20 ms.", _RECEIVED)
    tx_throughput = query(int, "device_get_pcie_throughput", "KB/s sent, over 20 ms.", _SENT)

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        try:
            self._found = call("device_get_pci_info_ext", self._handle)
        except nvml.InvalidArgumentError as refusal:
            error = _NotOnBusError(refusal.status, refusal.function)
            error.args = ("this device has no PCI address; for a MIG device, ask its mig.parent",)
            raise error from refusal

    @property
    def base_class(self) -> int:
        """The kind of PCI device: 3 for a display controller."""
        return int(nvml.device_get_pci_info_ext(self._handle).base_class)

    @property
    def sub_class(self) -> int:
        """The kind within `base_class`."""
        return int(nvml.device_get_pci_info_ext(self._handle).sub_class)


def _version(number: int) -> tuple[int, int]:
    name, *parts = nvml.NvlinkVersion(number).name.split("_")
    if name != "VERSION" or len(parts) != 2:
        raise RuntimeError(
            f"the driver gives this link the version code {number}, which names no known version"
        )
    return int(parts[0]), int(parts[1])


class _NvlinkInfoType(type):
    @property
    def max_links(cls) -> int:
        """Deprecated: the most links that any device has."""
        warnings.warn(
            "max_links is deprecated; use Device.get_nvlink_count()", DeprecationWarning, stacklevel=2
        )
        return int(nvml.NVLINK_MAX_LINKS)


class NvlinkInfo(Part, metaclass=_NvlinkInfoType):
    """One NVLink of a device."""

    __slots__ = ("__weakref__",)

    version = query(_version, "device_get_nvlink_version", "Such as (4, 0).")
    state = query(bool, "device_get_nvlink_state", "Whether the link is up.")

    def __init__(self, device: Device, link: int) -> None:
        if not hasattr(device, "get_nvlink"):
            raise TypeError(f"expected a system.Device, not {device!r}")
        super().__init__(device, link)
