"""GraphDefinition, its nodes and edges, and updates."""

import copy
import ctypes
import itertools
import weakref

import numpy as np
import pytest
from graph_support import cell, failure, kernel, node, queue, read, run
from support import ONE_THREAD, download, upload

from cupola.bindings.checked import driver
from cupola.core import CUDAError, LaunchConfig, LegacyPinnedMemoryResource, launch
from cupola.core import graph as graphs
from cupola.core.graph import GraphCompleteOptions, GraphDefinition


@pytest.fixture
def definition(device):
    return GraphDefinition()


def test_every_kind_of_node_runs_in_order_and_describes_itself(device, definition, stream):
    x, pinned, seen = cell(stream), LegacyPinnedMemoryResource().allocate(4), []
    array = np.from_dlpack(pinned).view(np.int32)
    start, end = (device.create_event({"timing_enabled": True}) for _ in range(2))
    node(child := GraphDefinition(), "digit", x, 3)
    chain = [definition.wait(stream.record(start))]
    chain.append(chain[-1].memset(x, np.int32(1), 1))
    chain.append(node(chain[-1], "digit", x, 2))
    chain.append(chain[-1].embed(child))
    chain.append(chain[-1].memcpy(pinned, x, 4))
    chain.append(chain[-1].callback(note := lambda: seen.append(int(array[0]))))
    chain.append(chain[-1].join())
    chain.append(chain[-1].record(end))
    definition.instantiate().launch(stream)
    end.sync()
    assert seen == [123] and end - start >= 0
    wait, fill, call, embedded, move, host, _, record = chain
    assert (wait.event, record.event, host.callback) == (start, end, note)
    assert (fill.dptr, fill.value, fill.element_size, fill.width, fill.height) == (x.handle, 1, 4, 1, 1)
    assert (call.kernel, call.config, call.grid, call.shmem_size) == (
        kernel("digit"),
        ONE_THREAD,
        (1, 1, 1),
        0,
    )
    assert (move.dst, move.src, move.size) == (pinned.handle, x.handle, 4)
    assert embedded.child_graph != child and embedded.child_graph == embedded.child_graph
    assert definition.nodes() == set(chain) and definition.edges() == set(itertools.pairwise(chain))
    assert all(
        each.graph == definition and f"{type(each).__name__} handle=0x" in repr(each) for each in chain
    )
    described = [(type(each), each.type) for each in chain]
    addresses = [int(each.handle) for each in chain]
    del chain, wait, fill, call, embedded, move, host, _, record
    again = {int(each.handle): each for each in definition.nodes()}
    assert [(type(again[a]), driver.cuGraphNodeGetType(a)) for a in addresses] == described


def test_a_fill_of_rows_skips_their_padding(definition, stream):
    x = upload(stream, np.zeros(12, np.uint16))
    assert definition.memset(x, np.uint16(500), 2, 3, 8).pitch == 8
    definition.instantiate().launch(stream)
    assert download(stream, x, np.uint16).tolist() == [500, 500, 0, 0] * 3


def test_edges_are_sets_that_decide_the_order(definition, stream):
    x = cell(stream)
    one, two, three = (node(definition, "digit", x, n) for n in (1, 2, 3))

    def order():
        x.fill(0, stream=stream)
        return run(definition.instantiate(), stream, x)

    one.succ.add(two)
    one.succ.add(two)
    three.pred |= {one, two}
    assert order() == 123 and one.succ == {two, three} and one in three.pred and 7 not in one.succ
    assert next(iter(two.pred)) is one and one.succ & {two} == {two}
    one.succ.clear()
    two.succ -= {three}
    assert not definition.edges()
    one.pred = [two]
    two.pred = [three]
    assert order() == 321
    with pytest.raises(TypeError):
        one.pred = [three, 7]
    assert one.pred == {two}
    three.pred.add(one)
    with pytest.raises(RuntimeError, match="cycle"):
        order()


