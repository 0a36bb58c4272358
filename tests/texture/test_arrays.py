"""Arrays and their copies, on a GPU or over the fake driver."""

import pickle
import re
import threading
import weakref

import numpy as np
import pytest
from support import download, upload
from texture.making import array, filled, mipmap, surface, texture

from cupola.core import CUDAError, LegacyPinnedMemoryResource
from cupola.core._base.driver import current_context
from cupola.core.texture import MipmappedArrayOptions, OpaqueArrayOptions
from cupola.core.typing import ArrayFormatType

pytestmark = pytest.mark.usefixtures("device")

KINDS = {
    "array": array,
    "mipmap": mipmap,
    "level": lambda: mipmap().get_level(1),
    "texture": lambda: texture(array()),
    "surface": lambda: surface(array(surface=True)),
}


@pytest.mark.parametrize("format", ArrayFormatType)
def test_every_format_comes_back_as_it_went(stream, format):
    for channels in 1, 2, 4:
        for shape in (7,), (3, 7), (2, 3, 7):
            values = np.random.default_rng(0).integers(100, size=(*shape, channels)).astype(format.value)
            made = array(shape[::-1], values.dtype, channels)
            assert (made.shape, made.format, made.num_channels) == (shape[::-1], format, channels)
            assert (made.size_bytes, made.element_bytes) == (values.nbytes, channels * values.itemsize)
            made.copy_from(values, stream=stream)
            assert np.array_equal(made.copy_to(np.zeros_like(values), stream=stream), values)


def test_copies_take_the_start_of_device_pinned_and_host_memory(stream):
    values, made = np.arange(40, dtype=np.float32), array()
    made.copy_from(upload(stream, values), stream=stream)
    expected = [*range(32), *[0] * 8]
    larger = upload(stream, np.zeros_like(values))
    assert download(stream, made.copy_to(larger, stream=stream), np.float32).tolist() == expected
    assert np.frombuffer(made.copy_to(bytearray(160), stream=stream), np.float32).tolist() == expected
    pinned = LegacyPinnedMemoryResource().allocate(128)
    seen = np.from_dlpack(pinned).view(np.float32)
    assert made.copy_to(seen, stream=stream).tolist() == expected[:32]
    seen *= 2
    made.copy_from(pinned, stream=stream)
    assert made.copy_to(np.empty(32, np.float32), stream=stream).tolist() == list(range(0, 64, 2))


def test_a_strided_source_is_copied_by_its_values(stream):
    values = np.arange(32, dtype=np.float32).reshape(8, 4).T
    assert np.array_equal(filled(stream, values).copy_to(np.empty((4, 8), np.float32), stream=stream), values)


@pytest.mark.parametrize(
    ("method", "other", "kind", "message"),
    [
        ("copy_from", np.zeros(31, np.float32), ValueError, "source has 124 bytes.* has 128"),
        ("copy_to", bytearray(127), ValueError, "destination has 127 bytes.* has 128"),
        ("copy_from", np.zeros((4, 8)), ValueError, "items of 8.*give it the dtype float32"),
        ("copy_to", np.zeros((4, 8)), ValueError, "items of 8"),
        ("copy_to", bytes(128), BufferError, "read-only"),
        ("copy_to", np.zeros(64, np.float32)[::2], ValueError, "contiguous"),
        ("copy_from", [0.0] * 32, TypeError, "not list"),
        ("copy_to", None, TypeError, "not NoneType"),
    ],
)
def test_a_bad_copy_is_refused_and_changes_nothing(stream, method, other, kind, message):
    made = filled(stream, np.ones((4, 8), np.float32))
    with pytest.raises(kind, match=message):
        getattr(made, method)(other, stream=stream)
    assert made.copy_to(np.zeros(32, np.float32), stream=stream).all()


@pytest.mark.parametrize("method", ["copy_from", "copy_to"])
def test_a_short_or_closed_buffer_is_refused(device, stream, method):
    copy, buffer = getattr(array(), method), device.allocate(127, stream=stream)
    with pytest.raises(ValueError, match="127 bytes"):
        copy(buffer, stream=stream)
    buffer.close()
    with pytest.raises(RuntimeError, match="Buffer has been closed"):
        copy(buffer, stream=stream)


def test_numpys_order_of_axes_draws_a_warning(stream):
    image = np.zeros((4, 8), np.float32)
    with pytest.warns(UserWarning, match="starts with the width") as caught:
        array(image.shape).copy_from(image, stream=stream)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("format", "host", "message"),
    [
        ("float32", np.zeros((4, 8), np.int32), "is int32, .* not converted"),
        ("float32", np.zeros((4, 8), ">f4"), "is >f4, .* not converted"),
        ("int32", np.zeros((4, 8), np.float32), "is float32, .* not converted"),
        ("float32", np.zeros((6, 10), np.float32), "its rows are not those"),
        ("uint8", np.zeros((4, 8, 3), np.uint8), "its rows are not those"),
    ],
)
def test_a_host_array_whose_bytes_mean_something_else_draws_a_warning(device, stream, format, host, message):
    target = device.create_opaque_array(OpaqueArrayOptions((8, 4), format, 1))
    with pytest.warns(UserWarning, match=message):
        target.copy_from(host, stream=stream)
    for fitting in np.zeros((6, 8), format), np.zeros(128, np.uint8):
        target.copy_from(fitting, stream=stream)


