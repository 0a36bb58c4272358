import gc
import re
import threading
import weakref

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, upload

from cupola.bindings.checked import driver
from cupola.core import (
    PER_THREAD_DEFAULT_STREAM,
    Buffer,
    CUDAOutOfMemoryError,
    CUDAWarning,
    DeviceMemoryResource,
    LegacyPinnedMemoryResource,
    MemoryResource,
    PinnedMemoryResource,
    VirtualMemoryResource,
    launch,
)
from cupola.core._memory.synchronous import SynchronousMemoryResource

RESOURCES = {
    "default": lambda: DeviceMemoryResource(0),
    "own pool": lambda: DeviceMemoryResource(0, {}),
    "synchronous": lambda: SynchronousMemoryResource(0),
    "pinned pool": PinnedMemoryResource,
    "pinned legacy": LegacyPinnedMemoryResource,
}


@pytest.fixture
def pool(device):
    with DeviceMemoryResource(device, {}) as pool:
        yield pool


class Recording(MemoryResource):
    is_device_accessible, is_host_accessible, device_id = True, False, 0

    def __init__(self):
        self.freed = []

    def allocate(self, size, *, stream):
        return Buffer.from_handle(driver.cuMemAlloc(size), size, self, stream=stream)

    def deallocate(self, ptr, size, *, stream):
        stream.sync()
        self.freed.append((size, int(stream.handle)))
        driver.cuMemFree(ptr)


@pytest.mark.parametrize("name", RESOURCES)
def test_every_resource_gives_memory_that_kernels_and_copies_can_use(stream, name):
    resource, on_host = RESOURCES[name](), "pinned" in name
    with resource.allocate(8, stream=stream) as buffer:
        assert (buffer.size, buffer.memory_resource, buffer.is_device_accessible) == (8, resource, True)
        assert (buffer.is_host_accessible, buffer.device_id) == (on_host, -1 if on_host else 0)
        buffer.copy_from(np.array([1, 2], np.int32), stream=stream)
        launch(
            stream, ONE_THREAD, compiled("__global__ void k(int *p) { p[1] += 40; }").get_kernel("k"), buffer
        )
        assert download(stream, buffer.copy_to(stream=stream), np.int32).tolist() == [1, 42]
        if on_host:
            assert np.from_dlpack(buffer).view(np.int32).tolist() == [1, 42]
    assert (buffer.is_closed, buffer.handle, buffer.size) == (True, 0, 0)
    assert resource.allocate(0, stream=stream).copy_to(np.zeros(0), stream=stream).size == 0


@pytest.mark.parametrize(
    "array",
    [
        np.arange(12.0).reshape(3, 4),
        np.arange(12.0).reshape(3, 4).T,
        np.arange(12)[::-2],
        np.array(3.5),
        np.arange(3).astype("datetime64[s]"),
        np.array([(1, 2.0)], "i1,f8"),
    ],
)
def test_an_array_comes_back_as_it_went(stream, array):
    back = upload(stream, array).copy_to(np.empty(array.shape, array.dtype), stream=stream)
    np.testing.assert_array_equal(back, array)


@pytest.mark.parametrize(
    ("destination", "error", "message"),
    [
        (np.zeros(3), ValueError, "the source has 16 bytes and the destination 24"),
        (np.zeros(4)[::2], ValueError, "not C-contiguous"),
        (np.frombuffer(bytes(16)), ValueError, "read-only"),
        (np.array([None, None]), TypeError, "Python objects"),
        ([0.0, 0.0], TypeError, "not list"),
    ],
)
def test_a_bad_destination_is_refused(stream, destination, error, message):
    with pytest.raises(error, match=message):
        upload(stream, np.zeros(2)).copy_to(destination, stream=stream)


def test_a_fill_repeats_its_pattern(stream):
    buffer = upload(stream, np.zeros(8, np.uint8))
    for value, expected in (
        (7, b"\7" * 8),
        (b"ab", b"abababab"),
        (np.float32(1.5), np.full(2, 1.5, "f4").tobytes()),
    ):
        buffer.fill(value, stream=stream)
        assert buffer.copy_to(bytearray(8), stream=stream) == expected
    for value, error in (256, OverflowError), (1.5, TypeError), (np.float64(1), ValueError):
        with pytest.raises(error):
            buffer.fill(value, stream=stream)


def test_a_bad_allocation_is_refused_and_the_device_goes_on(device, stream):
    for size, error in (-1, OverflowError), (1.5, TypeError), (1 << 45, CUDAOutOfMemoryError):
        with pytest.raises(error):
            device.allocate(size, stream=stream)
    with pytest.raises(TypeError, match="'stream'"):
        device.allocate(8)
    assert device.allocate(np.int64(8), stream=device.default_stream).size == 8


@pytest.mark.parametrize("name", [*RESOURCES, "virtual"])
def test_running_out_says_what_was_asked_for_and_what_is_free(device, stream, name):
    if "pinned" in name and "CPU" not in device.name:
        pytest.skip("a real driver may first pin all the memory that the host has")
    resource = RESOURCES.get(name, lambda: VirtualMemoryResource(0))()
    with pytest.raises(
        CUDAOutOfMemoryError, match=r"asked for 4,398,046,511,104 bytes \(4\.00 TiB\)"
    ) as caught:
        resource.allocate(1 << 42, stream=stream)
    place, total = re.search(
        r"; (.*?) has [\d,.]+ .iB free of ([\d,.]+) GiB$", str(caught.value).rpartition(")")[2]
    ).groups()
    if "pinned" in name:
        assert place == "the host"
    else:
        assert (place, total) == ("device 0", f"{driver.cuDeviceTotalMem(0) / 2**30:.2f}")


