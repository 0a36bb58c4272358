"""A graph keeps what it uses for as long as it may run, and no longer. And the memory that graphs allocate."""

import gc
import os
import textwrap
import threading
import weakref

import numpy as np
import pytest
from graph_support import SOURCE, Ledger, cell, eventually, failure, kernel, node, queue, read, run
from support import ONE_THREAD, PATIENT, run_python

from cupola.bindings.checked import driver
from cupola.core import (
    ContextOptions,
    CUDAError,
    DeviceMemoryResource,
    GraphMemoryResource,
    LegacyPinnedMemoryResource,
    Program,
    SMResourceOptions,
    Stream,
    host_launch,
)
from cupola.core.graph import Graph, GraphBuilder, GraphCompleteOptions, GraphDefinition


@pytest.fixture
def ledger(device):
    return Ledger(device)


def _captured(device, source, out):
    builder = device.create_graph_builder().begin_building()
    queue(builder, "digit", source, 2)
    out.copy_from(source, stream=builder)
    return builder.end_building().complete()


def _on_a_stream_that_joined(device, source, out):
    builder, other = device.create_graph_builder().begin_building(), device.create_stream()
    other.wait(builder)
    queue(Stream.from_handle(other.handle), "digit", source, 2)
    builder.stream.wait(other)
    driver.cuMemcpyAsync(out.handle, source.handle, 4, builder.stream.handle)
    return builder.end_building().complete()


def _in_a_body(device, source, out):
    builder = device.create_graph_builder().begin_building()
    with builder.if_then(builder.create_condition(1)).begin_building() as body:
        queue(body, "digit", source[0:4], 2)
        out.copy_from(source, stream=body)
    return builder.end_building().complete()


def _explicit(device, source, out):
    return node(GraphDefinition(), "digit", source, 2).memcpy(out, source.handle, 4).graph.instantiate()


def _by_owner(device, source, out):
    first = node(GraphDefinition(), "digit", source.handle, 2)
    return first.memcpy(out, source.handle, 4, src_owner=source).graph.instantiate()


def _in_a_child(device, source, out):
    child = node(GraphDefinition(), "digit", source, 2).memcpy(out, source, 4).graph
    return GraphDefinition().embed(GraphDefinition().embed(child).graph).graph.instantiate()


def _by_whole_update(device, source, out):
    graph = _explicit(device, out, cell(device.default_stream))
    graph.update(node(GraphDefinition(), "digit", source, 2).memcpy(out, source.handle, 4).graph)
    return graph


def _by_node_update(device, source, out):
    first = node(GraphDefinition(), "nothing")
    graph = first.memcpy(out, source.handle, 4).graph.instantiate()
    graph[first].update(config=ONE_THREAD, kernel=kernel("digit"), args=(source, 2))
    return graph


class _Indirect:
    """Stands for something that it may later let go of, as a tensor map does."""

    def __init__(self, target):
        self.target = target

    def _as_argument(self, parameter, stream):
        target = vars(self).pop("target")
        stream._keep(target)
        return target.handle


def _indirectly(device, source, out):
    first = node(GraphDefinition(), "digit", _Indirect(source), 2)
    return first.memcpy(out, source.handle, 4).graph.instantiate()


BUILDS = [_indirectly, _captured, _on_a_stream_that_joined, _in_a_body, _explicit, _by_owner, _in_a_child]


@pytest.mark.parametrize("build", [*BUILDS, _by_whole_update, _by_node_update])
def test_a_closed_buffer_is_freed_only_with_the_graph(device, stream, ledger, build):
    source, out = ledger.cell(stream, 4), cell(stream)
    graph = build(device, source, out)
    source.close()
    del source
    assert run(graph, stream, out) == 42 and ledger.live == 1
    graph.close()
    assert eventually(lambda: ledger.live == 0)


@pytest.mark.parametrize("build", BUILDS)
def test_a_graph_that_never_ran_lets_go_at_once(device, stream, ledger, build):
    build(device, ledger.cell(stream), cell(stream))
    assert ledger.live == 0


def test_kernels_events_and_callbacks_are_kept_and_then_let_go(device, stream):
    x, seen, event = cell(stream), [], device.create_event()
    digit = Program(SOURCE, "c++").compile("cubin").get_kernel("digit")

    def note():
        seen.append(1)

    definition = GraphDefinition().launch(ONE_THREAD, digit, x, 1).record(event).callback(note).graph
    graph, watched = definition.instantiate(), [weakref.ref(each) for each in (digit, event, note)]
    event.close()
    del digit, event, note
    del definition
    gc.collect()
    assert run(graph, stream, x) == 1 and seen == [1] and all(each() for each in watched)
    del graph
    assert eventually(lambda: not any(each() for each in watched))


