"""What the copy engine loads through a tensor map, against NumPy and upstream."""

import gc

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, upload

from cupola.core import TensorMapDescriptor, launch
from cupola.core.utils import StridedMemoryView

pytestmark = pytest.mark.gpu

SOURCE = r"""
struct alignas(128) Map { unsigned long long words[16]; };
#define LOAD(name, mode, place)                                                                        \
extern "C" __global__ void name(const __grid_constant__ Map map, int4 at, short2 tap, int size, char *out) { \
    __shared__ alignas(1024) char tile[8192];                                                          \
    __shared__ unsigned long long barrier;                                                             \
    unsigned to = __cvta_generic_to_shared(tile), arrived = __cvta_generic_to_shared(&barrier), done = 0; \
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"                                \
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" :: "r"(arrived), "r"(size) : "memory"); \
    asm volatile("cp.async.bulk.tensor." mode ".mbarrier::complete_tx::bytes [%0], " place ";"         \
                 :: "r"(to), "l"(&map), "r"(arrived), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w),      \
                    "h"(tap.x), "h"(tap.y) : "memory");                                                \
    for (long long start = clock64(); !done && clock64() - start < 1000000000;)                        \
        asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }" \
                     : "=r"(done) : "r"(arrived) : "memory");                                          \
    for (int i = 0; i < size; i++)                                                                     \
        out[i] = done ? tile[i] : 0;                                                                   \
}
LOAD(load1, "1d.shared::cluster.global", "[%1, {%3}], [%2]")
LOAD(load2, "2d.shared::cluster.global", "[%1, {%3, %4}], [%2]")
LOAD(load3, "3d.shared::cluster.global", "[%1, {%3, %4, %5}], [%2]")
LOAD(load4, "4d.shared::cluster.global.im2col", "[%1, {%3, %4, %5, %6}], [%2], {%7, %8}")
extern "C" __global__ void echo(const __grid_constant__ Map map, Map *out) { *out = map; }
"""


@pytest.fixture(autouse=True)
def hopper(device):
    if device.compute_capability < (9, 0):
        pytest.skip("needs compute capability 9.0")


