"""What comparing with upstream leaves open: setters, old drivers, bad input, and the way to CUDA and back."""

import copy
import inspect
import os
import pickle
import warnings

import pytest
from support import run_python
from system.machine import DRIVER
from system.survey import CHANGES, Survey, members
from system.test_survey import wrappers

from cupola import core
from cupola.bindings import driver, nvml
from cupola.bindings._errors import failed
from cupola.core import system
from cupola.core.system import _uuids
from cupola.core.system.typing import ClocksEventReasons, EventType, FieldId, GpuTopologyLevel


@pytest.fixture
def gpu():
    return system.Device(index=0)


SETTERS = [
    ("clear_cpu_affinity", "gpu.clear_cpu_affinity()", "unbind from 1"),
    ("clear_field_values", "gpu.clear_field_values([3, (4, 2)])", "clear 2 4 2"),
    ("is_persistence_mode_enabled", "gpu.is_persistence_mode_enabled = True", "persistence 1 1"),
    ("is_persistence_mode_enabled", "gpu.is_persistence_mode_enabled = False", "persistence 1 0"),
    ("mode", "gpu.mig.mode = True", "mig 1 1"),
    ("mode", "gpu.mig.mode = 0", "mig 1 0"),
    ("set_cpu_affinity", "gpu.set_cpu_affinity()", "bind to 1"),
    ("set_default_speed", "gpu.get_fan(1).set_default_speed()", "fan 1 by itself"),
    ("speed", "gpu.get_fan(1).speed = 55", "fan 1 at 55"),
]


@pytest.mark.parametrize(("statement", "seen"), [row[1:] for row in SETTERS])
def test_a_setter_reaches_nvml_and_reports_a_refusal(gpu, machine, statement, seen):
    assert nvml.system_get_driver_version() == DRIVER
    exec(statement, {"gpu": gpu})
    assert machine.changed.value.decode() == seen
    machine.fail("DeviceClear" if "clear" in statement else "DeviceSet", nvml.Return.ERROR_NO_PERMISSION)
    with pytest.raises(system.NoPermissionError):
        exec(statement, {"gpu": gpu})


def test_every_setter_is_in_that_list():
    classes = wrappers(system).values()
    settable = {name for cls in classes for name in members(cls) if getattr(getattr(cls, name), "fset", None)}
    assert {row[0] for row in SETTERS} == settable | CHANGES - {"close"}