def test_a_definition_that_alone_has_a_kernel_can_be_dropped(device, stream):
    code = Program(SOURCE, "c++").compile("cubin")
    made = GraphDefinition().launch(ONE_THREAD, code.get_kernel("nothing")).record(device.create_event())
    watched = weakref.ref(code)
    del code, made
    gc.collect()
    assert watched() is None


def test_a_definition_lets_go_of_what_is_replaced_or_destroyed(device, stream, ledger):
    made = node(GraphDefinition(), "digit", ledger.cell(stream), 1)
    move = made.memcpy(ledger.cell(stream), ledger.cell(stream), 4)
    made.update(config=ONE_THREAD)
    move.update(size=2)
    assert ledger.live == 3
    made.update(args=(None, 1))
    move.update(src=ledger.cell(stream))
    assert ledger.live == 2
    move.destroy()
    assert ledger.live == 0


def test_a_definition_in_a_cycle_with_its_callback_is_collected(device, stream, ledger):
    class Owner:
        def __init__(self):
            self.definition = GraphDefinition().memset(ledger.cell(stream), 0, 4).callback(self.note).graph

        def note(self):
            pass

    Owner()
    gc.collect()
    assert ledger.live == 0


@pytest.mark.parametrize("whole", [False, True])
def test_updates_in_a_loop_keep_only_the_last_few_buffers(device, stream, ledger, whole):
    made = node(GraphDefinition(), "nothing")
    graph = made.graph.instantiate()
    for launches in [0] * 5 + [1] * 10:
        if whole:
            graph.update(node(GraphDefinition(), "digit", ledger.cell(stream), 1).graph)
        else:
            graph[made].update(config=ONE_THREAD, kernel=kernel("digit"), args=(ledger.cell(stream), 1))
        assert ledger.live <= 1 + 2 * launches
        for _ in range(launches):
            graph.launch(stream)
    stream.sync()
    graph.launch(stream)
    assert ledger.live == 1


@pytest.mark.gpu
@pytest.mark.parametrize("change", ["close", "whole", "node", "raw", "allocating"])
def test_what_a_launch_in_flight_uses_is_kept_until_it_ends(device, stream, ledger, change):
    out, other, gate = cell(stream), device.create_stream(), threading.Event()
    first = node(GraphDefinition(), "digit", source := ledger.cell(other, 4), 2)
    last = first.memcpy(out, source.handle, 4)
    if change == "allocating":
        last.allocate(1 << 20)
    graph, like = last.graph.instantiate(), node(GraphDefinition(), "nothing").memcpy(cell(stream), out, 4)
    source.close()
    first.update(args=(None, 0))
    host_launch(stream, lambda: gate.wait(10))
    try:
        driver.cuGraphLaunch(graph.handle, stream.handle) if change == "raw" else graph.launch(stream)
        if change == "whole":
            graph.update(like.graph)
        elif change == "node":
            graph[first].update(config=ONE_THREAD, kernel=kernel("nothing"), args=())
        for _ in range(3 * (change in ("whole", "node"))):
            graph.launch(stream)
        graph.close()
        assert not gate.wait(0.1) and ledger.live == 1
    finally:
        gate.set()
    assert read(stream, out) == 42 and eventually(lambda: ledger.live == 0)
    if change == "allocating":
        driver.cuMemFreeAsync(next(iter(last.succ)).dptr, stream.handle)


@pytest.mark.parametrize("mode", ["relaxed", "global"])
def test_what_is_dropped_during_a_capture_neither_spoils_it_nor_leaks(device, stream, ledger, mode):
    x, other, pool = cell(stream), device.create_stream(), DeviceMemoryResource(device, {"max_size": 1 << 25})
    doomed = [pool.allocate(64, stream=each) for each in (stream, other)]
    doomed += [ledger.cell(each) for each in (stream, other)]
    doomed += [LegacyPinnedMemoryResource().allocate(8, stream=each) for each in (stream, other)]
    doomed.append(node(GraphDefinition(), "nothing").graph.instantiate())
    doomed[-1].launch(other)
    builder = stream.create_graph_builder().begin_building(mode)
    queue(builder, "digit", x, 1)
    doomed.clear()
    assert ledger.live == 1
    assert (
        run(builder.end_building().complete(), stream, x) == 1 and len(builder.graph_definition.nodes()) == 1
    )
    device.sync()
    assert (ledger.live, pool.attributes.used_mem_current) == (0, 0)


