"""What kernels read through textures and write through surfaces, against NumPy."""

import gc

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, upload
from texture.making import FLOATS, array, filled, mipmap, surface, texture

from cupola.core import LaunchConfig, LegacyPinnedMemoryResource, launch
from cupola.core.texture import ResourceDescriptor
from cupola.core.typing import ArrayFormatType

pytestmark = pytest.mark.gpu

SOURCE = """
// A texture gives four words, whatever their type, so one kernel serves every format.
extern "C" __global__ void sample(cudaTextureObject_t t, int how, const float *at, uint4 *out) {
    float x = at[3 * threadIdx.x], y = at[3 * threadIdx.x + 1], z = at[3 * threadIdx.x + 2];
    if (how == 0) out[threadIdx.x] = tex1Dfetch<uint4>(t, (int)x);
    if (how == 1) out[threadIdx.x] = tex1D<uint4>(t, x);
    if (how == 2) out[threadIdx.x] = tex2D<uint4>(t, x, y);
    if (how == 3) out[threadIdx.x] = tex3D<uint4>(t, x, y, z);
    if (how == 4) out[threadIdx.x] = tex2DLod<uint4>(t, x, y, z);
}
extern "C" __global__ void add(cudaSurfaceObject_t s) {
    int x = threadIdx.x, y = threadIdx.y;
    surf2Dwrite(surf2Dread<float>(s, 4 * x, y) + x + 100 * y, s, 4 * x, y);
}
extern "C" __global__ void late(cudaTextureObject_t t, float *out) {
    for (long long start = clock64(); clock64() - start < 200000000;) {}
    *out = tex2D<float>(t, 0.5f, 0.5f);
}
"""
FETCH, LEVEL = 0, 4


