"""Sharing with OpenGL: the real one through EGL on a GPU, and else the fake."""

import numpy as np
import pytest
from support import compiled, download
from texture import opengl
from texture.fake_driver import FakeOpenGL
from texture.making import surface

from cupola.core import Buffer, CUDAError, GraphicsResource, LaunchConfig, launch
from cupola.core.utils import StridedMemoryView

VALUES = np.arange(64, dtype=np.float32)
PIXELS = np.arange(128, dtype=np.float32).reshape(4, 8, 4)


@pytest.fixture
def gl(fake, device, stream):
    if fake:
        yield FakeOpenGL(fake, stream)
    else:
        with opengl.current(device.device_id) as real:
            yield real


def test_a_kernel_changes_what_opengl_sees(gl, stream):
    kernel = compiled('extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }').get_kernel(
        "twice"
    )
    name = gl.buffer(VALUES)
    with GraphicsResource.from_gl_buffer(name) as resource:
        for factor in 2, 4:
            with resource.map(stream=stream) as buffer:
                assert isinstance(buffer, Buffer) and buffer.size == VALUES.nbytes and resource.is_mapped
                launch(stream, LaunchConfig(grid=1, block=64), kernel, buffer)
            assert not resource.is_mapped and np.array_equal(gl.read_buffer(name, VALUES), factor * VALUES)


def test_with_a_stream_the_block_gets_the_buffer(gl, stream):
    resource = GraphicsResource.from_gl_buffer(gl.buffer(VALUES), flags="read_only", stream=stream)
    with resource as buffer:
        assert np.array_equal(download(stream, buffer, np.float32), VALUES)
    assert buffer.is_closed and resource.is_closed


def test_a_view_does_not_put_off_the_unmapping(gl, stream):
    with GraphicsResource.from_gl_buffer(gl.buffer(VALUES)) as resource:
        with resource.map(stream=stream) as buffer:
            view = StridedMemoryView.from_buffer(buffer, (64,), dtype=np.float32)
        assert view.size and not resource.is_mapped
        again = resource.map(stream=stream)
        buffer.close()
        again[:16].close()
        assert resource.is_mapped and not again.is_closed


def test_each_step_needs_the_one_before(gl, device, stream):
    resource = GraphicsResource.from_gl_buffer(gl.buffer(VALUES))
    assert resource.handle == resource.resource_handle != 0
    with pytest.raises(RuntimeError, match="not mapped"):
        resource.unmap()
    resource.map(stream=stream)
    with pytest.raises(RuntimeError, match="already mapped"):
        resource.map(stream=stream)
    resource.unmap(stream=device.default_stream)
    with device.create_stream() as brief:
        buffer = resource.map(stream=brief)
    assert repr(resource).endswith(" mapped>")
    resource.close()
    resource.close()
    assert buffer.is_closed and not resource.is_mapped and resource.handle == 0
    for step in resource.unmap, lambda: resource.map(stream=stream):
        with pytest.raises(RuntimeError, match="GraphicsResource has been closed"):
            step()


def test_the_buffer_keeps_its_resource_until_it_is_dropped(gl, stream, fake):
    name = gl.buffer(VALUES)
    buffer = GraphicsResource.from_gl_buffer(name, flags=["write_discard"]).map(stream=stream)
    buffer.fill(np.float32(3), stream=stream)
    del buffer
    assert (gl.read_buffer(name, VALUES) == 3).all() and (fake is None or not fake.live)


def test_an_image_is_mapped_as_an_array(gl, stream):
    name = gl.texture(PIXELS)
    with GraphicsResource.from_gl_image(name, opengl.TEXTURE_2D) as resource:
        with pytest.raises(CUDAError, match="use map_array"):
            resource.map(stream=stream)
        with pytest.raises(CUDAError):
            resource.map_array(stream=stream, level=5)
        with resource.map_array(stream=stream) as image:
            assert (image.shape, image.format, image.num_channels) == ((8, 4), "float32", 4)
            assert np.array_equal(image.copy_to(np.empty_like(PIXELS), stream=stream), PIXELS)
            image.copy_from(-PIXELS, stream=stream)
        assert not resource.is_mapped and np.array_equal(gl.read_texture(name, PIXELS), -PIXELS)


@pytest.mark.gpu
def test_a_kernel_draws_on_an_image(gl, stream):
    source = 'extern "C" __global__ void draw(cudaSurfaceObject_t s) { surf2Dwrite(float4{1, 2, 3, 4}, s, 16 * 5, 2); }'
    name, expected = gl.texture(PIXELS), PIXELS.copy()
    with GraphicsResource.from_gl_image(name, opengl.TEXTURE_2D, flags="surface_load_store") as resource:
        target = surface(resource.map_array(stream=stream))
        launch(stream, LaunchConfig(grid=1, block=1), compiled(source).get_kernel("draw"), target)
    expected[2, 5] = 1, 2, 3, 4
    assert np.array_equal(gl.read_texture(name, PIXELS), expected)


@pytest.mark.gpu
def test_each_layer_of_a_level_is_an_array(gl, stream):
    name, layers = gl.layers(16, 8, count=3, levels=2), np.stack([PIXELS, -PIXELS, 2 * PIXELS])
    with GraphicsResource.from_gl_image(name, opengl.TEXTURE_2D_ARRAY) as resource:
        for index, pixels in enumerate(layers):
            with resource.map_array(stream=stream, level=1, layer=index) as image:
                image.copy_from(pixels, stream=stream)
    assert np.array_equal(gl.read_texture(name, layers, level=1), layers)


@pytest.mark.gpu
def test_a_renderbuffer_is_an_image(gl, stream):
    with GraphicsResource.from_gl_image(gl.renderbuffer(8, 4), opengl.RENDERBUFFER) as resource:
        resource.map_array(stream=stream).copy_from(PIXELS, stream=stream)
        resource.unmap()
        assert np.array_equal(resource.map_array(stream=stream).copy_to(0 * PIXELS, stream=stream), PIXELS)


@pytest.mark.parametrize(
    ("flags", "kind", "message"),
    [
        ("readonly", ValueError, "no flag 'readonly'; choose from 'none', 'read_only'"),
        (1, TypeError, "not int"),
        (("read_only", "write_discard"), CUDAError, "exclude each other"),
        ("texture_gather", CUDAError, "for images"),
    ],
)
def test_bad_flags_are_named(flags, kind, message):
    with pytest.raises(kind, match=message):
        GraphicsResource.from_gl_buffer(1, flags=flags)


def test_a_name_that_opengl_lacks_is_explained(gl):
    with pytest.raises(CUDAError) as caught:
        GraphicsResource.from_gl_buffer(999)
    assert "buffer 999 has storage" in caught.value.__notes__[0]
