"""Compares NVML's read-only queries with upstream's. Nothing here changes the state of a device."""

import inspect
import os

import numpy as np
from cuda.bindings import nvml as upstream

from cupola.bindings import nvml

# Listed by name, so that a new function is not called until someone has read what it does.
# gsp_firmware_version is not here: upstream overruns its buffer and crashes.
_DEVICE_GETTERS = """
accounting_buffer_size accounting_mode accounting_pids accounting_stats accounting_stats_v2 active_vgpus
adaptive_clock_info_status adaptive_tgp_mode_info_v1 addressing_mode api_restriction architecture
attributes_v2 auto_boosted_clocks_enabled bank_remapper_status_v1 bar1_memory_info bbx_time_data_v1 board_id
board_part_number brand bridge_chip_info bus_type c2c_mode_info_v capabilities clk_mon_status clock
clock_info clock_offsets compute_instance_id compute_mode compute_running_processes_v3
conf_compute_gpu_certificate conf_compute_mem_size_info conf_compute_protected_memory_usage cooler_info
count_v2 cpu_affinity cpu_affinity_within_scope creatable_vgpus cuda_compute_capability
curr_pcie_link_generation curr_pcie_link_width current_clock_freqs current_clocks_event_reasons
decoder_utilization default_ecc_mode device_handle_from_mig_device_handle display_active display_mode
dram_encryption_mode driver_model_v2 dynamic_pstates_info ecc_mode encoder_capacity encoder_sessions
encoder_stats encoder_utilization enforced_power_limit fan_control_policy_v2 fan_speed fan_speed_rpm
fan_speed_v2 fbc_sessions fbc_stats field_values gpc_clk_min_max_vf_offset gpc_clk_vf_offset
gpu_fabric_info_v gpu_fabric_info_v4 gpu_instance_by_id gpu_instance_id gpu_instance_possible_placements_v2
gpu_instance_profile_info_by_id_v gpu_instance_profile_info_v gpu_instance_remaining_capacity gpu_instances
gpu_max_pcie_link_generation gpu_operation_mode gpu_uptime_v1 graphics_running_processes_v3
grid_licensable_features_v4 gsp_firmware_mode handle_by_index_v2
handle_by_pci_bus_id_v2 handle_by_serial handle_by_uuid host_vgpu_mode hostname_v1 index
inforom_configuration_checksum inforom_image_version inforom_version irq_num jpg_utilization
last_bbx_flush_time margin_temperature max_clock_info max_customer_boost_clock max_mig_device_count
max_pcie_link_generation max_pcie_link_width mem_clk_min_max_vf_offset mem_clk_vf_offset memory_affinity
memory_bus_width memory_error_counter memory_info_v2 memory_limits_v1 mig_device_handle_by_index mig_mode
min_max_clock_of_p_state min_max_fan_speed minor_number module_id mps_compute_running_processes_v3
multi_gpu_board name num_fans num_gpu_cores numa_node_id nv_link_telemetry_samples_v1 nvlink_bw_mode
nvlink_capability nvlink_error_counter nvlink_info nvlink_info_v3 nvlink_remote_device_type
nvlink_remote_pci_info_v2 nvlink_state nvlink_supported_bw_modes nvlink_version ofa_utilization p2p_status
pci_info_ext pci_info_v3 pcie_link_max_speed pcie_replay_counter pcie_speed pcie_throughput pdi
performance_modes performance_state persistence_mode pgpu_metadata_string platform_info
power_management_default_limit power_management_limit power_management_limit_constraints power_mizer_mode_v1
power_source power_state power_usage process_utilization processes_utilization_info remapped_rows
remapped_rows_v2 repair_status retired_pages retired_pages_pending_status retired_pages_v2
row_remapper_histogram running_process_detail_list samples serial sram_ecc_error_status
sram_unique_uncorrected_ecc_error_counts supported_clocks_event_reasons supported_event_types
supported_graphics_clocks supported_memory_clocks supported_performance_states supported_vgpus
target_fan_speed temperature_threshold temperature_v thermal_settings topology_common_ancestor
topology_nearest_gpus total_ecc_errors total_energy_consumption unrepairable_memory_flag_v1
utilization_rates uuid vbios_version vgpu_capabilities vgpu_heterogeneous_mode
vgpu_instances_utilization_info vgpu_metadata vgpu_process_utilization vgpu_processes_utilization_info
vgpu_scheduler_capabilities vgpu_scheduler_state vgpu_scheduler_state_v2 vgpu_type_creatable_placements
vgpu_type_supported_placements vgpu_utilization virtualization_mode
"""
_SYSTEM_GETTERS = """
conf_compute_capabilities conf_compute_gpus_ready_state conf_compute_key_rotation_threshold_info
conf_compute_settings conf_compute_settings_v2 conf_compute_state cuda_driver_version cuda_driver_version_v2
driver_branch driver_version hic_version nvlink_bw_mode nvml_version process_name topology_gpu_set
"""
QUERIES = [
    *(f"device_get_{name}" for name in _DEVICE_GETTERS.split()),
    *(f"system_get_{name}" for name in _SYSTEM_GETTERS.split()),
    "device_is_mig_device_handle",
    "device_on_same_board",
    "get_excluded_device_count",
    "get_vgpu_driver_capabilities",
    "get_vgpu_version",
    "unit_get_count",
]
_CHANGES_STATE = {"set", "reset", "clear", "create", "destroy", "remove", "register", "wait", "free", "write"}