def sample(stream, made, how, points, dtype=np.float32):
    """The four channels at each point. `how` is FETCH, LEVEL or the number of axes."""
    at = np.zeros((len(points), 3), np.float32)
    at[:, : np.size(points) // len(points)] = np.reshape(points, (len(points), -1))
    out, kernel = stream.device.allocate(16 * len(at), stream=stream), compiled(SOURCE).get_kernel("sample")
    launch(stream, LaunchConfig(grid=1, block=len(at)), kernel, made, how, upload(stream, at), out)
    return download(stream, out, dtype).reshape(-1, 4)


def centres(shape):
    return np.array(list(np.ndindex(shape)))[:, ::-1] + 0.5


def random(shape, dtype):
    generator = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        return generator.normal(size=shape).astype(dtype)
    return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("channels", [1, 2, 4])
@pytest.mark.parametrize("format", [format.value for format in ArrayFormatType])
def test_every_format_is_read_from_every_kind_of_memory(stream, format, channels):
    def check(made, how, points, values):
        found = sample(stream, made, how, points, f"{values.dtype.kind}4")
        assert np.array_equal(found[:, :channels], values.reshape(-1, channels))

    for shape in (5,), (3, 5), (2, 3, 5):
        values = random((*shape, channels), format)
        source = filled(stream, values if channels > 1 else values[..., 0], channels)
        check(texture(source), len(shape), centres(shape), values)
    values, element = random((3, 32, channels), format), {"format": format, "num_channels": channels}
    buffer = upload(stream, values)
    check(texture(ResourceDescriptor.from_linear(buffer, **element)), FETCH, range(96), values)
    rows = ResourceDescriptor.from_pitch2d(
        buffer, **element, width=5, height=3, pitch_bytes=values.strides[0]
    )
    check(texture(rows), 2, centres((3, 5)), values[:, :5])


@pytest.mark.parametrize("format", ["uint8", "int8", "uint16", "int16"])
def test_small_integers_can_be_read_as_fractions(stream, format):
    values = random(64, format)
    found = sample(stream, texture(filled(stream, values), read_mode="normalized_float"), 1, centres((64,)))
    assert np.allclose(found[:, 0], np.maximum(values / np.iinfo(format).max, -1), atol=1e-6)


def test_srgb_is_made_linear(stream):
    made = texture(filled(stream, np.arange(256, dtype=np.uint8)), read_mode="normalized_float", srgb=True)
    coded = np.arange(256) / 255
    expected = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    assert np.allclose(sample(stream, made, 1, centres((256,)))[:, 0], expected, atol=4e-3)


@pytest.mark.parametrize(
    ("mode", "padding"),
    [("wrap", "wrap"), ("mirror", "symmetric"), ("clamp", "edge"), ("border", "constant")],
)
def test_each_axis_has_its_own_address_mode(stream, mode, padding):
    values = random((4, 4), np.float32)
    made = texture(filled(stream, values), address_mode=(mode, "clamp"), normalized_coords=True)
    expected = np.pad(np.pad(values, ((0, 0), (4, 4)), padding), ((4, 4), (0, 0)), "edge")
    assert np.array_equal(sample(stream, made, 2, centres((12, 12)) / 4 - 1)[:, 0], expected.ravel())


@pytest.mark.parametrize("format", [format.value for format in ArrayFormatType])
def test_the_border_has_its_colour_in_every_format(stream, format):
    colour = random(4, format)
    made = texture(array((2,), format, 4), address_mode="border", border_color=colour.tolist())
    assert np.array_equal(sample(stream, made, 1, [9], f"{colour.dtype.kind}4")[0], colour)


def test_the_linear_filter_interpolates(stream):
    values, points = random(8, np.float32), np.arange(0, 8, 0.125)
    found = sample(stream, texture(filled(stream, values), filter_mode="linear"), 1, points)
    assert np.allclose(found[:, 0], np.interp(points, np.arange(8) + 0.5, values), atol=1e-6)


def test_a_mipmap_is_sampled_between_its_levels_up_to_the_clamp(stream):
    source = mipmap()
    for index in range(3):
        with source.get_level(index) as level:
            level.copy_from(np.full(level.shape[::-1], 10 * index, np.float32), stream=stream)
    points = [(0.5, 0.5, level) for level in (0, 0.5, 1, 2)]
    for most, expected in (2, [0, 5, 10, 20]), (0, [0, 0, 0, 0]):
        options = {"mipmap_filter_mode": "linear", "max_mipmap_level_clamp": most}
        made = texture(source, normalized_coords=True, disable_trilinear_optimization=True, **options)
        assert sample(stream, made, LEVEL, points)[:, 0].tolist() == expected


def test_a_surface_is_read_and_written(stream):
    values = np.arange(32, dtype=np.float32).reshape(4, 8)
    for target in array(surface=True), mipmap((16, 8), surface=True).get_level(1):
        target.copy_from(values, stream=stream)
        launch(
            stream, LaunchConfig(grid=1, block=(8, 4)), compiled(SOURCE).get_kernel("add"), surface(target)
        )
        expected = values + np.arange(8) + 100 * np.arange(4)[:, None]
        assert np.array_equal(target.copy_to(np.empty_like(values), stream=stream), expected)


def test_pinned_memory_can_be_a_texture(stream):
    pinned = LegacyPinnedMemoryResource().allocate(64)
    np.from_dlpack(pinned).view(np.float32)[:] = range(16)
    made = texture(ResourceDescriptor.from_linear(pinned, **FLOATS))
    assert sample(stream, made, FETCH, range(16))[:, 0].tolist() == list(range(16))


@pytest.mark.parametrize("keeps_array", [True, False])
def test_a_texture_can_be_dropped_while_its_kernel_runs(device, stream, keeps_array):
    sources = [filled(stream, np.full((2, 2), value, np.float32)) for value in (1, 2)]
    out, kernel = device.allocate(4, stream=stream), compiled(SOURCE).get_kernel("late")
    launch(stream, ONE_THREAD, kernel, texture(sources[0] if keeps_array else sources.pop(0)), out)
    successors = [texture(sources[-1]) for _ in range(2000)]
    assert download(stream, out, np.float32) == 1 and len({made.handle for made in successors}) == 2000


def test_a_graph_keeps_its_texture_and_its_host_array(device, stream):
    values, out = np.ones((4, 8), np.float32), device.allocate(4, stream=stream)
    builder = device.create_graph_builder().begin_building()
    with array() as source, texture(source) as made:
        source.copy_from(values, stream=builder)
        launch(builder, ONE_THREAD, compiled(SOURCE).get_kernel("late"), made, out)
    graph = builder.end_building().complete()
    values[:] = 7
    del values, source, made, builder
    gc.collect()
    others = [texture(filled(stream, np.zeros((4, 8), np.float32))) for _ in range(8)]
    graph.launch(stream)
    assert others and download(stream, out, np.float32) == 7
