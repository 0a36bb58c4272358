"""TensorMapDescriptor."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from .._base import backrefs
from .._base.driver import current_context, driver, entered
from .._base.options import as_options
from .._base.ownership import Made
from .._launch.scalars import Mismatch, wrong_type
from .._launch.signature import Parameter
from .._memory.location import locate
from .._properties import DeviceProperties
from .._streams import context
from .._streams.stream import Stream
from .._view.view import StridedMemoryView
from . import rules
from .options import (
    TensorMapDescriptorOptions,
    TensorMapIm2ColWideMode,
    TensorMapInterleave,
    TensorMapL2Promotion,
    TensorMapOOBFill,
    TensorMapSwizzle,
    member,
)
from .rules import Tensor

if TYPE_CHECKING:
    from .._device import Device


class _Encoded(NamedTuple):
    """Replaced as one, so that a launch on another thread never pairs a map with the wrong memory."""

    map: Any  # a CUtensorMap, which aligns itself
    view: StridedMemoryView


class TensorMapDescriptor(Made):
    """Tells the copy engine how to cut a tensor into tiles. It keeps the tensor alive.

    Pass it to a kernel for a parameter `const __grid_constant__ CUtensorMap`.
    """

    __slots__ = ("__weakref__", "_context", "_encoded", "_kind", "_options", "_tensor")
    _made_by = "StridedMemoryView.as_tensor_map"
    _context: context.Context
    _encoded: _Encoded
    _kind: str
    _options: TensorMapDescriptorOptions
    _tensor: Tensor

    @classmethod
    def _from_tiled(
        cls,
        view: StridedMemoryView,
        box_dim: Any = None,
        *,
        options: Any = None,
        element_strides: Any = None,
        data_type: Any = None,
        interleave: Any = TensorMapInterleave.NONE,
        swizzle: Any = TensorMapSwizzle.NONE,
        l2_promotion: Any = TensorMapL2Promotion.NONE,
        oob_fill: Any = TensorMapOOBFill.NONE,
    ) -> Self:
        """A map of tiles. Give `options` or its fields, of which None means the default."""
        choices = [
            "none" if given is None else given for given in (interleave, swizzle, l2_promotion, oob_fill)
        ]
        if options is None and box_dim is None:
            raise TypeError("a tensor map needs box_dim, the shape of a tile, or options")
        chosen = TensorMapDescriptorOptions(
            () if box_dim is None else box_dim, element_strides, data_type, *choices
        )
        if options is not None:
            if data_type is not None or chosen != TensorMapDescriptorOptions(()):  # float64 == None
                raise TypeError("give a tensor map either options or its fields, not both")
            chosen = replace(as_options(TensorMapDescriptorOptions, options))
        return cls._encode("Tiled", rules.tiled, view, chosen)

    @classmethod
    def _from_im2col(
        cls,
        view: StridedMemoryView,
        pixel_box_lower_corner: Any,
        pixel_box_upper_corner: Any,
        channels_per_pixel: int,
        pixels_per_column: int,
        *,
        element_strides: Any = None,
        data_type: Any = None,
        interleave: Any = TensorMapInterleave.NONE,
        swizzle: Any = TensorMapSwizzle.NONE,
        l2_promotion: Any = TensorMapL2Promotion.NONE,
        oob_fill: Any = TensorMapOOBFill.NONE,
    ) -> Self:
        """A map that gathers a convolution's columns from a tensor of the form NWC, NHWC or NDHWC."""
        options = TensorMapDescriptorOptions(
            (), element_strides, data_type, interleave, swizzle, l2_promotion, oob_fill
        )
        box = pixel_box_lower_corner, pixel_box_upper_corner, channels_per_pixel, pixels_per_column
        return cls._encode("Im2col", rules.im2col, view, options, *box)

    @classmethod
    def _from_im2col_wide(
        cls,
        view: StridedMemoryView,
        pixel_box_lower_corner_width: int,
        pixel_box_upper_corner_width: int,
        channels_per_pixel: int,
        pixels_per_column: int,
        *,
        element_strides: Any = None,
        data_type: Any = None,
        interleave: Any = TensorMapInterleave.NONE,
        mode: Any = TensorMapIm2ColWideMode.W,
        swizzle: Any = TensorMapSwizzle.SWIZZLE_128B,
        l2_promotion: Any = TensorMapL2Promotion.NONE,
        oob_fill: Any = TensorMapOOBFill.NONE,
    ) -> Self:
        """The same along the width alone, which needs compute capability 10.0."""
        options = TensorMapDescriptorOptions(
            (), element_strides, data_type, interleave, swizzle, l2_promotion, oob_fill
        )
        box = (
            pixel_box_lower_corner_width,
            pixel_box_upper_corner_width,
            channels_per_pixel,
            pixels_per_column,
        )
        return cls._encode(
            "Im2colWide",
            rules.im2col_wide,
            view,
            options,
            *box,
            member("mode", mode, TensorMapIm2ColWideMode),
        )

    @classmethod
    def _encode(
        cls, kind: str, rule: Any, view: Any, options: TensorMapDescriptorOptions, *more: Any
    ) -> Self:
        self = object.__new__(cls)
        view = _as_view(view)
        self._kind, self._options, self._tensor = rule.__name__, options, Tensor.of(view)
        arguments = rule(self._tensor, options, *more)
        self._context = _context_for(self._tensor.address)
        room = DeviceProperties(self._context.device_id).max_shared_memory_per_multiprocessor
        rules.check_fit(arguments, self._tensor.itemsize, room)
        with entered(self._context._address):
            self._encoded = _Encoded(getattr(driver, f"cuTensorMapEncode{kind}")(**arguments), view)
        return self

    @property
    def device(self) -> Device:
        """The device whose kernels can use the map."""
        return backrefs.device(self._context.device_id)

    def replace_address(self, tensor: object) -> None:
        """Point later launches at a tensor of the same layout, or at enough flat memory."""
        view = _as_view(tensor)
        new, encoded = Tensor.of(view), copy.copy(self._encoded.map)
        rules.check_address(new, self._options)
        rules.check_replacement(self._tensor, new)
        with entered(self._context._address):
            if (there := _context_for(new.address).device_id) != self._context.device_id:
                raise ValueError(
                    f"the map is on device {self._context.device_id}, but the tensor on device {there}"
                )
            driver.cuTensorMapReplaceAddress(encoded, new.address)
        self._encoded = _Encoded(encoded, view)

    def _as_argument(self, parameter: Parameter, stream: Stream) -> bytes:
        encoded, view = self._encoded
        data = bytes(encoded)
        if parameter.size != len(data):
            raise wrong_type(self, "it needs a parameter of type const __grid_constant__ CUtensorMap")
        if (here := stream._device if stream._context else context.device_of(0)) != self._context.device_id:
            where = f"on device {self._context.device_id}, and the kernel on device {here}"
            raise Mismatch(ValueError, f"the tensor map is {where}")
        if (keep := stream._keep) is not None:
            keep(view)  # a graph keeps the map too, but that may be given another tensor
        return data

    def __repr__(self) -> str:
        tensor, options = self._tensor, self._options
        dtype, swizzle = rules.data_type(tensor, options.data_type), TensorMapSwizzle(int(options.swizzle))
        fields = f"rank={len(tensor.shape)}, dtype={dtype.name}, swizzle={swizzle.name}"
        return f"TensorMapDescriptor({self._kind}, {fields})"


def _as_view(tensor: Any) -> StridedMemoryView:
    return (
        tensor if isinstance(tensor, StridedMemoryView) else StridedMemoryView.from_any_interface(tensor, -1)
    )


def _context_for(address: int) -> context.Context:
    """The current context, unless the memory is another device's."""
    location = locate(address)
    if not location.is_device_accessible:
        raise ValueError("the tensor is in pageable host memory; copy it to the device, or pin it")
    chosen = context.context_for(-1 if location.is_managed and current_context() else location.device_id)
    return context.Context._adopt(chosen, context.device_of(chosen))
