"""Python callables, ctypes function pointers and addresses as callbacks."""

import ctypes
import gc
import sys
import threading
import weakref

import numpy as np
import pytest
from bindings.irregular import standing_in
from support import run_python

from cupola.bindings import driver, runtime
from cupola.bindings.checked import driver as checked

CAPTURING, BROKEN = 8, 16  # streams of irregular.c
LAUNCHERS = pytest.mark.parametrize("launch", [driver.cuLaunchHostFunc, runtime.cudaLaunchHostFunc])


@pytest.fixture
def c():
    with standing_in() as stand_in:
        yield stand_in


@pytest.fixture
def unraised(monkeypatch):
    found = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: found.append(report.exc_value))
    return found


def watched(calls):
    """A new function, and a weak reference to it."""

    def function(*arguments):
        calls.append(arguments)

    return function, weakref.ref(function)


def test_a_host_function_may_be_a_callable_a_ctypes_pointer_or_an_address(stream):
    calls = []
    pointer = ctypes.CFUNCTYPE(None, ctypes.c_size_t)(calls.append)
    address = ctypes.cast(pointer, ctypes.c_void_p).value
    for data, function in enumerate([calls.append, pointer, address, driver.CUhostFn(address)]):
        checked.cuLaunchHostFunc(stream.handle, function, data)
    stream.sync()
    assert calls == [0, 1, 2, 3]


def test_a_stream_callback_gets_a_handle_a_status_and_its_data(stream):
    calls = []
    checked.cuStreamAddCallback(stream.handle, watched(calls)[0], 2**63, 0)
    stream.sync()
    assert calls == [(stream.handle, 0, 2**63)]
    assert calls[0][1] is driver.CUresult.CUDA_SUCCESS


def test_a_loop_of_fresh_callables_keeps_none_of_them(stream):
    calls, watches = [], []
    for number in range(500):
        function, watch = watched(calls)
        watches.append(watch)
        checked.cuLaunchHostFunc(stream.handle, function, number)
    del function
    stream.sync()
    assert calls == [(number,) for number in range(500)]
    assert not any(watch() for watch in watches)


def test_callbacks_run_while_other_threads_call_the_driver(device):
    calls = []

    def work():
        device.set_current()
        with device.create_stream() as stream:
            for _ in range(50):
                checked.cuLaunchHostFunc(stream.handle, lambda data: calls.append(data), 1)
                stream.sync()

    threads = [threading.Thread(target=work, daemon=True) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert calls == [1] * 200


def test_what_a_callback_raises_goes_to_the_unraisable_hook(stream, unraised):
    checked.cuLaunchHostFunc(stream.handle, lambda data: 1 / data, 0)
    stream.sync()
    assert [type(error) for error in unraised] == [ZeroDivisionError]


@LAUNCHERS
def test_a_callable_and_its_data_live_until_it_has_run(c, launch):
    calls, data = [], np.zeros(4)
    function, watch = watched(calls)
    address, data_watch = data.ctypes.data, weakref.ref(data)
    assert launch(0, function, data) == (0,)
    del function, data
    gc.collect()
    assert watch() and data_watch() is not None
    c.run_queued()
    assert (calls, watch(), data_watch()) == ([(address,)], None, None)


@LAUNCHERS
def test_a_captured_callable_can_run_again_and_again(c, launch):
    calls = []
    assert launch(CAPTURING, watched(calls)[0], 5) == (0,)
    for _ in range(3):
        gc.collect()
        c.run_queued()
    assert calls == [(5,)] * 3


@LAUNCHERS
def test_a_refused_callable_is_let_go(c, launch):
    function, watch = watched([])
    assert launch(BROKEN, function, 0) == (1,)
    del function
    assert watch() is None


def test_a_user_objects_destructor_runs_once_and_is_let_go(c):
    calls = []
    function, watch = watched(calls)
    checked.cuUserObjectCreate(7, function, 1, 1)
    del function
    c.run_queued()
    assert (calls, watch()) == ([(7,)], None)


def test_a_callable_in_a_field_outlives_the_struct(c):
    calls, host = [], driver.CUDA_HOST_NODE_PARAMS()
    host.fn, host.userData = watched(calls)[0], 3
    checked.cuGraphAddHostNode(8, [], 0, host)
    del host
    gc.collect()
    c.run_queued()
    assert calls == [(3,)]


def test_the_same_callable_always_has_the_same_address():
    class Owner:
        def method(self, data):
            pass

    def address(function):
        host = runtime.cudaHostNodeParams()
        host.fn = function
        return int(host.fn)

    one, other, calls = Owner(), Owner(), []
    assert address(one.method) == address(one.method) != address(other.method)
    assert address(calls.append) == address(calls.append) != address(calls.remove)


def test_a_callback_gets_structs_enums_and_text(c):
    calls = []
    handle = checked.cuDeviceRegisterAsyncNotification(0, watched(calls)[0], None)
    checked.cuLogsRegisterCallback(watched(calls)[0], 9)
    (info, data, given), logged = calls
    assert (info.info.overBudget.bytesOverBudget, data, given) == (2**40, 0, handle)
    assert logged == (9, driver.CUlogLevel.CU_LOG_LEVEL_WARNING, b"words", 5)


def test_a_callback_returns_a_checked_value_and_is_let_go_after_the_call(c, unraised):
    def double(threads):
        return 2 * threads

    watch = weakref.ref(double)
    assert checked.cuOccupancyMaxPotentialBlockSize(8, double, 0, 64) == (128, 64)
    assert checked.cuOccupancyMaxPotentialBlockSize(8, None, 5, 64) == (5, 64)
    assert checked.cuOccupancyMaxPotentialBlockSize(8, lambda threads: 2.5, 0, 64) == (0, 64)
    assert [type(error) for error in unraised] == [TypeError]
    del double
    gc.collect()
    assert watch() is None


@pytest.mark.parametrize("module", [driver, runtime])
def test_every_type_of_callback_can_be_made_from_a_callable(module):
    from cupola.bindings._library import library

    table = library(module.__name__.rpartition(".")[2])
    entries = {
        name: table.entry(name) for name in dir(module) if name in table._table and hasattr(module, name)
    }
    names = [name for name, entry in entries.items() if entry[0] == "handle" and "(*)" in (entry[3] or "")]
    assert len(names) >= 3
    for name in names:
        cell = ctypes.c_uint64()
        getattr(module, name)._type.write(ctypes.addressof(cell), print)
        assert cell.value, name


def test_a_callable_is_refused_where_no_function_goes():
    with pytest.raises(TypeError, match="'hStream': expected CUstream or an integer, got function"):
        driver.cuStreamSynchronize(lambda: None)


@pytest.mark.gpu
def test_a_callback_that_is_still_queued_runs_before_the_interpreter_ends():
    code = """
        import time
        from cupola.bindings.checked import runtime
        stream = runtime.cudaStreamCreate()
        runtime.cudaLaunchHostFunc(stream, lambda data: time.sleep(0.2), 0)
        runtime.cudaLaunchHostFunc(stream, print, 7)
    """
    assert run_python(code).stdout == "7\n"
