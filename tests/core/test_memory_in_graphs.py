"""What memory's methods do while a stream is being captured."""

import contextlib

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, upload

from cupola.bindings.checked import driver
from cupola.core import (
    CUDAError,
    DeviceMemoryResource,
    GraphMemoryResource,
    LegacyPinnedMemoryResource,
    ManagedBuffer,
    VirtualMemoryResource,
    launch,
)
from cupola.core.utils import CopyOptions, StridedMemoryView, copy_batch


@contextlib.contextmanager
def captured_and_run(stream):
    """In the strictest mode, where a call that the driver dislikes spoils the capture."""
    driver.cuStreamBeginCapture(stream.handle, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
    try:
        yield
    finally:
        graph = driver.cuStreamEndCapture(stream.handle)
    executable = driver.cuGraphInstantiate(graph, 0)
    driver.cuGraphLaunch(executable, stream.handle)
    stream.sync()
    driver.cuGraphExecDestroy(executable)
    driver.cuGraphDestroy(graph)


def test_what_a_graph_cannot_hold_is_refused_and_the_capture_goes_on(device, stream):
    array = np.arange(8, dtype=np.uint8)
    source, target = upload(stream, array), upload(stream, 0 * array)
    virtual = VirtualMemoryResource(device).allocate(1, stream=stream)
    managed = ManagedBuffer.from_handle(driver.cuMemAllocManaged(8, 1), 8)
    with captured_and_run(stream):
        for call, error in (
            (lambda: source.copy_to(array, stream=stream), RuntimeError),
            (lambda: source.copy_from(array, stream=stream), RuntimeError),
            (lambda: source.copy_to(target, stream=stream, options=CopyOptions()), TypeError),
            (lambda: copy_batch(stream, [source], [target]), TypeError),
            (lambda: managed.prefetch(device, stream=stream), CUDAError),
            (virtual.close, RuntimeError),
        ):
            with pytest.raises(error, match="capture"):
                call()
        source[:4].copy_to(target[4:], stream=stream)
    assert download(stream, target, np.uint8).tolist() == [0, 0, 0, 0, 0, 1, 2, 3]
    assert not virtual.is_closed
    driver.cuMemFree(managed.handle)


def test_looking_after_pools_and_exporting_spoil_no_capture(device, stream):
    pinned = LegacyPinnedMemoryResource().allocate(4, stream=stream)
    with captured_and_run(stream):
        pool = DeviceMemoryResource(device)
        pool.trim()
        pool.attributes.used_mem_high = 0
        assert "release_threshold=" in repr(pool.attributes) and not pool.peer_accessible_by
        array = np.from_dlpack(pinned)
        pinned.fill(3, stream=stream)
    assert array.tolist() == [3] * 4


def test_a_graph_keeps_the_whole_of_a_slice_that_it_copies(device, stream):
    with DeviceMemoryResource(device, {}) as pool:
        source, target = pool.allocate(1024, stream=stream), LegacyPinnedMemoryResource().allocate(4)
        stream.sync()
        builder = device.create_graph_builder().begin_building()
        source[8:].fill(6, stream=builder)
        source[-4:].copy_to(target, stream=builder)
        graph = builder.end_building().complete()
        source.close()
        graph.launch(stream)
        stream.sync()
        assert np.from_dlpack(target).tolist() == [6] * 4 and pool.attributes.used_mem_current == 1024


@pytest.mark.parametrize("details", [{"dtype": "i4"}, {"itemsize": 4}])
def test_graph_memory_that_a_kernel_got_through_a_view_is_freed_by_each_launch(device, stream, details):
    seven = compiled("__global__ void seven(int *x) { *x = 7; }").get_kernel("seven")
    result = upload(stream, np.zeros(1, np.int32))
    with device.create_graph_builder().begin_building() as builder:
        with GraphMemoryResource(device).allocate(4, stream=builder) as scratch:
            launch(builder, ONE_THREAD, seven, StridedMemoryView.from_buffer(scratch, (1,), **details))
            scratch.copy_to(result, stream=builder)
        graph = builder.end_building().complete()
    graph.launch(stream)
    graph.launch(stream)
    assert download(stream, result, np.int32).tolist() == [7]
