"""GraphBuilder."""

import ctypes
import threading

import numpy as np
import pytest
from graph_support import cell, failure, kernel, node, queue, read, run
from support import ONE_THREAD, compiled, download, upload

from cupola.bindings.checked import driver
from cupola.core import CUDAError, CUDAWarning, LaunchConfig, LegacyPinnedMemoryResource, host_launch, launch
from cupola.core.graph import (
    ChildGraphNode,
    GraphBuilder,
    GraphCompleteOptions,
    GraphDebugPrintOptions,
    HostCallbackNode,
    KernelNode,
    MemcpyNode,
    MemsetNode,
    WhileNode,
)

MODES = ["relaxed", "thread_local", "global"]


@pytest.fixture
def builder(stream):
    with stream.create_graph_builder() as made:
        yield made


def assert_usable(stream):
    fresh = cell(stream, 4)
    queue(stream, "digit", fresh, 2)
    assert read(stream, fresh) == 42


@pytest.mark.parametrize("mode", MODES)
def test_captured_work_runs_at_each_launch_and_not_before(builder, stream, mode):
    x = cell(stream)
    assert not builder.is_building and builder.begin_building(mode).is_building
    queue(builder, "digit", x, 1)
    queue(builder.stream, "digit", x, 2)
    graph = builder.end_building().complete()
    assert not builder.is_building
    assert (read(stream, x), run(graph, stream, x), run(graph, stream, x)) == (0, 12, 1212)


def test_fills_copies_and_callbacks_are_captured_in_order(device, stream):
    first, second = (device.allocate(16, stream=stream) for _ in range(2))
    pinned, seen = LegacyPinnedMemoryResource().allocate(16), []
    array = np.from_dlpack(pinned).view(np.float32)
    builder = device.create_graph_builder().begin_building()
    first.fill(np.float32(3), stream=builder)
    launch(builder, LaunchConfig(grid=1, block=4), kernel("scale"), 2, first)
    second.copy_from(first, stream=builder)
    second.copy_to(pinned, stream=builder)
    host_launch(builder, record := lambda: seen.append(array.tolist()))
    builder.end_building().complete().launch(stream)
    stream.sync()
    assert seen == [[6.0] * 4]
    kinds = {type(each): each for each in builder.graph_definition.nodes()}
    assert kinds.keys() == {MemsetNode, KernelNode, MemcpyNode, HostCallbackNode}
    assert kinds[KernelNode].kernel == kernel("scale") and kinds[KernelNode].block == (4, 1, 1)
    assert (kinds[MemsetNode].dptr, kinds[MemsetNode].element_size) == (first.handle, 4)
    assert kinds[HostCallbackNode].callback is record and kinds[MemcpyNode].size == 16


def test_a_c_callback_gets_a_copy_of_its_data_at_every_launch(builder, stream):
    seen, data = [], bytearray(b"abc\0")
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda at: seen.append(ctypes.string_at(at)))
    builder.begin_building().callback(function, user_data=data)
    graph = builder.end_building().complete()
    data[0] = 0
    graph.launch(stream)
    graph.launch(stream)
    stream.sync()
    assert seen == [b"abc", b"abc"]


def test_a_split_makes_parallel_nodes_and_a_join_orders_them(builder, stream):
    x = cell(stream)
    queue(builder.begin_building(), "digit", x, 5)
    parts = builder.split(3)
    assert parts[0] is builder and [part.is_join_required for part in parts] == [False, True, True]
    for part in parts:
        queue(part, "add", x, 1)
    assert GraphBuilder.join(parts[1], parts[2]) is parts[1]
    assert GraphBuilder.join(parts[1], builder) is builder and parts[1].is_closed and parts[2].is_closed
    queue(builder, "digit", x, 7)
    assert run(builder.end_building().complete(), stream, x) == 87
    degrees = sorted((len(each.pred), len(each.succ)) for each in builder.graph_definition.nodes())
    assert degrees == [(0, 3), (1, 1), (1, 1), (1, 1), (3, 0)]


def test_an_embedded_builder_runs_in_its_place_and_outlives_the_original(device, builder, stream):
    x = cell(stream)
    with device.create_graph_builder().begin_building() as child:
        queue(child, "digit", x, 2)
        queue(builder.begin_building(), "digit", x, 1)
        builder.embed(child.end_building())
    queue(builder, "digit", x, 3)
    assert run(builder.end_building().complete(), stream, x) == 123
    (embedded,) = (each for each in builder.graph_definition.nodes() if isinstance(each, ChildGraphNode))
    assert [each.kernel for each in embedded.child_graph.nodes()] == [kernel("digit")]


