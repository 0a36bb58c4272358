"""Device: the facade over the rest of `system`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from ...bindings import nvml
from . import _board, _clocks, _fields, _processes, _thermal, _uuids
from ._codes import Codes
from ._events import EVENT_TYPES, DeviceEvents
from ._links import LEVELS, NvlinkInfo, PciInfo
from ._mig import MigInfo
from ._queries import below, initialize, pair, query, switch
from ._readings import BAR1MemoryInfo, MemoryInfo, Utilization, read_memory, read_utilization
from .typing import AffinityScope, ClockType, EventType, FieldId, GpuTopologyLevel

if TYPE_CHECKING:
    from .._device import Device as CudaDevice

_SCOPES = Codes(AffinityScope)
_MASK_WORDS = 128  # for the 8,192 CPUs that Linux allows; os.cpu_count() can be below the highest number


class Device:
    """A GPU or a MIG device, by exactly one of NVML's index, its UUID, or its PCI address.

    NVML's order is not CUDA's, and CUDA_VISIBLE_DEVICES does not touch it. Every property asks the driver
    anew, and raises NotSupportedError where the device has no answer.
    """

    __module__ = "cupola.core.system"  # so that a pickle holds only public names
    __slots__ = ("_arguments", "_handle", "_temperature")

    def __init__(
        self,
        *,
        index: int | None = None,
        uuid: bytes | str | None = None,
        pci_bus_id: bytes | str | None = None,
    ) -> None:
        if (given := sum(each is not None for each in (index, uuid, pci_bus_id))) != 1:
            raise ValueError(f"give exactly one of index, uuid and pci_bus_id, not {given}")
        initialize()
        try:
            if index is not None:
                self._bind(nvml.device_get_handle_by_index_v2(index))
            elif uuid is not None:
                self._bind(_uuids.nvml_handle(uuid))
            else:
                self._bind(nvml.device_get_handle_by_pci_bus_id_v2(pci_bus_id))
        except (nvml.InvalidArgumentError, nvml.NotFoundError) as error:
            wanted = next(each for each in (index, uuid, pci_bus_id) if each is not None)
            error.args = (f"there is no device {wanted!r} among NVML's {self.get_device_count()} ({error})",)
            raise

    def _bind(self, handle: int) -> None:
        self._handle, self._arguments = handle, (handle,)
        self._temperature = _thermal.Temperature(self)  # made once, since programs poll it

    @classmethod
    def _at(cls, handle: int) -> Device:
        device = cls.__new__(cls)
        device._bind(handle)
        return device

    @classmethod
    def get_device_count(cls) -> int:
        """How many GPUs the machine has."""
        initialize()
        return int(nvml.device_get_count_v2())

    @classmethod
    def get_all_devices(cls) -> Iterator[Device]:
        """Every GPU, in NVML's order."""
        return (cls(index=index) for index in range(cls.get_device_count()))

    @classmethod
    def get_all_devices_with_cpu_affinity(cls, cpu_index: int) -> Iterator[Device]:
        """The GPUs that are near one CPU."""
        initialize()
        return map(cls._at, nvml.system_get_topology_gpu_set(cpu_index))

    def to_cuda_device(self) -> CudaDevice:
        """The same GPU as CUDA sees it, matched by UUID. Raises RuntimeError if CUDA does not."""
        return _uuids.cuda_device(self.uuid)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), uuid=self.uuid), ()

    # ---- identity ----

    index = query(int, "device_get_index", "NVML's number for the GPU, which a reboot may change.")
    uuid = query(str, "device_get_uuid", "The identifier that never changes, mostly after 'GPU-' or 'MIG-'.")
    name = query(str, "device_get_name", "The product name.")
    brand = query(_board.brand, "device_get_brand", "The product line, such as 'GeForce'; or 'Unknown'.")
    arch = query(_board.architecture, "device_get_architecture", "The generation, such as HOPPER.")
    cuda_compute_capability = query(pair, "device_get_cuda_compute_capability", "Such as (9, 0).")
    serial = query(str, "device_get_serial", "The serial number on the board's label.")
    module_id = query(int, "device_get_module_id", "The GPU's place on its baseboard, or 0.")
    minor_number = query(int, "device_get_minor_number", "The N of /dev/nvidiaN.")
    attributes = query(_board.attributes, "device_get_attributes_v2", "A MIG device's share of its GPU.")
    repair_status = query(_board.repair_status, "device_get_repair_status", "The repairs that are pending.")
    is_display_connected = query(bool, "device_get_display_mode", "Whether a monitor is plugged in.")
    is_display_active = query(bool, "device_get_display_active", "Whether a display server uses the GPU.")

    @property
    def uuid_without_prefix(self) -> str:
        """The UUID as CUDA gives it."""
        return _uuids.without_prefix(self.uuid)

    @property
    def is_persistence_mode_enabled(self) -> bool:
        """Whether the driver keeps the GPU ready while no process uses it. Setting it needs root."""
        return bool(nvml.device_get_persistence_mode(self._handle))

    @is_persistence_mode_enabled.setter
    def is_persistence_mode_enabled(self, enabled: bool) -> None:
        nvml.device_set_persistence_mode(self._handle, switch(enabled, "the persistence mode"))

    @property
    def inforom(self) -> _board.InforomInfo:
        """What the board stores about itself."""
        return _board.InforomInfo(self)

    @property
    def mig(self) -> MigInfo:
        """How the GPU is split into several devices."""
        return MigInfo(self)

    # ---- memory and load ----

    bar1_memory_info = query(
        lambda found: BAR1MemoryInfo(total=found.bar1_total, free=found.bar1_free, used=found.bar1_used),
        "device_get_bar1_memory_info",
        "How much device memory can be mapped onto the PCI bus, and how much is.",
    )
    addressing_mode = query(
        _board.addressing_mode, "device_get_addressing_mode", "How kernels reach system memory, or None."
    )
    compute_running_processes = query(
        _processes.processes, "device_get_compute_running_processes_v3", "Those with a CUDA context here."
    )

    @property
    def memory_info(self) -> MemoryInfo:
        """The device's memory now, over all processes."""
        try:
            return read_memory(self._handle)  # type: ignore[no-any-return]
        except nvml.FunctionNotFoundError:
            found = nvml.device_get_memory_info(self._handle)  # which counts what is reserved as used
            return MemoryInfo(total=found.total, free=found.free, used=found.used)

    @property
    def utilization(self) -> Utilization:
        """How busy the GPU has just been. Not supported in MIG mode."""
        return read_utilization(self._handle)  # type: ignore[no-any-return]

    def get_field_values(self, field_ids: Iterable[int | tuple[int, int]]) -> _fields.FieldValues:
        """Read several fields at once, each given as a FieldId or as (FieldId, scope)."""
        return _fields.read(self._handle, field_ids)

    def clear_field_values(self, field_ids: Iterable[int | tuple[int, int]]) -> None:
        """Set counters back to zero. They are given as for `get_field_values`."""
        _fields.clear(self._handle, field_ids)

    # ---- clocks ----

    performance_state = query(
        _clocks.known_pstate, "device_get_performance_state", "From 0, the fastest, to 15; None if unknown."
    )
    supported_pstates = query(
        _clocks.known_pstates, "device_get_supported_performance_states", "The states that the GPU has."
    )
    dynamic_pstates_info = query(
        _clocks.dynamic_pstates, "device_get_dynamic_pstates_info", "The loads that decide the state."
    )
    current_clock_event_reasons = query(
        _clocks.REASONS.members, "device_get_current_clocks_event_reasons", "What holds the clocks down now."
    )
    supported_clock_event_reasons = query(
        _clocks.REASONS.members,
        "device_get_supported_clocks_event_reasons",
        "The reasons that it can report.",
    )
    is_auto_boosted_clocks_enabled = query(
        lambda both: (bool(both[0]), bool(both[1])),
        "device_get_auto_boosted_clocks_enabled",
        "Whether the clocks rise by themselves: now, and by default.",
    )

    def get_clock(self, clock_type: ClockType | str) -> _clocks.ClockInfo:
        """One of the clocks, such as "sm"."""
        return _clocks.ClockInfo(self, _clocks.CLOCK_TYPES.number(clock_type))

    # ---- heat ----

    cooler = query(_thermal.cooler, "device_get_cooler_info", "What cools the GPU.")
    num_fans = query(int, "device_get_num_fans", "How many fans the board has.")

    @property
    def temperature(self) -> _thermal.Temperature:
        """The sensors, and their limits."""
        return self._temperature

    def get_fan(self, fan: int = 0) -> _thermal.FanInfo:
        """One of the `num_fans` fans."""
        return _thermal.FanInfo(self, below(self.num_fans, fan, "fan"))

    # ---- links and topology ----

    numa_node_id = query(int, "device_get_numa_node_id", "Its own NUMA node, where GPUs are such nodes.")
    is_c2c_enabled = query(
        lambda found: bool(found.is_c2c_enabled),
        "device_get_c2c_mode_info_v",
        "Whether a chip-to-chip link joins it to the CPU.",
    )

    @property
    def pci_info(self) -> PciInfo:
        """The PCI address and link. Raises RuntimeError for a device that has none, as MIG devices may."""
        return PciInfo(self)

    @property
    def pci_bus_id(self) -> str:
        """Such as '00000000:3B:00.0'."""
        return self.pci_info.bus_id

    def get_nvlink_count(self) -> int:
        """How many NVLinks the GPU has, up or down."""
        return int(self.get_field_values([FieldId.DEV_NVLINK_LINK_COUNT])[0].value)

    def get_nvlink(self, link: int) -> NvlinkInfo:
        """One of those links."""
        return NvlinkInfo(self, below(self.get_nvlink_count(), link, "NVLink"))

    def get_nvlinks(self) -> Iterator[NvlinkInfo]:
        """All of them."""
        return (NvlinkInfo(self, link) for link in range(self.get_nvlink_count()))

    def get_topology_nearest_gpus(self, level: GpuTopologyLevel | str) -> Iterator[Device]:
        """The other GPUs that are no further away than `level`."""
        return map(self._at, nvml.device_get_topology_nearest_gpus(self._handle, LEVELS.number(level)))

    def get_memory_affinity(self, scope: AffinityScope | str = AffinityScope.NODE) -> list[int]:
        """The numbers of the NUMA nodes that are nearest to the GPU."""
        return _bits(nvml.device_get_memory_affinity(self._handle, _MASK_WORDS, _SCOPES.number(scope)))

    def get_cpu_affinity(self, scope: AffinityScope | str = AffinityScope.NODE) -> list[int]:
        """The numbers of the CPUs that are nearest to the GPU."""
        words = nvml.device_get_cpu_affinity_within_scope(self._handle, _MASK_WORDS, _SCOPES.number(scope))
        return _bits(words)

    def set_cpu_affinity(self) -> None:
        """Keep the calling thread on those CPUs."""
        nvml.device_set_cpu_affinity(self._handle)

    def clear_cpu_affinity(self) -> None:
        """Let the calling thread run on any CPU."""
        nvml.device_clear_cpu_affinity(self._handle)

    # ---- events ----

    def get_supported_event_types(self) -> list[EventType]:
        """The events that this device can report."""
        return EVENT_TYPES.members(nvml.device_get_supported_event_types(self._handle))

    def register_events(self, events: EventType | str | Iterable[EventType | str]) -> DeviceEvents:
        """Start recording events of these types. Raises NotSupportedError if the device lacks one."""
        return DeviceEvents(self, events)


def _bits(words: list[int]) -> list[int]:
    return [
        64 * at + bit for at, word in enumerate(words) for bit in range(word.bit_length()) if word >> bit & 1
    ]
