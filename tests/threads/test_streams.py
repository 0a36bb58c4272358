"""Eight threads, each with a stream of kernels, copies, graphs and host callbacks."""

import os
import time
import weakref

import numpy as np
import pytest
from support import compiled

from cupola.bindings.checked import driver
from cupola.core import (
    Device,
    DeviceMemoryResource,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    host_launch,
    launch,
)

from .tools import EFFORT, race, resident_bytes

SOURCE = "__global__ void add(unsigned *to, const unsigned *x, unsigned n) { to[threadIdx.x] = x[threadIdx.x] + n; }"
WIDTH = 64
BATCH = 4  # steps that are queued before the thread waits


class Pipeline:
    """Each step adds to the device's numbers and copies them to the host, where a callback checks them."""

    def __init__(self, pool, index):
        Device(0).set_current()
        self.pool, self.stream = pool, Device(0).create_stream()
        self.add, self.config = compiled(SOURCE).get_kernel("add"), LaunchConfig(grid=1, block=WIDTH)
        self.first = np.arange(WIDTH, dtype=np.uint32) + (index << 24)
        self.numbers = pool.allocate(self.first.nbytes, stream=self.stream)
        self.numbers.copy_from(self.first, stream=self.stream)
        self.pinned = LegacyPinnedMemoryResource().allocate(self.first.nbytes)
        self.seen = np.from_dlpack(self.pinned).view(np.uint32)
        self.queued = self.checked = self.wrong = 0
        builder = self.stream.create_graph_builder().begin_building()
        launch(builder, self.config, self.add, self.numbers, self.numbers, 1)
        self.numbers.copy_to(self.pinned, stream=builder)
        builder.callback(self.check)
        self.graph = builder.end_building().complete()

    def check(self, *_):
        self.checked += 1
        self.wrong += not np.array_equal(self.seen, self.first + self.checked)

    def step(self):
        with self.pool.allocate(self.first.nbytes, stream=self.stream) as scratch:
            launch(self.stream, self.config, self.add, scratch, self.numbers, 1)
            self.numbers.copy_from(scratch, stream=self.stream)
        self.numbers.copy_to(self.pinned, stream=self.stream)

    def batch(self):
        self.step()
        host_launch(self.stream, self.check)
        self.step()
        driver.cuLaunchHostFunc(self.stream.handle, self.check, 0)
        self.step()
        driver.cuStreamAddCallback(self.stream.handle, self.check, 0, 0)
        self.graph.launch(self.stream)
        self.queued += BATCH
        self.stream.record().sync()


def run(pipelines, goes_on):
    def work(index):
        Device(0).set_current()
        while goes_on(pipelines[index]):
            pipelines[index].batch()

    race(work, len(pipelines))
    assert [(each.checked, each.wrong) for each in pipelines] == [(each.queued, 0) for each in pipelines]


def test_every_callback_runs_once_in_order_and_sees_its_streams_results(device):
    pool = DeviceMemoryResource(device, {})
    pipelines = [Pipeline(pool, index) for index in range(8)]
    run(pipelines, lambda each: each.queued < 3 * BATCH * EFFORT)
    assert {each.checked for each in pipelines} == {3 * BATCH * EFFORT}


def test_host_functions_are_let_go_of_while_the_main_thread_only_waits(stream):
    def work(_):
        alive = weakref.WeakSet()
        for _ in range(500):
            alive.add(function := lambda: None)
            host_launch(stream, function)
            stream.sync()
        return len(alive)

    assert race(work, 1)[0] < 100


@pytest.mark.gpu
@pytest.mark.soak
def test_a_minute_of_that_gives_right_results_and_leaves_memory_flat(device):
    """CUPOLA_TEST_SECONDS changes the length."""
    seconds, pool = float(os.environ.get("CUPOLA_TEST_SECONDS", 60)), DeviceMemoryResource(device, {})
    pipelines = [Pipeline(pool, index) for index in range(8)]

    def run_for(share):
        end = time.monotonic() + share * seconds
        run(pipelines, lambda _: time.monotonic() < end)
        return resident_bytes(), pool.attributes.used_mem_current

    before, after = run_for(0.2), run_for(0.8)
    print("callbacks:", [each.checked for each in pipelines], "host and pool bytes:", before, after)
    assert min(each.checked for each in pipelines) > 10 * seconds
    assert after[0] - before[0] < 8 << 20 and after[1] == before[1]
