"""Where the memory of a view lies."""

from typing import Any, NamedTuple

from .._base import backrefs
from .._interop import dlpack
from .._memory.location import locate
from .._streams.stream import Stream
from .layout import _StridedLayout


class Memory(NamedTuple):
    """What a view that was made in Python knows beyond the engine's fields."""

    layout: _StridedLayout
    element: Any  # a dtype, DLPack's name for one, or None
    bounds: tuple[int, int]  # the addresses that a view of this view may cover
    kept: object
    stream: Stream | None = None  # on which the memory is being used


def bounds_of(start: int, layout: _StridedLayout) -> tuple[int, int]:
    low, high = layout.offset_bounds
    return start + low * layout.itemsize, start + (high + 1) * layout.itemsize


def device_at(address: int) -> tuple[int, int]:
    if not address:
        return dlpack.CUDA, backrefs.device().device_id
    location = locate(address)
    if not location.is_device_accessible:
        raise BufferError(f"the address {address:#x} is not in memory that CUDA knows")
    if location.is_host_accessible:
        return dlpack.CUDA_MANAGED if location.is_managed else dlpack.CUDA_HOST, 0
    return dlpack.CUDA, location.device_id
