"""A real NVML, which conftest.py limits to reading."""

import json
import os
import re
import warnings

import pytest
from cuda.core import system as upstream
from support import run_python
from system.survey import Survey, agrees

from cupola import cli
from cupola.core import system

pytestmark = pytest.mark.gpu

# What moves by itself, and how far outside upstream's readings just before and after it may be.
MOVING = {
    r"memory_info\.(free|used)$": 2**32,
    r"(utilization\.(gpu|memory)|\.percentage)$": 100,
    r"(get_sensor\(\)|\.margin|\.current_temp)$": 5,
    r"\.get_current_mhz\('current'\)$": 3000,
    r"\.(speed|target_speed)$": 10,
    r"\.speed_rpm$": 500,
    r"\.(performance_state|current_link_generation)$": 15,
    r"\.[rt]x_throughput$": 10**8,
    r"\.latency_usec$": 10**7,
    r"\.timestamp$": 0,
    r"get_field_values\(\[\(186, 1\), 9\]\)\[0\]\.value$": 500_000,  # milliwatts
}
# Lists that change in length. Each has a test of its own.
CHANGING = r"\.(compute_running_processes|current_clock_event_reasons)"


def test_the_real_library_cannot_be_reached_for_a_setter(machine):
    for symbol in "nvmlDeviceSetMigMode", "nvmlDeviceClearCpuAffinity", "nvmlDeviceResetGpuLockedClocks":
        with pytest.raises(AssertionError, match="might change a real GPU"):
            machine.address(symbol, symbol)  # only looks the name up


def test_every_read_only_property_agrees_with_upstream(device):
    before, ours, after = (
        Survey(each).of_machine(os.getpid()).found for each in (upstream, system, upstream)
    )
    unexplained, exact = [], 0
    for path in sorted(before.keys() | ours.keys()):
        mine, theirs = ours.get(path), (before.get(path), after.get(path))
        slack = next((most for pattern, most in MOVING.items() if re.search(pattern, path)), None)
        if re.search(CHANGING, path) or path.endswith("bar1_memory_info.reserved"):  # on which upstream fails
            continue
        if any(agrees(mine, each) for each in theirs):
            exact += isinstance(mine, str)
        elif slack is None or not all(isinstance(each, str) for each in (mine, *theirs)):
            unexplained.append(f"{path}: {mine} != {theirs}")
        elif not min(map(int, theirs)) - slack <= int(mine) <= max(map(int, theirs)) + slack:
            unexplained.append(f"{path}: {mine} is far from {theirs}")
    assert not unexplained, "\n".join(unexplained)
    assert exact > 200


def test_this_process_is_listed_as_upstream_lists_it(device):
    def listed(module):
        survey = Survey(module)
        for process in module.Device(uuid=device.uuid).compute_running_processes:
            if process.pid == os.getpid():
                survey.explore("process", process)
        return survey.found

    ours, theirs = listed(system), listed(upstream)
    if not theirs:
        pytest.skip("NVML has other process ids than this container")
    assert ours.keys() == theirs.keys()
    assert all(agrees(ours[path], theirs[path]) for path in theirs), (ours, theirs)


def test_the_reasons_for_low_clocks_agree_with_upstream_when_they_stand_still():
    ours, theirs = system.Device(index=0), upstream.Device(index=0)
    assert any(ours.current_clock_event_reasons == theirs.current_clock_event_reasons for _ in range(20))


def test_the_kinds_of_memory_add_up(device):
    memory = device.to_system_device().memory_info
    assert memory.used + memory.free + memory.reserved == pytest.approx(memory.total, abs=2**21)
    assert memory.used > 0


def test_the_last_gpu_is_the_same_when_cuda_sees_only_that():
    last = system.Device(index=system.get_num_devices() - 1)
    code = """
        from cupola.core import Device
        found = Device(0).to_system_device()
        assert found.to_cuda_device() is Device(0)
        print(found.uuid)
    """
    done = run_python(code, CUDA_VISIBLE_DEVICES=last.index, CUDA_DEVICE_ORDER="PCI_BUS_ID")
    assert done.stdout.strip() == last.uuid


def test_nvml_has_every_gpu_and_loads_no_cuda_when_cuda_is_given_none():
    code = """
        from cupola.bindings import _loader
        from cupola.core import system
        print(sum(device.memory_info.total > 0 for device in system.Device.get_all_devices()), *_loader._providers)
    """
    assert run_python(code, CUDA_VISIBLE_DEVICES="").stdout.split() == [
        str(upstream.get_num_devices()),
        "nvml",
    ]


def test_waits_time_out_as_upstreams_do():
    code = """
        import importlib, sys
        system = importlib.import_module(sys.argv[1] + ".core.system")
        for events in system.Device(index=0).register_events("xid_critical_error"), system.register_events("bind"):
            for timeout in 0, 150:
                try:
                    print(len(events.wait(timeout)))
                except system.TimeoutError:
                    print("timeout")
    """
    ours, theirs = (run_python(code, package).stdout.split() for package in ("cupola", "cuda"))
    assert ours == theirs == ["timeout", "timeout", "0", "timeout"]


def test_a_forked_child_can_make_a_device():
    name = system.Device(index=0).name
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about other threads
        child = os.fork()
    if not child:
        try:
            os._exit(0 if system.Device(index=0).name == name else 2)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_the_command_shows_what_upstream_reads(capsys):
    assert cli.main(["devices", "--json"]) == 0
    shown, theirs = json.loads(capsys.readouterr().out)["devices"][0], upstream.Device(index=0)
    assert (shown["name"], shown["uuid"], shown["memory_total_bytes"]) == (
        theirs.name,
        theirs.uuid,
        theirs.memory_info.total,
    )
    assert shown["temperature_celsius"] == pytest.approx(theirs.temperature.get_sensor(), abs=5)
    assert 0 < shown["power_watts"] < 2 * shown["power_limit_watts"]