# A query with one of these in its name reads something that moves, so only the shape of its result must agree.
_MOVING = """
accounting bar1_memory bbx clock_freqs clock_info current_clocks curr_pcie dynamic_pstates encoder_stats energy
fan_speed fbc_stats margin_temperature memory_info memory_usage pcie_speed pcie_throughput performance_state
power_state power_usage process_detail processes samples temperature_v uptime utilization
"""
_MOVING_FIELDS = {"device_get_field_values": ("timestamp", "latency_usec", "value")}


def plain(value):
    """A result as lists, dicts and numbers. `ul_val` is dropped: upstream's dtype gives it four bytes of eight."""
    if isinstance(value, float):
        return repr(value)  # a union's bytes may spell NaN
    if value is None or isinstance(value, int | str | bytes):
        return value
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, np.ndarray):
        if value.dtype.names:
            return {name: plain(value[name]) for name in value.dtype.names if name != "ul_val"}
        return plain(value.tolist())
    if not hasattr(value, "from_ptr"):
        return [plain(item) for item in value]
    if hasattr(value, "__len__"):
        return [_fields(value[index]) for index in range(len(value))]
    return _fields(value)


def _fields(record):
    names = [n for n in dir(type(record)) if not n.startswith(("_", "from_")) and n not in ("ptr", "getPtr")]
    public = (
        type(record).__name__
        if type(record).__name__ in dir(upstream) and type(record).__name__[0] != "_"
        else None
    )
    return {"class": public} | {name: plain(getattr(record, name)) for name in names}


def agree(ours, theirs, exactly=True, moving=()):
    """Our structs also show the counts and the reserved fields that upstream's hide."""
    if type(ours) is not type(theirs):
        return False
    if isinstance(theirs, dict):
        return all(
            key in ours and agree(ours[key], item, key == "class" or (exactly and key not in moving), moving)
            for key, item in theirs.items()
        )
    if isinstance(theirs, list | tuple):
        same_length = len(ours) == len(theirs) or (not exactly and isinstance(theirs, list))
        return same_length and all(agree(*pair, exactly, moving) for pair in zip(ours, theirs, strict=False))
    return ours == theirs or not exactly


def _outcome(module, name, arguments):
    """The plain result, or the exception."""
    try:
        result = getattr(module, name)(*arguments)
    except (module.NvmlError, RuntimeError) as error:
        return error
    return plain(result)


def _mismatch(name, arguments):
    before, ours, after = (_outcome(module, name, arguments) for module in (upstream, nvml, upstream))
    moves = name == "device_get_clock" or any(word in name for word in _MOVING.split())
    for theirs in (before, after):
        if isinstance(theirs, Exception):
            if type(theirs).__name__ in [cls.__name__ for cls in type(ours).__mro__[:2]]:
                return None
        elif agree(ours, theirs, not moves, _MOVING_FIELDS.get(name, ())):
            return None
    if not isinstance(before, Exception) and before != after and agree(ours, before, exactly=False):
        return None
    return f"{name}{arguments}: {ours!r:.600} != {before!r:.600}"


def _answer(query, *arguments, otherwise):
    try:
        return query(*arguments)
    except (upstream.NvmlError, RuntimeError):
        return otherwise


def _arguments(device):
    """By parameter name. Any other is an index or an enum, for which 0 will do."""
    return dict.fromkeys(("device", "device1", "device2", "mig_device"), device) | {
        "cpu_set_size": 4,
        "node_set_size": 4,
        "memory_clock_m_hz": [*_answer(upstream.device_get_supported_memory_clocks, device, otherwise=[]), 0][
            0
        ],
        "pci_bus_id": _answer(lambda: upstream.device_get_pci_info_v3(device).bus_id, otherwise=""),
        "pid": os.getpid(),
        "serial": _answer(upstream.device_get_serial, device, otherwise=""),
        "uuid": _answer(upstream.device_get_uuid, device, otherwise=""),
        "values": [int(field) for field in upstream.FieldId],
    }


def mismatches():
    """How many queries gave a value, and a line for each that disagrees."""
    assert not [name for name in QUERIES if _CHANGES_STATE & set(name.removesuffix("_gpu_set").split("_"))]
    upstream.init_v2()
    try:
        known = _arguments(upstream.device_get_handle_by_index_v2(0))
        calls = {
            name: tuple(known.get(key, 0) for key in inspect.signature(getattr(upstream, name)).parameters)
            for name in QUERIES
        }
        answered = sum(not isinstance(_outcome(nvml, *call), Exception) for call in calls.items())
        return answered, [line for call in calls.items() if (line := _mismatch(*call))]
    finally:
        upstream.shutdown()