def test_options_take_dtypes_and_numpy_integers():
    options = OpaqueArrayOptions(np.array([3, 4]), np.float16, np.int64(2))
    assert options == OpaqueArrayOptions((3, 4), "float16", 2) and options.format is ArrayFormatType.FLOAT16
    assert pickle.loads(pickle.dumps(options)) == options


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"shape": 3}, TypeError, "shape must be a tuple of integers, not int"),
        ({"shape": (3.5,)}, TypeError, "shape[0] must be an integer, not float"),
        ({"shape": ()}, ValueError, "shape must be (width,)"),
        ({"shape": (1, 1, 1, 1)}, ValueError, "not (1, 1, 1, 1)"),
        ({"shape": (3, 0)}, ValueError, "shape[1] must be at least 1, not 0"),
        ({"format": np.float64}, ValueError, "not 'float64'"),
        ({"format": np.dtype(">f4")}, ValueError, "not '>f4'"),
        ({"format": None}, ValueError, "not None"),
        ({"format": 3}, ValueError, "not 3"),
        ({"num_channels": 3}, ValueError, "pad RGB to RGBA"),
        ({"num_channels": True}, ValueError, "not True"),
        ({"num_levels": 0}, ValueError, "num_levels must be at least 1"),
    ],
)
def test_bad_options_are_named_even_if_assigned_later(device, change, kind, message):
    good = {"shape": (4,), "format": "uint8", "num_channels": 1, "num_levels": 1}
    with pytest.raises(kind, match=re.escape(message)):
        MipmappedArrayOptions(**{**good, **change})
    options = MipmappedArrayOptions(**good)
    vars(options).update(change)
    with pytest.raises(kind, match=re.escape(message)):
        device.create_mipmapped_array(options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: array((2, 2**20)), r"an array can be at most \(\d+, \d+\) elements, not \(2, 1048576\)"),
        (lambda: array((2**70, 1, 1)), r"at most \(.*\) or \(.*\)"),
        (lambda: array((40000,), surface=True), "an array for surfaces"),
        (lambda: mipmap((40000, 2)), "a mipmapped array"),
    ],
)
def test_too_large_an_array_is_told_the_limit(make, message):
    with pytest.raises(CUDAError, match=message) as caught:
        make()
    assert isinstance(caught.value, ValueError) and caught.value.status.name == "CUDA_ERROR_INVALID_VALUE"


def test_levels_halve_down_to_one_element():
    made = mipmap((9, 4, 2), levels=50, surface=True)
    levels = [made.get_level(level) for level in range(made.num_levels)]
    assert [level.shape for level in levels] == [(9, 4, 2), (4, 2, 1), (2, 1, 1), (1, 1, 1)]
    assert all(level.is_surface_load_store and level.format == "float32" for level in levels)
    for level in -1, 4:
        with pytest.raises(ValueError, match="level must be 0 to 3"):
            made.get_level(level)


def test_a_level_outlives_its_closed_mipmap_and_its_twin(stream):
    with mipmap() as made:
        level = made.get_level(1)
        made.get_level(1).close()
    level.copy_from(np.arange(8, dtype=np.float32), stream=stream)
    assert level.copy_to(np.empty(8, np.float32), stream=stream).tolist() == list(range(8))
    with pytest.raises(RuntimeError, match="MipmappedArray has been closed"):
        made.get_level(0)


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_each_kind_is_released_once_and_then_refused(device, fake, make):
    made = make()
    assert made.handle and made.device is device and made != make() and made in {made}
    assert weakref.ref(made)() is made
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(made)
    with pytest.raises(RuntimeError, match="cannot be made directly"):
        type(made)()
    with made:
        assert fake is None or fake.live
    made.close()
    assert made.is_closed and made.handle == 0 and type(made).__name__ in repr(made)
    assert fake is None or not fake.live
    with pytest.raises(RuntimeError, match="has been closed"), made:
        pass


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_each_kind_is_released_by_a_thread_with_no_context(fake, make):
    made, contexts = [make()], []
    thread = threading.Thread(target=lambda: (made.clear(), contexts.append(current_context())))
    thread.start()
    thread.join()
    assert contexts == [0] and (fake is None or not fake.live)


def test_a_closed_array_cannot_be_copied(stream):
    with array() as made:
        pass
    with pytest.raises(RuntimeError, match="OpaqueArray has been closed"):
        made.copy_from(bytes(128), stream=stream)
