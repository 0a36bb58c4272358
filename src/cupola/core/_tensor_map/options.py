"""The choices in a tensor map. Each enum has the driver's values."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeVar

import numpy

from .._base.checks import wholes

Choice = TypeVar("Choice", bound=IntEnum)


class TensorMapDataType(IntEnum):
    """The type of the elements. FTZ flushes subnormal numbers to zero."""

    UINT8 = 0
    UINT16 = 1
    UINT32 = 2
    INT32 = 3
    UINT64 = 4
    INT64 = 5
    FLOAT16 = 6
    FLOAT32 = 7
    FLOAT64 = 8
    BFLOAT16 = 9
    FLOAT32_FTZ = 10
    TFLOAT32 = 11
    TFLOAT32_FTZ = 12


class TensorMapInterleave(IntEnum):
    """The size of the groups of channels, in layouts such as NC/8HWC8."""

    NONE = 0
    INTERLEAVE_16B = 1
    INTERLEAVE_32B = 2


class TensorMapSwizzle(IntEnum):
    """The span within which shared memory is shuffled, 16 bytes at a time, against bank conflicts."""

    NONE = 0
    SWIZZLE_32B = 1
    SWIZZLE_64B = 2
    SWIZZLE_128B = 3


class TensorMapL2Promotion(IntEnum):
    """How much the L2 cache fetches at a time."""

    NONE = 0
    L2_64B = 1
    L2_128B = 2
    L2_256B = 3


class TensorMapOOBFill(IntEnum):
    """What is read outside the tensor: zero, or a NaN that tensor cores take for zero."""

    NONE = 0
    NAN_REQUEST_ZERO_FMA = 1


class TensorMapIm2ColWideMode(IntEnum):
    """Whether a wide copy takes `pixels_per_column` pixels, or 128."""

    W = 0
    W128 = 1


def member(name: str, value: Any, choices: type[Choice]) -> Choice:
    """Takes a short string too, such as "128B" or "nan"."""
    short = {
        found.name.removeprefix("INTERLEAVE_")
        .removeprefix("SWIZZLE_")
        .removeprefix("L2_")
        .partition("_")[0]: found
        for found in choices
    }
    found = short.get(value.upper()) if isinstance(value, str) else value
    if not isinstance(found, choices):
        listed = ", ".join(repr(word if word[0].isdigit() else word.lower()) for word in short)
        raise TypeError(f"{name} must be a {choices.__name__} or one of {listed}, not {value!r}")
    return found


def as_data_type(given: Any) -> Any:
    """None, a TensorMapDataType or a NumPy dtype."""
    if given is None or isinstance(given, TensorMapDataType):
        return given
    try:
        return numpy.dtype(given)
    except TypeError:
        if isinstance(given, str) and given.upper() in TensorMapDataType.__members__:
            return TensorMapDataType[given.upper()]
        raise TypeError(f"data_type must be a dtype or a name such as 'tfloat32', not {given!r}") from None


@dataclass
class TensorMapDescriptorOptions:
    """`box_dim` is the shape of the tile that one copy moves, and `element_strides` the step within it.

    Both count elements, with the axes in the tensor's order. `data_type` reads the elements as another type
    of the same size. The enums can be given as strings, such as `swizzle="128B"` or `oob_fill="nan"`.
    """

    box_dim: tuple[int, ...]
    element_strides: tuple[int, ...] | None = None
    data_type: object = None
    interleave: TensorMapInterleave | str = TensorMapInterleave.NONE
    swizzle: TensorMapSwizzle | str = TensorMapSwizzle.NONE
    l2_promotion: TensorMapL2Promotion | str = TensorMapL2Promotion.NONE
    oob_fill: TensorMapOOBFill | str = TensorMapOOBFill.NONE

    def __post_init__(self) -> None:
        self.box_dim = wholes("box_dim", self.box_dim)
        if self.element_strides is not None:
            self.element_strides = wholes("element_strides", self.element_strides)
        self.data_type = as_data_type(self.data_type)
        self.interleave = member("interleave", self.interleave, TensorMapInterleave)
        self.swizzle = member("swizzle", self.swizzle, TensorMapSwizzle)
        self.l2_promotion = member("l2_promotion", self.l2_promotion, TensorMapL2Promotion)
        self.oob_fill = member("oob_fill", self.oob_fill, TensorMapOOBFill)
