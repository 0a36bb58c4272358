import gc
import weakref
from collections.abc import Iterable

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, upload

from cupola.core import Buffer, DeviceMemoryResource, LegacyPinnedMemoryResource, launch
from cupola.core._launch import pointers

DATA = np.arange(64, dtype=np.uint8)
ADD = "__global__ void k(int *p) { p[1] += 40; }"


@pytest.fixture
def pool(device):
    with DeviceMemoryResource(device, {}) as pool:
        yield pool


@pytest.mark.parametrize(
    "part", [np.s_[:], np.s_[3:9], np.s_[-5:], np.s_[:-60], np.s_[60:99], np.s_[9:3], np.s_[np.int8(2) :: 1]]
)
def test_a_slice_has_the_bytes_that_numpy_would_give(stream, part):
    whole = upload(stream, DATA)
    np.testing.assert_array_equal(download(stream, whole[part], np.uint8), DATA[part])
    np.testing.assert_array_equal(
        download(stream, whole[2:][part].copy_to(stream=stream), np.uint8), DATA[2:][part]
    )


@pytest.mark.parametrize(
    ("part", "error"),
    [
        (3, TypeError),
        (np.s_[:, :], TypeError),
        (np.s_[:1.5], TypeError),
        (np.s_[::2], ValueError),
        (np.s_[::-1], ValueError),
    ],
)
def test_only_a_contiguous_slice_is_taken(stream, part, error):
    with pytest.raises(error):
        upload(stream, DATA)[part]


def test_slices_do_not_make_a_buffer_a_sequence(device, stream):
    buffer = device.allocate(8, stream=stream)
    assert buffer and buffer[:0] and not isinstance(buffer, Iterable)
    assert np.asarray(buffer).shape == () and np.asarray(buffer).item() is buffer
    for use in list, len, bytes, (lambda b: 0 in b):
        with pytest.raises(TypeError):
            use(buffer)


def test_buffers_are_equal_when_they_cover_the_same_bytes(device, stream):
    buffer = device.allocate(8, stream=stream)
    assert len({buffer, buffer[:], buffer[:4], buffer[0:4], buffer[4:]}) == 3


def test_a_slice_reports_the_facts_of_the_whole(device, stream):
    pinned, array = LegacyPinnedMemoryResource().allocate(8), np.zeros(8, np.uint8)
    for whole in (
        device.allocate(8, stream=stream),
        pinned,
        Buffer.from_handle(array.ctypes.data, 8, owner=array),
    ):
        for part in whole[2:][2:], whole[8:]:
            assert part.owner is whole and part.__dlpack_device__() == whole.__dlpack_device__()
            for name in (
                "memory_resource",
                "device_id",
                "is_host_accessible",
                "is_device_accessible",
                "is_mapped",
            ):
                assert getattr(part, name) == getattr(whole, name)


def test_a_kernel_gets_a_slice_on_the_fast_path_and_its_alignment_is_checked(stream, monkeypatch):
    whole, kernel = upload(stream, np.arange(4, dtype=np.int32)), compiled(ADD).get_kernel("k")
    with pytest.raises(ValueError, match="not a multiple of 4"):
        launch(stream, ONE_THREAD, kernel, whole[1:])
    with pytest.raises(ValueError, match="cannot start at"):
        whole[1:5].fill(np.int32(1), stream=stream)
    monkeypatch.delattr(pointers, "_buffer")
    launch(stream, ONE_THREAD, kernel, whole[8:])
    whole[:4].fill(np.int32(7), stream=stream)
    assert download(stream, whole, np.int32).tolist() == [7, 1, 2, 43]


def test_a_copy_between_overlapping_slices_is_refused(stream):
    whole = upload(stream, DATA)
    with pytest.raises(ValueError, match="overlap"):
        whole[:32].copy_to(whole[31:63], stream=stream)
    whole[:32].copy_to(whole[32:], stream=stream)
    np.testing.assert_array_equal(download(stream, whole, np.uint8), np.tile(DATA[:32], 2))


def test_the_memory_is_freed_once_with_the_last_of_the_whole_and_its_slices(pool, stream):
    whole = pool.allocate(1024, stream=stream)
    whole[:8].close()
    part = whole[8:]
    whole.close()
    with pytest.raises(RuntimeError, match="closed"):
        whole[:8]
    smaller = part[:4]
    del part
    smaller.fill(5, stream=stream)
    assert download(stream, smaller, np.uint8).tolist() == [5] * 4
    assert pool.attributes.used_mem_current == 1024
    smaller.close()
    stream.sync()
    assert pool.attributes.used_mem_current == 0


def test_a_slice_of_a_slice_does_not_keep_the_one_between(device, stream):
    first = device.allocate(8, stream=stream)[1:]
    between, second = weakref.ref(first), first[1:]
    del first
    gc.collect()
    assert between() is None and second.size == 6


def test_an_exported_slice_is_ordered_after_the_stream_of_the_whole(device, stream):
    whole = LegacyPinnedMemoryResource().allocate(1 << 20, stream=stream)
    source = device.allocate(1 << 20, stream=stream)
    for value in range(20):
        source.fill(value, stream=stream)
        source.copy_to(whole, stream=stream)
    part = whole[-3:]
    whole.close()
    assert np.from_dlpack(part).tolist() == [19] * 3


@pytest.mark.gpu
def test_the_free_waits_for_a_stream_that_a_slice_was_closed_on(device, pool, stream):
    wait = compiled(
        "__global__ void k(volatile int *go) { for (int i = 0; i < 20000 && !*go; i++) __nanosleep(100000); }"
    )
    kernel, go, other = wait.get_kernel("k"), LegacyPinnedMemoryResource().allocate(4), device.create_stream()
    flag, part = np.from_dlpack(go), pool.allocate(64, stream=stream)[8:]
    flag[:] = 0
    launch(other, ONE_THREAD, kernel, go)
    part.close(other)
    freed = stream.record()
    other.record()
    was_early = freed.is_done
    flag[0] = 1
    freed.sync()
    assert not was_early
