import dataclasses
import pickle
import weakref

import numpy as np
import pytest
from support import download, upload

from cupola.bindings.checked import driver
from cupola.core import LEGACY_DEFAULT_STREAM, PER_THREAD_DEFAULT_STREAM, Host, LegacyPinnedMemoryResource
from cupola.core._memory import batches
from cupola.core.utils import CopyOptions, MemcpyOverlapMode, MemcpySrcAccessOrder, copy_batch

ARRAYS = [np.arange(size, dtype=np.int32) + size for size in (3, 0, 1000, 17)]


@pytest.fixture(params=["one call", "a driver with no batches"])
def either_driver(request, monkeypatch):
    if request.param != "one call":
        monkeypatch.setattr(batches, "_FIRST_WITH_BATCHES", 10**6)


def test_hosts_with_the_same_arguments_are_one_object():
    hosts = [Host(), Host(0), Host(numa_id=1), Host.numa_current()]
    assert [(host.numa_id, host.is_numa_current) for host in hosts] == [
        (None, False),
        (0, False),
        (1, False),
        (None, True),
    ]
    assert len(set(hosts)) == 4 and Host(np.int64(1)) is hosts[2] and Host(is_numa_current=True) is hosts[3]
    for host in hosts:
        assert pickle.loads(pickle.dumps(host)) is eval(repr(host)) is weakref.ref(host)()
    for bad in {"numa_id": -1}, {"numa_id": True}, {"numa_id": "0"}, {"numa_id": 0, "is_numa_current": True}:
        with pytest.raises(ValueError, match="numa_id"):
            Host(**bad)


def test_copy_options_take_strings_and_are_frozen():
    options = CopyOptions("any", overlap_mode="prefer_overlap_with_compute")
    assert options.src_access_order is MemcpySrcAccessOrder.ANY
    assert {options: 1}[
        CopyOptions(MemcpySrcAccessOrder.ANY, None, None, MemcpyOverlapMode.PREFER_OVERLAP_WITH_COMPUTE)
    ]
    with pytest.raises(dataclasses.FrozenInstanceError):
        options.overlap_mode = "default"
    with pytest.raises(ValueError, match=r"src_access_order must be one of 'stream', .* not 'soon'"):
        CopyOptions("soon")


@pytest.mark.parametrize("on_default", [False, True])
def test_a_batch_makes_each_copy(device, stream, either_driver, on_default):
    stream = PER_THREAD_DEFAULT_STREAM if on_default else stream
    sources = [upload(stream, array) for array in ARRAYS]
    hinted = CopyOptions("any", Host(), device, "prefer_overlap_with_compute")
    for options in None, hinted, [CopyOptions(), hinted, hinted, CopyOptions("during_api_call")]:
        targets = tuple(upload(stream, 0 * array) for array in ARRAYS)
        stream.sync()
        copy_batch(stream, sources, targets, options=options)
        for target, array in zip(targets, ARRAYS, strict=True):
            np.testing.assert_array_equal(download(stream, target, np.int32), array)


def test_each_copy_reaches_the_driver_with_its_own_options(device, stream, monkeypatch):
    buffers, calls = [upload(stream, array) for array in ARRAYS * 2], []
    monkeypatch.setattr(batches, "_FIRST_WITH_BATCHES", 0)
    monkeypatch.setattr(driver, "cuMemcpyBatchAsync", lambda *arguments: calls.append(arguments))
    plain, hinted = CopyOptions(), CopyOptions("any", Host(0), device, "prefer_overlap_with_compute")
    copy_batch(stream, buffers[:4], buffers[4:], options=[plain, plain, hinted, hinted])
    ((_, _, sizes, _, (first, second), starts, _, _),) = calls
    assert (sizes, starts) == ((12, 4000, 68), [0, 1])
    facts = [(a.srcAccessOrder, a.flags, a.srcLocHint.type, a.dstLocHint.type) for a in (first, second)]
    assert facts == [(1, 0, 0, 0), (3, 1, 3, 1)]


def test_a_source_that_is_read_during_the_call_may_be_changed_after_it(device, stream, either_driver):
    source, target = LegacyPinnedMemoryResource().allocate(1 << 22), device.allocate(1 << 22, stream=stream)
    array = np.from_dlpack(source)
    array[:] = 1
    target.copy_from(source, stream=stream, options=CopyOptions("during_api_call"))
    array[::-1][:4096] = 2
    assert (download(stream, target.copy_to(stream=stream, options=CopyOptions()), np.uint8) == 1).all()


def test_a_bad_batch_is_refused_before_anything_is_copied(device, stream):
    a, b, c = (upload(stream, np.full(8, value, np.uint8)) for value in (1, 2, 3))
    closed = device.allocate(8, stream=stream)
    closed.close()
    for sources, targets, options, error, message in (
        (a, b, None, TypeError, "for just one, use copy_to"),
        ([], [], None, ValueError, "srcs is empty"),
        ([a, a], [b], None, ValueError, "2 sources and 1 destinations"),
        ([a, a], [b, 3], None, TypeError, r"dsts\[1\] must be a Buffer"),
        ([a, a], [b, c[:4]], None, ValueError, "in copy 1, the source has 8 bytes and the destination 4"),
        ([a, a], [b, closed], None, RuntimeError, "closed"),
        ([a, b], [b, c], None, ValueError, "overlaps"),
        ([a[:4], c[:4]], [b[:4], b[3:7]], None, ValueError, "overlaps"),
        ([a, a], [b, c], [CopyOptions()], ValueError, "1 options for 2 buffers"),
        ([a, a], [b, c], {}, TypeError, "not dict"),
        (
            [a, a],
            [b, c],
            CopyOptions(dst_location_hint=0),
            TypeError,
            "dst_location_hint must be a Device or a Host",
        ),
    ):
        with pytest.raises(error, match=message):
            copy_batch(stream, sources, targets, options=options)
    with pytest.raises(TypeError, match="legacy default stream"):
        copy_batch(LEGACY_DEFAULT_STREAM, [a], [b])
    with pytest.raises(TypeError, match="legacy default stream"):
        a.copy_to(b, stream=LEGACY_DEFAULT_STREAM, options=CopyOptions())
    with pytest.raises(TypeError, match="host array"):
        b.copy_from(bytes(8), stream=stream, options=CopyOptions())
    assert download(stream, b, np.uint8).tolist() == [2] * 8
    copy_batch(stream, [a, a], [b, c])
    assert download(stream, c, np.uint8).tolist() == [1] * 8
