"""Copies between views, where one call of the driver can do it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._base.driver import driver, entered
from .._base.ownership import using
from .._interop import dlpack
from .._streams.stream import Stream, as_stream, default_stream
from .ordering import context_of

if TYPE_CHECKING:
    from .view import StridedMemoryView


def copy(target: StridedMemoryView, source: StridedMemoryView, given: Any, blocking: bool | None) -> None:
    described = [(view.shape, view.dtype, view._layout.itemsize) for view in (source, target)]
    if described[0] != described[1]:
        raise ValueError("cannot copy {} of {} to {} of {}".format(*described[0][:2], *described[1][:2]))
    if target.readonly:
        raise ValueError("the destination is read-only")
    if given is not None:
        _copy(target, source, as_stream(given), blocking)
        return
    # The caller has named no stream, and so cannot have ordered the one that is chosen here.
    stream = default_stream()
    with entered(context_of(target if target.__dlpack_device__()[0] == dlpack.CUDA else source)):
        for view in target, source:
            if view.is_device_accessible:
                view._order_consumer(stream._address)
        _copy(target, source, stream, blocking)


def _copy(
    target: StridedMemoryView, source: StridedMemoryView, stream: Stream, blocking: bool | None
) -> None:
    kinds = {view.__dlpack_device__()[0] for view in (target, source)}
    waits = kinds != {dlpack.CUDA} if blocking is None else blocking
    with using(stream):
        if stream._keep is not None:
            if waits:
                raise RuntimeError("a copy cannot be waited for while a graph is being captured")
            stream._keep(target, source)
        if target.size:
            _queue(target, source, stream._address)
    if waits:
        stream.sync()


def _queue(target: StridedMemoryView, source: StridedMemoryView, stream: int) -> None:
    layouts = [view._layout.permuted(target._layout.stride_order).squeezed() for view in (target, source)]
    mask = layouts[0].flattened_axis_mask() & layouts[1].flattened_axis_mask()
    to, of = (layout.flattened(mask=mask) for layout in layouts)
    shape, pitches, width = (
        list(to.shape),
        [list(side.strides_in_bytes or ()) for side in (to, of)],
        to.itemsize,
    )
    if pitches[0][-1] == pitches[1][-1] == width:
        width *= shape.pop()
    if not shape:
        _check_overlap(target.ptr - source.ptr, width, 1, width, width)
        driver.cuMemcpyAsync(target.ptr, source.ptr, width, stream)
        return
    if len(shape) > 1 or min(pitches[0][0], pitches[1][0]) < width:
        raise NotImplementedError(
            f"a copy from the strides {source.strides} to {target.strides} is not one of evenly spaced rows; "
            "use a kernel"
        )
    _check_overlap(target.ptr - source.ptr, width, shape[0], pitches[0][0], pitches[1][0])
    rows = driver.CUDA_MEMCPY2D()
    rows.dstMemoryType = rows.srcMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_UNIFIED
    rows.dstDevice, rows.dstPitch = target.ptr, pitches[0][0]
    rows.srcDevice, rows.srcPitch = source.ptr, pitches[1][0]
    rows.WidthInBytes, rows.Height = width, shape[0]
    driver.cuMemcpy2DAsync(rows, stream)


def _check_overlap(distance: int, width: int, height: int, to_pitch: int, from_pitch: int) -> None:
    """The destination starts `distance` bytes after the source. Rows may interleave, as two columns do."""
    is_same = not distance and to_pitch == from_pitch
    if is_same or not -height * to_pitch < distance < height * from_pitch:
        return
    # With equal pitches every row lies alike, so the first that reaches the source speaks for the rest.
    first = max((-distance - width) // to_pitch + 1, 0)
    for row in range(first, min(first + 1, height) if to_pitch == from_pitch else height):
        start = distance + row * to_pitch
        nearest = min(
            (start + width - 1) // from_pitch, height - 1
        )  # the last source row to start before its end
        if start < nearest * from_pitch + width:
            raise ValueError("the source and the destination overlap; copy by way of a third array")
