import gc
import os
import sys

import numpy as np
import pytest
from support import ONE_THREAD, compiled

from cupola.bindings.checked import driver
from cupola.core import DeviceMemoryResource, launch

SOURCE = "__global__ void k(float a, float *x, float *y, int n) {}"


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_calls_leave_no_python_objects_behind(device, stream):
    kernel, buffer = compiled(SOURCE).get_kernel("k"), device.allocate(8, stream=stream)

    def work(rounds):
        for _ in range(rounds):
            launch(stream, ONE_THREAD, kernel, np.float32(1), buffer, None, 1)
            with pytest.raises(TypeError):
                launch(stream, ONE_THREAD, kernel, 1, buffer, buffer, 1.5)
            stream.record().close()
            buffer.copy_from(np.zeros(1), stream=stream)
            buffer.__dlpack__()
            driver.cuDeviceGetName(16, 0)
        gc.collect()
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        return sys.getallocatedblocks(), sys.getrefcount(buffer), sys.getrefcount(stream)

    before, after = work(100), work(500)
    assert after[0] - before[0] < 250 and after[1:] == before[1:]


@pytest.mark.gpu
@pytest.mark.soak
def test_a_million_launches_and_many_allocations_leave_memory_flat(device, stream):
    kernel, pool = compiled(SOURCE).get_kernel("k"), DeviceMemoryResource(device, {})
    buffer = pool.allocate(8, stream=stream)

    def work(launches):
        for _ in range(launches):
            launch(stream, ONE_THREAD, kernel, 2.0, buffer, buffer, 1)
        for _ in range(launches // 10):
            pool.allocate(1 << 20, stream=stream).close()
        stream.sync()
        return resident_bytes(), pool.attributes.reserved_mem_current, pool.attributes.used_mem_current

    before, after = work(100_000), work(1_000_000)
    print("host, reserved and used bytes, before and after:", before, after)
    assert after[0] - before[0] < 1 << 20 and after[1:] == before[1:]
