import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cupola.bindings import nvml
from cupola.core import CUDAWarning, system
from cupola.core.system.typing import EventType, SystemEventType


@pytest.fixture(params=["device", "system"])
def register(request):
    if request.param == "device":
        return lambda: system.Device(index=0).register_events("clock")
    return lambda: system.register_events("bind")


def happen(machine):
    machine.event.value, machine.system_events[0] = 16, 2


def test_the_types_asked_for_are_registered_once_each(machine):
    gpu = system.Device(index=1)
    with gpu.register_events(["clock", EventType.XID_CRITICAL_ERROR, "clock"]):
        assert machine.changed.value == b"events 2 24 77"
    with system.register_events(SystemEventType.BIND):
        assert machine.changed.value == b"system events 2 88"


def test_an_xid_error_names_its_device_and_instances(machine):
    with system.Device(index=1).register_events("xid_critical_error") as events:
        machine.event.value = 8
        event = events.wait()
    assert (event.event_type, event.device.name) == (EventType.XID_CRITICAL_ERROR, "Fake Split")
    assert (event.event_data, event.gpu_instance_id, event.compute_instance_id) == (79, 7, 8)


def test_bind_and_unbind_events_decode_their_pci_address(machine):
    machine.system_events[:6] = 2, 0x00024B03, 1, 0x00013B02, 1, 0x00031000
    with system.register_events(["bind", "unbind"]) as events:
        bound, unbound = events.wait(1, buffer_size=2)
        [gone] = events.wait(1, buffer_size=2**40)
    assert (bound.event_type, bound.gpu_id, bound.device.pci_bus_id) == (
        "bind",
        0x00024B03,
        "00000002:4B:03.0",
    )
    assert (unbound.event_type, unbound.device.index) == ("unbind", 0)
    with pytest.raises(system.NotFoundError, match=r"00000003:10:00\.0"):
        gone.device  # noqa: B018


def test_a_wait_lasts_for_its_whole_time_out_though_nvml_returns_early(register, machine):
    machine.quiet_waits.value = 3
    start = time.monotonic()
    with register() as events, pytest.raises(system.TimeoutError):
        events.wait(20)
    assert time.monotonic() - start >= 0.02
    assert machine.waits.value > 3


def test_a_time_out_of_zero_only_looks(machine):
    with system.Device(index=0).register_events("clock") as events, pytest.raises(system.TimeoutError):
        events.wait()
    with system.register_events("bind") as changes:
        assert len(changes.wait()) == 0
    assert machine.waits.value == 2


def test_a_wait_without_a_limit_outlasts_time_outs(register, machine):
    machine.quiet_waits.value = 50
    happen(machine)
    with register() as events:
        assert events.wait(None)
    assert machine.waits.value == 51


def test_a_signal_ends_a_wait(register):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with register() as events, pytest.raises(KeyboardInterrupt):
            threading.Timer(0.01, signal.raise_signal, [signal.SIGUSR1]).start()
            events.wait(60_000)
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_closing_ends_a_wait_on_another_thread_before_the_set_is_freed(register, machine):
    events = register()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(events.wait, 60_000)
        while not machine.waits.value:
            time.sleep(0.001)
        events.close()
        with pytest.raises(RuntimeError, match="has been closed"):
            waiting.result()
    assert (machine.sets.value, machine.freed_in_wait.value) == (0, 0)


def test_the_set_is_freed_once_by_close_or_with_the_last_reference(register, machine):
    closed, dropped = register(), register()
    with pytest.raises(system.TimeoutError) as raised:
        closed.wait(1)
    closed.close()
    closed.close()
    assert raised.value.__traceback__ and machine.sets.value == 1
    del dropped
    assert machine.sets.value == 0
    for use in closed.wait, closed.__enter__:
        with pytest.raises(RuntimeError, match="has been closed"):
            use()


def test_a_failed_registration_leaves_no_set(machine):
    with pytest.raises(system.NotSupportedError) as raised:
        system.Device(index=2).register_events("clock")
    assert raised.value.__traceback__ and machine.sets.value == 0


def test_a_refused_second_registration_for_system_events_is_explained(machine):
    machine.fail("SystemRegisterEvents", nvml.Return.ERROR_UNKNOWN)
    with pytest.raises(system.UnknownError, match="only one registration"):
        system.register_events("bind")
    assert machine.sets.value == 0


def test_a_failure_to_free_warns(register, machine):
    events = register()
    machine.fail("", nvml.Return.ERROR_UNKNOWN)
    with pytest.warns(CUDAWarning, match="Events could not be released"):
        del events


def test_bad_arguments_to_a_wait_lose_no_event(register, machine):
    happen(machine)
    with register() as events:
        for timeout, error in (-1, OverflowError), (2**32, OverflowError), (0.5, TypeError):
            with pytest.raises(error, match="timeout_ms"):
                events.wait(timeout)
        with pytest.raises(TypeError, match="belongs to its process"):
            pickle.dumps(events)
        assert events.wait()


def test_a_buffer_for_no_events_is_refused():
    with system.register_events("bind") as events, pytest.raises(ValueError, match="at least 1, not 0"):
        events.wait(1, 0)
