import threading

import numpy as np
import pytest
from support import ONE_THREAD, compiled

from cupola.bindings.checked import driver
from cupola.core import (
    Buffer,
    CUDAError,
    Host,
    ManagedBuffer,
    ManagedMemoryResource,
    ManagedMemoryResourceOptions,
    MemoryResource,
    launch,
)
from cupola.core._memory import batches, managed
from cupola.core.utils import discard_batch, discard_prefetch_batch, prefetch_batch

SIZE = 1 << 17  # two of the largest pages that a host has


class Plain(MemoryResource):
    """Managed memory from outside a pool, which some drivers need for advice. It does not say `is_managed`."""

    is_device_accessible, is_host_accessible, device_id = True, True, -1

    def allocate(self, size, *, stream):
        return ManagedBuffer.from_handle(driver.cuMemAllocManaged(size, 1), size, self, stream=stream)

    def deallocate(self, ptr, size, *, stream):
        stream.sync()
        driver.cuMemFree(ptr)


@pytest.fixture
def buffer(stream):
    with Plain().allocate(SIZE, stream=stream) as buffer:
        yield buffer


@pytest.fixture
def cuda_13(device):
    if driver.cuDriverGetVersion() < 13000:
        pytest.skip("needs a CUDA 13 driver")


@pytest.mark.parametrize("options", [None, {}])
def test_the_host_and_a_kernel_share_a_managed_buffer(cuda_13, stream, options):
    with ManagedMemoryResource(options) as pool, pool.allocate(8, stream=stream) as buffer:
        assert isinstance(buffer, ManagedBuffer) and buffer.is_managed and buffer.is_host_accessible
        array = np.from_dlpack(buffer).view(np.int32)
        array[:] = 1, 2
        launch(
            stream, ONE_THREAD, compiled("__global__ void k(int *p) { p[1] += 40; }").get_kernel("k"), buffer
        )
        stream.sync()
        assert array.tolist() == [1, 42]
    assert pool.is_closed == pool.is_handle_owned == (options is not None)


def test_a_device_can_allocate_managed_buffers(cuda_13, device, stream, monkeypatch):
    monkeypatch.setattr(device, "memory_resource", ManagedMemoryResource())
    assert isinstance(device.allocate(8, stream=stream).copy_to(stream=stream), ManagedBuffer)


@pytest.mark.parametrize(
    ("options", "preference", "device_id"),
    [
        ((), None, -1),
        ((0,), ("device", 0), 0),
        ((-1,), ("host", None), -1),
        ((0, "device"), ("device", 0), 0),
        ((None, "host"), ("host", None), -1),
        ((0, "host_numa"), ("host_numa", 0), -1),
    ],
)
def test_a_pool_has_the_preference_that_it_was_given(cuda_13, options, preference, device_id):
    with ManagedMemoryResource(ManagedMemoryResourceOptions(*options)) as pool:
        assert (pool.preferred_location, pool.device_id) == (preference, device_id)


@pytest.mark.parametrize(
    "options", [(-2,), (99,), (None, "device"), (0, "host"), (-1, "host_numa"), (0, "gpu")]
)
def test_an_impossible_preference_is_refused(device, options):
    with pytest.raises(ValueError):
        ManagedMemoryResource(ManagedMemoryResourceOptions(*options))


