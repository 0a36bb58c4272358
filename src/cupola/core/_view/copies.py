"""Copies between views, where one call of the driver can do it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._base.driver import driver
from .._base.ownership import using
from .._interop import dlpack
from .._streams.stream import as_stream, default_stream

if TYPE_CHECKING:
    from .view import StridedMemoryView


def copy(target: StridedMemoryView, source: StridedMemoryView, given: Any, blocking: bool | None) -> None:
    stream = default_stream() if given is None else as_stream(given)
    described = [(view.shape, view.dtype, view._layout.itemsize) for view in (source, target)]
    if described[0] != described[1]:
        raise ValueError("cannot copy {} of {} to {} of {}".format(*described[0][:2], *described[1][:2]))
    if target.readonly:
        raise ValueError("the destination is read-only")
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
        driver.cuMemcpyAsync(target.ptr, source.ptr, width, stream)
        return
    if len(shape) > 1 or min(pitches[0][0], pitches[1][0]) < width:
        raise NotImplementedError(
            f"a copy from the strides {source.strides} to {target.strides} is not one of evenly spaced rows; "
            "use a kernel"
        )
    rows = driver.CUDA_MEMCPY2D()
    rows.dstMemoryType = rows.srcMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_UNIFIED
    rows.dstDevice, rows.dstPitch = target.ptr, pitches[0][0]
    rows.srcDevice, rows.srcPitch = source.ptr, pitches[1][0]
    rows.WidthInBytes, rows.Height = width, shape[0]
    driver.cuMemcpy2DAsync(rows, stream)
