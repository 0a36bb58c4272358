"""Starting the driver, and choosing the context in which it is called."""

from functools import cache

from ... import _engine
from ...bindings._library import library
from ...bindings.checked import driver

__all__ = ["current_context", "device_count", "driver", "entered", "initialize", "primary_context"]

entered = _engine.entered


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


def _driver_address(function: str) -> int:
    initialize()
    return library("driver").address(function)


_engine.set_hooks(driver_address=_driver_address)