def test_buffers_dropped_during_another_librarys_capture_neither_spoil_it_nor_leak(device, stream, ledger):
    pool = DeviceMemoryResource(device, {"max_size": 1 << 25})
    other = device.create_stream()
    doomed = [pool.allocate(64, stream=stream), pool.allocate(64, stream=other), ledger.cell(other)]
    driver.cuStreamBeginCapture(stream.handle, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
    del doomed
    driver.cuGraphDestroy(driver.cuStreamEndCapture(stream.handle))
    cell(stream)
    device.sync()
    assert (ledger.live, pool.attributes.used_mem_current) == (0, 0)


def test_a_graph_keeps_the_green_context_that_it_was_captured_in(device, stream):
    (part,), _ = device.resources.sm.split(SMResourceOptions(count=8))
    x, context = cell(stream), device.create_context(ContextOptions(resources=[part]))
    builder = context.create_stream().create_graph_builder().begin_building()
    with builder.if_then(builder.create_condition(1)).begin_building() as body:
        queue(body, "digit", x, 1)
    graph = builder.end_building().complete()
    builder.close()
    context.close()
    del builder, body, context
    assert [run(graph, stream, x) for _ in range(2)] == [1, 11]
    graph.close()
    assert driver.cuCtxGetCurrent() == device.context.handle


def test_a_graph_is_launched_and_closed_on_a_thread_with_no_context(device, stream, ledger):
    graph = _explicit(device, ledger.cell(stream, 4), out := cell(stream))
    (thread := threading.Thread(target=lambda: (graph.launch(stream), graph.close()))).start()
    thread.join()
    assert read(stream, out) == 42 and eventually(lambda: ledger.live == 0)


@pytest.mark.cpu_device
def test_a_node_stays_on_the_device_that_was_current_when_it_was_added():
    code = """
        from graph_support import *
        from cupola.core import Device
        from cupola.core.graph import GraphDefinition
        last, made = GraphDefinition(), []
        for device in Device(1), Device(0):
            device.set_current()
            x = cell(stream := device.create_stream())
            made.append((last := node(last, "digit", x, 1), stream, x))
        (far, far_stream, far_cell), (_, stream, near_cell) = made
        graph = last.graph.instantiate()
        graph[far].update(config=ONE_THREAD, kernel=kernel("digit"), args=(far_cell, 2))
        assert "cannot reach" in str(failure(ValueError, lambda: far.update(args=(near_cell, 3))))
        assert (run(graph, stream, near_cell), read(far_stream, far_cell)) == (1, 2)
    """
    run_python(code, CUPOLA_CPU_DEVICES=2)


def test_a_process_ends_cleanly_with_callbacks_in_flight_and_a_capture_open():
    code = """
        import time
        from cupola.core import Device
        from cupola.core.graph import GraphDefinition
        device = Device(); device.set_current(); stream = device.create_stream()
        slow = GraphDefinition().callback(lambda: time.sleep(0.1)).join()
        graph = slow.callback(lambda: print("ran", flush=True)).graph.instantiate()
        slow.graph.instantiate().launch(stream)
        graph.launch(stream)
        builder = device.create_graph_builder().begin_building()
    """
    assert run_python(PATIENT + textwrap.dedent(code)).stdout == "ran\nran\n"


# ---- graph memory ----


@pytest.fixture
def resource(device):
    return GraphMemoryResource(device)


def kinds(builder):
    return sorted(type(each).__name__ for each in builder.graph_definition.nodes())


@pytest.mark.parametrize("how", ["close", "drop", "fork", "body"])
def test_a_buffer_released_in_its_capture_is_allocated_and_freed_by_each_launch(
    device, stream, resource, how
):
    out, builder = cell(stream), device.create_graph_builder().begin_building()
    side = builder.split(2)[1] if how == "fork" else builder
    scratch = resource.allocate(8, stream=side)
    scratch.fill(0, stream=side)
    if how == "body":
        with builder.if_then(builder.create_condition(1)).begin_building() as body:
            queue(body, "digit", scratch[4:8], 7)
    else:
        queue(side, "digit", scratch[4:8], 7)
    out.copy_from(scratch[4:8], stream=side)
    if how == "fork":
        GraphBuilder.join(builder, side)
    if how in ("close", "fork"):
        scratch.close()
    del scratch
    graph = builder.end_building().complete()
    assert kinds(builder)[:2] == ["AllocNode", "FreeNode"]
    assert [run(graph, stream, out) for _ in range(3)] == [7] * 3


def test_a_buffer_left_allocated_must_be_freed_before_the_next_launch(device, stream, resource):
    builder = stream.create_graph_builder().begin_building()
    result = resource.allocate(4, stream=builder)
    result.fill(np.int32(5), stream=builder)
    graph = builder.end_building().complete()
    assert run(graph, stream, result) == 5 and resource.attributes.used_mem_current >= 4
    assert (result.memory_resource, result.device_id, result.owner) == (resource, device.device_id, None)
    assert failure(CUDAError, graph.launch, stream)
    graph.close()
    graph = builder.complete(GraphCompleteOptions(auto_free_on_launch=True))
    assert [run(graph, stream, result) for _ in range(2)] == [5, 5]
    result.close()
    graph.close()
    device.sync()
    resource.trim()
    assert resource.attributes.used_mem_current == 0 < resource.attributes.used_mem_high
    resource.attributes.used_mem_high = 0
    assert resource.attributes.used_mem_high == 0


@pytest.mark.parametrize("how", ["auto", "freed", "uploaded", "refused"])
def test_a_second_executable_graph_takes_over_what_the_first_left_allocated(device, resource, how):
    """On driver 580 the plain calls crash in one round of some dozens, once other graphs have had memory."""
    for _ in range(2 if os.environ.get("CUPOLA_DRIVER") == "cpu" else 200):
        stream = device.create_stream()
        scratch = GraphDefinition().allocate(8)
        scratch.deallocate(scratch.dptr).graph.instantiate().launch(device.create_stream())
        builder = stream.create_graph_builder().begin_building()
        result = resource.allocate(4, stream=builder)
        result.fill(np.int32(5), stream=builder)
        with builder.end_building().complete() as first:
            assert run(first, stream, result) == 5
        options = GraphCompleteOptions(how != "refused", stream if how == "uploaded" else None)
        with builder.complete(options) as second:
            if how == "uploaded":
                second.upload(stream)
            assert isinstance(second, Graph) and read(stream, result) == 5
            if how == "freed":
                driver.cuMemFreeAsync(result.handle, stream.handle)
            if how == "refused":
                assert failure(CUDAError, second.launch, stream)
            else:
                assert [run(second, stream, result) for _ in range(2)] == [5, 5]
        result.close()
        device.sync()
        resource.trim()
    assert resource.attributes.used_mem_current == 0


@pytest.mark.parametrize("is_exposed", [False, True])
def test_a_graph_that_allocates_can_be_collected_during_a_capture(device, stream, ledger, is_exposed):
    made = node(GraphDefinition(), "digit", ledger.cell(stream), 1).allocate(8)
    address, cycle = made.dptr, [made.graph.instantiate()]
    cycle.append(cycle)
    gc.collect(0)
    cycle[0].launch(stream)
    assert not is_exposed or cycle[0].handle
    driver.cuMemFreeAsync(address, stream.handle)
    stream.sync()
    with device.create_graph_builder().begin_building() as builder:
        del made, cycle
        gc.collect()
        assert builder.is_building
    assert eventually(lambda: ledger.live == 0)


def test_one_graph_frees_what_another_allocates(device, stream, resource):
    out, producer = cell(stream), stream.create_graph_builder().begin_building()
    passed = resource.allocate(4, stream=producer)
    passed.fill(np.int32(6), stream=producer)
    first = producer.end_building().complete()
    consumer = device.create_graph_builder().begin_building()
    out.copy_from(passed, stream=consumer)
    passed.close(consumer)
    second = consumer.end_building().complete()
    for _ in range(2):
        first.launch(stream)
        assert run(second, stream, out) == 6


def test_a_dropped_leftover_adds_no_free_to_a_later_capture(device, stream, resource):
    builder = stream.create_graph_builder().begin_building()
    leftover = resource.allocate(4, stream=builder)
    builder.end_building().close()
    later = stream.create_graph_builder().begin_building()
    del leftover
    assert kinds(later.end_building()) == []


def test_memory_of_a_failed_capture_is_dropped_quietly(stream, resource):
    builder = stream.create_graph_builder().begin_building()
    buffers = [resource.allocate(4, stream=builder) for _ in range(2)]
    assert failure(CUDAError, stream.sync)
    buffers[0].close()
    assert failure(CUDAError, builder.end_building)
    buffers[1].close()
    assert all(each.is_closed for each in buffers)


def test_explicit_nodes_allocate_and_free(device, stream):
    out, made = cell(stream), GraphDefinition().allocate(64, peer_access=[device])
    used = node(made.memset(made.dptr, np.int32(3), 16), "digit", made.dptr, 4).memcpy(out, made.dptr, 4)
    freed = used.deallocate(made.dptr)
    assert (made.bytesize, made.device_id, made.memory_type, made.peer_access) == (64, 0, "device", (0,))
    graph = made.graph.instantiate()
    assert freed.dptr == made.dptr and [run(graph, stream, out) for _ in range(2)] == [34, 34]
    assert failure(CUDAError, used.destroy) and used.is_valid


def test_the_resource_is_one_for_each_device_and_needs_a_capture(device, stream, resource):
    assert (
        resource is GraphMemoryResource(0)
        and resource.is_device_accessible
        and not resource.is_host_accessible
    )
    with pytest.raises(RuntimeError, match="building"):
        resource.allocate(8, stream=stream)
    with pytest.raises(AttributeError, match="only be set to 0"):
        resource.attributes.reserved_mem_high = 5
    assert "used_mem_current=" in repr(resource.attributes)
