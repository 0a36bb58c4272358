"""Making tensor maps and passing them, on a GPU or over the fake driver."""

import gc
import re
import warnings
import weakref

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download

from cupola.bindings import driver
from cupola.core import (
    CUDAError,
    Device,
    TensorMapDescriptor,
    TensorMapDescriptorOptions,
    _tensor_map,
    launch,
)
from cupola.core.graph import GraphDefinition
from cupola.core.utils import StridedMemoryView

SOURCE = """
struct Map { unsigned long long words[16]; };
extern "C" __global__ void echo(Map map, Map *out) { *out = map; }
"""
im2col, wide = TensorMapDescriptor._from_im2col, TensorMapDescriptor._from_im2col_wide


@pytest.fixture(autouse=True)
def hopper(device):
    if device.compute_capability < (9, 0):
        pytest.skip("needs compute capability 9.0")


def view(*shape, dtype="float32", strides=None, offset=0):
    whole = Device().allocate(2**16, stream=Device().default_stream)
    buffer = type(whole).from_handle(whole.handle + offset, 2**16 - offset, owner=whole)
    return StridedMemoryView.from_buffer(buffer, shape, strides, dtype=dtype)


def passed(stream, tiles):
    out = stream.device.allocate(128, stream=stream)
    launch(stream, ONE_THREAD, compiled(SOURCE).get_kernel("echo"), tiles, out)
    return download(stream, out, np.uint64)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("DataType", "DataType"),
        ("Interleave", "Interleave"),
        ("Swizzle", "Swizzle"),
        ("L2Promotion", "L2promotion"),
        ("OOBFill", "FloatOOBfill"),
        ("Im2ColWideMode", "Im2ColWideMode"),
    ],
)
def test_each_enum_has_the_headers_values(ours, theirs):
    for member in getattr(_tensor_map, f"TensorMap{ours}"):
        assert getattr(driver, f"CUtensorMap{theirs}")(member.value).name.endswith(f"_{member.name}")


@pytest.mark.cpu_device
def test_the_driver_gets_the_innermost_axis_first(fake):
    tensor = view(3, 5, 6, dtype="float16", strides=(64, 8, 1))
    tiles = tensor.as_tensor_map(
        (2, 4, 8), element_strides=(2, 3, 1), swizzle="64b", l2_promotion="128B", oob_fill="nan"
    )
    assert repr(tiles) == "TensorMapDescriptor(tiled, rank=3, dtype=FLOAT16, swizzle=SWIZZLE_64B)"
    assert fake.encoded == {
        "tensorDataType": driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        "tensorRank": 3,
        "globalAddress": tensor.ptr,
        "globalDim": (6, 5, 3),
        "globalStrides": [16, 128],
        "boxDim": (8, 4, 2),
        "elementStrides": (1, 3, 2),
        "interleave": 0,
        "swizzle": 2,
        "l2Promotion": 2,
        "oobFill": 1,
    }


