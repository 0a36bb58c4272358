"""Where an address lives, and how places are named to the driver."""

from typing import Any, NamedTuple

from ...bindings import driver as raw_driver
from .._base.driver import driver, initialize

_HOST, _DEVICE = 1, 2  # CUmemorytype
NO_ACCESS, READ, READ_WRITE = 0, 1, 3  # CUmemAccess_flags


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


def place(kind: str, number: int = 0) -> Any:
    """A CUmemLocation. `kind` is the end of a CUmemLocationType's name, such as "HOST_NUMA"."""
    location = driver.CUmemLocation()
    location.type = driver.CUmemLocationType[f"CU_MEM_LOCATION_TYPE_{kind}"]
    location.id = number
    return location


def grant(location: Any, flags: int = READ_WRITE) -> Any:
    """A CUmemAccessDesc."""
    access = driver.CUmemAccessDesc()
    access.location = location
    access.flags = flags
    return access
