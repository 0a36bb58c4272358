"""Copying, prefetching and discarding many buffers with one call to the driver."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...bindings.checked import CUDAError
from .._base.driver import driver
from .._base.ownership import using
from .._streams.stream import PER_THREAD, Stream, as_stream, default_stream, is_capturing
from .buffer import Buffer
from .copies import check_sizes
from .copy_options import CopyOptions, MemcpySrcAccessOrder
from .host import Host, to_driver

if TYPE_CHECKING:
    from .._device import Device

_FIRST_WITH_BATCHES = 13000


def copy_batch(
    stream: Stream,
    srcs: Sequence[Buffer],
    dsts: Sequence[Buffer],
    *,
    options: CopyOptions | Sequence[CopyOptions] | None = None,
) -> None:
    """Queue a copy from each of `srcs` to its match in `dsts`, with one `options` for all or one for each.

    The copies run in any order, so a destination that overlaps any other buffer of the batch is a ValueError.
    The driver takes no batch on the legacy default stream or into a graph; both are a TypeError.
    """
    srcs, dsts = _buffers(srcs, "srcs", "copy_to()"), _buffers(dsts, "dsts", "copy_from()")
    if len(srcs) != len(dsts):
        raise ValueError(f"there are {len(srcs)} sources and {len(dsts)} destinations; they must pair up")
    each = _one_each(CopyOptions() if options is None else options, len(srcs), "options")
    _copy(as_stream(stream), srcs, dsts, each, "a batch of copies")


def copy_with_options(target: Buffer, source: Any, stream: Stream, options: CopyOptions) -> None:
    """What Buffer's methods do when they are given options."""
    if not isinstance(source, Buffer) or not isinstance(target, Buffer):
        raise TypeError("options are for a copy between Buffers, not to or from a host array")
    _copy(stream, [source], [target], [options], "a copy with options")


def _copy(stream: Stream, srcs: list[Buffer], dsts: list[Buffer], options: list[Any], what: str) -> None:
    # The driver takes each set of options with the index of the first copy that has it.
    attributes, starts, latest = [], [], None
    copies: list[tuple[int, int, int]] = []
    with using(stream, *srcs, *dsts):
        if reason := _why_no_batch(stream):
            raise TypeError(f"{what} cannot be queued on {reason}; use a plain copy_to() there")
        for index, (source, target, hints) in enumerate(zip(srcs, dsts, options, strict=True)):
            if not isinstance(hints, CopyOptions):
                raise TypeError(f"options must be CopyOptions, not {type(hints).__name__}")
            check_sizes(target._size, source._size, f"in copy {index}, " if len(srcs) > 1 else "")
            if source._size:
                if hints is not latest:
                    attributes.append(hints._to_driver())
                    starts.append(len(copies))
                    latest = hints
                copies.append((target._address, source._address, source._size))
        _check_overlap(copies)
        if copies and _has_batches():
            columns = zip(*copies, strict=True)
            driver.cuMemcpyBatchAsync(*columns, len(copies), attributes, starts, len(starts), stream._address)
            return
        for copy in copies:
            driver.cuMemcpyAsync(*copy, stream._address)
        if any(hints.src_access_order is MemcpySrcAccessOrder.DURING_API_CALL for hints in options):
            stream.sync()


def _check_overlap(copies: list[tuple[int, int, int]]) -> None:
    ranges = [(target, size, True) for target, _, size in copies]
    ranges += [(source, size, False) for _, source, size in copies]
    used_until = written_until = 0
    for start, size, is_written in sorted(ranges):
        if start < (used_until if is_written else written_until):
            raise ValueError(
                f"a destination overlaps another buffer at {start:#x}, so the result would be undefined"
            )
        used_until = max(used_until, start + size)
        if is_written:
            written_until = start + size