def on_device(stream, values, shape=None):
    strides = [stride // values.itemsize for stride in values.strides]
    return StridedMemoryView.from_buffer(
        upload(stream, values), shape or values.shape, strides, dtype=values.dtype
    )


def load(stream, tiles, start, like, tap=(0, 0), on=None):
    """The tile that starts at the NumPy index `start`; or, `on` another stream, the buffer that it will be in."""
    out, kernel = (
        stream.device.allocate(like.nbytes, stream=stream),
        compiled(SOURCE).get_kernel(f"load{len(start)}"),
    )
    launch(on or stream, ONE_THREAD, kernel, tiles, (*start[::-1], 0, 0, 0)[:4], tap[::-1], like.nbytes, out)
    return out if on else download(stream, out, like.dtype).reshape(like.shape)


def counting(*shape, dtype="float32"):
    return (np.arange(np.prod(shape)) % 251 + 1).reshape(shape).astype(dtype)


@pytest.mark.parametrize(
    "dtype", ["uint8", "uint16", "uint32", "int32", "uint64", "int64", "float16", "float32", "float64"]
)
def test_a_tile_of_each_dtype_is_loaded_from_padded_rows(stream, dtype):
    values = counting(5, 9, 64, dtype=dtype)
    tiles = on_device(stream, values, (5, 7, 40)).as_tensor_map((2, 4, 16))
    expected = np.pad(values[3:5, 4:7, 32:40], ((0, 0), (0, 1), (0, 8)))
    assert np.array_equal(load(stream, tiles, (3, 4, 32), expected), expected)


def test_a_tensor_may_have_one_axis(stream):
    values = counting(100)
    assert np.array_equal(
        load(stream, on_device(stream, values).as_tensor_map((32,)), (8,), values[:32]), values[8:40]
    )


def test_element_strides_skip_rows_and_the_outside_can_be_nan(stream):
    values = counting(6, 8)
    tiles = on_device(stream, values).as_tensor_map((8, 8), element_strides=(2, 1), oob_fill="nan")
    expected = np.pad(values[1::2], ((0, 1), (0, 0)), constant_values=np.nan)
    assert np.array_equal(load(stream, tiles, (1, 0), expected), expected, equal_nan=True)


def test_a_swizzle_shuffles_each_row_by_its_number(stream):
    values = counting(8, 32)
    found = load(stream, on_device(stream, values).as_tensor_map((8, 32), swizzle="128B"), (0, 0), values)
    rows = np.arange(8)[:, None]
    assert np.array_equal(found.reshape(8, 8, 4)[rows, np.arange(8) ^ rows], values.reshape(8, 8, 4))


def test_axes_of_one_element_may_have_any_stride(stream):
    values = counting(1, 1, 7)
    expected = np.pad(values, ((0, 0), (0, 1), (0, 1)))
    tiles = on_device(stream, values).as_tensor_map((1, 2, 8))
    assert np.array_equal(load(stream, tiles, (0, 0, 0), expected), expected)


def test_im2col_gathers_a_column_of_a_padded_convolution(stream):
    values = counting(1, 5, 6, 4)  # for a filter of 3 x 1, padded in height alone
    tiles = TensorMapDescriptor._from_im2col(on_device(stream, values), (-1, 0), (-1, 0), 4, 30)
    padded = np.pad(values[0], ((1, 1), (0, 0), (0, 0)))
    for row in range(3):
        expected = padded[row : row + 5]
        assert np.array_equal(load(stream, tiles, (0, -1, 0, 0), expected, tap=(row, 0)), expected)


def test_a_map_of_a_torch_tensor_can_move_to_another(stream):
    torch = pytest.importorskip("torch")
    first, second = (torch.randn(8, 8, device="cuda").bfloat16() for _ in range(2))
    tiles = StridedMemoryView.from_any_interface(first, stream.handle).as_tensor_map((8, 8))
    for tensor in first, second:
        expected = tensor.view(torch.int16).cpu().numpy()
        assert np.array_equal(load(stream, tiles, (0, 0), expected), expected)
        tiles.replace_address(second)


def test_a_graph_keeps_the_tensor_that_its_map_had(device, stream):
    values = counting(8, 8)
    tiles, builder = on_device(stream, values).as_tensor_map((8, 8)), device.create_graph_builder()
    out = load(stream, tiles, (0, 0), values, on=builder.begin_building())
    graph = builder.end_building().complete()
    tiles.replace_address(on_device(stream, -values))
    gc.collect()
    successors = [upload(stream, -values) for _ in range(8)]
    graph.launch(stream)
    assert successors and np.array_equal(download(stream, out, np.float32), values.ravel())


def test_maps_have_upstreams_bytes(device, stream):
    core = pytest.importorskip("cuda.core")
    core.Device().set_current()
    memory, out = device.allocate(2**16, stream=stream), device.allocate(128, stream=stream)
    theirs = core.utils.StridedMemoryView.from_buffer(
        core.Buffer.from_handle(memory.handle, memory.size), (2, 6, 10, 16), dtype=np.dtype("float32")
    )
    ours = StridedMemoryView.from_buffer(memory, theirs.shape, dtype="float32")
    their_kernel = core.ObjectCode.from_cubin(compiled(SOURCE).code).get_kernel("echo")
    for make in (
        lambda cls, view: view.as_tensor_map((1, 2, 4, 8), element_strides=(1, 2, 3, 1)),
        lambda cls, view: cls._from_im2col(view, (-1, -2), (0, 1), 8, 32, element_strides=(1, 2, 3, 1)),
        lambda cls, view: cls._from_im2col_wide(view, -1, 2, 8, 32),
    ):
        launch(stream, ONE_THREAD, compiled(SOURCE).get_kernel("echo"), make(TensorMapDescriptor, ours), out)
        found = download(stream, out, np.uint32)
        config, their_map = core.LaunchConfig(grid=1, block=1), make(core.TensorMapDescriptor, theirs)
        core.launch(core.Stream.from_handle(int(stream.handle)), config, their_kernel, their_map, out.handle)
        assert found.tolist() == download(stream, out, np.uint32).tolist()