def test_options_and_their_fields_give_the_same_map(device, stream):
    tensor, fields = view(64, 64), {"box_dim": [8, 8], "data_type": "tfloat32", "swizzle": "32B"}
    forms = fields, {"options": fields}, {"options": TensorMapDescriptorOptions(**fields)}
    first, *others = (passed(stream, tensor.as_tensor_map(**form)).tolist() for form in forms)
    assert others == [first, first] and tensor.ptr in first


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: TensorMapDescriptor(), RuntimeError, "as_tensor_map"),
        (lambda: view(8, 8).as_tensor_map(), TypeError, "needs box_dim"),
        (lambda: view(8, 8).as_tensor_map(options={"box_dim": (8, 8)}, swizzle="32B"), TypeError, "not both"),
        (lambda: view(8, 8).as_tensor_map((8, 8.0)), TypeError, "box_dim[1] must be an integer"),
        (lambda: view(8, 8).as_tensor_map((8,)), ValueError, "needs 2 values"),
        (lambda: view(8, 8).as_tensor_map((257, 8)), ValueError, "box_dim[0] must be 1 to 256"),
        (
            lambda: view(8, 8).as_tensor_map((8, 3)),
            ValueError,
            "box_dim[-1] is 3, but must be a multiple of 4",
        ),
        (lambda: view(8, 8).as_tensor_map((8, 16), swizzle="32B"), ValueError, "allows at most 8"),
        (
            lambda: view(8, 8).as_tensor_map((8, 8), swizzle=1),
            TypeError,
            "'none', '32B', '64B', '128B', not 1",
        ),
        (lambda: view(8, 8).as_tensor_map((8, 8), element_strides=(9, 1)), ValueError, "must be 1 to 8"),
        (lambda: view(8, 8).as_tensor_map((8, 8), interleave="16B"), ValueError, "at least 3 axes"),
        (lambda: view(8, 8, 8).as_tensor_map((8, 8, 8), interleave="32B"), ValueError, "needs swizzle='32B'"),
        (lambda: view(8, 8).as_tensor_map((8, 8), data_type="float64"), ValueError, "elements have 4"),
        (lambda: view(8, 8).as_tensor_map((8, 8), data_type="real"), TypeError, "not 'real'"),
        (lambda: view(8, 8, dtype="int16").as_tensor_map((8, 8)), ValueError, "pass data_type='uint16'"),
        (lambda: view(8, 8, dtype=">f4").as_tensor_map((8, 8)), ValueError, "the dtype >f4"),
        (
            lambda: view(8, 8, dtype="int32").as_tensor_map((8, 8), oob_fill="nan"),
            ValueError,
            "only for floats",
        ),
        (lambda: view(8, 7).as_tensor_map((8, 4)), ValueError, "multiple of 16 bytes, not 28"),
        (
            lambda: view(8, 8, strides=(1, 8)).as_tensor_map((8, 8)),
            ValueError,
            "last axis must be contiguous",
        ),
        (lambda: view(8, 8, offset=4).as_tensor_map((8, 8)), ValueError, "must be a multiple of 16"),
        (lambda: view(8, 8).as_tensor_map((256, 256)), ValueError, "a tile would take 262144 bytes"),
        (lambda: view(0, 8).as_tensor_map((8, 8)), ValueError, "the shape is (0, 8)"),
        (lambda: view(*[4] * 6).as_tensor_map([4] * 6), ValueError, "1 to 5 axes"),
        (
            lambda: StridedMemoryView.from_array_interface(np.zeros(64)).as_tensor_map((8,)),
            ValueError,
            "pageable",
        ),
        (lambda: im2col(view(8, 16), (), (), 16, 8), ValueError, "3 to 5 axes"),
        (lambda: im2col(view(1, 8, 8, 16), (0,), (0, 0), 16, 8), ValueError, "needs 2 values"),
        (lambda: im2col(view(1, 8, 8, 16), (0, -129), (0, 0), 16, 8), CUDAError, "must be -128 to 127"),
        (lambda: im2col(view(1, 8, 8, 16), (4, 0), (-4, 0), 16, 8), CUDAError, "none of its 8 pixels"),
        (lambda: im2col(view(1, 8, 8, 16), (0, 0), (0, 0), 3, 8), CUDAError, "channels_per_pixel is 3"),
        (lambda: im2col(view(1, 8, 8, 16), (0, 0), (0, 0), 16, 1025), CUDAError, "must be 1 to 1024"),
        (lambda: wide(view(1, 8, 8, 16), 0, 0, 16, 8, swizzle="none"), CUDAError, "64 or 128 bytes"),
    ],
)
def test_what_the_copy_engine_cannot_do_is_named(make, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        make()


def test_a_step_along_the_last_axis_draws_a_warning_unless_interleaved():
    with pytest.warns(UserWarning, match="cannot step along the last axis") as caught:
        view(8, 8).as_tensor_map((8, 8), element_strides=(1, 2))
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        view(8, 8).as_tensor_map((8, 8), element_strides=(2, 1))
        view(8, 8, 8).as_tensor_map((8, 8, 8), element_strides=(1, 1, 2), interleave="16B")


def test_bits_are_suggested_only_in_a_size_that_exists():
    with pytest.raises(ValueError, match=r"the dtype \|S3$"):
        view(8, 16, dtype="S3").as_tensor_map((8, 16))


def test_every_kind_of_map_is_passed_by_value(device, stream):
    tensor = view(1, 8, 8, 16)
    for tiles in (
        tensor.as_tensor_map((1, 2, 2, 4)),
        im2col(tensor, (0, 0), (0, 0), 16, 8),
        wide(tensor, 0, 0, 16, 8),
    ):
        assert tiles.device is device and tensor.ptr in passed(stream, tiles)
    with pytest.raises(
        TypeError, match=r"argument 2 is 'Map \*', but got TensorMapDescriptor; .*__grid_constant__"
    ):
        launch(stream, ONE_THREAD, compiled(SOURCE).get_kernel("echo"), tiles, tiles)


def test_a_kernel_node_keeps_the_tensor_that_its_map_had(device, stream):
    first, definition = view(8, 8), GraphDefinition()
    tiles, owner = first.as_tensor_map((8, 8)), weakref.ref(first.exporting_obj)
    definition.launch(ONE_THREAD, compiled(SOURCE).get_kernel("echo"), tiles, None)
    tiles.replace_address(view(8, 8))
    del first
    assert owner() is not None
    del definition
    gc.collect()
    assert owner() is None


def test_a_map_keeps_only_its_present_tensor(stream):
    first, second = view(8, 8), view(8, 8)
    tiles, owner = first.as_tensor_map((8, 8)), weakref.ref(first.exporting_obj)
    del first
    assert owner().handle in passed(stream, tiles)
    tiles.replace_address(second)
    gc.collect()
    assert owner() is None and second.ptr in passed(stream, tiles)
    flat = stream.device.allocate(256, stream=stream)
    tiles.replace_address(flat)
    assert flat.handle in passed(stream, tiles)


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: view(4, 8), ValueError, "make a new map"),
        (lambda: view(4, 16), ValueError, "make a new map"),
        (lambda: view(255, dtype="uint8"), ValueError, "make a new map"),
        (lambda: view(8, 8, dtype="int32"), ValueError, "made for float32"),
        (lambda: view(8, 8, offset=8), ValueError, "multiple of 16"),
        (lambda: np.zeros((8, 8), np.float32), ValueError, "pageable"),
        (lambda: 4096, BufferError, "int"),
    ],
)
def test_a_bad_replacement_leaves_the_map_as_it_was(stream, make, kind, message):
    tiles = view(8, 8).as_tensor_map((8, 8))
    before = passed(stream, tiles)
    with pytest.raises(kind, match=message):
        tiles.replace_address(make())
    assert np.array_equal(passed(stream, tiles), before)