def test_running_out_of_a_pool_names_its_limit(device, stream):
    pool = DeviceMemoryResource(device, {"max_size": 32 << 20})
    message = r"max_size of 32\.00 MiB, with 20\.00 MiB in use; device 0 has"
    with pool, pool.allocate(20 << 20, stream=stream), pytest.raises(MemoryError, match=message):
        pool.allocate(20 << 20, stream=stream)


def test_memory_is_freed_on_close_on_drop_and_from_another_thread(pool, stream):
    buffers = [pool.allocate(1024, stream=stream) for _ in range(3)]
    assert pool.attributes.used_mem_current == 3072
    buffers[0].close()
    buffers[0].close()
    del buffers[1]
    thread = threading.Thread(target=buffers.clear)
    thread.start()
    thread.join()
    stream.sync()
    assert pool.attributes.used_mem_current == 0


def test_a_buffer_outlives_its_closed_stream_and_pool(device, stream):
    with DeviceMemoryResource(device, {}) as pool, device.create_stream() as first:
        buffer = pool.allocate(4, stream=first)
        buffer.fill(1, stream=first)
        first.sync()
    assert download(stream, buffer, np.uint8).tolist() == [1] * 4
    buffer.close()
    with pytest.raises(RuntimeError, match="closed"):
        pool.allocate(4, stream=stream)


def test_a_view_or_a_wrapper_puts_the_release_of_its_owner_off(device, pool):
    inner = device.create_stream()
    wrapper = device.create_stream(inner)
    whole = pool.allocate(1024, stream=wrapper)
    view = Buffer.from_handle(whole.handle, 4, owner=whole)
    inner.close()
    whole.close()
    view.fill(3, stream=wrapper)
    assert download(wrapper, view, np.uint8).tolist() == [3] * 4
    view.close()
    wrapper.sync()
    assert pool.attributes.used_mem_current == 0


def test_an_export_puts_the_release_off(pool, stream):
    buffer = pool.allocate(1024, stream=stream)
    capsule = buffer.__dlpack__(stream=-1)
    buffer.close()
    assert pool.attributes.used_mem_current == 1024
    del capsule
    stream.sync()
    assert pool.attributes.used_mem_current == 0


def test_a_users_resource_is_asked_to_free_on_the_right_stream(device, stream):
    resource, other, before = Recording(), device.create_stream(), device.memory_resource
    device.memory_resource = resource
    try:
        first, second = device.allocate(1, stream=other), device.allocate(2, stream=other)
    finally:
        device.memory_resource = before
    address = int(other.handle)
    other.close()
    first.close()
    second.close(stream)
    assert resource.freed == [(1, address), (2, int(stream.handle))]


def test_a_failed_release_raises_from_close_and_warns_from_a_finalizer(stream):
    resource = Recording()
    resource.deallocate = lambda *args, **keywords: 1 / 0
    with pytest.raises(ZeroDivisionError):
        Buffer.from_handle(8, 8, resource).close()
    with pytest.warns(CUDAWarning, match="Buffer could not be released: division by zero"):
        Buffer.from_handle(8, 8, resource)


def test_a_cycle_through_a_resource_is_collected(stream):
    resource = Recording()
    resource.cached, freed = resource.allocate(4, stream=stream), resource.freed
    del resource
    gc.collect()
    assert len(freed) == 1


def test_a_wrapped_address_keeps_its_owner_and_finds_its_place(stream):
    owner = np.zeros(4)
    alive, buffer = weakref.ref(owner), Buffer.from_handle(owner.ctypes.data, 32, owner=owner)
    del owner
    assert (buffer.is_host_accessible, buffer.is_device_accessible, buffer.owner is alive()) == (
        True,
        False,
        True,
    )
    with pytest.raises(ValueError, match="pageable"):
        launch(stream, ONE_THREAD, compiled("__global__ void k(int *p) {}").get_kernel("k"), buffer)
    buffer.close()
    assert alive() is None


def test_any_librarys_handle_serves_as_an_address():
    class Pointer:
        def __int__(self):
            return 256

    assert Buffer.from_handle(Pointer(), np.int64(8)).handle == 256
    for address, size, error in (256.0, 8, TypeError), (256, 8.0, TypeError), (256, -1, OverflowError):
        with pytest.raises(error):
            Buffer.from_handle(address, size)


def test_another_thread_frees_after_the_per_thread_stream_that_allocated(stream):
    resource = Recording()
    buffers = [resource.allocate(size, stream=PER_THREAD_DEFAULT_STREAM) for size in (1, 2)]
    thread = threading.Thread(target=lambda: buffers.pop().close())
    thread.start()
    thread.join()
    buffers.pop()
    assert resource.freed == [(2, driver.CU_STREAM_LEGACY), (1, driver.CU_STREAM_PER_THREAD)]
