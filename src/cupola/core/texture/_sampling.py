"""How a texture is sampled."""

import numbers
import struct
import warnings
from dataclasses import dataclass
from typing import Any

from .._base.checks import InvalidValueError, choice, whole
from .._base.driver import driver
from .._base.enums import AddressModeType, FilterModeType, ReadModeType
from ._formats import Element
from ._resources import ResourceDescriptor

_FLAGS = {
    "normalized_coords": "CU_TRSF_NORMALIZED_COORDINATES",
    "srgb": "CU_TRSF_SRGB",
    "disable_trilinear_optimization": "CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION",
}
_LEVELS = {
    "mipmap_level_bias": "mipmapLevelBias",
    "min_mipmap_level_clamp": "minMipmapLevelClamp",
    "max_mipmap_level_clamp": "maxMipmapLevelClamp",
}
_BORDER_OFFSET = 40  # of borderColor in CUDA_TEXTURE_DESC


@dataclass
class TextureObjectOptions:
    """How a texture is sampled. Each enum can be given as its string.

    `address_mode` is for every axis, or is a tuple with one for each, the width first. `border_color` is four
    numbers. A mipmapped array is sampled no further than the level `max_mipmap_level_clamp`, so set that.
    """

    address_mode: AddressModeType | str | tuple[AddressModeType | str, ...] = AddressModeType.CLAMP
    filter_mode: FilterModeType | str = FilterModeType.POINT
    read_mode: ReadModeType | str = ReadModeType.ELEMENT_TYPE
    normalized_coords: bool = False
    srgb: bool = False
    disable_trilinear_optimization: bool = False
    seamless_cubemap: bool = False
    max_anisotropy: int = 0
    mipmap_filter_mode: FilterModeType | str = FilterModeType.POINT
    mipmap_level_bias: float = 0.0
    min_mipmap_level_clamp: float = 0.0
    max_mipmap_level_clamp: float = 0.0
    border_color: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        self.filter_mode = choice("filter_mode", self.filter_mode, FilterModeType)
        self.read_mode = choice("read_mode", self.read_mode, ReadModeType)
        self.mipmap_filter_mode = choice("mipmap_filter_mode", self.mipmap_filter_mode, FilterModeType)


def describe(options: TextureObjectOptions, resource: ResourceDescriptor) -> Any:
    """The CUDA_TEXTURE_DESC."""
    if options.seamless_cubemap:
        raise InvalidValueError("seamless_cubemap needs a cube map, and an array here is 1D, 2D or 3D")
    description, element = driver.CUDA_TEXTURE_DESC(), resource._element
    gives_integers = _gives_integers(options, element)
    modes = _address_modes(options.address_mode)
    description.addressMode = [driver.CUaddress_mode[f"CU_TR_ADDRESS_MODE_{mode.name}"] for mode in modes]
    description.filterMode = _filter(options.filter_mode)
    description.mipmapFilterMode = _filter(options.mipmap_filter_mode)
    description.flags = sum(getattr(driver, flag) for name, flag in _FLAGS.items() if getattr(options, name))
    if options.read_mode == ReadModeType.ELEMENT_TYPE:
        description.flags |= driver.CU_TRSF_READ_AS_INTEGER
    description.maxAnisotropy = whole("max_anisotropy", options.max_anisotropy, 0, 2**32 - 1)
    for name, field in _LEVELS.items():
        setattr(description, field, _real(name, getattr(options, name)))
    if options.border_color is not None:
        border = _border(options.border_color, element, gives_integers)
        memoryview(description).cast("B")[_BORDER_OFFSET : _BORDER_OFFSET + len(border)] = border
    if ignored := _ignored(options, modes, resource):
        warnings.warn(f"the hardware ignores {ignored}", stacklevel=4)
    elif "linear" in (options.filter_mode, options.mipmap_filter_mode) and gives_integers:
        cure = "use a format of floats" if element.channel_size == 4 else "set read_mode='normalized_float'"
        warnings.warn(
            f"the linear filter needs floats, but this texture gives integers; {cure}", stacklevel=4
        )
    return description


def _gives_integers(options: TextureObjectOptions, element: Element) -> bool:
    return element.is_integer and (
        options.read_mode == ReadModeType.ELEMENT_TYPE or element.channel_size == 4
    )


def _ignored(
    options: TextureObjectOptions, modes: list[AddressModeType], resource: ResourceDescriptor
) -> str:
    """An option that the driver takes, though kernels then get other numbers than it promises."""
    element = resource._element
    repeating = [mode for mode in modes if mode in (AddressModeType.WRAP, AddressModeType.MIRROR)]
    if repeating and not options.normalized_coords and resource.kind in ("array", "pitch2d"):
        return f"address_mode='{repeating[0]}' without normalized_coords=True, and clamps instead"
    if resource.kind == "mipmapped_array" and not options.normalized_coords:
        return "normalized_coords=False for a mipmapped array, whose coordinates always run from 0 to 1"
    if options.read_mode == ReadModeType.NORMALIZED_FLOAT and _gives_integers(options, element):
        return f"read_mode='normalized_float' for {element.format}, and gives integers"
    if resource.kind == "linear" and (options.filter_mode == "linear" or options.normalized_coords):
        return "filter_mode and normalized_coords for from_linear(), which is read by index; use an array"
    if options.srgb and (element.format != "uint8" or _gives_integers(options, element)):
        return "srgb=True, except for uint8 with read_mode='normalized_float'"
    return ""


def _filter(mode: str) -> Any:
    return driver.CUfilter_mode[f"CU_TR_FILTER_MODE_{mode.upper()}"]


def _address_modes(given: Any) -> list[AddressModeType]:
    """One for each of three axes. The last that is given goes for the rest."""
    if isinstance(given, str):
        return [choice("address_mode", given, AddressModeType)] * 3
    if not isinstance(given, tuple | list):
        raise TypeError(f"address_mode must be a string or a tuple of them, not {type(given).__name__}")
    if not 1 <= len(given) <= 3:
        raise ValueError(f"address_mode must have 1 to 3 entries, not {len(given)}")
    modes = [choice(f"address_mode[{axis}]", mode, AddressModeType) for axis, mode in enumerate(given)]
    return modes + modes[-1:] * (3 - len(modes))


def _real(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    return float(value)


def _border(given: Any, element: Element, as_integers: bool) -> bytes:
    """The driver declares floats, but a texture that gives integers gives their bits."""
    if isinstance(given, set | frozenset | dict) or not hasattr(given, "__len__"):
        raise TypeError(f"border_color must be a tuple of four numbers, not {type(given).__name__}")
    if len(given) != 4:
        raise ValueError(f"border_color must be four numbers, not {len(given)}")
    bits, is_signed = 8 * element.channel_size, not element.format.startswith("u")
    limits = (-(1 << bits - 1), (1 << bits - 1) - 1) if is_signed else (0, (1 << bits) - 1)
    packed = b""
    for channel, value in enumerate(given):
        name = f"border_color[{channel}]"
        number = _real(name, value)
        if not as_integers:
            packed += struct.pack("=f", number)
        elif number.is_integer():
            packed += struct.pack("=i" if is_signed else "=I", whole(name, int(number), *limits))
        else:
            raise ValueError(f"{name} is {number}, but this texture gives whole numbers of {element.format}")
    return packed
