"""What a board is, and what it stores about itself."""

from dataclasses import dataclass, fields
from typing import Any

from ...bindings import nvml
from ._codes import Codes
from ._queries import Part, pair, query
from .typing import AddressingMode, DeviceArch, InforomObject

_ADDRESSING_MODES = {1: AddressingMode.HMM, 2: AddressingMode.ATS}
_INFOROM_OBJECTS = Codes(InforomObject)
# By the names in the bindings' BrandType.
_BRANDS = {
    "QUADRO": "Quadro",
    "TESLA": "Tesla",
    "NVS": "NVS",
    "GRID": "GRID",
    "GEFORCE": "GeForce",
    "TITAN": "Titan",
    "NVIDIA_VAPPS": "NVIDIA vApps",
    "NVIDIA_VPC": "NVIDIA VPC",
    "NVIDIA_VCS": "NVIDIA VCS",
    "NVIDIA_VWS": "NVIDIA VWS",
    "NVIDIA_CLOUD_GAMING": "NVIDIA vGaming",
    "QUADRO_RTX": "Quadro RTX",
    "NVIDIA_RTX": "NVIDIA RTX",
    "NVIDIA": "NVIDIA",
    "GEFORCE_RTX": "GeForce RTX",
    "TITAN_RTX": "Titan RTX",
    "NVIDIA_DLA": "NVIDIA DLA",
    "NVIDIA_VGAMEDEV": "NVIDIA vGameDev",
    "NVIDIA_NPU": "NVIDIA NPU",
}


def addressing_mode(found: Any) -> AddressingMode | None:
    return _ADDRESSING_MODES.get(found.value)


def architecture(number: int) -> DeviceArch:
    return next((each for each in DeviceArch if each == number), DeviceArch.UNKNOWN)


def brand(number: int) -> str:
    return _BRANDS.get(nvml.BrandType(number).name, "Unknown")


@dataclass(frozen=True, slots=True, eq=False)
class DeviceAttributes:
    """The engines, the slices and the memory (in MiB) that a MIG device has."""

    multiprocessor_count: int
    shared_copy_engine_count: int
    shared_decoder_count: int
    shared_encoder_count: int
    shared_jpeg_count: int
    shared_ofa_count: int
    gpu_instance_slice_count: int
    compute_instance_slice_count: int
    memory_size_mb: int


def attributes(found: Any) -> DeviceAttributes:
    return DeviceAttributes(*(getattr(found, field.name) for field in fields(DeviceAttributes)))


@dataclass(frozen=True, slots=True, eq=False)
class RepairStatus:
    """Whether a memory channel, or a cluster of multiprocessors, is waiting to be replaced by a spare."""

    channel_repair_pending: bool
    tpc_repair_pending: bool


def repair_status(found: Any) -> RepairStatus:
    return RepairStatus(bool(found.b_channel_repair_pending), bool(found.b_tpc_repair_pending))


class InforomInfo(Part):
    """The InfoROM, where a board keeps its settings and its error counts."""

    __slots__ = ()

    image_version = query(str, "device_get_inforom_image_version", "The version of its whole contents.")
    board_part_number = query(
        str, "device_get_board_part_number", "The maker's number for this kind of board."
    )
    configuration_checksum = query(
        int, "device_get_inforom_configuration_checksum", "Equal on boards whose stored settings are equal."
    )
    bbx_flush_time = query(
        pair,
        "device_get_last_bbx_flush_time",
        "When the black box was last saved, and how many microseconds that took.",
    )

    def get_version(self, inforom: InforomObject | str) -> str:
        """The version of one part."""
        return str(nvml.device_get_inforom_version(self._handle, _INFOROM_OBJECTS.number(inforom)))

    def validate(self) -> None:
        """Read it all, and raise CorruptedInforomError if a checksum is wrong."""
        nvml.device_validate_inforom(self._handle)
