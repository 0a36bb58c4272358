import ctypes
import gc
import itertools
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, upload

from cupola.core import LaunchConfig, LegacyPinnedMemoryResource, Stream, launch
from cupola.core.utils import StridedMemoryView, args_viewable_as_strided_memory

view_of = StridedMemoryView.from_any_interface
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
ADD_ONE = "__global__ void add_one(float *x, long stride) { x[threadIdx.x * stride] += 1; }"


class Interface:
    def __init__(self, buffer, **changes):
        self.buffer = buffer
        described = {"version": 3, "shape": (2, 3), "typestr": "<f4", "data": (buffer.handle, False)}
        self.__cuda_array_interface__ = described | changes


@pytest.mark.parametrize(
    "array", [CUBE, CUBE.T, CUBE[:, ::-1, 1], CUBE.reshape(1, 2, 1, 3, 2, 2), np.array(5)]
)
@pytest.mark.parametrize(
    "make", [view_of, StridedMemoryView.from_dlpack, StridedMemoryView.from_array_interface]
)
def test_a_host_array_goes_through_a_view_and_back_with_no_copy(array, make):
    view = make(array)
    assert (view.ptr, view.shape, view.size, view.dtype) == (
        array.ctypes.data,
        array.shape,
        array.size,
        array.dtype,
    )
    assert (view.device_id, view.is_device_accessible, view.exporting_obj is array) == (-1, False, True)
    back = np.from_dlpack(view)
    assert np.array_equal(back, array) and np.shares_memory(back, array)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_small_floats_survive_dlpack(dtype):
    class OnlyDLPack:
        __dlpack__ = (first := view_of(np.zeros(4, dtype))).__dlpack__
        __dlpack_device__ = first.__dlpack_device__

    assert view_of(OnlyDLPack()).dtype == dtype


@pytest.mark.parametrize("dtype", ["i4,f8", ">i4", "M8[s]"])
def test_a_dtype_that_dlpack_lacks_is_viewed_but_not_exported(dtype):
    view = view_of(np.zeros(3, dtype))
    assert view.dtype == np.dtype(dtype)
    with pytest.raises(BufferError, match="no name"):
        view.__dlpack__()


def test_read_only_memory_stays_so(stream):
    view = view_of(np.frombuffer(bytes(8), np.int32))
    assert view.readonly and not np.from_dlpack(view).flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        view.copy_from(view_of(np.ones(2, np.int32)), stream)


def test_an_export_keeps_the_array_until_it_is_gone():
    array = np.arange(4)
    alive, back = weakref.ref(array), np.from_dlpack(view_of(array))
    del array
    gc.collect()
    assert alive() is not None
    del back
    assert alive() is None


def test_a_view_keeps_a_buffers_memory_past_its_close(device, stream):
    buffer = upload(stream, CUBE)
    view, used = (
        StridedMemoryView.from_buffer(buffer, CUBE.shape, dtype="f4"),
        device.memory_resource.attributes,
    )
    before, result = used.used_mem_current, np.zeros_like(CUBE)
    buffer.close()
    view.copy_to(view_of(result), stream)
    assert np.array_equal(result, CUBE) and used.used_mem_current == before
    del view
    stream.sync()
    assert used.used_mem_current < before
    with pytest.raises(RuntimeError, match="closed"):
        StridedMemoryView.from_buffer(buffer, (0,), dtype="f4")


@pytest.mark.parametrize(
    ("shape", "strides", "details"),
    [
        ((25,), None, {"dtype": "f4"}),
        ((2, 2), (-2, 1), {"dtype": "f4"}),
        ((2,), (24,), {"itemsize": 4}),
        ((2,), None, {}),
        ((2,), None, {"dtype": "f4", "itemsize": 8}),
    ],
)
def test_a_view_cannot_reach_past_its_buffer(stream, shape, strides, details):
    with pytest.raises(ValueError):
        StridedMemoryView.from_buffer(upload(stream, CUBE), shape, strides, **details)


def test_a_view_of_a_view_takes_another_layout_or_dtype():
    whole = view_of(CUBE)
    part = whole.view(whole._layout[1, ::-1, 2:])
    assert np.array_equal(np.from_dlpack(part), CUBE[1, ::-1, 2:])
    pairs = part.view(part._layout.repacked(8), np.complex64)
    assert np.array_equal(np.from_dlpack(pairs), CUBE[1, ::-1, 2:].view(np.complex64))
    with pytest.raises(ValueError, match="memory that has 96"):
        whole.view(whole._layout.dense((25,), 4))


