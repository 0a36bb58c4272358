"""Pools that are closed before the device has finished with them."""

import gc

import pytest
from graph_support import eventually
from support import SCRIBBLING, run_python

from cupola.bindings import driver as raw
from cupola.bindings.checked import driver
from cupola.core import DeviceMemoryResource, Event

PREPARE = """
    import threading, time
    from cupola.bindings.checked import driver
    from cupola.core import Buffer, Device, host_launch
    from cupola.core import DeviceMemoryResource, ManagedMemoryResource, PinnedMemoryResource

    device = Device()
    device.set_current()
    destroyed, destroy = [], driver.cuMemPoolDestroy
    driver.cuMemPoolDestroy = lambda handle: (destroy(handle), destroyed.append(handle))

    def every_kind(stream):
        pools = [DeviceMemoryResource(device, {"ipc_enabled": True}), DeviceMemoryResource(device, {})]
        pools += [PinnedMemoryResource({})]
        pools += [ManagedMemoryResource({})] if driver.cuDriverGetVersion() >= 13000 else []
        buffers = [pool.allocate(64, stream=stream) for pool in pools]
        pools.append(DeviceMemoryResource.from_allocation_handle(device, pools[0].allocation_handle))
        buffers.append(Buffer.from_ipc_descriptor(pools[-1], buffers[0].ipc_descriptor, stream=stream))
        return pools[::-1], buffers[::-1]
"""


@pytest.mark.gpu
def test_pools_are_destroyed_only_after_their_frees_have_run():
    """Driver 580 crashes within a few rounds otherwise."""
    code = """
    for round in range(8):
        stream, gate = device.default_stream if round % 2 else device.create_stream(), threading.Event()
        pools, buffers = every_kind(stream)
        device.sync()
        destroyed.clear()
        host_launch(stream, lambda: gate.wait(20))
        for each in [*pools, *buffers] if round % 4 < 2 else [*buffers, *pools]:
            each.close()
        time.sleep(0.01)
        assert not destroyed
        gate.set()
        device.sync()
        DeviceMemoryResource(device, {}).close()
        deadline = time.monotonic() + 10
        while len(destroyed) <= len(pools) and time.monotonic() < deadline:
            time.sleep(0.001)
        assert len(destroyed) == len(pools) + 1, (round, len(destroyed))
    """
    run_python(PREPARE + code, **SCRIBBLING)


@pytest.mark.gpu
def test_pools_can_be_closed_once_a_query_has_found_their_frees_done():
    """To driver 580 they are still pending until something synchronizes."""
    code = """
    stream = device.create_stream()
    for round in range(20):
        (pools, buffers), gate = every_kind(stream), threading.Event()
        host_launch(stream, lambda: gate.wait(20))
        for buffer in buffers:
            buffer.close()
        event = stream.record()
        gate.set()
        while not event.is_done:
            time.sleep(0.001)
        for pool in pools:
            pool.close()
        device.sync()
    assert len(destroyed) >= 19 * len(pools)
    """
    run_python(PREPARE + code, **SCRIBBLING)


@pytest.mark.gpu
def test_a_closed_pools_memory_goes_back_at_the_next_synchronization():
    code = """
    stream, gate, pool = device.create_stream(), threading.Event(), DeviceMemoryResource(device, {})
    buffer, handle = pool.allocate(1 << 26, stream=stream), pool.handle
    key = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT
    host_launch(stream, lambda: gate.wait(20))
    buffer.close()
    pool.close()
    print(int(driver.cuMemPoolGetAttribute(handle, key)) >> 20)
    gate.set()
    stream.sync()
    print(int(driver.cuMemPoolGetAttribute(handle, key)))
    """
    assert run_python(PREPARE + code).stdout == "64\n0\n"


@pytest.mark.cpu_device
@pytest.mark.parametrize("options", [{}, {"ipc_enabled": True}])
def test_a_closed_pool_goes_with_its_last_buffer(device, stream, options):
    def exists():
        return not raw.cuMemPoolTrimTo(handle, 0)[0]

    with DeviceMemoryResource(device, options) as pool:
        handle, buffers = pool.handle, [pool.allocate(8, stream=stream) for _ in range(2)]
    assert buffers[0].owner is None
    buffers[0].close()
    assert exists()
    buffers[1].close()
    assert eventually(lambda: not exists())


def test_a_shared_pools_buffer_that_is_dropped_during_another_librarys_capture_is_freed_later(device, stream):
    with DeviceMemoryResource(device, {"ipc_enabled": True}) as pool:
        buffer = pool.allocate(64, stream=stream)
        driver.cuStreamBeginCapture(stream.handle, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
        del buffer
        driver.cuGraphDestroy(driver.cuStreamEndCapture(stream.handle))
        device.allocate(8, stream=stream).close()
        device.sync()
        assert pool.attributes.used_mem_current == 0


@pytest.mark.cpu_device
def test_a_pool_in_a_cycle_goes_although_a_free_seems_pending(device, stream, monkeypatch):
    pool = DeviceMemoryResource(device, {"ipc_enabled": True})
    with monkeypatch.context() as patch:
        patch.setattr(Event, "is_done", False)
        pool.allocate(8, stream=stream).close()
    pool.cycle, handle = [pool, pool.allocate(8, stream=stream)], pool.handle
    del pool
    gc.collect()
    assert eventually(lambda: raw.cuMemPoolTrimTo(handle, 0)[0])


def test_a_closed_pool_is_no_longer_the_devices_current_one(device, stream):
    with DeviceMemoryResource(device, {}) as pool:
        driver.cuDeviceSetMemPool(0, pool.handle)
        buffer = pool.allocate(8, stream=stream)
    assert DeviceMemoryResource(device).handle == driver.cuDeviceGetDefaultMemPool(0)
    buffer.close()