def test_a_destroyed_node_is_gone_with_all_inside_it(definition, stream):
    x = cell(stream)
    node(child := GraphDefinition(), "digit", x, 1)
    doomed = definition.embed(child)
    after, inside = node(doomed, "digit", x, 2), doomed.child_graph
    (inner,), before = inside.nodes(), hash(doomed)
    doomed.destroy()
    doomed.destroy()
    assert not (doomed.is_valid or inside.is_valid or inner.is_valid or after.pred or doomed.succ)
    assert hash(doomed) == before and definition.nodes() == {after}
    for use in doomed.join, inside.nodes, inside.empty, lambda: inner.grid, lambda: after.pred.add(doomed):
        assert failure(RuntimeError, use)
    assert run(definition.instantiate(), stream, x) == 2


def test_conditional_nodes_nest_and_are_found_again(definition, stream):
    x, left = cell(stream), cell(stream, 2)
    condition = definition.create_condition(1)
    body = definition.while_loop(condition).body
    first = body.if_else(body.create_condition(0))
    second = first.switch(definition.create_condition(2), 3)
    third = second.if_then(body.create_condition(True))
    node(third, "count_down", condition, left)
    for n, branch in enumerate([first.then, first.else_, *second.branches, third.then]):
        node(branch, "digit", x, n + 1)
    assert run(definition.instantiate(), stream, x) == 256256
    assert [each.cond_type for each in (first, second, third)] == ["if", "switch", "if"]
    (loop,) = definition.nodes()
    assert (type(loop), loop.condition, loop.branches) == (graphs.WhileNode, condition, (body,))
    assert condition != GraphDefinition().create_condition(1)
    definition.create_condition()
    with pytest.raises(RuntimeError, match="no conditional node tests") as caught:
        definition.instantiate()
    assert isinstance(caught.value, CUDAError)


def test_a_kernel_node_gets_large_shared_memory_and_cooperates(definition, stream):
    x, config = (
        cell(stream),
        LaunchConfig(grid=1, block=1, shmem_size=60000, is_cooperative=True, priority=-1),
    )
    made = definition.launch(config, kernel("last_shared"), x, 15000)
    assert made.config == config and run(definition.instantiate(), stream, x) == 15000
    with pytest.raises(CUDAError, match="TOO_LARGE"):
        definition.launch(LaunchConfig(grid=10**6, block=1, is_cooperative=True), kernel("nothing"))
    assert definition.nodes() == {made}


@pytest.mark.parametrize(
    "args",
    [(), ("x", 1, 2), ("x", 1.5), ("x", 2**31), (1.5, 1), (np.zeros(1, np.int32), 1), ("closed", 1)],
    ids=repr,
)
def test_nodes_refuse_an_argument_in_the_words_of_launch(definition, stream, args):
    known = {"x": cell(stream), "closed": cell(stream)}
    known["closed"].close()
    args = tuple(known[each] if isinstance(each, str) else each for each in args)
    with pytest.raises((TypeError, ValueError, OverflowError, RuntimeError)) as expected:
        launch(stream, ONE_THREAD, kernel("digit"), *args)
    made = node(definition, "digit", known["x"], 7)
    graph = definition.instantiate()
    for attempt in (
        lambda: node(made, "digit", *args),
        lambda: made.update(args=args),
        lambda: graph[made].update(config=ONE_THREAD, kernel=kernel("digit"), args=args),
    ):
        assert str(failure(expected.type, attempt)) == str(expected.value)
    assert run(graph, stream, known["x"]) == 7 and definition.nodes() == {made}


# ---- updates ----


