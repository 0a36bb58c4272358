import ctypes
import itertools
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from corpus.runner import run

from cupola.cpu._ptx import Memory


def test_allocations_are_aligned_apart_and_really_there():
    memory = Memory()
    sizes = [0, 1, 255, 256, 5000, 1 << 14, 1 << 20] * 3
    allocations = sorted((memory.allocate(size, "device") for size in sizes), key=lambda each: each.address)
    assert memory.used == sum(sizes)
    for each in allocations:
        ctypes.memset(each.address, 7, each.size)
        assert each.address % 256 == 0
        assert memory.find(each.address) is each
        assert memory.find(each.address - 1) is memory.find(each.address + max(each.size, 1)) is None
    assert all(b.address - a.address - a.size >= 1024 for a, b in itertools.pairwise(allocations))


def test_freed_address_is_not_handed_out_again_at_once():
    memory, seen = Memory(), set()
    for _ in range(500):
        allocation = memory.allocate(100, "device")
        seen.add(allocation.address)
        memory.free(allocation)
        assert allocation.freed
        assert memory.find(allocation.address) is None
    assert (len(seen), memory.used) == (500, 0)


def test_freeing_twice_is_an_error():
    memory = Memory()
    allocation = memory.allocate(8, "device")
    memory.free(allocation)
    with pytest.raises(ValueError, match="not live"):
        memory.free(allocation)


@pytest.mark.parametrize("size", [1 << 60, 1 << 70])
def test_impossible_size_raises_memory_error(size):
    with pytest.raises(MemoryError):
        Memory().allocate(size, "device")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_untouched_and_freed_memory_is_not_resident():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    memory, before = Memory(), resident()
    allocation = memory.allocate(1 << 30, "device")
    assert resident() - before < 32 << 20
    ctypes.memset(allocation.address, 1, 128 << 20)
    memory.free(allocation)
    assert resident() - before < 32 << 20


def test_allocating_and_freeing_leaves_memory_flat():
    memory, held = Memory(), []
    tracemalloc.start()
    try:
        for _ in range(3):
            for _ in range(3000):
                memory.free(memory.allocate(512, "device"))
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[2] - held[1] < 50_000


def test_kernel_reaches_registered_host_memory_at_any_alignment():
    memory, host = Memory(), np.zeros(8, np.int32)
    registered = memory.register(host.ctypes.data + 3, 25, "pinned")
    with pytest.raises(ValueError, match="overlap"):
        memory.register(host.ctypes.data, 4, "pinned")
    source = 'extern "C" __global__ void k(int *p) { p[threadIdx.x + 1] = threadIdx.x + 10; }'
    run(source, np.uint64(host.ctypes.data), block=6, memory=memory)
    memory.free(registered)
    assert host.tolist() == [0, 10, 11, 12, 13, 14, 15, 0]


def test_threads_can_allocate_and_free_at_once():
    memory = Memory()

    def churn(size):
        for _ in range(1000):
            allocation = memory.allocate(size, "device")
            assert memory.find(allocation.address + size - 1) is allocation
            memory.free(allocation)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, (1, 100, 1000, 20000)))
    assert memory.used == 0
