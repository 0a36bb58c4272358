"""Running out of memory, and going on. No test fills the device, which others may be using."""

import numpy as np
import pytest
from support import download, upload

from cupola.bindings.checked import driver
from cupola.core import CUDAOutOfMemoryError, Device, DeviceMemoryResource, VirtualMemoryResource

from .tools import race

MIB = 1 << 20

ALLOCATORS = {
    "the device's pool": lambda device, stream, size: device.allocate(size, stream=stream),
    "a new pool": lambda device, stream, size: DeviceMemoryResource(device, {}).allocate(size, stream=stream),
    "virtual memory": lambda device, stream, size: VirtualMemoryResource(device).allocate(size),
    "cuMemAlloc": lambda device, stream, size: driver.cuMemFree(driver.cuMemAlloc(size)),
}


@pytest.mark.parametrize("allocate", ALLOCATORS.values(), ids=ALLOCATORS)
def test_asking_for_more_than_the_device_has_loses_nothing(device, stream, allocate):
    numbers = np.arange(1000)
    kept = upload(stream, numbers)
    with pytest.raises(CUDAOutOfMemoryError, match="OUT_OF_MEMORY"):
        allocate(device, stream, 16 * driver.cuMemGetInfo()[1])
    allocate(device, stream, MIB)
    assert np.array_equal(download(stream, kept.copy_to(stream=stream), numbers.dtype), numbers)


def test_threads_that_exhaust_a_pool_keep_what_they_have_and_can_fill_it_again(device):
    pool = DeviceMemoryResource(device, {"max_size": 64 * MIB})

    def take_all(index):
        Device(0).set_current()
        stream, buffers = Device(0).create_stream(), []
        with pytest.raises(CUDAOutOfMemoryError, match="max_size"):
            while len(buffers) <= 16:
                buffers.append(pool.allocate(4 * MIB, stream=stream))
                buffers[-1][:8].fill(index, stream=stream)
        return stream, buffers

    for _ in range(2):
        taken = race(take_all, 4)
        assert sum(len(buffers) for _, buffers in taken) == 16
        for index, (stream, buffers) in enumerate(taken):
            for buffer in buffers:
                assert download(stream, buffer[:8], np.uint8).tolist() == [index] * 8
                buffer.close()
        device.sync()
        assert pool.attributes.used_mem_current == 0