def test_a_node_of_a_definition_changes_only_in_what_is_given(device, definition, stream):
    x, y, z = (upload(stream, np.zeros(4, np.float32)) for _ in range(3))
    fill = definition.memset(x, np.float32(1), 2)
    call = fill.launch(ONE_THREAD, kernel("scale"), 3, x)
    move = call.memcpy(y, x, 8)
    before = definition.instantiate()
    fill.update(width=4)
    fill.update(value=np.float32(2))
    call.update(config=LaunchConfig(grid=1, block=3))
    move.update(size=16)
    move.update(dst=z)
    definition.instantiate().launch(stream)
    before.launch(stream)
    assert download(stream, z, np.float32).tolist() == [6, 6, 6, 2]
    assert download(stream, y, np.float32).tolist() == [3, 1, 0, 0]
    call.update(args=(5, x))
    definition.instantiate().launch(stream)
    assert download(stream, z, np.float32).tolist() == [10, 10, 10, 2]
    call.update(kernel=kernel("nothing"), args=())
    assert (call.kernel, call.block) == (kernel("nothing"), (3, 1, 1))


@pytest.mark.parametrize("in_executable", [False, True])
def test_events_callbacks_and_children_are_replaced(device, definition, stream, in_executable):
    x, seen = cell(stream), []
    old, new = (device.create_event({"timing_enabled": True}) for _ in range(2))
    children = GraphDefinition(), GraphDefinition()
    for n, child in enumerate(children):
        node(child, "digit", x, n + 1)
    start = stream.record(options={"timing_enabled": True})
    embedded = definition.embed(children[0])
    wait = embedded.wait(old)
    record = wait.record(old)
    host, inside = record.callback(lambda: seen.append("old")), embedded.child_graph
    graph = definition.instantiate()
    for each, value in (
        (embedded, children[1]),
        (wait, start),
        (record, new),
        (host, lambda: seen.append("new")),
    ):
        (graph[each] if in_executable else each).update(value)
    assert run(graph if in_executable else definition.instantiate(), stream, x) == 2
    assert seen == ["new"] and new - start >= 0 and failure(RuntimeError, old.__sub__, start)
    assert inside.is_valid == in_executable and wait.event == (old if in_executable else start)


def test_nodes_of_an_executable_graph_are_updated_and_disabled(definition, stream):
    x, y, z = cell(stream), cell(stream), cell(stream)
    fill = definition.memset(x, 0, 4)
    call = node(fill, "digit", x, 1)
    move = call.memcpy(z, x, 4)
    graph = definition.instantiate()
    graph[fill].update(dst=y, value=np.int32(4), width=1)
    graph[call].update(config=LaunchConfig(grid=2, block=3), kernel=kernel("add"), args=[y, 10])
    graph[move].update(dst=z, src=y, size=4)
    assert run(graph, stream, z) == 64
    graph[call].disable()
    assert run(graph, stream, z) == 4 and not graph[call].is_enabled and graph[fill].is_enabled
    graph[call].enable()
    assert run(graph, stream, z) == 64 and run(definition.instantiate(), stream, z) == 1
    assert isinstance(graph[call], graphs.ExecutableKernelNode)


def test_captured_nodes_are_updated(device, stream):
    x, y, z = cell(stream), cell(stream, 8), cell(stream)
    builder = device.create_graph_builder().begin_building()
    z.copy_from(x, stream=builder)
    queue(builder, "digit", z, 1)
    x.fill(0, stream=builder)
    kinds = {type(each).__name__: each for each in builder.end_building().graph_definition.nodes()}
    graph = builder.complete()
    graph[kinds["MemcpyNode"]].update(dst=z, src=y, size=4)
    graph[kinds["KernelNode"]].update(config=ONE_THREAD, kernel=kernel("digit"), args=(z, 2))
    graph[kinds["MemsetNode"]].update(dst=x, value=np.int32(5), width=1)
    assert (run(graph, stream, z), read(stream, x)) == (82, 5)
    kinds["MemcpyNode"].update(src=y)
    kinds["KernelNode"].update(config=ONE_THREAD)
    kinds["MemsetNode"].update(value=1)
    assert (run(builder.complete(), stream, z), read(stream, x)) == (81, 0x01010101)


