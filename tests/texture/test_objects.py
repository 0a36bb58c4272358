"""Making textures and surfaces, and passing them to kernels, on a GPU or over the fake driver."""

import re
import warnings

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, run_python
from texture.making import FLOATS, array, mipmap, resource, surface, texture

from cupola.bindings.checked import driver
from cupola.core import Buffer, CUDAError, launch
from cupola.core.graph import GraphDefinition
from cupola.core.texture import ResourceDescriptor, TextureObjectOptions

pytestmark = pytest.mark.usefixtures("device")

SOURCE = """
extern "C" __global__ void echo(cudaTextureObject_t given, unsigned long long *out) { *out = given; }
extern "C" __global__ void others(float *pointer, int small, double real) {}
"""
linear, pitched = ResourceDescriptor.from_linear, ResourceDescriptor.from_pitch2d


@pytest.fixture
def buffer(device, stream):
    whole = device.allocate(4096 + 512, stream=stream)  # the CPU device aligns less than a texture needs
    return Buffer.from_handle(whole.handle + -whole.handle % 512, 4096, owner=whole)


def unchecked_rows(buffer, width, height, pitch):
    """Of a buffer that claims to be large enough."""
    claimed = Buffer.from_handle(buffer.handle, height * pitch)
    return pitched(claimed, **FLOATS, width=width, height=height, pitch_bytes=pitch)


