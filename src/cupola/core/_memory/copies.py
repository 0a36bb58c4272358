"""Copies and fills, between Buffers and the host's arrays."""

import operator
import sys
from typing import Any

from ... import _engine
from .._base.driver import driver
from .._base.ownership import using
from .._interop.arrays import address_of
from .._streams.stream import Stream, is_capturing
from .location import locate


def between_buffers(target: _engine.Buffer, source: _engine.Buffer, stream: Stream) -> None:
    with using(stream, target, source):
        size = source._size
        check_sizes(target._size, size)
        if 0 < abs(target._address - source._address) < size:
            raise ValueError("the source and the destination overlap; copy by way of a third Buffer")
        if size:
            driver.cuMemcpyAsync(target._address, source._address, size, stream._address)


def from_host(target: _engine.Buffer, source: Any, stream: Stream) -> None:
    view = host_bytes(source, writable=False)
    with using(stream, target):
        check_sizes(target._size, view.nbytes)
        _refuse_capture(stream)
        if view.nbytes:
            address = address_of(view)
            driver.cuMemcpyAsync(target._address, address, view.nbytes, stream._address)
            # The driver has already read pageable memory, but reads pinned memory later.
            if locate(address).is_device_accessible:
                stream.sync()


def to_host(target: Any, source: _engine.Buffer, stream: Stream) -> None:
    view = host_bytes(target, writable=True)
    with using(stream, source):
        check_sizes(view.nbytes, source._size)
        _refuse_capture(stream)
        if view.nbytes:
            driver.cuMemcpyAsync(address_of(view), source._address, view.nbytes, stream._address)
        stream.sync()


def fill_pattern(value: Any) -> tuple[int, int]:
    """The value as the driver takes it, and its size in bytes."""
    if isinstance(value, int):
        if not 0 <= value < 256:
            raise OverflowError(
                f"an int fills bytes, so it must be 0 to 255, not {value}; pass a NumPy scalar"
            )
        return operator.index(value), 1
    try:
        pattern = bytes(memoryview(value))
    except TypeError:
        raise TypeError(
            f"a fill takes a byte or a value like np.float32(1), not {type(value).__name__}"
        ) from None
    if len(pattern) not in (1, 2, 4):
        raise ValueError(f"a fill pattern has 1, 2 or 4 bytes, not {len(pattern)}")
    return int.from_bytes(pattern, "little"), len(pattern)


def fill(target: _engine.Buffer, value: Any, stream: Stream) -> None:
    pattern, width = fill_pattern(value)
    with using(stream, target):
        count, rest = divmod(target._size, width)
        if rest:
            raise ValueError(f"a pattern of {width} bytes does not divide a buffer of {target._size}")
        if target._address % width:
            raise ValueError(f"a pattern of {width} bytes cannot start at {target._address:#x}")
        if count:
            getattr(driver, f"cuMemsetD{8 * width}Async")(target._address, pattern, count, stream._address)


def check_sizes(target: int, source: int, which: str = "") -> None:
    if target != source:
        raise ValueError(
            f"{which}the source has {source} bytes and the destination {target}; they must be equal"
        )


def _refuse_capture(stream: Stream) -> None:
    if is_capturing(stream):
        raise RuntimeError(
            "a copy to or from a host array is waited for, so a graph cannot capture it; use a pinned Buffer"
        )


def host_bytes(array: Any, writable: bool) -> memoryview:
    """The array's memory in C order. The view pins it for the length of the copy."""
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(array, numpy.ndarray):
        if array.dtype.hasobject:
            raise TypeError("an array of Python objects cannot be copied to or from a device")
        if not writable:
            array = numpy.ascontiguousarray(array)
        if array.flags.c_contiguous:  # as bytes, since some dtypes have no buffer format
            array = numpy.asarray(array).reshape(-1).view(numpy.uint8)
    try:
        view = memoryview(array)
    except TypeError:
        raise TypeError(
            f"expected a Buffer or a host array such as NumPy's, not {type(array).__name__}"
        ) from None
    if not view.c_contiguous:
        raise ValueError("the host array is not C-contiguous")
    if writable and view.readonly:
        raise ValueError("the destination is read-only")
    return view
