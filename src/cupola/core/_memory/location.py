"""Asks the driver where an address lives."""

from typing import NamedTuple

from ...bindings import driver as raw_driver
from .._base.driver import driver, initialize

_HOST, _DEVICE = 1, 2  # CUmemorytype


class Location(NamedTuple):
    """The same four facts as a MemoryResource gives."""

    device_id: int
    is_device_accessible: bool
    is_host_accessible: bool
    is_managed: bool


def locate(address: int) -> Location:
    initialize()
    key = driver.CUpointer_attribute
    keys = [
        key.CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        key.CU_POINTER_ATTRIBUTE_IS_MANAGED,
        key.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
    ]
    kind, is_managed, device = driver.cuPointerGetAttributes(len(keys), keys, address)
    on_device = kind == _DEVICE
    return Location(
        device if on_device else -1, kind in (_HOST, _DEVICE), is_managed or not on_device, is_managed
    )


def address_here(address: int) -> int | None:
    """How kernels of the current context reach `address`, if they can."""
    status, found = raw_driver.cuPointerGetAttribute(
        driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address
    )
    return None if status else int(found)