def test_a_whole_graph_takes_the_parameters_of_one_like_it(device, definition, stream):
    x, y = cell(stream), cell(stream)
    first = node(definition, "digit", x, 1)
    graph = definition.instantiate()
    builder = device.create_graph_builder().begin_building()
    queue(builder, "digit", y, 2)
    graph.update(builder.end_building())
    assert (run(graph, stream, y), read(stream, x)) == (2, 0)
    first.join()
    with pytest.raises(CUDAError, match="nodes or edges differ"):
        graph.update(definition)
    (other := GraphDefinition()).memset(x, 0, 4)
    with pytest.raises(CUDAError, match="cannot be updated"):
        graph.update(other)
    assert run(graph, stream, y) == 22
    graph[first].update(config=ONE_THREAD, kernel=kernel("digit"), args=(y, 3))
    assert run(graph, stream, y) == 223


def test_ten_thousand_nodes_in_a_chain_are_built_run_and_destroyed(definition, stream):
    x, last = cell(stream), definition
    for _ in range(10_000):
        last = last.join()
    node(last, "digit", x, 1)
    assert run(definition.instantiate(), stream, x) == 1 and len(definition.edges()) == 10_000


def test_ids_differ_where_the_driver_has_them(definition):
    first, second = definition.empty(), definition.empty()
    getters = [lambda: definition.id, lambda: definition.instantiate().id, lambda: first.tools_id]
    if driver.cuDriverGetVersion() < 13010:
        assert all(failure(NotImplementedError, getter) for getter in getters)
    else:
        assert all(isinstance(getter(), int) for getter in getters) and first.local_id != second.local_id