def test_the_cuda_array_interface_goes_both_ways(device, stream):
    source = Interface(upload(stream, CUBE), strides=(4, 8), stream=int(stream.handle))
    view = view_of(source, device.create_stream())
    assert (view.ptr, view.strides, view.device_id, view.is_device_accessible) == (
        source.buffer.handle,
        (1, 2),
        0,
        True,
    )
    assert view.__cuda_array_interface__["strides"] == (4, 8)
    assert StridedMemoryView.from_cuda_array_interface(view, -1).ptr == view.ptr
    assert not hasattr(view_of(CUBE), "__cuda_array_interface__")


@pytest.mark.parametrize(
    ("changes", "stream_ptr", "error"),
    [
        ({"version": 2}, -1, BufferError),
        ({"mask": CUBE}, -1, BufferError),
        ({"data": (CUBE.ctypes.data, False)}, -1, BufferError),
        ({"strides": (6, 2)}, -1, ValueError),
        ({}, None, BufferError),
        ({}, -2, ValueError),
        ({}, "stream", TypeError),
    ],
)
def test_an_array_that_cannot_be_viewed_is_refused(stream, changes, stream_ptr, error):
    with pytest.raises(error):
        view_of(Interface(upload(stream, CUBE), **changes), stream_ptr)


def test_launch_takes_a_view_of_any_strides_but_checks_the_rest(stream):
    buffer, add_one = upload(stream, np.zeros(6, np.float32)), compiled(ADD_ONE).get_kernel("add_one")
    for details in {"dtype": "f4"}, {"itemsize": 4}:
        column = StridedMemoryView.from_buffer(buffer, (3,), (2,), **details)
        launch(stream, LaunchConfig(grid=1, block=3), add_one, column, 2)
    assert download(stream, buffer, np.float32).tolist() == [2, 0] * 3
    with pytest.raises(TypeError, match="int32"):
        launch(stream, ONE_THREAD, add_one, column.view(dtype="i4"), 1)
    with pytest.raises(ValueError, match="pageable"):
        launch(stream, ONE_THREAD, add_one, view_of(CUBE), 1)


@pytest.mark.parametrize("index", [..., (slice(None), slice(1, 3)), (..., slice(0, 3)), (1, slice(None), 2)])
def test_copies_take_evenly_spaced_rows(device, stream, index):
    source, result = CUBE[index], np.zeros_like(CUBE)
    on_device = StridedMemoryView.from_buffer(device.allocate(96, stream=stream), source.shape, dtype="f4")
    on_device.copy_from(view_of(source), stream)
    on_device.copy_to(view_of(result[index]), stream)
    assert np.array_equal(result[index], source) and result.sum() == source.sum()


def test_a_copy_that_needs_a_kernel_or_a_cast_is_refused(stream):
    target = view_of(np.zeros((4, 3, 2), np.float32))
    with pytest.raises(NotImplementedError, match="use a kernel"):
        target.copy_from(view_of(CUBE.T), stream)
    with pytest.raises(ValueError, match="cannot copy"):
        target.copy_from(view_of(np.zeros((4, 3, 2), np.int32)), stream)


def test_the_exchange_table_exports_and_imports():
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    table = (ctypes.c_void_p * 7).from_address(
        get_pointer(StridedMemoryView.__dlpack_c_exchange_api__, b"dlpack_exchange_api")
    )
    export = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(table[3])
    take = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(table[4])
    array, tensor, slot = CUBE.copy().T, ctypes.c_void_p(), ctypes.py_object()
    alive = weakref.ref(array)
    assert export(view_of(array), ctypes.byref(tensor)) == 0 and take(tensor, ctypes.byref(slot)) == 0
    view = slot.value
    ctypes.pythonapi.Py_DecRef(slot)
    del array, slot
    assert np.array_equal(np.from_dlpack(view_of(view)), CUBE.T)
    del view
    assert alive() is None


def test_upstream_and_cupola_read_each_others_views():
    theirs = pytest.importorskip("cuda.core.utils").StridedMemoryView
    view = view_of(theirs.from_dlpack(view_of(CUBE.T), -1))
    assert (view.ptr, view.shape, view.strides, view.dtype) == (CUBE.ctypes.data, (4, 3, 2), (1, 4, 12), "f4")


