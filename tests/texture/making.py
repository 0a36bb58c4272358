"""Short ways to make what these tests use."""

from cupola.core import Device
from cupola.core.texture import (
    MipmappedArray,
    MipmappedArrayOptions,
    OpaqueArray,
    OpaqueArrayOptions,
    ResourceDescriptor,
    TextureObjectOptions,
)

FLOATS = {"format": "float32", "num_channels": 1}


def array(shape=(8, 4), format="float32", channels=1, surface=False):
    return Device().create_opaque_array(OpaqueArrayOptions(shape, format, channels, surface))


def mipmap(shape=(8, 4), levels=3, format="float32", surface=False):
    return Device().create_mipmapped_array(MipmappedArrayOptions(shape, format, 1, levels, surface))


def filled(stream, values, channels=1, surface=False):
    """An array of NumPy's `values`, whose last axis is the channels if there are several."""
    shape = values.shape if channels == 1 else values.shape[:-1]
    made = array(shape[::-1], values.dtype, channels, surface)
    made.copy_from(values, stream=stream)
    return made


def resource(source):
    if isinstance(source, OpaqueArray):
        return ResourceDescriptor.from_opaque_array(source)
    return ResourceDescriptor.from_mipmapped_array(source) if isinstance(source, MipmappedArray) else source


def texture(source, **options):
    return Device().create_texture_object(resource=resource(source), options=TextureObjectOptions(**options))


def surface(source):
    return Device().create_surface_object(resource=resource(source))
