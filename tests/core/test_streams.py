import copy
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, run_python, upload

from cupola import core
from cupola.bindings.checked import driver
from cupola.core import CUDAError, Device, EventOptions, Stream, StreamOptions, launch


def test_a_device_is_one_object_for_each_thread(device):
    assert Device() is Device(0) is Device(device) is Device(device_id=np.int8(0)) is device
    with ThreadPoolExecutor(1) as threads:
        other = threads.submit(Device).result()
    assert other is not device and other == device and int(other) == 0
    assert pickle.loads(pickle.dumps(other)) is device
    with pytest.raises(CUDAError, match="set_current"):
        other.create_event()


@pytest.mark.parametrize(
    ("given", "error"), [(-1, ValueError), (99, ValueError), (2**70, ValueError), ("0", TypeError)]
)
def test_a_device_that_is_not_there_is_refused(device, given, error):
    with pytest.raises(error):
        Device(given)


def test_a_device_describes_itself(device):
    assert device.name in repr(device) and len(device.uuid) == 36 and device.pci_bus_id.count(":") == 2
    assert device.arch == f"{device.compute_capability.major}{device.compute_capability.minor}"
    assert device.properties.warp_size == 32 and device.properties.unified_addressing is True
    assert device.context.handle == driver.cuCtxGetCurrent()


@pytest.mark.gpu
def test_device_properties_agree_with_upstream(device):
    theirs = pytest.importorskip("cuda.core").Device(0)
    assert (device.name, device.uuid, device.pci_bus_id) == (theirs.name, theirs.uuid, theirs.pci_bus_id)
    for name in (name for name in dir(theirs.properties) if not name.startswith("_")):
        assert repr(getattr(device.properties, name)) == repr(getattr(theirs.properties, name)), name


def test_a_stream_takes_its_options(device):
    stream = device.create_stream(options=StreamOptions(nonblocking=False, priority=-1))
    assert (stream.is_nonblocking, stream.priority, stream.device, stream.context) == (
        False,
        -1,
        device,
        device.context,
    )
    assert device.create_stream().is_nonblocking
    with pytest.raises(ValueError, match="priority is -99"):
        device.create_stream(options={"priority": -99})


def test_a_foreign_stream_is_kept_alive_and_not_destroyed(device, stream):
    foreign = type("Foreign", (), {"__cuda_stream__": lambda self: stream.__cuda_stream__()})()
    alive, wrapped = weakref.ref(foreign), device.create_stream(foreign)
    del foreign
    assert wrapped == stream == Stream.from_handle(int(stream.handle)) and alive() is not None
    wrapped.close()
    stream.sync()
    assert alive() is None


def test_events_give_the_time_between_them(device, stream):
    timed = EventOptions(timing_enabled=True)
    start, end = stream.record(options=timed), device.create_event(timed)
    with pytest.raises(RuntimeError, match="record both"):
        end - start
    assert stream.record(end) is end
    end.sync()
    assert end.is_done and end - start >= 0 and end.device is device
    with pytest.raises(RuntimeError, match="timing_enabled"):
        stream.record() - start


def test_a_stream_waits_for_another(device, stream):
    source = "__global__ void k(volatile int *p) { for (int i = 0; i < 2000; i++) *p += 1; }"
    other, buffer = device.create_stream(), upload(stream, np.zeros(1, np.int32))
    launch(stream, ONE_THREAD, compiled(source).get_kernel("k"), buffer)
    other.wait(stream)
    assert download(other, buffer, np.int32)[0] == 2000


@pytest.mark.parametrize(
    ("make", "use"),
    [
        (lambda device: device.create_stream(), lambda made, stream: made.sync()),
        (lambda device: device.create_stream(), lambda made, stream: made.record()),
        (lambda device: device.create_stream(), lambda made, stream: stream.device.allocate(1, stream=made)),
        (lambda device: device.create_event(), lambda made, stream: stream.record(made)),
        (lambda device: device.create_event(), lambda made, stream: made.is_done),
        (
            lambda device: device.allocate(4, stream=device.default_stream),
            lambda made, stream: made.fill(0, stream=stream),
        ),
        (lambda device: device.context, lambda made, stream: stream.device.set_current(made)),
    ],
)
def test_close_is_idempotent_and_use_after_it_raises(device, stream, make, use):
    with make(device) as made:
        assert weakref.ref(made)() is made and not made.is_closed
        for duplicate in copy.copy, pickle.dumps:
            with pytest.raises(TypeError, match="cannot be copied"):
                duplicate(made)
    made.close()
    with pytest.raises(RuntimeError, match="has been closed"):
        use(made, stream)


@pytest.mark.parametrize("name", ["Stream", "Event", "Buffer", "Context", "Kernel", "ObjectCode"])
def test_a_resource_cannot_be_made_directly(name):
    with pytest.raises(RuntimeError, match="cannot be made directly"):
        getattr(core, name)()


def test_a_stream_works_from_a_thread_with_no_context(stream):
    kernel, buffer = (
        compiled("__global__ void k(int *p) { *p = 5; }").get_kernel("k"),
        upload(stream, np.zeros(1, "i4")),
    )

    def work():
        launch(stream, ONE_THREAD, kernel, buffer)
        stream.record().sync()
        stream.sync()
        return download(stream, buffer, np.int32)[0], int(driver.cuCtxGetCurrent())

    with ThreadPoolExecutor(1) as threads:
        assert threads.submit(work).result() == (5, 0)
        with pytest.raises(CUDAError, match="INVALID_CONTEXT"):
            threads.submit(core.LEGACY_DEFAULT_STREAM.record).result()


def test_closing_races_safely_with_use(device):
    kernel = compiled("__global__ void k(int *p) { *p = 5; }").get_kernel("k")
    for _ in range(20):
        stream, started = device.create_stream(), threading.Event()
        buffer = device.allocate(4, stream=stream)

        def work(stream=stream, buffer=buffer, started=started):
            while True:
                launch(stream, ONE_THREAD, kernel, buffer)
                started.set()

        with ThreadPoolExecutor(1) as threads:
            outcome = threads.submit(work)
            started.wait(30)
            stream.close()
            buffer.close()
            assert "has been closed" in str(outcome.exception())
    device.sync()


def test_exit_and_fork_with_live_resources_are_quiet():
    code = """
        import os, sys, warnings
        import numpy as np
        from cupola.core import *
        warnings.simplefilter("ignore", DeprecationWarning)
        device = Device(); device.set_current(); stream = device.create_stream()
        kept = [device.allocate(8, stream=stream), stream.record(), np.from_dlpack(LegacyPinnedMemoryResource().allocate(8))]
        kept.append(Program("__global__ void k() {}", "c++").compile("cubin").get_kernel("k"))
        if os.fork() == 0:
            kept.clear()
            try:
                stream.sync()
            except CUDAError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert "fork, so start child processes with 'spawn'" in run_python(code).stdout