def test_objects_take_weak_references_and_refuse_copies(definition):
    made = definition.empty()
    for each in definition, made, definition.instantiate(), definition.create_condition():
        assert weakref.ref(each)() is each and {each: 1}[each] and failure(TypeError, copy.copy, each)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("g.memset(x, 256, 1)", OverflowError, "0 to 255"),
        ("g.memset(x, 1.0, 1)", TypeError, "np.float32"),
        ("g.memset(x, b'abc', 1)", ValueError, "1, 2 or 4"),
        ("g.memset(x, 0, 5)", ValueError, "dst has 4 bytes, but the node would touch 5"),
        ("g.memset(x, 0, 2, 2, 4)", ValueError, "would touch 6"),
        ("g.memset(x, 0, -1)", OverflowError, "width"),
        ("g.memset(x, 0, 1, dst_owner=x)", ValueError, "dst_owner"),
        ("g.memset(np.zeros(1, int), 0, 1)", TypeError, "a Buffer or an address"),
        ("g.memset(closed, 0, 1)", RuntimeError, "closed"),
        ("g.memcpy(x, y, 8)", CUDAError, "dst has 4 bytes"),
        ("g.memcpy(x.handle, closed.handle + 8, 4, src_owner=closed)", RuntimeError, "closed"),
        ("fill.update(width=9)", ValueError, "dst has 4 bytes"),
        ("fill.update(dst_owner=x)", ValueError, "give dst"),
        ("call.update(kernel=k)", ValueError, "needs args"),
        ("call.update(args=x)", TypeError, "tuple or a list"),
        ("call.update(config=3)", TypeError, "LaunchConfig"),
        (
            "call.update(config=LaunchConfig(grid=1, block=1, is_cooperative=True))",
            NotImplementedError,
            "coop",
        ),
        ("call.update(config=LaunchConfig(grid=1, block=5000))", CUDAError, "at most 1024 threads"),
        ("g.launch(LaunchConfig(grid=1, block=5000), k)", CUDAError, "at most 1024 threads"),
        ("g.launch(k, one)", TypeError, "LaunchConfig"),
        ("g.launch(one, 3)", TypeError, "Kernel"),
        ("g.record(3)", TypeError, "Event"),
        ("g.callback(print, user_data=1)", ValueError, "user_data"),
        ("g.callback(ctypes.CFUNCTYPE(ctypes.c_int)(int))", TypeError, "CFUNCTYPE"),
        ("g.embed(3)", TypeError, "GraphDefinition"),
        ("g.embed(g)", CUDAError, "in itself"),
        ("inner.child_graph.embed(g)", CUDAError, "in itself"),
        ("inner.update(inner.child_graph)", CUDAError, "own graph"),
        ("inner.child_graph.instantiate()", CUDAError, "NOT_SUPPORTED"),
        ("g.embed(inner.child_graph)", CUDAError, "NOT_SUPPORTED"),
        ("call.pred.add(GraphDefinition().empty())", ValueError, "another graph"),
        ("g.join(3)", TypeError, "GraphNode"),
        ("call.join(GraphDefinition().empty())", CUDAError, "another graph"),
        ("call.succ.add(call)", CUDAError, "INVALID_VALUE"),
        ("call.succ.remove(fill)", KeyError, "MemsetNode"),
        ("g.if_then(GraphDefinition().create_condition())", CUDAError, "another graph"),
        ("g.allocate(8, memory_type='shared')", ValueError, "'shared'"),
        ("g.allocate(-1)", OverflowError, "size"),
        ("g.deallocate(x.handle)", CUDAError, "INVALID_VALUE"),
        ("g.instantiate(3)", TypeError, "GraphCompleteOptions"),
        ("(call.destroy(), graph[call])", RuntimeError, "destroyed"),
        ("(graph.close(), graph[call])", RuntimeError, "closed"),
        ("graph[3]", TypeError, "int"),
        ("graph[GraphDefinition().empty()]", TypeError, "EmptyNode"),
        ("graph[call].update(one, k, ())", TypeError, "by keyword"),
        ("graph[call].update(config=one, kernel=k)", TypeError, "args"),
        ("graph[call].update(config=None, kernel=k, args=())", TypeError, "LaunchConfig"),
        ("graph[GraphDefinition().launch(one, k)].disable()", CUDAError, "INVALID_VALUE"),
        (
            "(v := graph[call], v.disable(), call.destroy(), v.update(config=one, kernel=k, args=()))",
            RuntimeError,
            "destroyed",
        ),
        (
            "(v := graph[call], graph.close(), v.update(config=one, kernel=k, args=()))",
            RuntimeError,
            "closed",
        ),
        ("graph.update(3)", TypeError, "GraphBuilder or a GraphDefinition"),
        ("graph.launch(None)", TypeError, "Stream"),
        ("graph.launch()", TypeError, "stream"),
        ("(graph.close(), graph.launch(stream=stream))", RuntimeError, "closed"),
        ("(graph.close(), graph.update(g))", RuntimeError, "closed"),
        ("graphs.Graph()", RuntimeError, "instantiate"),
        ("graphs.KernelNode()", RuntimeError, "GraphDefinition"),
    ],
)
def test_a_mistake_is_named(definition, stream, call, error, words):
    names = {"g": definition, "x": cell(stream), "y": cell(stream), "closed": cell(stream), "stream": stream}
    names["closed"].close()
    names |= {
        "k": kernel("nothing"),
        "one": ONE_THREAD,
        "call": node(definition, "nothing"),
        "ctypes": ctypes,
    }
    names |= {"fill": definition.memset(names["x"], 0, 4), "inner": definition.embed(GraphDefinition())}
    names["graph"] = definition.instantiate()
    with pytest.raises(error, match=words):
        eval(call, globals() | names)
    assert len(definition.nodes()) == 3 - ("destroy" in call)


@pytest.mark.gpu
def test_a_graph_for_device_launch_runs_from_the_host_too(definition, stream):
    node(definition, "digit", x := cell(stream), 1)
    assert run(definition.instantiate(GraphCompleteOptions(device_launch=True)), stream, x) == 1
