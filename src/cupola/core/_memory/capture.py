"""Living beside a graph that is being captured."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._base.driver import driver

_RELAXED = 2  # CUstreamCaptureMode


@contextmanager
def beside_captures() -> Iterator[None]:
    """For calls that queue nothing, but that would spoil any thread's capture in the global mode."""
    before = driver.cuThreadExchangeStreamCaptureMode(_RELAXED)
    try:
        yield
    finally:
        driver.cuThreadExchangeStreamCaptureMode(before)
