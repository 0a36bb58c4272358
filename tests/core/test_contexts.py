import gc
import multiprocessing
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, run_python

from cupola.bindings.checked import driver
from cupola.core import (
    ContextOptions,
    Device,
    Event,
    LaunchConfig,
    SMResourceOptions,
    WorkqueueResourceOptions,
    launch,
)

WHERE = """
__global__ void where(unsigned *sm) { asm("mov.u32 %0, %%smid;" : "=r"(sm[blockIdx.x])); }
__global__ void spin(long long cycles) { for (long long t = clock64(); clock64() - t < cycles;); }
"""


@pytest.fixture
def green(device):
    groups, _ = device.resources.sm.split(SMResourceOptions(count=8))
    yield device.create_context(ContextOptions(resources=groups))
    device.set_current()


@pytest.fixture
def groups_of_any_size(device):
    if driver.cuDriverGetVersion() < 13010:
        pytest.skip("needs a driver for CUDA 13.1")


def test_a_with_block_uses_a_device_and_then_the_one_before():
    run_python(
        """
        from cupola.bindings.checked import driver
        from cupola.core import Device
        with Device(1) as second:
            assert Device() is second and second.create_stream().device is second
            try:
                with Device(0):
                    assert Device().device_id == 0
                    raise KeyError
            except KeyError:
                assert Device() is second
        assert not int(driver.cuCtxGetCurrent())

        def task(ordinal):
            with Device(ordinal):
                yield
        tasks = [task(0), task(1)]
        for each in tasks * 2:  # the first to begin is the first to end
            next(each, None)
        for device in Device.get_all_devices():
            assert device.context.handle == driver.cuDevicePrimaryCtxRetain(device.device_id)
        """,
        CUPOLA_DRIVER="cpu",
        CUPOLA_CPU_DEVICES=2,
    )


def test_a_with_block_restores_a_green_context(device, green):
    device.set_current(green)
    with device:
        assert device.context == green
        device.set_current()
    assert device.context == green and driver.cuCtxGetCurrent() == green.handle


def test_a_device_from_another_thread_works_here_and_keeps_its_context_there(device, green):
    with ThreadPoolExecutor(1) as other, other.submit(Device, 0).result() as foreign:
        assert foreign is not device and foreign.create_stream().context == device.context
    device.set_current(green)
    with ThreadPoolExecutor(1, initializer=device.set_current) as other:
        assert not other.submit(lambda: Device().create_stream()).result().context.is_green
    assert device.context == green


def test_a_split_shares_out_every_multiprocessor(device):
    whole = device.resources.sm
    groups, rest = whole.split(SMResourceOptions(count=(8, 8)))
    assert whole.sm_count == device.properties.multiprocessor_count
    assert 8 % whole.min_partition_size == 8 % whole.coscheduled_alignment == whole.flags == 0
    assert [group.sm_count for group in groups] == [8, 8] and rest.sm_count == whole.sm_count - 16


def test_groups_may_differ_in_size(device, groups_of_any_size):
    groups, _ = device.resources.sm.split(SMResourceOptions(count=(2, 6), coscheduled_sm_count=2))
    assert [(group.sm_count, group.coscheduled_alignment) for group in groups] == [(2, 2), (6, 2)]


def test_a_context_gets_the_work_queues_that_it_was_given(device, groups_of_any_size):
    queues = device.resources.workqueue
    queues.configure(WorkqueueResourceOptions("green_ctx_balanced", 3))
    groups, _ = device.resources.sm.split({"count": 8})
    given = device.create_context(ContextOptions([*groups, queues])).resources.workqueue
    assert (given.sharing_scope, given.concurrency_limit, given.device) == ("green_ctx_balanced", 3, device)


@pytest.mark.gpu
def test_an_older_driver_says_what_it_lacks(device):
    if driver.cuDriverGetVersion() >= 13010:
        pytest.skip("needs a driver from before CUDA 13.1")
    with pytest.raises(RuntimeError, match=r"13\.1"):
        device.resources.sm.split(SMResourceOptions(count=(8, 16)))
    with pytest.raises(RuntimeError, match=r"13\.1"):
        device.resources.workqueue  # noqa: B018


