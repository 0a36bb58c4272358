"""Copies between an array and ordinary memory."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from .._base.driver import driver, entered
from .._base.ownership import using
from .._interop.arrays import address_of
from .._memory.buffer import Buffer
from .._memory.copies import host_bytes
from .._memory.location import locate
from .._streams.stream import Stream, is_capturing

if TYPE_CHECKING:
    from ._arrays import OpaqueArray


def copy(array: OpaqueArray, other: Any, stream: Stream, is_upload: bool) -> None:
    role = "source" if is_upload else "destination"
    if stream._context and stream._device != array._device:
        raise ValueError(
            f"the array is on device {array._device}, but the stream is on device {stream._device}"
        )
    if isinstance(other, Buffer):
        with entered(array._context), using(stream, array, other):
            _check_size(array, other._size, role)
            driver.cuMemcpy3DAsync(_describe(array, other._address, "UNIFIED", is_upload), stream._address)
        return
    if not is_upload and isinstance(other, bytes | memoryview) and memoryview(other).readonly:
        raise BufferError("the destination is read-only; pass a bytearray or a NumPy array")
    view = host_bytes(other, writable=not is_upload)
    with entered(array._context), using(stream, array):
        _check_size(array, view.nbytes, role)
        _check_host_array(array, other, view.nbytes, role)
        address, is_captured = address_of(view), is_capturing(stream)
        if is_captured and not memoryview(other).c_contiguous:  # so `view` is of a copy
            raise ValueError("a graph reads the host array at each launch, so that must be C-contiguous")
        driver.cuMemcpy3DAsync(_describe(array, address, "HOST", is_upload), stream._address)
        if is_captured:
            if stream._keep is not None:
                stream._keep(view)
        elif not is_upload or locate(address).is_device_accessible:  # pageable memory has been read by now
            stream.sync()


def _check_size(array: OpaqueArray, size: int, role: str) -> None:
    if size < array.size_bytes:
        raise ValueError(f"the {role} has {size} bytes, but {array!r} has {array.size_bytes}")


def _check_host_array(array: OpaqueArray, host: Any, size: int, role: str) -> None:
    """Finds the mistakes that leave enough bytes: another dtype, NumPy's order of axes, and other rows."""
    item_size, shape = getattr(host, "itemsize", 1), tuple(getattr(host, "shape", ()))
    if size > array.size_bytes and item_size not in (1, array._element.channel_size):
        raise ValueError(
            f"the {role} has {size} bytes in items of {item_size}, but {array!r} has {array.size_bytes}; "
            f"give it the dtype {array.format}"
        )
    if doubt := _doubt_of_shape(array, shape, size) or _doubt_of_dtype(array, getattr(host, "dtype", None)):
        warnings.warn(f"the {role} {doubt}", stacklevel=4)


def _doubt_of_shape(array: OpaqueArray, shape: tuple[int, ...], size: int) -> str:
    spanned = [length for length in array.shape if length > 1]
    if spanned != spanned[::-1] and shape in (array.shape, (*array.shape, array.num_channels)):
        return (
            f"has the shape {shape}, but an array's shape starts with the width, so the rows of "
            f"{array!r} are those of a NumPy array of {array.shape[::-1]}"
        )
    has_rows = size > array.size_bytes and len(shape) > 1 and len(array.shape) > 1
    if has_rows and size // shape[0] != array.size_bytes // array.shape[-1]:
        return f"has the shape {shape}, so its rows are not those of {array!r}"
    return ""


def _doubt_of_dtype(array: OpaqueArray, dtype: Any) -> str:
    is_like = getattr(dtype, "itemsize", 1) == array._element.channel_size > 1 and hasattr(dtype, "isnative")
    if is_like and (not dtype.isnative or (dtype.kind in "iu") != array._element.is_integer):
        return f"is {dtype}, but {array!r} holds {array.format}, and the bits are not converted"
    return ""


def _describe(array: OpaqueArray, address: int, memory: str, is_upload: bool) -> Any:
    linear, opaque = ("src", "dst") if is_upload else ("dst", "src")
    width, height, depth = (*array.shape, 1, 1)[:3]
    fields = {
        "WidthInBytes": width * array.element_bytes,
        "Height": height,
        "Depth": depth,
        f"{opaque}MemoryType": driver.CUmemorytype.CU_MEMORYTYPE_ARRAY,
        f"{opaque}Array": array._address,
        f"{linear}MemoryType": driver.CUmemorytype[f"CU_MEMORYTYPE_{memory}"],
        f"{linear}{'Host' if memory == 'HOST' else 'Device'}": address,
        f"{linear}Pitch": width * array.element_bytes,
        f"{linear}Height": height,
    }
    description = driver.CUDA_MEMCPY3D()
    for name, value in fields.items():
        setattr(description, name, value)
    return description
