"""Arrays in the hardware's own layout, and the objects through which kernels sample, read and write them."""

from ._arrays import MipmappedArray, MipmappedArrayOptions, OpaqueArray, OpaqueArrayOptions
from ._objects import SurfaceObject, TextureObject
from ._resources import ResourceDescriptor
from ._sampling import TextureObjectOptions

__all__ = [
    "MipmappedArray",
    "MipmappedArrayOptions",
    "OpaqueArray",
    "OpaqueArrayOptions",
    "ResourceDescriptor",
    "SurfaceObject",
    "TextureObject",
    "TextureObjectOptions",
]