def test_descriptors_say_what_they_were_given(buffer):
    def fields(made):
        names = "kind format num_channels size_bytes width height pitch_bytes"
        return [getattr(made, name) for name in names.split()]

    assert fields(resource(array())) == ["array", *[None] * 6]
    assert fields(resource(mipmap())) == ["mipmapped_array", *[None] * 6]
    assert fields(linear(buffer, **FLOATS)) == ["linear", "float32", 1, 4096, None, None, None]
    made = pitched(buffer, format=np.uint8, num_channels=4, width=5, height=3, pitch_bytes=32)
    assert fields(made) == ["pitch2d", "uint8", 4, None, 5, 3, 32] and made.source is buffer
    assert "format=UINT8, num_channels=4, width=5" in repr(made)


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda b: ResourceDescriptor(), RuntimeError, "cannot be made directly"),
        (lambda b: ResourceDescriptor.from_opaque_array(b), TypeError, "OpaqueArray, not Buffer"),
        (lambda b: ResourceDescriptor.from_mipmapped_array(array()), TypeError, "not OpaqueArray"),
        (lambda b: linear(array(), **FLOATS), TypeError, "Buffer, not OpaqueArray"),
        (lambda b: linear(b, **FLOATS, size_bytes=4100), ValueError, "has only 4096"),
        (lambda b: linear(b, **FLOATS, size_bytes=6), ValueError, "whole elements of 1 x float32"),
        (lambda b: linear(b, **FLOATS, size_bytes=0), ValueError, "one or more"),
        (lambda b: b.close() or linear(b, **FLOATS), RuntimeError, "Buffer has been closed"),
        (lambda b: texture((linear(b, **FLOATS), b.close())[0]), RuntimeError, "Buffer has been closed"),
        (lambda b: pitched(b, **FLOATS, width=9, height=1, pitch_bytes=32), ValueError, "takes 36"),
        (lambda b: pitched(b, **FLOATS, width=1, height=129, pitch_bytes=32), ValueError, "do not fit"),
        (lambda b: pitched(b, **FLOATS, width=0, height=1, pitch_bytes=32), ValueError, "width must be"),
        (
            lambda b: texture(pitched(b, **FLOATS, width=3, height=2, pitch_bytes=12)),
            CUDAError,
            "pad the rows",
        ),
        (
            lambda b: texture(linear(Buffer.from_handle(b.handle + 16, 64), **FLOATS)),
            CUDAError,
            "multiple of 512",
        ),
        (
            lambda b: texture(linear(Buffer.from_handle(b.handle, 2**36), **FLOATS)),
            CUDAError,
            "can be at most",
        ),
        (lambda b: texture(unchecked_rows(b, 2, 2**17, 32)), CUDAError, "a pitched texture can be at most"),
        (lambda b: texture(unchecked_rows(b, 2, 2, 2**22)), CUDAError, "pitch_bytes can be at most"),
        (lambda b: texture(linear(Buffer.from_handle(4096, 64), **FLOATS)), ValueError, "pageable"),
        (lambda b: texture(b), TypeError, "must be a ResourceDescriptor, not Buffer"),
        (lambda b: surface(array()), ValueError, "is_surface_load_store=True"),
        (lambda b: surface(mipmap(surface=True)), ValueError, "use one of its levels"),
        (lambda b: surface(linear(b, **FLOATS)), ValueError, "not a Buffer"),
    ],
)
def test_a_bad_resource_is_named(buffer, make, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        make(buffer)


def test_options_reach_the_driver():
    made = texture(
        mipmap(format="uint8"),
        address_mode=("wrap", "border"),
        filter_mode="linear",
        read_mode="normalized_float",
        normalized_coords=True,
        srgb=True,
        max_anisotropy=4,
        mipmap_level_bias=0.5,
        min_mipmap_level_clamp=1,
        max_mipmap_level_clamp=np.float32(2),
    )
    found = driver.cuTexObjectGetTextureDesc(made.handle)
    assert [mode.name.rpartition("_")[2] for mode in found.addressMode] == ["WRAP", "BORDER", "BORDER"]
    assert (found.filterMode.name, found.mipmapFilterMode.name) == (
        "CU_TR_FILTER_MODE_LINEAR",
        "CU_TR_FILTER_MODE_POINT",
    )
    assert found.flags == driver.CU_TRSF_NORMALIZED_COORDINATES | driver.CU_TRSF_SRGB
    assert (found.mipmapLevelBias, found.minMipmapLevelClamp, found.maxMipmapLevelClamp) == (0.5, 1, 2)
    assert found.maxAnisotropy == 4


@pytest.mark.cpu_device
@pytest.mark.parametrize("format", ["float32", "int32"])
def test_the_border_has_the_type_that_the_texture_gives(format):
    colour = np.array([1, -2, -(2**23) + 1, 0], format)
    made = texture(array(format=format), address_mode="border", border_color=colour)
    found = driver.cuTexObjectGetTextureDesc(made.handle)
    assert colour.tobytes() in bytes(found) and np.float32(found.borderColor[0]).view(format) == 1


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"filter_mode": "cubic"}, ValueError, "filter_mode must be one of 'point', 'linear', not 'cubic'"),
        ({"read_mode": None}, ValueError, "read_mode"),
        ({"address_mode": 3}, TypeError, "not int"),
        ({"address_mode": ()}, ValueError, "1 to 3 entries"),
        ({"address_mode": ("clamp", "repeat")}, ValueError, "address_mode[1]"),
        ({"max_anisotropy": -1}, ValueError, "max_anisotropy"),
        ({"mipmap_level_bias": "1"}, TypeError, "mipmap_level_bias must be a number"),
        ({"border_color": 1}, TypeError, "four numbers"),
        ({"border_color": {4, 3, 2, 1}}, TypeError, "not set"),
        ({"border_color": (1, 2)}, ValueError, "four numbers, not 2"),
        ({"border_color": (0, 0.5, 0, 0)}, ValueError, "border_color[1] is 0.5"),
        ({"border_color": (256, 0, 0, 0)}, ValueError, "must be 0 to 255"),
        ({"seamless_cubemap": True}, CUDAError, "needs a cube map"),
    ],
)
def test_a_bad_option_is_named(options, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        texture(array(format="uint8"), **options)


@pytest.mark.parametrize(
    ("make", "format", "options", "message"),
    [
        (array, "float32", {"address_mode": "wrap"}, "without normalized_coords"),
        (mipmap, "float32", {}, "always run from 0 to 1"),
        (array, "int32", {"read_mode": "normalized_float"}, "gives integers"),
        (array, "uint8", {"srgb": True}, "srgb"),
        (array, "float32", {"srgb": True}, "srgb"),
        (array, "uint8", {"filter_mode": "linear"}, "needs floats.*set read_mode"),
        (mipmap, "int32", {"mipmap_filter_mode": "linear", "normalized_coords": True}, "a format of floats"),
    ],
)
def test_an_option_that_the_hardware_ignores_draws_a_warning(make, format, options, message):
    with pytest.warns(UserWarning, match=message) as caught:
        texture(make(format=format), **options)
    assert caught[0].filename.endswith("making.py")


@pytest.mark.parametrize("options", [{"filter_mode": "linear"}, {"normalized_coords": True}])
def test_only_a_linear_texture_is_warned_that_it_is_read_by_index(buffer, options):
    with pytest.warns(UserWarning, match="read by index"):
        texture(linear(buffer, **FLOATS), **options)
    with warnings.catch_warnings(action="error"):
        texture(pitched(buffer, **FLOATS, width=8, height=2, pitch_bytes=32), **options)
        texture(array(format="uint8"), read_mode="normalized_float", **options)


def test_a_texture_keeps_its_closed_array(device, fake):
    with array() as source:
        made, handle = device.create_texture_object(resource=resource(source)), source.handle
    assert made.resource.source is source and made.options == TextureObjectOptions()
    assert driver.cuArray3DGetDescriptor(handle).Width == 8
    made.close()
    assert made.resource is None and (fake is None or not fake.live)


@pytest.mark.parametrize("make", [lambda: texture(array()), lambda: surface(array(surface=True))])
def test_an_object_is_passed_as_its_handle_and_checked(device, stream, make):
    made, out, code = make(), device.allocate(8, stream=stream), compiled(SOURCE)
    for argument in made, made.handle:
        out.fill(0, stream=stream)
        launch(stream, ONE_THREAD, code.get_kernel("echo"), argument, out)
        assert download(stream, out, np.uint64) == made.handle
    for place in range(3):
        arguments = [made if index == place else 0 for index in range(3)]
        with pytest.raises(TypeError, match=f"argument {place + 1} is .*parameter of type cuda.*Object_t"):
            launch(stream, ONE_THREAD, code.get_kernel("others"), *arguments)
    made.close()
    with pytest.raises(RuntimeError, match=r"echo\(\) argument 1 .*Object has been closed"):
        launch(stream, ONE_THREAD, code.get_kernel("echo"), made, out)


def test_a_kernel_node_keeps_its_closed_texture(device, stream):
    definition, out = GraphDefinition(), device.allocate(8, stream=stream)
    with texture(array()) as made:
        handle = made.handle
        definition.launch(ONE_THREAD, compiled(SOURCE).get_kernel("echo"), made, out)
    with definition.instantiate() as graph:
        graph.launch(stream)
        assert download(stream, out, np.uint64) == handle
        assert driver.cuTexObjectGetTextureDesc(handle).flags == driver.CU_TRSF_READ_AS_INTEGER


def test_making_and_closing_spoil_no_capture(stream):
    driver.cuStreamBeginCapture(stream.handle, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
    try:
        for made in texture(mipmap().get_level(1)), surface(array(surface=True)):
            made.close()
    finally:
        graph = driver.cuStreamEndCapture(stream.handle)
    assert int(graph)
    driver.cuGraphDestroy(graph)


@pytest.mark.cpu_device
def test_nothing_crosses_to_another_device():
    code = """
        import pytest
        from support import ONE_THREAD, compiled
        from texture.fake_driver import FakeDriver
        from texture.making import FLOATS, ResourceDescriptor, array, texture
        from cupola.core import Device, launch
        from cupola.core.utils import StridedMemoryView

        FakeDriver(pytest.MonkeyPatch())
        kernel = compiled("struct M { char x[128]; }; extern \\"C\\" __global__ void k(cudaTextureObject_t, M) {}").get_kernel("k")
        def tensor(stream):
            return StridedMemoryView.from_buffer(stream.device.allocate(64, stream=stream), (16,), dtype="float32")
        Device(0).set_current()
        source, there = array(), tensor(Device(0).create_stream())
        made = texture(source)
        Device(1).set_current()
        stream, tiles = Device(1).create_stream(), there.as_tensor_map((4,))
        assert tiles.device.device_id == made.device.device_id == 0 and Device().device_id == 1
        for attempt in (
            lambda: texture(source),
            lambda: texture(ResourceDescriptor.from_linear(there.exporting_obj, **FLOATS)),
            lambda: source.copy_from(bytes(128), stream=stream),
            lambda: launch(stream, ONE_THREAD, kernel, made, bytes(128)),
            lambda: launch(stream, ONE_THREAD, kernel, 0, tiles),
            lambda: tiles.replace_address(tensor(stream)),
        ):
            with pytest.raises(ValueError, match="on device 0, .* on device 1"):
                attempt()
    """
    run_python(code, CUPOLA_CPU_DEVICES=2)