@pytest.mark.parametrize(
    "options", [{"count": -1}, {"count": ()}, {"count": 10**4}, {"count": 8, "backfill": (True, False)}]
)
def test_a_split_that_cannot_be_is_refused(device, options):
    with pytest.raises(ValueError):
        device.resources.sm.split(options)


def test_bad_context_options_are_refused(device):
    trial, _ = device.resources.sm.split({"count": 8}, dry_run=True)
    for options in None, ContextOptions([]), ContextOptions(trial):
        with pytest.raises(ValueError):
            device.create_context(options)
    with pytest.raises(TypeError, match="list of SMResource"):
        device.create_context(ContextOptions([8]))
    with pytest.raises(ValueError, match="device_ctx"):
        WorkqueueResourceOptions(sharing_scope="all")


def test_a_green_stream_knows_its_context(device, green):
    stream = green.create_stream()
    assert green.is_green and not device.context.is_green
    assert stream.context == stream.record().context == green and stream.resources.sm.sm_count == 8
    with pytest.raises(RuntimeError, match="not a green context"):
        device.context.create_stream()


@pytest.mark.gpu
def test_kernels_in_a_green_context_stay_on_its_multiprocessors(device, green):
    stream = green.create_stream()
    seen = device.allocate(4 * 4096, stream=stream)
    launch(stream, LaunchConfig(grid=4096, block=256), compiled(WHERE).get_kernel("where"), seen)
    assert len(set(download(stream, seen, np.uint32))) == 8


@pytest.mark.parametrize("child", ["stream", "event", "buffer"])
def test_a_green_context_lives_as_long_as_what_was_made_in_it(device, green, child):
    alive = weakref.ref(green._green)
    device.set_current(green)
    with pytest.raises(RuntimeError, match="while it is current"):
        green.close()
    made = {
        "stream": device.create_stream,
        "event": device.create_event,
        "buffer": lambda: device.allocate(8, stream=device.default_stream),
    }[child]()
    device.set_current()
    green.close()
    gc.collect()
    assert alive() is not None
    made.close()
    assert alive() is None
    with pytest.raises(RuntimeError, match="closed"):
        green.create_stream()


def test_only_an_ipc_event_can_be_shared(device):
    with pytest.raises(RuntimeError, match="ipc_enabled"):
        device.create_event().ipc_descriptor  # noqa: B018
    with pytest.raises(TypeError, match="ipc_enabled"):
        pickle.dumps(device.create_event())
    with pytest.raises(TypeError, match="ipc_descriptor"):
        Event.from_ipc_descriptor(b"x" * 64)


@pytest.mark.gpu
def test_another_process_waits_for_an_ipc_event(device, stream):
    event = device.create_event({"ipc_enabled": True, "blocking_sync": True})
    assert pickle.loads(pickle.dumps(event.ipc_descriptor)) == event.ipc_descriptor
    spin = compiled(WHERE).get_kernel("spin")
    with multiprocessing.get_context("spawn").Pool(1) as other:
        other.apply(exec, ("from cupola.core import Device; Device().set_current()",))
        launch(stream, ONE_THREAD, spin, 2 * 10**9)
        stream.record(event)
        states = other.apply(eval, ("e.is_done, e.sync(), e.is_done, e.is_blocking_sync", {"e": event}))
    assert states == (False, None, True, True) and Device() is device


@pytest.mark.gpu  # the CPU device is written in Python, and so can itself be interrupted
def test_ctrl_c_never_leaves_another_context_current_or_a_buffer_held():
    code = """
        import random, signal, weakref
        from cupola.bindings.checked import driver
        from cupola.core import Buffer, Device, Stream
        from cupola.core._base.ownership import using
        driver.cuCtxCreate(None, 0, Device(0).device_id)
        stream, owner = Stream.from_handle(driver.cuStreamCreate(1)), {1}
        buffer, alive = Buffer.from_handle(0, 0, owner=owner), weakref.ref(owner)
        Device(0).set_current()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(1000):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-4))
                for _ in range(10**6):
                    with using(stream, buffer):
                        pass
                raise AssertionError("the interrupt was lost")
            except KeyboardInterrupt:
                assert driver.cuCtxGetCurrent() == Device(0).context.handle
        del owner
        buffer.close()
        assert alive() is None
    """
    run_python(code)
