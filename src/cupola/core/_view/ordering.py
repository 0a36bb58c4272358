"""The streams and the context in which a view is used."""

import operator
from typing import Any

from ... import _engine
from .._base.driver import current_context
from .._base.ownership import using
from .._interop import dlpack
from .._streams.context import context_for
from .._streams.stream import Stream, as_stream, is_capturing

UNORDERED = -1


def consumer_of(given: Any, is_needed: bool) -> tuple[int, Stream | None]:
    """The handle that a `stream_ptr` stands for, and its Stream if it is one."""
    if given is None:
        if is_needed:
            raise BufferError("give the stream that will use the view as stream_ptr, or -1 to order nothing")
        return UNORDERED, None
    if not hasattr(given, "__index__"):
        stream = as_stream(given)
        return stream.__cuda_stream__()[1], stream
    if not UNORDERED <= operator.index(given) < 2**64:
        raise ValueError(f"stream_ptr is a stream's handle or -1, not {given}")
    return operator.index(given), None


def context_of(view: _engine.View) -> int:
    """Host and managed memory are used in the current context, whichever device they name."""
    is_anywhere = view.__dlpack_device__()[0] != dlpack.CUDA and current_context()
    return context_for(-1 if is_anywhere else view.device_id)


def has_queue(stream: Stream) -> bool:
    """Whether it can be waited for. What is captured has not been queued, and a wait would spoil it."""
    if stream.is_closed:
        return False
    if not stream._context and not current_context():  # a default stream, which cannot be asked
        return True
    with using(stream):
        return not is_capturing(stream)