def test_an_old_driver_is_named_and_can_still_prefetch(device, stream, buffer, monkeypatch):
    monkeypatch.setattr(managed, "_FIRST_WITH_MANAGED_POOLS", 10**6)
    monkeypatch.setattr(batches, "_FIRST_WITH_BATCHES", 10**6)
    with pytest.raises(RuntimeError, match=r"CUDA 13\.0 or newer.*cuMemAllocManaged"):
        ManagedMemoryResource()
    with pytest.raises(NotImplementedError, match=r"CUDA 13\.0"):
        buffer.discard(stream=stream)
    prefetch_batch(stream, [buffer[: SIZE // 2], buffer[SIZE // 2 :]], device)
    assert buffer.last_prefetch_location is device


def test_advice_reads_back(device, buffer):
    assert (buffer.read_mostly, buffer.preferred_location, buffer.last_prefetch_location) == (
        False,
        None,
        None,
    )
    for value in True, False:
        buffer.read_mostly = value
        assert buffer.read_mostly is value
    for location in device, Host(), None:
        buffer.preferred_location = location
        assert buffer.preferred_location is location
    buffer.preferred_location = Host(0)
    assert buffer.preferred_location in (Host(0), None)  # a driver may ignore advice about NUMA nodes


def test_advice_on_a_slice_is_for_its_pages_alone(device, buffer):
    first, second = buffer[: SIZE // 2], buffer[SIZE // 2 :]
    first.preferred_location = device
    assert [each.preferred_location for each in (first, second, buffer, buffer[:0])] == [
        device,
        None,
        None,
        None,
    ]


def test_advice_needs_no_current_device(buffer):
    thread = threading.Thread(target=setattr, args=(buffer, "read_mostly", True))
    thread.start()
    thread.join()
    assert buffer.read_mostly


def test_accessed_by_is_a_live_set(device, buffer):
    view = buffer.accessed_by
    buffer.accessed_by.add(device)
    buffer.accessed_by |= {Host()}
    assert view == {device, Host()} and 0 not in view and view - {device} == {Host()}
    view.discard(device)
    view.discard("nothing")
    for bad, error in (0, TypeError), (Host(0), ValueError):
        with pytest.raises(error):
            buffer.accessed_by = [device, bad]
    assert list(view) == [Host()]
    buffer.accessed_by = []
    assert not view


def test_a_prefetch_keeps_the_contents_and_is_remembered(device, stream, buffer):
    halves = [buffer[: SIZE // 2], buffer[:0], buffer[SIZE // 2 :]]
    buffer.fill(7, stream=stream)
    for location in device, Host(), Host(0):
        buffer.prefetch(location, stream=stream)
        stream.sync()
        assert buffer.last_prefetch_location is location
    for on, locations in (
        (stream, [device, device, Host()]),
        (device.default_stream, [Host(), Host(), device]),
    ):
        prefetch_batch(on, halves, locations)
        on.sync()
        assert [half.last_prefetch_location for half in halves[::2]] == locations[::2]
    assert (np.from_dlpack(buffer) == 7).all()


def test_discarded_memory_can_be_written_again(cuda_13, device, stream):
    first, second = buffers = [ManagedMemoryResource().allocate(SIZE, stream=stream) for _ in range(2)]
    for value, discard in enumerate(
        (
            lambda: first.discard(stream=stream),
            lambda: discard_batch(stream, buffers),
            lambda: first.discard_prefetch(device, stream=stream),
            lambda: discard_prefetch_batch(stream, buffers, [device, Host()]),
        )
    ):
        discard()
        first.fill(value, stream=stream)
        assert (np.from_dlpack(first) == value).all()
    assert [first.last_prefetch_location, second.last_prefetch_location] == [device, Host()]
    with pytest.raises(CUDAError, match="legacy default stream"):
        first.discard(stream=device.default_stream)


def test_bad_arguments_to_a_move_are_refused(device, stream, buffer):
    plain = device.allocate(8, stream=stream)
    for call, error, message in (
        (lambda: buffer.prefetch(0, stream=stream), TypeError, "a Device or a Host"),
        (lambda: buffer.prefetch(None, stream=stream), ValueError, "a Device or a Host"),
        (lambda: prefetch_batch(stream, buffer, device), TypeError, r"ManagedBuffer\.prefetch"),
        (lambda: prefetch_batch(stream, [buffer], [device, device]), ValueError, "2 locations for 1"),
        (lambda: prefetch_batch(stream, [buffer, plain], device), ValueError, "not managed"),
        (lambda: discard_batch(stream, [plain]), ValueError, "not managed"),
        (lambda: ManagedBuffer.from_handle(plain.handle, 8).read_mostly, ValueError, "not managed"),
    ):
        with pytest.raises(error, match=message):
            call()
    assert buffer.last_prefetch_location is None and Buffer.from_handle(buffer.handle, 8).is_managed
    buffer.close()
    with pytest.raises(RuntimeError, match="closed"):
        buffer.read_mostly = True


def test_a_subclass_of_host_has_instances_of_its_own():
    class Mine(Host):
        pass

    assert [type(cls(n)) for cls, n in [(Mine, 77), (Host, 77), (Host, 78), (Mine, 78)]] == [
        Mine,
        Host,
        Host,
        Mine,
    ]