def test_the_decorator_and_the_deprecated_constructor_give_views():
    @args_viewable_as_strided_memory((1,))
    def describe(label, array, *, suffix):
        return label, array.view(-1).shape, suffix

    assert describe("a", CUBE, suffix="z") == ("a", (2, 3, 4), "z")
    with pytest.raises(TypeError, match="by position"):
        describe("a", array=CUBE, suffix="z")
    with pytest.warns(DeprecationWarning, match="from_any_interface"):
        assert StridedMemoryView(CUBE, -1).shape == (2, 3, 4)


def test_a_subclass_makes_its_own_instances():
    class Mine(StridedMemoryView):
        pass

    assert type(Mine.from_any_interface(CUBE, stream_ptr=-1)) is Mine


def test_a_view_of_a_read_only_view_is_read_only():
    assert view_of(view_of(np.frombuffer(bytes(8), np.int32))).readonly


@pytest.mark.parametrize("data", [b"\x10\x00", bytearray(b"\1\2\3\4")])
def test_an_array_interface_may_give_its_data_as_bytes(data):
    def image(**changes):
        described = {"version": 3, "shape": (1,), "typestr": "|u1", "data": data, "offset": 1}
        return types.SimpleNamespace(__array_interface__=described | changes)

    view = StridedMemoryView.from_array_interface(image())
    assert np.array_equal(np.from_dlpack(view), np.asarray(image()))
    assert view.readonly == isinstance(data, bytes)
    with pytest.raises(ValueError, match=f"memory that has {len(data)}"):
        StridedMemoryView.from_array_interface(image(shape=(4,)))


def test_a_copy_is_refused_just_when_its_two_sides_overlap(stream):
    whole = np.arange(24, dtype=np.uint8)
    parts = [
        np.lib.stride_tricks.as_strided(whole[start:], (3, 2), (pitch, 1))
        for start in (0, 1, 2, 3, 5, 11)
        for pitch in (2, 4, 5)
    ]
    for target, source in itertools.permutations(parts, 2):
        if np.shares_memory(target, source):
            with pytest.raises(ValueError, match="overlap"):
                view_of(target).copy_from(view_of(source), stream)
        else:
            view_of(target).copy_from(view_of(source), stream)
            assert np.array_equal(target, source)


@pytest.fixture
def awaited(monkeypatch):
    """The streams that the host or another stream is made to wait for. The CPU device is never late."""
    found = []
    for name in "sync", "record":

        def note(self, original=getattr(Stream, name)):  # noqa: B008
            found.append(self)
            return original(self)

        monkeypatch.setattr(Stream, name, note)
    return found


@pytest.mark.parametrize("details", [{}, {"device": "cpu"}])
def test_the_host_waits_for_the_stream_of_a_view_of_pinned_memory(device, stream, monkeypatch, details):
    view, synced, sync = view_of(LegacyPinnedMemoryResource().allocate(4), stream), [], Stream.sync
    monkeypatch.setattr(Stream, "sync", lambda self: (synced.append(self), sync(self)))
    view.exporting_obj.fill(7, stream=stream)
    assert np.from_dlpack(view_of(view, -1), **details).tolist() == [7] * 4 and stream in synced


def test_a_consumer_waits_for_the_stream_of_a_closed_buffer(stream, awaited):
    with upload(stream, CUBE) as buffer:
        view = StridedMemoryView.from_buffer(buffer, CUBE.shape, dtype="f4")
    awaited.clear()
    view.__dlpack__()
    assert stream in awaited


def test_a_copy_with_no_stream_waits_for_the_memory_and_needs_no_current_device(stream, awaited):
    view, result = StridedMemoryView.from_buffer(upload(stream, CUBE), CUBE.shape, dtype="f4"), CUBE * 0
    awaited.clear()
    with ThreadPoolExecutor(1) as other:
        other.submit(view.copy_to, view_of(result)).result()
    assert np.array_equal(result, CUBE) and stream in awaited


def test_exporting_a_view_does_not_spoil_the_capture_that_it_was_made_for(device, stream):
    buffer = upload(stream, np.zeros(1, np.float32))
    with device.create_graph_builder().begin_building() as builder:
        view = view_of(StridedMemoryView.from_buffer(buffer, (1,), dtype="f4"), builder)
        launch(builder, ONE_THREAD, compiled(ADD_ONE).get_kernel("add_one"), view, 1)
        view.__dlpack__()
        builder.end_building().complete().launch(stream)
    assert download(stream, buffer, np.float32).tolist() == [1]