def test_reading_everything_changes_nothing(machine):
    Survey(system).of_machine(4001)
    assert machine.changed.value == b""


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("system.Device()", ValueError, "exactly one of index, uuid and pci_bus_id"),
        ("system.Device(index=0, uuid='x')", ValueError, "exactly one"),
        ("system.Device(index=3)", system.InvalidArgumentError, "no device 3 among NVML's 3"),
        ("system.Device(index=-1)", OverflowError, "-1"),
        ("system.Device(index=0.5)", TypeError, "float"),
        ("system.Device(uuid='')", system.NotFoundError, "no device ''"),
        ("system.Device(uuid=b'\\xff')", system.NotFoundError, "no device"),
        ("system.Device(uuid=gpu.uuid + '\\0x')", ValueError, "NUL"),
        ("system.Device(uuid=5)", TypeError, "uuid"),
        ("system.Device(pci_bus_id='9:9:9')", system.NotFoundError, "no device '9:9:9'"),
        ("system.get_p2p_status(gpu, 1, 'read')", TypeError, "expected a system.Device, not 1"),
        ("system.get_topology_common_ancestor(None, gpu)", TypeError, "to_system_device"),
        ("system.NvlinkInfo(0, 0)", TypeError, "expected a system.Device, not 0"),
        ("gpu.get_clock('SM')", ValueError, "'SM' is no ClockType; use one of 'graphics', 'sm'"),
        ("gpu.get_clock(['sm'])", ValueError, r"\['sm'\] is no ClockType"),
        ("gpu.get_clock('unknown_')", ValueError, "is no ClockType"),
        ("gpu.get_clock('sm').get_offsets(16)", ValueError, "no performance state 16; they go from 0 to 15"),
        ("gpu.get_topology_nearest_gpus(30)", ValueError, "GpuTopologyLevel"),
        ("gpu.get_fan(-1)", ValueError, "no fan -1"),
        ("gpu.get_fan(0.0)", TypeError, "the fan must be an integer, not float"),
        ("gpu.get_fan().speed = True", TypeError, "speed must be an integer, not bool"),
        ("gpu.get_fan().speed = 50.5", TypeError, "speed"),
        ("gpu.get_fan().speed = -1", OverflowError, "speed"),
        ("gpu.mig.mode = 'off'", TypeError, "True or False, not 'off'"),
        ("gpu.is_persistence_mode_enabled = None", TypeError, "True or False"),
        ("gpu.get_field_values(1)", TypeError, r"write \[field\]"),
        ("gpu.clear_field_values(b'ab')", TypeError, "a list, not bytes"),
        ("gpu.get_field_values([2.5])", ValueError, "not 2.5"),
        ("gpu.clear_field_values([1, (1, 2, 3)])", ValueError, r"not \(1, 2, 3\)"),
        ("gpu.get_field_values([2**32 + 1])", OverflowError, "field_id"),
        ("gpu.get_field_values([9]).validate()", system.NotSupportedError, "DEV_ECC_SBE_VOL_L2"),
        ("gpu.name = 'x'", AttributeError, "'name'"),
        ("gpu.memory_info.used = 0", AttributeError, "read-only"),
        ("gpu.register_events(8)", TypeError, "one EventType or a list, not int"),
        ("gpu.register_events(['clock', 'clocks'])", ValueError, "'clocks' is no EventType"),
        ("system.Device(index=1).mig.get_device_by_index(0).pci_info", RuntimeError, "mig.parent"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(gpu, machine, statement, error, message):
    with pytest.raises(error, match=message):
        exec(statement, {"gpu": gpu, "system": system})
    assert (machine.changed.value, machine.sets.value) == (b"", 0)


def test_a_field_and_its_scope_outside_a_list_draw_a_warning(gpu):
    pair = FieldId.DEV_POWER_INSTANT, 1
    with pytest.warns(UserWarning, match="is taken as two fields") as caught:
        assert [each.field_id for each in gpu.get_field_values(pair)] == list(pair)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        for meant in [pair], (pair,), (FieldId.DEV_POWER_INSTANT, FieldId.DEV_ECC_CURRENT):
            assert len(gpu.get_field_values(meant)) == len(meant)


def test_a_lost_gpu_raises_a_cuda_error_from_every_query(gpu, machine):
    machine.fail("Device", nvml.Return.ERROR_GPU_IS_LOST)
    for query in (
        (lambda: gpu.memory_info),
        (lambda: gpu.utilization),
        gpu.temperature.get_sensor,
        (lambda: gpu.name),
    ):
        with pytest.raises(system.GpuIsLostError) as raised:
            query()
        assert isinstance(raised.value, core.CUDAError)


def test_an_old_driver_is_asked_through_the_older_functions(machine):
    machine.lacks |= {
        f"nvmlDeviceGet{name}"
        for name in ("MemoryInfo_v2", "TemperatureV", "PciInfoExt", "FanSpeed_v2", "RepairStatus", "CurrentClocksEventReasons", "SupportedClocksEventReasons")
    }  # fmt: skip
    gpu = system.Device(index=0)
    memory = gpu.memory_info
    assert (memory.total, memory.free, memory.used, memory.reserved) == (48 << 30, 40 << 30, 8 << 30, 0)
    assert (gpu.temperature.get_sensor(), gpu.get_fan(0).speed) == (61, 35)
    assert (gpu.pci_bus_id, gpu.pci_info.device, gpu.pci_info.device_id) == ("00000001:3B:02.0", 2, 0x2231)
    assert gpu.current_clock_event_reasons == ["gpu_idle", "sw_power_cap"]
    assert gpu.supported_clock_event_reasons == ["sync_boost"]
    for query in (
        (lambda: gpu.repair_status),
        (lambda: gpu.pci_info.base_class),
        (lambda: gpu.get_fan(1).speed),
    ):
        with pytest.raises(system.FunctionNotFoundError, match="is missing from this version"):
            query()


def test_a_number_newer_than_the_enums_comes_as_a_member_that_carries_it(gpu, machine):
    machine.answer.value = 1 << 20 | 1
    known, new = gpu.current_clock_event_reasons
    assert (known, type(new), new.name) == (
        ClocksEventReasons.GPU_IDLE,
        ClocksEventReasons,
        "UNKNOWN_1048576",
    )
    machine.answer.value = 60
    level = system.get_topology_common_ancestor(gpu, gpu)
    assert (type(level), level) == (GpuTopologyLevel, "unknown_60")
    assert gpu.get_field_values([9999])[0].field_id == FieldId(9999) == 9999


def test_such_a_member_can_be_pickled_and_given_back(gpu, machine):
    machine.answer.value = 1 << 20 | 16
    supported = gpu.get_supported_event_types()
    loaded = pickle.loads(pickle.dumps(supported))
    assert [(type(each), each.name) for each in loaded] == [
        (EventType, "CLOCK"),
        (EventType, "UNKNOWN_1048576"),
    ]
    for types in supported, loaded, ["clock", "unknown_1048576"]:
        machine.changed.value = b""
        with gpu.register_events(types):
            assert machine.changed.value.decode() == f"events 1 {1 << 20 | 16} 77"


def test_affinity_has_cpus_numbered_above_the_count(gpu):
    assert gpu.get_cpu_affinity() == [0, 2, 129]


def test_a_reading_that_is_kept_does_not_change(gpu, machine):
    kept, other = gpu.memory_info, system.Device(index=2)
    with pytest.raises(system.NotSupportedError):
        other.memory_info  # noqa: B018
    assert gpu.memory_info is not kept
    assert repr(kept) == f"MemoryInfo(total={48 << 30}, reserved={1 << 30}, free={40 << 30}, used={7 << 30})"


def test_a_device_is_found_by_any_of_its_names():
    split = system.Device(index=1)
    for device in system.Device(index=0), system.Device(index=2), split.mig.get_device_by_index(2):
        for uuid in device.uuid, device.uuid_without_prefix, device.uuid_without_prefix.encode():
            assert system.Device(uuid=uuid).uuid == device.uuid
    assert system.Device(pci_bus_id=b"00000002:4B:03.0").index == 1


def test_cuda_and_nvml_devices_meet_by_uuid_whatever_their_numbers(machine):
    """As under CUDA_VISIBLE_DEVICES=1, CUDA's device 0 is NVML's device 1."""
    cuda = core.Device(0)
    machine.uuids[2].value = f"GPU-{cuda.uuid}".encode()
    assert cuda.to_system_device().index == 1
    assert system.Device(index=1).to_cuda_device() is cuda
    with pytest.raises(RuntimeError, match="CUDA_VISIBLE_DEVICES may hide it"):
        system.Device(index=0).to_cuda_device()


@pytest.mark.parametrize(("status", "is_hidden"), [("NO_DEVICE", True), ("SYSTEM_DRIVER_MISMATCH", False)])
def test_a_gpu_is_hidden_too_when_cuda_sees_none_at_all(gpu, monkeypatch, status, is_hidden):
    def start():
        raise failed(core.CUDAError(status), "cuInit", driver.CUresult[f"CUDA_ERROR_{status}"])

    monkeypatch.setattr(_uuids, "device_count", start)
    with pytest.raises(core.CUDAError, match="may hide it" if is_hidden else status) as raised:
        gpu.to_cuda_device()
    assert isinstance(raised.value, RuntimeError) == is_hidden and raised.value.status.name.endswith(status)


def test_a_mig_device_is_found_from_cuda(machine):
    cuda = core.Device(0)
    machine.uuids[5].value = f"MIG-{cuda.uuid}".encode()
    found = cuda.to_system_device()
    assert (found.mig.is_mig_device, found.mig.parent.index, found.to_cuda_device()) == (True, 1, cuda)


def test_a_pickle_names_the_device_and_not_its_handle(gpu, machine):
    stored = pickle.dumps((gpu, gpu.get_fan(1), gpu.temperature))
    machine.uuids[1].value, machine.uuids[2].value = machine.uuids[2].value, machine.uuids[1].value
    device, fan, temperature = pickle.loads(stored)
    assert (device.index, fan.speed, temperature.get_sensor()) == (1, 36, 61)


@pytest.mark.parametrize(
    "name",
    [
        "memory_info",
        "bar1_memory_info",
        "utilization",
        "attributes",
        "dynamic_pstates_info",
        "compute_running_processes",
    ],
)
def test_readings_survive_pickling_and_copying(gpu, name):
    reading = getattr(gpu, name)
    assert repr(pickle.loads(pickle.dumps(reading))) == repr(copy.copy(reading)) == repr(reading)


def test_the_most_links_is_deprecated():
    with pytest.warns(DeprecationWarning, match="get_nvlink_count"):
        assert system.NvlinkInfo.max_links == 18


def test_help_has_a_sentence_for_every_property_of_a_device():
    assert [name for name in members(system.Device) if not inspect.getdoc(getattr(system.Device, name))] == []
    assert system.Device.serial.__doc__ == "The serial number on the board's label."


def test_nvml_is_started_once_and_again_after_a_failure(machine):
    machine.fail("Init", nvml.Return.ERROR_DRIVER_NOT_LOADED)
    with pytest.raises(system.DriverNotLoadedError):
        system.get_num_devices()
    machine.status.value = 0
    assert system.get_num_devices() == len(list(system.Device.get_all_devices())) == 3
    assert machine.inits.value == 1


def test_a_forked_child_starts_nvml_anew_and_leaves_the_parents_events(gpu, machine):
    events = gpu.register_events("clock")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about other threads
        child = os.fork()
    if not child:
        try:
            with pytest.raises(system.UninitializedError, match="after a fork"):
                gpu.name  # noqa: B018
            assert system.Device(index=0).name == "Fake Full"
            events.close()
            os._exit(0 if machine.sets.value == 1 else 2)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_it_needs_neither_cuda_nor_numpy_and_starts_nvml_on_first_use(fake_library):
    run_python(
        """
        import sys
        from cupola.core import system
        assert "libnvidia-ml" not in open("/proc/self/maps").read()
        assert system.get_kernel_mode_driver_version() == (999, 65, 6)
        gpu = system.Device(index=0)
        assert gpu.memory_info.used == 7 << 30 and gpu.compute_running_processes[0].pid == 4001
        assert gpu.get_field_values([1, 6]).get_all_values() == [2.5, -5]
        assert gpu.dynamic_pstates_info[1].percentage == 41
        assert "numpy" not in sys.modules and "libcuda" not in open("/proc/self/maps").read()
        assert "cupola.cpu._driver" not in sys.modules
        """,
        LD_LIBRARY_PATH=fake_library.parent,
    )
