"""Arrays and mipmapped arrays."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from ...bindings.checked import CUDAOutOfMemoryError
from .._base.checks import whole, wholes
from .._base.driver import driver, entered
from .._base.enums import ArrayFormatType
from .._base.options import as_options
from .._base.ownership import using
from .._memory.capture import beside_captures
from .._streams.context import Context
from .._streams.stream import as_stream
from . import _copies
from ._formats import Element
from ._limits import check_shape
from ._owned import Handle

Target = TypeVar("Target")


def _normalize(options: OpaqueArrayOptions | MipmappedArrayOptions) -> None:
    options.format, options.num_channels = Element.of(options.format, options.num_channels)
    options.shape = wholes("shape", options.shape, least=1)
    if not 1 <= len(options.shape) <= 3:
        raise ValueError(
            f"shape must be (width,), (width, height) or (width, height, depth), not {options.shape}"
        )


@dataclass
class OpaqueArrayOptions:
    """`shape` is (width, height, depth) or the start of that: the reverse of NumPy's order.

    `format` is an ArrayFormatType, its string or a NumPy dtype, and an element has 1, 2 or 4 channels of it.
    A SurfaceObject needs `is_surface_load_store`.
    """

    shape: tuple[int, ...]
    format: object
    num_channels: int
    is_surface_load_store: bool = False

    def __post_init__(self) -> None:
        _normalize(self)


@dataclass
class MipmappedArrayOptions:
    """As OpaqueArrayOptions, for level 0. Each further level is half as large along every axis, down to 1."""

    shape: tuple[int, ...]
    format: object
    num_channels: int
    num_levels: int
    is_surface_load_store: bool = False

    def __post_init__(self) -> None:
        _normalize(self)
        self.num_levels = whole("num_levels", self.num_levels, least=1)


class _Array(Handle):
    __slots__ = ("_element", "_is_surface", "_shape")
    _element: Element
    _is_surface: bool
    _shape: tuple[int, ...]

    @classmethod
    def _allocate(
        cls, context: Context, options: OpaqueArrayOptions | MipmappedArrayOptions, *levels: int
    ) -> Self:
        self = cls.__new__(cls)
        self._element = Element.of(options.format, options.num_channels)
        self._shape, self._is_surface = options.shape, bool(options.is_surface_load_store)
        check_shape(context.device_id, self._shape, self._is_surface, bool(levels))
        description = driver.CUDA_ARRAY3D_DESCRIPTOR()
        description.Width, description.Height, description.Depth = (*self._shape, 0, 0)[:3]
        description.Format, description.NumChannels = self._element.code, self._element.channels
        description.Flags = driver.CUDA_ARRAY3D_SURFACE_LDST if self._is_surface else 0
        create = driver.cuMipmappedArrayCreate if levels else driver.cuArray3DCreate
        with entered(context._address), beside_captures():
            try:
                handle = create(description, *levels)
            except CUDAOutOfMemoryError as error:
                size, free = math.prod(self._shape) * self._element.size, driver.cuMemGetInfo()[0]
                error.args = (f"{error}; the array needs at least {size:,} bytes, and {free:,} are free",)
                raise
        return self._own(int(handle), context._address, context.device_id, None)

    @property
    def shape(self) -> tuple[int, ...]:
        """In elements, the width first."""
        return self._shape

    @property
    def format(self) -> ArrayFormatType:
        """The type of each channel."""
        return self._element.format

    @property
    def num_channels(self) -> int:
        """The channels in an element: 1, 2 or 4."""
        return self._element.channels

    @property
    def is_surface_load_store(self) -> bool:
        """Whether kernels can write the memory through a SurfaceObject."""
        return self._is_surface

    def _fields(self) -> str:
        return f"shape={self._shape}, format={self.format.name}, num_channels={self.num_channels}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._fields()})"


class OpaqueArray(_Array):
    """Device memory in the hardware's own layout. Kernels reach it through a texture or a surface."""

    __slots__ = ("_is_borrowed",)
    _made_by = "Device.create_opaque_array"
    _destroyed_by = "cuArrayDestroy"
    _is_borrowed: bool

    @classmethod
    def _create(cls, context: Context, given: OpaqueArrayOptions | dict[str, Any]) -> Self:
        # replace() checks again, in case a field was assigned.
        self = cls._allocate(context, replace(as_options(OpaqueArrayOptions, given)))
        self._is_borrowed = False
        return self

    @classmethod
    def _borrow(cls, handle: Any, context: int, device: int, owner: object) -> Self:
        """An array that is part of something else."""
        found = driver.cuArray3DGetDescriptor(handle)
        self = cls.__new__(cls)
        self._element = Element.from_driver(found.Format, found.NumChannels)
        self._shape = tuple(size for size in (found.Width, found.Height, found.Depth) if size)
        self._is_surface, self._is_borrowed = bool(found.Flags & driver.CUDA_ARRAY3D_SURFACE_LDST), True
        return self._own(int(handle), context, device, owner)

    @property
    def element_bytes(self) -> int:
        """The size of an element, with all its channels."""
        return self._element.size

    @property
    def size_bytes(self) -> int:
        """How much a copy moves."""
        return math.prod(self._shape) * self._element.size

    def copy_from(self, src: Any, *, stream: Any) -> None:
        """Queue a copy of the first `size_bytes` of a Buffer or a host array, row by row."""
        _copies.copy(self, src, as_stream(stream), is_upload=True)

    def copy_to(self, dst: Target, *, stream: Any) -> Target:
        """Queue a copy to the start of `dst`, and return that. A host array is waited for."""
        _copies.copy(self, dst, as_stream(stream), is_upload=False)
        return dst

    def _release(self) -> None:
        if not self._is_borrowed:
            super()._release()


class MipmappedArray(_Array):
    """A series of arrays, each half as large as the one before, that one texture samples."""

    __slots__ = ("_levels",)
    _made_by = "Device.create_mipmapped_array"
    _destroyed_by = "cuMipmappedArrayDestroy"
    _levels: int

    @classmethod
    def _create(cls, context: Context, given: MipmappedArrayOptions | dict[str, Any]) -> Self:
        options = replace(as_options(MipmappedArrayOptions, given))
        levels = min(options.num_levels, max(options.shape).bit_length())  # as the driver would, silently
        self = cls._allocate(context, options, levels)
        self._levels = levels
        return self

    @property
    def num_levels(self) -> int:
        """As many as were asked for, or fewer if that reaches a level of one element."""
        return self._levels

    def get_level(self, level: int) -> OpaqueArray:
        """One level, 0 being the largest. It keeps the memory alive, even after this is closed."""
        with using(self):
            level = whole("level", level, 0, self._levels - 1)
            handle = driver.cuMipmappedArrayGetLevel(self._address, level)
            return OpaqueArray._borrow(handle, self._context, self._device, self)

    def _fields(self) -> str:
        return f"{super()._fields()}, num_levels={self._levels}"
