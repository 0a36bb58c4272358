"""Living beside a graph that is being captured."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._base.driver import driver
from .._streams.stream import Stream

_RELAXED = 2  # CUstreamCaptureMode


def is_capturing(stream: Stream) -> bool:
    """Call this inside `using(stream)`."""
    return bool(driver.cuStreamIsCapturing(stream._address))


@contextmanager
def beside_captures() -> Iterator[None]:
    """For calls that queue nothing, but that would spoil any thread's capture in the global mode."""
    before = driver.cuThreadExchangeStreamCaptureMode(_RELAXED)
    try:
        yield
    finally:
        driver.cuThreadExchangeStreamCaptureMode(before)
