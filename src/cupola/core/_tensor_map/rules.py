"""What the copy engine can address, and the driver's arguments for it. Nothing here needs a device.

The driver counts axes from the innermost; everything here but the arguments counts them as NumPy does.
"""

from __future__ import annotations

import math
import operator
import warnings
from dataclasses import dataclass
from typing import Any

from .._base.checks import InvalidValueError, whole, wholes
from .options import (
    TensorMapDataType,
    TensorMapDescriptorOptions,
    TensorMapIm2ColWideMode,
    TensorMapInterleave,
    TensorMapOOBFill,
    TensorMapSwizzle,
)

_CORNER_BITS = {3: 16, 4: 8, 5: 5}  # by the tensor's rank


@dataclass(frozen=True)
class Tensor:
    """Strides count elements."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any
    itemsize: int

    @classmethod
    def of(cls, view: Any) -> Tensor:
        shape = tuple(view.shape)
        strides = view.strides or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        # The stride of an axis of one element means nothing, and libraries put anything there.
        strides = tuple(stride if length > 1 else 0 for length, stride in zip(shape, strides, strict=True))
        return cls(view.ptr, shape, strides, view.dtype, view._layout.itemsize)

    @property
    def span(self) -> int:
        """The bytes from the first element to the end of the last."""
        last = sum((length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True))
        return (last + 1) * self.itemsize


def data_type(tensor: Tensor, given: Any) -> TensorMapDataType:
    chosen = tensor.dtype if given is None else given
    if not isinstance(chosen, TensorMapDataType):
        # A dtype of the other byte order prints as ">f4", and so is not found.
        if str(chosen).upper() not in TensorMapDataType.__members__:
            cure = f"; to move it as bits, pass data_type='uint{8 * tensor.itemsize}'"
            has_uint = tensor.itemsize in (1, 2, 4, 8)
            raise ValueError(f"a tensor map cannot have the dtype {chosen}{cure if has_uint else ''}")
        chosen = TensorMapDataType[str(chosen).upper()]
    size = int("".join(filter(str.isdigit, chosen.name))) // 8
    if size != tensor.itemsize:
        raise ValueError(
            f"data_type is {chosen.name.lower()}, of {size} bytes, but the tensor's elements have "
            f"{tensor.itemsize}; view the tensor as that type first"
        )
    return chosen


def check_address(tensor: Tensor, options: TensorMapDescriptorOptions) -> None:
    step = _alignment(options)
    if tensor.address % step:
        kind = ValueError if tensor.address % 16 else InvalidValueError
        raise kind(f"the tensor's address, {tensor.address:#x}, must be a multiple of {step}; pass a copy")


def check_replacement(old: Tensor, new: Tensor) -> None:
    """The map keeps its shape and strides, so `new` must have them too, or be flat and long enough."""
    if new.dtype != old.dtype and not (new.itemsize == 1 and len(new.shape) == 1):
        raise ValueError(f"the map was made for {old.dtype}, but the new tensor is {new.dtype}")
    is_same = (new.shape, new.strides, new.itemsize) == (old.shape, old.strides, old.itemsize)
    if not is_same and not (new.strides == (1,) and new.span >= old.span):
        raise ValueError(
            f"the map was made for the shape {old.shape} and the strides {old.strides}, but the new tensor "
            f"has {new.shape} and {new.strides}; make a new map"
        )


def tiled(tensor: Tensor, options: TensorMapDescriptorOptions) -> dict[str, Any]:
    _check_rank(tensor, "a tensor map", least=1)
    box = _for_each_axis("box_dim", options.box_dim, len(tensor.shape), 1, 256)
    arguments = _common(tensor, options)
    _check_row("box_dim[-1]", box[-1], tensor, options)
    if not options.interleave and (step := arguments["elementStrides"][0]) != 1:
        warnings.warn(
            f"element_strides[-1] is {step}, but without interleave the copy engine cannot step along the "
            "last axis; the axes are in the tensor's order",
            stacklevel=5,
        )
    return {**arguments, "boxDim": box[::-1]}


def im2col(
    tensor: Tensor, options: TensorMapDescriptorOptions, lower: Any, upper: Any, channels: Any, pixels: Any
) -> dict[str, Any]:
    _check_rank(tensor, "an im2col map", least=3)
    count, limit = len(tensor.shape) - 2, 1 << _CORNER_BITS[len(tensor.shape)] - 1
    lower = _for_each_axis("pixel_box_lower_corner", lower, count)
    upper = _for_each_axis("pixel_box_upper_corner", upper, count)
    for index, axis in enumerate(_spatial_axes(tensor, options)):
        _check_corners(tensor, axis, lower[index], upper[index], limit)
    corners = {"pixelBoxLowerCorner": lower[::-1], "pixelBoxUpperCorner": upper[::-1]}
    return {**_column(tensor, options, channels, pixels), **corners}


def im2col_wide(
    tensor: Tensor,
    options: TensorMapDescriptorOptions,
    lower: Any,
    upper: Any,
    channels: Any,
    pixels: Any,
    mode: TensorMapIm2ColWideMode,
) -> dict[str, Any]:
    _check_rank(tensor, "an im2col map", least=3)
    lower, upper = whole("pixel_box_lower_corner_width", lower), whole("pixel_box_upper_corner_width", upper)
    _check_corners(tensor, _spatial_axes(tensor, options)[-1], lower, upper, 1 << 15)
    if options.swizzle not in (TensorMapSwizzle.SWIZZLE_64B, TensorMapSwizzle.SWIZZLE_128B):
        raise InvalidValueError("a wide im2col map needs a swizzle of 64 or 128 bytes")
    corners = {"pixelBoxLowerCornerWidth": lower, "pixelBoxUpperCornerWidth": upper}
    return {**_column(tensor, options, channels, pixels), **corners, "mode": mode.value}


def check_fit(arguments: dict[str, Any], itemsize: int, room: int) -> None:
    """The driver's manual leaves out that one copy must fit `room`, a multiprocessor's shared memory."""
    if "boxDim" in arguments:
        count = math.prod(map(operator.floordiv, arguments["boxDim"], arguments["elementStrides"]))
    else:
        count = arguments["channelsPerPixel"] * arguments["pixelsPerColumn"]
    if count * itemsize > room:
        raise InvalidValueError(f"a tile would take {count * itemsize} bytes, but shared memory has {room}")


def _alignment(options: TensorMapDescriptorOptions) -> int:
    return 32 if options.interleave == TensorMapInterleave.INTERLEAVE_32B else 16


def _check_rank(tensor: Tensor, what: str, least: int) -> None:
    if not least <= len(tensor.shape) <= 5:
        raise ValueError(f"{what} needs a tensor of {least} to 5 axes, but the shape is {tensor.shape}")


def _for_each_axis(name: str, given: Any, count: int, *limits: int) -> tuple[int, ...]:
    values = wholes(name, given, *limits)
    if len(values) != count:
        raise ValueError(f"{name} is {values}, but this tensor needs {count} values")
    return values


def _common(tensor: Tensor, options: TensorMapDescriptorOptions) -> dict[str, Any]:
    rank, element = len(tensor.shape), data_type(tensor, options.data_type)
    given = (1,) * rank if options.element_strides is None else options.element_strides
    steps = _for_each_axis("element_strides", given, rank)
    if not all(1 <= step <= 8 for step in steps):
        raise InvalidValueError(f"each of element_strides must be 1 to 8, but they are {steps}")
    if not all(1 <= length <= 2**32 for length in tensor.shape):
        raise InvalidValueError(f"each axis must have 1 to 2**32 elements, but the shape is {tensor.shape}")
    check_address(tensor, options)
    if options.interleave and rank < 3:
        raise InvalidValueError(
            f"interleave needs a tensor of at least 3 axes, but the shape is {tensor.shape}"
        )
    if _alignment(options) == 32 and options.swizzle != TensorMapSwizzle.SWIZZLE_32B:
        raise InvalidValueError("an interleave of 32 bytes needs swizzle='32B'")
    if options.oob_fill != TensorMapOOBFill.NONE and "FLOAT" not in element.name:
        raise InvalidValueError(
            f"oob_fill can be NaN only for floats, and the tensor is {element.name.lower()}"
        )
    return {
        "tensorDataType": element.value,
        "tensorRank": rank,
        "globalAddress": tensor.address,
        "globalDim": tensor.shape[::-1],
        "globalStrides": _outer_strides(tensor, _alignment(options)),
        "elementStrides": steps[::-1],
        "interleave": int(options.interleave),
        "swizzle": int(options.swizzle),
        "l2Promotion": int(options.l2_promotion),
        "oobFill": int(options.oob_fill),
    }


def _outer_strides(tensor: Tensor, step: int) -> list[int]:
    """In bytes, from the innermost axis but one."""
    if tensor.shape[-1] > 1 and tensor.strides[-1] != 1:
        raise ValueError(
            f"the tensor's last axis must be contiguous, but its stride is {tensor.strides[-1]} elements; "
            "map the tensor as it lies in memory, or pass a copy"
        )
    strides = [stride * tensor.itemsize for stride in tensor.strides[:-1]]
    for axis, stride in enumerate(strides):
        if not 0 <= stride < 2**40:
            raise InvalidValueError(f"the stride of axis {axis} must be 0 to 2**40 bytes, not {stride}")
        if stride % step:
            raise InvalidValueError(
                f"the stride of axis {axis} must be a multiple of {step} bytes, not {stride}; pad the rows"
            )
    return strides[::-1] or [0]  # the driver refuses a null list, even for a tensor of one axis


def _check_row(name: str, length: int, tensor: Tensor, options: TensorMapDescriptorOptions) -> None:
    size = length * tensor.itemsize
    if size % 16:
        step = 16 // tensor.itemsize
        raise InvalidValueError(f"{name} is {length}, but must be a multiple of {step}, to make 16 bytes")
    if options.swizzle and not options.interleave and size > (span := 16 << int(options.swizzle)):
        raise InvalidValueError(
            f"{name} is {length}, but a swizzle of {span} bytes allows at most {span // tensor.itemsize}"
        )


def _spatial_axes(tensor: Tensor, options: TensorMapDescriptorOptions) -> range:
    """The channels come last, but second when they are interleaved."""
    return range(2, len(tensor.shape)) if options.interleave else range(1, len(tensor.shape) - 1)


def _check_corners(tensor: Tensor, axis: int, lower: int, upper: int, limit: int) -> None:
    corners = f"on axis {axis} the corners of the pixel box are {lower} and {upper}"
    if not (-limit <= lower < limit and -limit <= upper < limit):
        raise InvalidValueError(f"{corners}, but they must be {-limit} to {limit - 1}")
    if tensor.shape[axis] + upper <= lower:
        raise InvalidValueError(f"{corners}, which leaves none of its {tensor.shape[axis]} pixels")
    if tensor.shape[axis] + upper >= 2**31:
        raise InvalidValueError(f"{corners}, so that it ends past 2**31 pixels")


def _column(
    tensor: Tensor, options: TensorMapDescriptorOptions, channels: Any, pixels: Any
) -> dict[str, Any]:
    arguments = _common(tensor, options)
    channels, pixels = whole("channels_per_pixel", channels), whole("pixels_per_column", pixels)
    for name, value, most in ("channels_per_pixel", channels, 256), ("pixels_per_column", pixels, 1024):
        if not 1 <= value <= most:
            raise InvalidValueError(f"{name} must be 1 to {most}, not {value}")
    _check_row("channels_per_pixel", channels, tensor, options)
    return {**arguments, "channelsPerPixel": channels, "pixelsPerColumn": pixels}