@pytest.mark.parametrize(
    ("branch", "expected"),
    [
        (lambda b, c: [b.if_then(c)], [9, 19, 19, 19]),
        (lambda b, c: b.if_else(c), [29, 19, 19, 19]),
        (lambda b, c: b.switch(c, 3), [19, 29, 39, 9]),
    ],
    ids=["if", "if_else", "switch"],
)
def test_a_kernel_chooses_the_branch_at_each_launch(builder, stream, branch, expected):
    x, choice = cell(stream), cell(stream)
    condition = builder.begin_building().create_condition()
    x.fill(0, stream=builder)
    queue(builder, "choose", condition, choice)
    for index, body in enumerate(branch(builder, condition)):
        queue(body.begin_building(), "digit", x, index + 1)
        body.end_building()
    queue(builder, "digit", x, 9)
    graph, found = builder.end_building().complete(), []
    for value in range(4):
        choice.fill(np.int32(value), stream=stream)
        found.append(run(graph, stream, x))
    assert found == expected


def test_a_while_loop_repeats_a_body_that_has_every_kind_of_node(device, builder, stream):
    x, left, spare, copied = cell(stream), cell(stream, 3), cell(stream), cell(stream)
    child = device.create_graph_builder().begin_building()
    queue(child, "digit", x, 3)
    loop = builder.begin_building().create_condition(default_value=1)
    with builder.while_loop(loop).begin_building() as body:
        queue(body, "digit", x, 1)
        with body.if_then(body.create_condition(1)).begin_building() as inner:
            queue(inner, "digit", x, 2)
        body.embed(child.end_building())
        _, side = body.split(2)
        spare.fill(np.int32(7), stream=side)
        copied.copy_from(spare, stream=side)
        queue(body, "count_down", loop, left)
        GraphBuilder.join(body, side)
    assert (run(builder.end_building().complete(), stream, x), read(stream, copied)) == (123123123, 7)
    (found,) = builder.graph_definition.nodes()
    assert isinstance(found, WhileNode) and found.condition == loop and len(found.body.edges()) == 5
    assert {each.kernel for each in found.body.nodes() if isinstance(each, KernelNode)} == {
        kernel("digit"),
        kernel("count_down"),
    }


def test_captured_and_explicit_nodes_mix(builder, stream):
    x = cell(stream)
    queue(builder.begin_building(), "digit", x, 1)
    node(builder.if_then(builder.create_condition(1)).graph_definition, "digit", x, 2)
    definition = builder.end_building().graph_definition
    builder.close()
    (last,) = (each for each in definition.nodes() if not each.succ)
    node(last, "digit", x, 3)
    assert run(definition.instantiate(), stream, x) == 123


def test_a_wrong_argument_is_refused_and_the_capture_goes_on(builder, stream):
    x = cell(stream)
    condition = builder.begin_building().create_condition(0)
    with pytest.raises(TypeError, match="argument 2 is 'int', but got float"):
        queue(builder, "digit", x, 1.5)
    with pytest.raises(TypeError, match=r"argument 1 is 'int \*', but got a GraphCondition"):
        queue(builder, "digit", condition, 1)
    builder.if_then(condition)
    queue(builder, "digit", x, 1)
    assert run(builder.end_building().complete(), stream, x) == 1


def test_options_reach_the_driver_and_dot_names_the_kernel(builder, stream, tmp_path):
    queue(builder.begin_building(), "nothing")
    options = GraphCompleteOptions(auto_free_on_launch=True, upload_stream=stream, use_node_priority=True)
    graph = builder.end_building().complete(options)
    assert int(driver.cuGraphExecGetFlags(graph.handle)) & 1 and options._to_flags() == 1 | 2 | 8
    graph.upload(stream)
    builder.debug_dot_print(path := tmp_path / "é graph.dot", GraphDebugPrintOptions(verbose=True))
    assert path.read_text().startswith("digraph") and "nothing" in path.read_text()
    assert GraphDebugPrintOptions(handles=True, conditional_node_params=True)._to_flags() == 1 << 10 | 1 << 15
    with pytest.raises(CUDAError):
        builder.debug_dot_print(tmp_path / "missing" / "graph.dot")


# ---- failures ----


def _synchronize(builder):
    builder.stream.sync()


def _launch_too_large(builder):
    launch(builder, LaunchConfig(grid=1, block=5000), kernel("nothing"))


