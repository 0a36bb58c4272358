"""Starting the driver, and choosing the context in which it is called."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from ... import _engine
from ...bindings._library import library
from ...bindings.checked import driver

__all__ = ["current_context", "device_count", "driver", "entered", "initialize", "primary_context"]


@cache
def initialize() -> None:
    driver.cuInit(0)


@cache
def device_count() -> int:
    initialize()
    return int(driver.cuDeviceGetCount())


@cache
def primary_context(device: int) -> int:
    """Retained for the life of the process, so that nothing made in it has to keep it alive."""
    return int(driver.cuDevicePrimaryCtxRetain(device))


def current_context() -> int:
    """The thread's context, or 0."""
    initialize()
    return int(driver.cuCtxGetCurrent())


@contextmanager
def entered(context: int) -> Iterator[None]:
    """Makes `context` current, and then restores the caller's. 0 leaves the current one."""
    if not context or context == current_context():
        yield
        return
    driver.cuCtxPushCurrent(context)
    try:
        yield
    finally:
        driver.cuCtxPopCurrent()


def _driver_address(function: str) -> int:
    initialize()
    return library("driver").address(function)


_engine.set_hooks(driver_address=_driver_address)