def prefetch_batch(
    stream: Any, buffers: Sequence[Buffer], locations: Device | Host | Sequence[Device | Host]
) -> None:
    """Queue a move of each managed buffer: all to one location, or each to its own."""
    stream, buffers = as_stream(stream), _buffers(buffers, "buffers", "ManagedBuffer.prefetch()")
    places = [to_driver(location) for location in _one_each(locations, len(buffers), "locations")]
    with using(stream, *buffers):
        addresses, sizes = _managed_ranges(buffers)
        places = [place for place, buffer in zip(places, buffers, strict=True) if buffer._size]
        if is_capturing(stream):
            raise CUDAError("the driver cannot queue a prefetch on a stream that is being captured")
        if len(sizes) > 1 and _has_batches() and not _why_no_batch(stream):
            driver.cuMemPrefetchBatchAsync(addresses, sizes, *_places(places), 0, stream._address)
        else:
            for address, size, place in zip(addresses, sizes, places, strict=True):
                driver.cuMemPrefetchAsync_v2(address, size, place, 0, stream._address)


def discard_batch(stream: Any, buffers: Sequence[Buffer]) -> None:
    """Queue word that the contents of these managed buffers are not needed. Needs a CUDA 13 driver."""
    stream, buffers = as_stream(stream), _buffers(buffers, "buffers", "ManagedBuffer.discard()")
    with using(stream, *buffers):
        addresses, sizes = _managed_ranges(buffers)
        _require_discard(stream)
        if sizes:
            driver.cuMemDiscardBatchAsync(addresses, sizes, len(sizes), 0, stream._address)


def discard_prefetch_batch(
    stream: Any, buffers: Sequence[Buffer], locations: Device | Host | Sequence[Device | Host]
) -> None:
    """Queue a move of each managed buffer that leaves its contents behind. Needs a CUDA 13 driver."""
    stream, buffers = as_stream(stream), _buffers(buffers, "buffers", "ManagedBuffer.discard_prefetch()")
    places = [to_driver(location) for location in _one_each(locations, len(buffers), "locations")]
    with using(stream, *buffers):
        addresses, sizes = _managed_ranges(buffers)
        _require_discard(stream)
        places = [place for place, buffer in zip(places, buffers, strict=True) if buffer._size]
        if sizes:
            driver.cuMemDiscardAndPrefetchBatchAsync(addresses, sizes, *_places(places), 0, stream._address)


def check_managed(buffer: Buffer) -> None:
    if buffer._size and not buffer.is_managed:
        raise ValueError(f"{buffer!r} is not managed memory; allocate it from a ManagedMemoryResource")


def _has_batches() -> bool:
    return bool(driver.cuDriverGetVersion() >= _FIRST_WITH_BATCHES)


def _require_discard(stream: Stream) -> None:
    if not _has_batches():
        raise NotImplementedError("discarding managed memory needs a driver of CUDA 13.0 or newer")
    if reason := _why_no_batch(stream):
        raise CUDAError(f"the driver cannot queue a discard on {reason}; use another stream")


def _why_no_batch(stream: Stream) -> str:
    if (stream._address or default_stream()._address) < PER_THREAD:
        return "the legacy default stream"
    return "a stream that is being captured" if is_capturing(stream) else ""


def _buffers(given: Any, name: str, for_one: str) -> list[Buffer]:
    if not isinstance(given, Sequence):
        cure = f"; for just one, use {for_one}" if isinstance(given, Buffer) else ""
        raise TypeError(f"{name} must be a list or tuple of Buffers, not {type(given).__name__}{cure}")
    if not given:
        raise ValueError(f"{name} is empty")
    for index, buffer in enumerate(given):
        if not isinstance(buffer, Buffer):
            raise TypeError(f"{name}[{index}] must be a Buffer, not {type(buffer).__name__}")
    return list(given)


def _one_each(given: Any, count: int, name: str) -> list[Any]:
    if not isinstance(given, Sequence) or isinstance(given, str):
        return [given] * count
    if len(given) != count:
        raise ValueError(f"there are {len(given)} {name} for {count} buffers; give one each, or one for all")
    return list(given)


def _managed_ranges(buffers: list[Buffer]) -> tuple[list[int], list[int]]:
    """The addresses and the sizes of those that are not empty."""
    filled = [buffer for buffer in buffers if buffer._size]
    for buffer in filled:
        check_managed(buffer)
    return [buffer._address for buffer in filled], [buffer._size for buffer in filled]


def _places(places: list[Any]) -> tuple[Any, ...]:
    """The driver's arguments from the count of ranges to the count of locations."""
    return len(places), places, list(range(len(places))), len(places)
