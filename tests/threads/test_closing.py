"""close() on one thread against use on the others.

The CPU device knows every live handle and allocation, and never hands one out twice. So a use that came
after the release would be its error rather than "has been closed", and a leak shows in its count.
"""

import gc
import sys
from collections import Counter

import numpy as np
import pytest
from graph_support import cell, eventually, kernel, queue
from support import ONE_THREAD

from cupola.core import Device, DeviceMemoryResource, host_launch, launch
from cupola.core.graph import GraphDefinition
from cupola.core.utils import StridedMemoryView
from cupola.cpu._driver import state

from .tools import EFFORT, THREADS, in_step

pytestmark = pytest.mark.cpu_device

ROUNDS = 10 * EFFORT


def add(stream, target):
    launch(stream, ONE_THREAD, kernel("add"), target, 1)


def captured(_):
    builder = Device().create_graph_builder().begin_building()
    queue(builder, "add", cell(Device().default_stream), 1)
    builder.callback(int)
    return builder.end_building().complete()


def run_in_a_graph(buffer, stream):
    GraphDefinition().launch(ONE_THREAD, kernel("add"), buffer, 1).graph.instantiate().launch(stream)


def view_of(buffer):
    return StridedMemoryView.from_buffer(buffer, (1,), dtype=np.int32)


# How to make one, and its uses. Each use gets the thing, and a stream that nobody closes.
KINDS = {
    "stream": (
        lambda _: Device().create_stream(),
        lambda it, _: it.sync(),
        lambda it, _: it.record(),
        lambda it, _: Device().allocate(4, stream=it).fill(0, stream=it),
        lambda it, _: launch(it, ONE_THREAD, kernel("nothing")),
        lambda it, _: host_launch(it, int),
        lambda it, other: other.wait(it),
        lambda it, _: (it.priority, it.context, it.is_nonblocking),
    ),
    "event": (
        lambda other: other.record(options={"timing_enabled": True}),
        lambda it, _: it.sync(),
        lambda it, _: it.is_done,
        lambda it, _: it - it,
        lambda it, other: other.record(it),
        lambda it, other: other.wait(it),
        lambda it, _: GraphDefinition().record(it),
    ),
    "buffer": (
        lambda _: cell(Device().create_stream()),
        lambda it, other: add(other, it),
        lambda it, other: add(other, it[:4]),
        lambda it, other: it.fill(0, stream=other),
        lambda it, other: it.copy_to(stream=other),
        lambda it, other: it.copy_to(bytearray(4), stream=other),
        lambda it, _: it.set_deallocation_stream(Device().create_stream()),
        lambda it, _: it.__dlpack__(),
        lambda it, _: (it.owner, it.device_id, repr(it)),
        run_in_a_graph,
    ),
    "pool": (
        lambda _: DeviceMemoryResource(0, {}),
        lambda it, other: add(other, it.allocate(4, stream=other)),
        lambda it, _: it.trim(),
        lambda it, _: it.attributes.used_mem_current,
    ),
    "viewed buffer": (
        cell,
        lambda it, other: add(other, view_of(it)),
        lambda it, other: add(other, StridedMemoryView.from_dlpack(view_of(it), -1)),
        lambda it, _: StridedMemoryView.from_any_interface(it, -1).__dlpack__(stream=-1),
    ),
    "graph": (
        captured,
        lambda it, other: it.launch(other),
        lambda it, other: it.upload(other),
    ),
}


def live_objects():
    gc.collect()
    return Counter(type(each).__name__ for each in list(state.objects.values()))


def python_memory():
    gc.collect()
    getattr(sys, "_clear_internal_caches", lambda: sys._clear_type_cache())()
    return sys.getallocatedblocks()


def close_against_use(stream, make, uses, rounds):
    things = [make(stream) for _ in range(rounds)]

    def work(turn, index):
        Device(0).set_current()
        try:
            uses[(turn + index) % len(uses)](things[turn], stream)
        except RuntimeError as error:
            assert "has been closed" in str(error)
            return "refused"
        finally:
            if index % 4 == 3:
                things[turn].close()
        return "used"

    outcomes = Counter(outcome for turn in in_step(rounds, work) for outcome in turn)
    assert outcomes["used"] >= rounds and all(thing.is_closed for thing in things)
    return things


@pytest.mark.parametrize("kind", KINDS)
def test_a_use_either_works_or_finds_it_closed_and_nothing_is_left(stream, kind, monkeypatch):
    make, *uses = KINDS[kind]
    for use in uses:  # what is made once stays
        use(make(stream), stream)
    before = live_objects()
    closed = close_against_use(stream, make, uses, ROUNDS)
    assert eventually(lambda: not live_objects() - before), live_objects() - before
    del closed
    monkeypatch.setattr("cupola.cpu._ptx.memory.QUARANTINE_COUNT", 0)  # it would grow for a long while
    cell(stream).close()
    blocks, references = python_memory(), sys.getrefcount(stream)
    close_against_use(stream, make, uses, ROUNDS)
    assert python_memory() - blocks < 250 + ROUNDS and sys.getrefcount(stream) == references


def test_every_thread_may_close_a_buffer_on_its_own_stream_and_it_is_freed_once(stream):
    pool = DeviceMemoryResource(0, {})
    buffers = [pool.allocate(4, stream=stream) for _ in range(5 * ROUNDS)]
    streams = [Device().create_stream() for _ in range(THREADS)]
    in_step(len(buffers), lambda turn, index: buffers[turn].close(streams[index]))
    assert pool.attributes.used_mem_current == 0


def test_buffers_dropped_while_other_threads_capture_their_stream_are_all_freed(device):
    pool = DeviceMemoryResource(0, {})
    builders = [device.create_graph_builder() for _ in range(THREADS // 2)]
    buffers = [[pool.allocate(4, stream=each) for each in builders] for _ in range(ROUNDS)]
    streams = [each.stream for each in builders]

    def work(turn, index):
        Device(0).set_current()
        if index % 2:
            return buffers[turn][index // 2].close()
        with streams[index // 2].create_graph_builder().begin_building("relaxed") as builder:
            queue(builder, "nothing")
            builder.end_building().complete()

    in_step(len(buffers), work)
    assert pool.attributes.used_mem_current == 0
