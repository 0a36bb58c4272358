import ctypes
import gc
import struct
import sys
import threading
import time
import weakref

import numpy as np
import pytest
from support import compiled, download, run_python, upload

from cupola.core import HOST_COPY_FN, LegacyPinnedMemoryResource, host_launch, pack_host_copy_args

HOST_FN = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def test_a_host_function_runs_between_the_work_around_it(stream):
    pinned = LegacyPinnedMemoryResource().allocate(16)
    values = np.from_dlpack(pinned).view(np.int32)
    x = upload(stream, np.arange(4, dtype=np.int32))
    pinned.copy_from(x, stream=stream)
    host_launch(stream, lambda: np.multiply(values, 3, out=values))
    x.copy_from(pinned, stream=stream)
    assert download(stream, x, np.int32).tolist() == [0, 3, 6, 9]


def test_a_callable_is_kept_until_it_has_run_and_let_go_of_on_the_main_thread(stream):
    events = []

    class Function:
        def __call__(self):
            events.append("ran")

    function = Function()
    weakref.finalize(function, lambda: events.append(threading.current_thread().name))
    host_launch(stream, function)
    del function
    stream.sync()
    for _ in range(1000):
        if len(events) < 2:
            time.sleep(0.001)
    assert events == ["ran", "MainThread"]


def test_a_worker_lets_go_of_finished_callables_while_the_main_thread_waits(stream):
    class Function:
        def __call__(self):
            pass

    alive, counts = weakref.WeakSet(), []

    def work():
        for _ in range(20):
            alive.add(function := Function())
            host_launch(stream, function)
            stream.sync()
        counts.append(len(alive))

    (worker := threading.Thread(target=work)).start()
    worker.join()
    assert counts[0] < 10


def test_a_ctypes_function_gets_an_address_or_a_copy_of_the_bytes(stream):
    seen, data = [], bytearray(b"abcd")
    host_launch(stream, HOST_FN(lambda address: seen.append(ctypes.string_at(address, 4))), user_data=data)
    data[:] = b"zzzz"
    host_launch(stream, HOST_FN(seen.append), user_data=77)
    gc.collect()
    stream.sync()
    assert seen == [b"abcd", 77]


def test_what_a_host_function_raises_is_reported_and_the_stream_goes_on(stream, monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.append(report.exc_type))
    host_launch(stream, lambda: 1 / 0)
    host_launch(stream, lambda: seen.append("next"))
    stream.sync()
    assert seen == [ZeroDivisionError, "next"]


def test_the_copy_function_copies(stream):
    source, target = np.arange(8), np.zeros(8, int)
    record = pack_host_copy_args(target, source, 32)
    assert struct.unpack("@PPN", record) == (target.ctypes.data, source.ctypes.data, 32)
    host_launch(stream, HOST_COPY_FN, user_data=record)
    stream.sync()
    assert target.tolist() == [0, 1, 2, 3, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("function", "data", "error"),
    [
        (3, None, TypeError),
        (print, 1, ValueError),
        (ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(abs), None, TypeError),
        (ctypes.CDLL(None).free, None, TypeError),
        (HOST_FN(), None, ValueError),
        (HOST_FN(abs), "text", TypeError),
        (HOST_FN(abs), -1, OverflowError),
        (HOST_COPY_FN, None, ValueError),
        (HOST_COPY_FN, b"short", ValueError),
    ],
)
def test_a_wrong_function_or_wrong_data_is_refused(stream, function, data, error):
    with pytest.raises(error):
        host_launch(stream, function, user_data=data)


ARRAY = np.zeros(16, np.uint8)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((ARRAY, bytes(8), 9), ValueError),
        ((ARRAY[1:], ARRAY, 8), ValueError),
        ((ARRAY[::2], bytes(8), 8), ValueError),
        ((0, ARRAY, 8), ValueError),
        ((bytes(8), ARRAY, 8), BufferError),
        ((ARRAY, np.uint64(4096), 8), TypeError),
        ((ARRAY, ctypes.c_void_p(4096), 8), TypeError),
        ((ARRAY, True, 1), TypeError),
        ((ARRAY, bytes(8), -1), OverflowError),
    ],
)
def test_an_unsafe_host_copy_is_refused(arguments, error):
    with pytest.raises(error):
        pack_host_copy_args(*arguments)


def test_a_host_copy_refuses_device_memory(stream):
    with pytest.raises(ValueError, match="host can use"):
        pack_host_copy_args(ARRAY, upload(stream, ARRAY), 8)


def test_a_host_copy_refuses_a_variable_on_the_device(device):
    variable = compiled("__device__ int count; __global__ void bump() { count++; }").get_variable("count")
    with pytest.raises(ValueError, match="host can use"):
        pack_host_copy_args(bytearray(2), variable[:2], 2)


def test_host_functions_do_not_deadlock_with_threads_that_call_the_driver(device):
    counts = [0] * 4

    def work(index):
        def count():
            counts[index] += 1

        type(device)(0).set_current()
        with type(device)(0).create_stream() as stream:
            for _ in range(50):
                host_launch(stream, count)
                stream.device.allocate(64, stream=stream).close()
                stream.record().sync()

    threads = [threading.Thread(target=work, args=(i,), daemon=True) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert counts == [50] * 4


@pytest.mark.gpu
def test_host_functions_that_are_queued_at_exit_still_run():
    done = run_python("""
        import time
        from cupola.core import Device, host_launch
        Device().set_current()
        stream = Device().create_stream()
        host_launch(stream, lambda: time.sleep(0.2))
        host_launch(stream, lambda: print("ran"))
    """)
    assert done.stdout == "ran\n"
