"""The elements of arrays and textures."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from ...bindings._library import library
from .._base.checks import choice
from .._base.driver import driver
from .._base.enums import ArrayFormatType

_DRIVER_NAMES = {
    ArrayFormatType.UINT8: "CU_AD_FORMAT_UNSIGNED_INT8",
    ArrayFormatType.UINT16: "CU_AD_FORMAT_UNSIGNED_INT16",
    ArrayFormatType.UINT32: "CU_AD_FORMAT_UNSIGNED_INT32",
    ArrayFormatType.INT8: "CU_AD_FORMAT_SIGNED_INT8",
    ArrayFormatType.INT16: "CU_AD_FORMAT_SIGNED_INT16",
    ArrayFormatType.INT32: "CU_AD_FORMAT_SIGNED_INT32",
    ArrayFormatType.FLOAT16: "CU_AD_FORMAT_HALF",
    ArrayFormatType.FLOAT32: "CU_AD_FORMAT_FLOAT",
}


@cache
def _bits() -> dict[str, int]:
    bits: dict[str, int] = library("driver").entry("CUarray_format.bits")[1]
    return bits


class Element(NamedTuple):
    format: ArrayFormatType
    channels: int

    @classmethod
    def of(cls, format: Any, num_channels: Any) -> Element:
        """From a user's arguments."""
        format = choice("format", format if isinstance(format, str) else _dtype_name(format), ArrayFormatType)
        if isinstance(num_channels, bool) or num_channels not in (1, 2, 4):
            cure = "; pad RGB to RGBA" if num_channels == 3 else ""
            raise ValueError(f"num_channels must be 1, 2 or 4, not {num_channels!r}{cure}")
        return cls(format, int(num_channels))

    @classmethod
    def from_driver(cls, code: Any, channels: int) -> Element:
        for format, name in _DRIVER_NAMES.items():
            if code.name == name:
                return cls(format, channels)
        raise ValueError(f"the array's format is {code.name}, which has no ArrayFormatType")

    @property
    def code(self) -> Any:
        """The CUarray_format."""
        return driver.CUarray_format[_DRIVER_NAMES[self.format]]

    @property
    def channel_size(self) -> int:
        return _bits()[_DRIVER_NAMES[self.format]] // 8

    @property
    def size(self) -> int:
        return self.channel_size * self.channels

    @property
    def is_integer(self) -> bool:
        return "int" in self.format

    def __str__(self) -> str:
        return f"{self.channels} x {self.format}"


def _dtype_name(given: Any) -> Any:
    """Such as "float32", or ">f4" for the other byte order. What is no dtype comes back as it is."""
    import numpy  # only here, because a format is as often a string

    try:
        return given if given is None else str(numpy.dtype(given))
    except (TypeError, ValueError):
        return given