@pytest.mark.parametrize("spoil", [_synchronize, _launch_too_large, lambda b: b.stream.device.sync()])
def test_a_spoiled_capture_says_so_and_leaves_the_stream_usable(builder, stream, spoil):
    queue(builder.begin_building(), "nothing")
    with pytest.raises(CUDAError):
        spoil(builder)
    with pytest.raises(RuntimeError, match="spoiled"):
        builder.is_building  # noqa: B018
    with pytest.raises(CUDAError, match="INVALIDATED"):
        builder.end_building()
    with pytest.raises(RuntimeError, match="the capture failed"):
        builder.complete()
    assert_usable(stream)


def test_a_fork_that_is_not_joined_fails_the_capture(builder, stream):
    _, fork = builder.begin_building().split(2)
    queue(fork, "nothing")
    with pytest.raises(CUDAError, match="UNJOINED"):
        builder.end_building()
    assert not fork.is_building
    assert_usable(stream)
    assert_usable(fork.stream)


@pytest.mark.parametrize("mode", MODES)
def test_an_exception_or_a_dropped_builder_ends_the_capture(stream, mode):
    with pytest.raises(ZeroDivisionError), stream.create_graph_builder().begin_building(mode) as builder:
        queue(builder.split(2)[1], "nothing")
        1 / 0  # noqa: B018
    assert_usable(stream)
    queue(stream.create_graph_builder().begin_building(mode), "nothing")
    assert_usable(stream)


def test_dropping_a_spoiled_builder_warns_and_closing_it_raises(stream):
    builder = stream.create_graph_builder().begin_building()
    assert driver.cuStreamIsCapturing(stream.handle) and failure(CUDAError, stream.sync)
    with pytest.warns(CUDAWarning, match="INVALIDATED"):
        del builder
    builder = stream.create_graph_builder().begin_building()
    assert failure(CUDAError, stream.sync) and failure(CUDAError, builder.close)
    assert builder.is_closed
    assert_usable(stream)


def test_a_builder_can_be_closed_on_another_thread(stream):
    builder = stream.create_graph_builder().begin_building()
    (thread := threading.Thread(target=builder.close)).start()
    thread.join()
    assert_usable(stream)


@pytest.mark.parametrize("body_first", [True, False])
@pytest.mark.parametrize("spoiled", ["body", "outer", "both"])
def test_a_failure_in_or_around_a_body_gives_errors_and_no_graph(builder, stream, spoiled, body_first):
    body = builder.begin_building().while_loop(builder.create_condition(0)).begin_building()
    queue(body, "nothing")
    for each in {"body": [body], "outer": [builder], "both": [body, builder]}[spoiled]:
        assert failure(CUDAError, each.stream.sync)
    failures = 0
    for each in (body, builder) if body_first else (builder, body):
        try:
            each.end_building()
        except (CUDAError, RuntimeError):
            failures += 1
    assert failures
    with pytest.raises(RuntimeError, match=r"capture .*failed"):
        builder.complete()
    body.close()
    builder.close()
    assert_usable(stream)


def test_a_graph_is_not_completed_while_a_body_is_building(builder):
    body = builder.begin_building().if_then(builder.create_condition(1)).begin_building()
    with pytest.raises(RuntimeError, match="still building"):
        builder.end_building().complete()
    body.end_building()
    assert not builder.complete().is_closed


def test_a_body_cannot_call_back(builder):
    with builder.begin_building().if_then(builder.create_condition(1)).begin_building() as body:
        body.callback(print)
    with pytest.raises(RuntimeError, match="only the host can run"):
        builder.end_building().complete()


NEW, BUILDING, ENDED, CLOSED = range(4)


