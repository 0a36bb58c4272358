"""Buffers on other threads, at exit, and on other devices."""

import pytest
from support import run_python

EVERY_KIND = """
    import threading
    import numpy as np
    from cupola.bindings import driver
    from cupola.core import Buffer, Device, LaunchConfig, Program, launch
    from cupola.core import DeviceMemoryResource, ManagedMemoryResource, VirtualMemoryResource
    from cupola.core import LegacyPinnedMemoryResource, PinnedMemoryResource
    from cupola.core._memory.synchronous import SynchronousMemoryResource

    def every_kind(device, stream):
        shared = DeviceMemoryResource(device, {"ipc_enabled": True})
        resources = [device.memory_resource, SynchronousMemoryResource(int(device)), VirtualMemoryResource(device)]
        resources += [PinnedMemoryResource(), LegacyPinnedMemoryResource(), shared]
        resources += [DeviceMemoryResource(device, {}), PinnedMemoryResource({})]
        resources += [ManagedMemoryResource({})] if driver.cuDriverGetVersion()[1] >= 13000 else []
        buffers = [resource.allocate(64, stream=stream) for resource in resources]
        mapped = DeviceMemoryResource.from_allocation_handle(device, shared.allocation_handle)
        return [*buffers, Buffer.from_ipc_descriptor(mapped, buffers[5].ipc_descriptor, stream=stream)]

    def is_freed(address):
        return not driver.cuPointerGetAttributes(1, [driver.CUpointer_attribute(2)], address)[1][0]
"""


def test_every_kind_of_buffer_may_be_dropped_on_a_new_thread_or_at_exit():
    code = """
    device = Device()
    device.set_current()
    for stream in device.create_stream(), device.default_stream:
        buffers = [buffer[8:] for buffer in every_kind(device, stream)]
        addresses = [buffer.handle for buffer in buffers]
        for buffer in buffers:
            buffer.fill(1, stream=stream)
        del buffer
        assert not any(map(is_freed, addresses))
        thread = threading.Thread(target=buffers.clear)
        thread.start()
        thread.join()
        device.sync()
        assert all(map(is_freed, addresses)), list(map(is_freed, addresses))
    buffers = every_kind(device, device.create_stream())
    buffers += [buffers, buffers[0][8:], np.from_dlpack(buffers[3])]
    """
    run_python(EVERY_KIND + code)


@pytest.mark.cpu_device
def test_memory_acts_on_its_own_device_and_lets_peers_in_on_request():
    code = """
    import pickle, pytest
    first, second = Device.get_all_devices()
    second.set_current()
    there = second.create_stream()
    first.set_current()
    here = first.create_stream()
    buffers = every_kind(second, there)
    for buffer in buffers:
        assert buffer.is_host_accessible or buffer.device_id == Buffer.from_handle(buffer.handle, 1).device_id == 1
        buffer.fill(3, stream=there)
        assert buffer[:4].copy_to(bytearray(4), stream=there) == b"\\3" * 4 and buffer.__dlpack__()
    with pytest.raises(MemoryError, match="device 1 has"):
        second.allocate(1 << 42, stream=there)
    for buffer in reversed(buffers):
        buffer.close()
    assert Device() is first

    kernel = Program("__global__ void k(char *p) { *p = 5; }", "c++").compile("cubin").get_kernel("k")
    run = lambda buffer: launch(here, LaunchConfig(grid=1, block=1), kernel, buffer)
    pool = DeviceMemoryResource(second, {})
    buffer, peers = pool.allocate(1, stream=there), pool.peer_accessible_by
    pool.peer_accessible_by = [0, second]
    assert peers == {first} and 0 in peers and 1 not in peers and 7 not in peers
    run(buffer)
    assert buffer.copy_to(bytearray(1), stream=there) == b"\\5"
    for change, expected in (
        (lambda: peers.discard(0), []),
        (lambda: peers.symmetric_difference_update([0]), [first]),
        (lambda: peers.intersection_update([0, 7]), [first]),
        (peers.clear, []),
        (lambda: pytest.raises(ValueError, peers.update, [0, 7]), []),
    ):
        change()
        assert list(peers) == expected
    for closed in buffer, VirtualMemoryResource(second).allocate(1):
        with pytest.raises(ValueError, match="on device 1, which a kernel on device 0 cannot reach"):
            run(closed)
    virtual = pickle.loads(pickle.dumps(VirtualMemoryResource(second, {"peers": [0]})))
    assert (virtual.device, virtual.config.peers) == (second, (0,))
    run(virtual.allocate(1))
    with pytest.raises(ValueError, match="not on device 0"):
        Buffer.from_ipc_descriptor(VirtualMemoryResource(first), virtual.allocate(1).ipc_descriptor, stream=here)
    """
    run_python(EVERY_KIND + code, CUPOLA_CPU_DEVICES=2)
