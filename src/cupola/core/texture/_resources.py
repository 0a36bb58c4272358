"""The memory behind a texture or a surface."""

from __future__ import annotations

from typing import Any, Self

from .._base.checks import whole
from .._base.driver import driver
from .._base.enums import ArrayFormatType
from .._base.ownership import Made
from .._memory.buffer import Buffer
from .._memory.location import address_here, locate
from ._arrays import MipmappedArray, OpaqueArray
from ._formats import Element
from ._limits import check_linear, check_pitched


def _require(name: str, given: Any, cls: type[Buffer | OpaqueArray | MipmappedArray]) -> None:
    if not isinstance(given, cls):
        raise TypeError(f"{name} must be of type {cls.__name__}, not {type(given).__name__}")
    if given.is_closed:
        raise RuntimeError(f"{cls.__name__} has been closed")


class ResourceDescriptor(Made):
    """Names the memory that a texture samples. A surface takes only one made by `from_opaque_array`."""

    __slots__ = ("_element", "_kind", "_sizes", "_source")
    _made_by = "one of its from_*() methods"
    _element: Element
    _kind: str
    _sizes: dict[str, int]  # empty for arrays, which know their own
    _source: Any

    @classmethod
    def _of(cls, kind: str, source: Any, element: Element, **sizes: int) -> Self:
        self = object.__new__(cls)
        self._kind, self._source, self._element, self._sizes = kind, source, element, sizes
        return self

    @classmethod
    def from_opaque_array(cls, array: OpaqueArray) -> Self:
        """An array, or one level of a mipmapped array."""
        _require("array", array, OpaqueArray)
        return cls._of("array", array, array._element)

    @classmethod
    def from_mipmapped_array(cls, mipmapped_array: MipmappedArray) -> Self:
        """Every level of a mipmapped array."""
        _require("mipmapped_array", mipmapped_array, MipmappedArray)
        return cls._of("mipmapped_array", mipmapped_array, mipmapped_array._element)

    @classmethod
    def from_linear(
        cls, buffer: Buffer, *, format: object, num_channels: int, size_bytes: int | None = None
    ) -> Self:
        """A buffer, or its first `size_bytes`, for `tex1Dfetch`: by index, with no filter or address mode."""
        _require("buffer", buffer, Buffer)
        element = Element.of(format, num_channels)
        size = buffer.size if size_bytes is None else whole("size_bytes", size_bytes)
        if size > buffer.size:
            raise ValueError(f"size_bytes is {size}, but the buffer has only {buffer.size}")
        if size <= 0 or size % element.size:
            raise ValueError(f"{size} bytes are not one or more whole elements of {element}")
        return cls._of("linear", buffer, element, size_bytes=size)

    @classmethod
    def from_pitch2d(
        cls, buffer: Buffer, *, format: object, num_channels: int, width: int, height: int, pitch_bytes: int
    ) -> Self:
        """A buffer as `height` rows of `width` elements, each row `pitch_bytes` after the one before."""
        _require("buffer", buffer, Buffer)
        element = Element.of(format, num_channels)
        width, height = whole("width", width, least=1), whole("height", height, least=1)
        pitch = whole("pitch_bytes", pitch_bytes)
        if pitch < width * element.size:
            row = f"a row of {width} elements of {element} takes {width * element.size}"
            raise ValueError(f"pitch_bytes is {pitch}, but {row}")
        if pitch * height > buffer.size:
            raise ValueError(f"{height} rows of {pitch} bytes do not fit a buffer of {buffer.size}")
        return cls._of("pitch2d", buffer, element, width=width, height=height, pitch_bytes=pitch)

    @property
    def kind(self) -> str:
        """'array', 'mipmapped_array', 'linear' or 'pitch2d'."""
        return self._kind

    @property
    def source(self) -> OpaqueArray | MipmappedArray | Buffer:
        """What holds the memory."""
        source: OpaqueArray | MipmappedArray | Buffer = self._source
        return source

    @property
    def format(self) -> ArrayFormatType | None:
        """The type of each channel in a buffer; None for an array."""
        return self._element.format if self._sizes else None

    @property
    def num_channels(self) -> int | None:
        """The channels in each element of a buffer; None for an array."""
        return self._element.channels if self._sizes else None

    @property
    def size_bytes(self) -> int | None:
        """How much of the buffer is used; None unless the kind is 'linear'."""
        return self._sizes.get("size_bytes")

    @property
    def width(self) -> int | None:
        """The elements in a row; None unless the kind is 'pitch2d'."""
        return self._sizes.get("width")

    @property
    def height(self) -> int | None:
        """The number of rows; None unless the kind is 'pitch2d'."""
        return self._sizes.get("height")

    @property
    def pitch_bytes(self) -> int | None:
        """The distance from one row to the next; None unless the kind is 'pitch2d'."""
        return self._sizes.get("pitch_bytes")

    def _describe(self, device: int) -> Any:
        """The CUDA_RESOURCE_DESC. The source is held, and a context of `device` is current."""
        description = driver.CUDA_RESOURCE_DESC()
        description.resType = driver.CUresourcetype[f"CU_RESOURCE_TYPE_{self._kind.upper()}"]
        if self._sizes:
            self._describe_buffer(description.res, device)
        elif self._source._device != device:
            raise ValueError(f"the array is on device {self._source._device}, not on device {device}")
        elif self._kind == "array":
            description.res.array.hArray = self._source._address
        else:
            description.res.mipmap.hMipmappedArray = self._source._address
        return description

    def _describe_buffer(self, choices: Any, device: int) -> None:
        address = _reach(self._source._address, device)
        if self._kind == "linear":
            part, size = choices.linear, self._sizes["size_bytes"]
            check_linear(device, address, self._element, size)
            part.sizeInBytes = size
        else:
            part, (width, height, pitch) = choices.pitch2D, self._sizes.values()
            check_pitched(device, address, width, height, pitch)
            part.width, part.height, part.pitchInBytes = width, height, pitch
        part.devPtr, part.format, part.numChannels = address, self._element.code, self._element.channels

    def __repr__(self) -> str:
        element = {"format": self._element.format.name, "num_channels": self._element.channels}
        fields = {"kind": repr(self._kind), **(element if self._sizes else {}), **self._sizes}
        return f"ResourceDescriptor({', '.join(f'{name}={value}' for name, value in fields.items())})"


def _reach(address: int, device: int) -> int:
    """The address by which the current context knows the memory."""
    location = locate(address)
    if not location.is_device_accessible:
        raise ValueError("the buffer is in pageable host memory; copy it to the device, or pin it")
    if not location.is_managed and location.device_id not in (-1, device):
        raise ValueError(f"the buffer is on device {location.device_id}, not on device {device}")
    return address_here(address) or address