@pytest.mark.parametrize(
    ("state", "call", "error"),
    [
        (NEW, "b.end_building()", RuntimeError),
        (NEW, "b.complete()", RuntimeError),
        (NEW, "b.graph_definition", RuntimeError),
        (NEW, "b.split(2)", RuntimeError),
        (NEW, "b.create_condition()", RuntimeError),
        (NEW, "b.callback(print)", RuntimeError),
        (NEW, "b.begin_building('eager')", ValueError),
        (NEW, "b.begin_building(None)", ValueError),
        (NEW, "GraphBuilder()", NotImplementedError),
        (BUILDING, "b.begin_building()", RuntimeError),
        (BUILDING, "b.complete()", RuntimeError),
        (BUILDING, "b.graph_definition", RuntimeError),
        (BUILDING, "b.split(1)", ValueError),
        (BUILDING, "b.split(2.0)", TypeError),
        (BUILDING, "b.split(2)[1].end_building()", RuntimeError),
        (BUILDING, "b.split(2)[1].graph_definition", RuntimeError),
        (BUILDING, "b.embed(b)", ValueError),
        (BUILDING, "b.embed(3)", TypeError),
        (BUILDING, "b.join(b)", ValueError),
        (BUILDING, "b.join(b, b)", ValueError),
        (BUILDING, "b.join(b, 3)", TypeError),
        (BUILDING, "queue(b.if_then(b.create_condition()), 'nothing')", RuntimeError),
        (BUILDING, "b.if_then(3)", TypeError),
        (BUILDING, "b.switch(b.create_condition(), 0)", CUDAError),
        (BUILDING, "b.create_condition(-1)", OverflowError),
        (BUILDING, "b.callback(3)", TypeError),
        (BUILDING, "b.stream.device.allocate(8, stream=b)", RuntimeError),
        (ENDED, "b.begin_building()", RuntimeError),
        (ENDED, "b.end_building()", RuntimeError),
        (ENDED, "b.embed(b)", ValueError),
        (CLOSED, "b.stream", RuntimeError),
        (CLOSED, "b.is_building", RuntimeError),
        (CLOSED, "b.complete()", RuntimeError),
        (CLOSED, "b.begin_building()", RuntimeError),
        (CLOSED, "b.__cuda_stream__()", RuntimeError),
    ],
)
def test_a_call_at_the_wrong_time_raises_and_spoils_nothing(builder, state, call, error):
    for step in (builder.begin_building, builder.end_building, builder.close)[:state]:
        step()
    with pytest.raises(error):
        eval(call, globals() | {"b": builder})
    assert state == CLOSED or builder.is_building == (state == BUILDING)


# ---- what only a GPU has ----

CLUSTERS = """
__device__ unsigned size() { unsigned n; asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(n)); return n; }
__global__ void free_form(int *out) { out[blockIdx.x] = size(); }
__global__ void __cluster_dims__(2) fixed(int *out) { out[blockIdx.x] = size(); }
"""


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["free_form", "fixed"])
def test_clusters_survive_capture_into_a_body_and_updates(device, builder, stream, name):
    if device.compute_capability < (9, 0):
        pytest.skip("needs clusters")
    function, out = compiled(CLUSTERS).get_kernel(name), upload(stream, np.zeros(8, np.int32))
    two, four, six = (
        LaunchConfig(grid=2 * n, block=1) if name == "fixed" else LaunchConfig(grid=n, cluster=2, block=1)
        for n in (1, 2, 3)
    )
    with builder.begin_building().if_then(builder.create_condition(1)).begin_building() as body:
        launch(body, two, function, out)
    (outer,) = builder.end_building().graph_definition.nodes()
    (captured,) = outer.then.nodes()
    graph = builder.complete()
    graph.launch(stream)
    assert download(stream, out, np.int32).tolist() == [2, 2] + [0] * 6
    graph[captured].update(config=four, kernel=function, args=(out,))
    graph.launch(stream)
    assert download(stream, out, np.int32).tolist() == [2] * 4 + [0] * 4
    explicit = type(outer.then)().launch(two, function, out)
    explicit.update(config=six)
    explicit.update(args=(out,))
    explicit.graph.instantiate().launch(stream)
    assert download(stream, out, np.int32).tolist() == [2] * 6 + [0] * 2
    with pytest.raises(NotImplementedError, match="cluster"):
        graph[captured].update(config=LaunchConfig(grid=1, cluster=4, block=1), kernel=function, args=(out,))


@pytest.mark.gpu
def test_pytorch_work_is_captured_in_a_body_and_a_dropped_tensor_is_kept(builder, stream):
    torch = pytest.importorskip("torch")
    total, left = torch.zeros(4, device="cuda"), cell(stream, 3)
    total.add_(1)
    temporary = torch.ones(4, device="cuda")
    address = temporary.data_ptr()
    torch.cuda.synchronize()
    condition = builder.begin_building().create_condition(1)
    with builder.while_loop(condition).begin_building() as body:
        with torch.cuda.stream(torch.cuda.ExternalStream(int(body.stream.handle))):
            total.add_(temporary)
        launch(body, LaunchConfig(grid=1, block=4), kernel("scale"), 2, temporary)
        launch(body, ONE_THREAD, kernel("count_down"), condition, left)
    del temporary
    assert torch.zeros(4, device="cuda").data_ptr() != address
    builder.end_building().complete().launch(stream)
    stream.sync()
    assert total.tolist() == [1 + 1 + 2 + 4] * 4
