"""What any driver does with captures and graphs, beyond what the tests of core.graph show."""

import ctypes
import threading

import numpy as np
import pytest
from graph_support import cell, eventually, kernel, queue, read

from cupola.bindings import driver as raw
from cupola.bindings.checked import driver

GLOBAL, THREAD_LOCAL, RELAXED = range(3)
UNSUPPORTED = "STREAM_CAPTURE_UNSUPPORTED"


def name(result):
    return result[0].name.removeprefix("CUDA_").removeprefix("ERROR_")


def elsewhere(function):
    results, context = [], driver.cuCtxGetCurrent()
    thread = threading.Thread(target=lambda: (driver.cuCtxSetCurrent(context), results.append(function())))
    thread.start()
    thread.join()
    return results[0]


@pytest.mark.parametrize(
    ("mode", "call", "status", "survives"),
    [
        (RELAXED, "cuStreamQuery(captured)", UNSUPPORTED, False),
        (RELAXED, "cuStreamGetPriority(captured)", "SUCCESS", True),
        (RELAXED, "cuCtxSynchronize()", UNSUPPORTED, False),
        (RELAXED, "cuStreamBeginCapture(captured, 2)", "ILLEGAL_STATE", True),
        (RELAXED, "cuMemFreeAsync(memory, captured)", "INVALID_VALUE", True),
        (RELAXED, "cuStreamWaitEvent(captured, recorded, 0)", "STREAM_CAPTURE_ISOLATION", False),
        (RELAXED, "cuStreamWaitEvent(captured, recorded, 1)", "SUCCESS", True),
        (RELAXED, "cuEventRecord(recorded, captured) and cuEventQuery(recorded)", "CAPTURED_EVENT", False),
        (RELAXED, "cuStreamSynchronize(other)", "SUCCESS", True),
        (THREAD_LOCAL, "cuStreamSynchronize(other)", UNSUPPORTED, False),
        (THREAD_LOCAL, "elsewhere(lambda: cuStreamSynchronize(other))", "SUCCESS", True),
        (GLOBAL, "elsewhere(lambda: cuStreamSynchronize(other))", UNSUPPORTED, False),
        (GLOBAL, "cuMemAlloc(8)", UNSUPPORTED, False),
        (GLOBAL, "cuEventQuery(recorded)", UNSUPPORTED, False),
        (GLOBAL, "cuMemsetD8Async(memory, 0, 4, other)", "SUCCESS", True),
    ],
)
def test_a_call_during_a_capture_is_allowed_or_spoils_it(device, stream, mode, call, status, survives):
    other = device.create_stream()
    objects = {"captured": stream, "other": other, "recorded": other.record(), "memory": cell(other)}
    names = {key: value.handle for key, value in objects.items()}
    names |= {word: getattr(raw, word) for word in dir(raw) if f"{word}(" in call} | {"elsewhere": elsewhere}
    driver.cuStreamBeginCapture(stream.handle, mode)
    try:
        found = name(eval(call, names))
    finally:
        ended = raw.cuStreamEndCapture(stream.handle)
    assert (found, name(ended)) == (status, "SUCCESS" if survives else "STREAM_CAPTURE_INVALIDATED")
    assert not survives or not raw.cuGraphDestroy(ended[1])[0]


def test_the_legacy_stream_spoils_the_capture_of_a_blocking_one(device):
    blocking, x = device.create_stream(options={"nonblocking": False}), cell(device.default_stream)
    driver.cuStreamBeginCapture(blocking.handle, RELAXED)
    statuses = raw.cuMemsetD8Async(x.handle, 0, 4, 1), raw.cuStreamEndCapture(blocking.handle)
    assert list(map(name, statuses)) == ["STREAM_CAPTURE_IMPLICIT", "STREAM_CAPTURE_INVALIDATED"]


def test_a_clone_changes_apart_from_its_original_through_the_functions_of_each_kind(stream):
    x, fill = cell(stream), driver.CUDA_MEMSET_NODE_PARAMS()
    fill.dst, fill.value, fill.elementSize, fill.width, fill.height = x.handle, 1, 4, 1, 1
    graph = driver.cuGraphCreate(0)
    first = driver.cuGraphAddMemsetNode(graph, None, 0, fill, driver.cuCtxGetCurrent())
    driver.cuStreamBeginCaptureToGraph(stream.handle, graph, [first], None, 1, RELAXED)
    queue(stream, "digit", x, 2)
    assert driver.cuStreamEndCapture(stream.handle) == graph
    assert driver.cuGraphGetRootNodes(graph, 1) == ([first], 1)
    clone, fill.value = driver.cuGraphClone(graph), 7
    driver.cuGraphMemsetNodeSetParams(driver.cuGraphNodeFindInClone(first, clone), fill)
    executables, found = [driver.cuGraphInstantiate(each, 0) for each in (graph, clone, graph)], []
    (call,) = driver.cuGraphNodeGetDependentNodes_v2(first, 1)[0]
    params = driver.cuGraphKernelNodeGetParams(call)
    params.func, params.kern = 0, kernel("add").handle
    params.kernelParams = (x.handle, 30), (ctypes.c_void_p, ctypes.c_int)
    driver.cuGraphExecKernelNodeSetParams(executables[2], call, params)
    for each in graph, clone:
        driver.cuGraphDestroy(each)
    for executable in executables:
        driver.cuGraphLaunch(executable, stream.handle)
        found.append(read(stream, x))
        driver.cuGraphExecDestroy(executable)
    assert found == [12, 72, 31]


def test_a_captured_copy_of_rows_is_made_at_the_launch(stream):
    source, target = np.arange(8, dtype=np.uint8), cell(stream)
    rows = driver.CUDA_MEMCPY2D()
    rows.srcMemoryType, rows.srcHost, rows.srcPitch = 1, source.ctypes.data, 4
    rows.dstMemoryType, rows.dstDevice, rows.dstPitch = 2, target.handle, 2
    rows.WidthInBytes = rows.Height = 2
    builder = stream.create_graph_builder().begin_building()
    driver.cuMemcpy2DAsync(rows, stream.handle)
    graph = builder.end_building().complete()
    source += 1
    graph.launch(stream)
    assert read(stream, target) == int.from_bytes(bytes([1, 2, 5, 6]), "little")
    with pytest.raises(NotImplementedError, match="several rows"):
        builder.graph_definition.nodes().pop().update(size=1)


def test_a_user_object_is_destroyed_with_the_last_graph_that_has_it(device):
    graph, destroyed = driver.cuGraphCreate(0), []
    driver.cuGraphRetainUserObject(graph, driver.cuUserObjectCreate(5, destroyed.append, 1, 1), 1, 1)
    executable = driver.cuGraphInstantiate(graph, 0)
    driver.cuGraphDestroy(graph)
    assert not destroyed
    driver.cuGraphExecDestroy(executable)
    assert eventually(lambda: destroyed == [5])


@pytest.mark.cpu_device
def test_setting_a_condition_that_is_none_is_a_fault(stream):
    with pytest.raises(Exception, match="not the handle of a condition"):
        queue(stream, "choose", 1, cell(stream))
