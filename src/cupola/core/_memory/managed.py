"""Pools of managed memory, which the host and every device use through one address."""

import operator
from dataclasses import dataclass
from typing import Any

from ...bindings._loader import dotted
from ...bindings.checked import MissingFunctionError
from .._base import backrefs
from .._base.checks import choice
from .._base.driver import driver, initialize
from .._base.enums import ManagedMemoryLocationType
from .._base.options import as_options
from .buffer import ANY_DEVICE
from .capture import beside_captures
from .location import place
from .managed_buffer import ManagedBuffer
from .pool import Pool, allocation_type

__all__ = ["ManagedBuffer", "ManagedMemoryResource", "ManagedMemoryResourceOptions"]

Preference = tuple[ManagedMemoryLocationType, int | None]
_FIRST_WITH_MANAGED_POOLS = 13000


@dataclass
class ManagedMemoryResourceOptions:
    """Where the memory prefers to live.

    With no type, `preferred_location` is a device's ordinal, -1 for the host, or None for no preference.
    "device" needs an ordinal, "host" takes none, and "host_numa" takes a node, or the current device's.
    """

    preferred_location: int | None = None
    preferred_location_type: ManagedMemoryLocationType | str | None = None


class ManagedMemoryResource(Pool):
    """The process's pool of managed memory; or with `options`, a new one. Needs a CUDA 13 driver."""

    def __init__(self, options: ManagedMemoryResourceOptions | None = None) -> None:
        self._preference = _preference(as_options(ManagedMemoryResourceOptions, options))
        initialize()
        if (version := driver.cuDriverGetVersion()) < _FIRST_WITH_MANAGED_POOLS:
            raise MissingFunctionError(
                f"managed pools need a driver of CUDA 13.0 or newer, and this one is {dotted(version)}; "
                "wrap memory from cuMemAllocManaged with ManagedBuffer.from_handle"
            )
        kind, number = self._preference or ("INVALID", 0)  # which for a pool means nowhere in particular
        location = place(kind.upper(), number or 0)
        if options is None:
            with beside_captures():
                self._adopt(driver.cuMemGetMemPool(location, allocation_type("MANAGED")), ANY_DEVICE, False)
        else:
            self._create(location, ANY_DEVICE, kind="MANAGED")

    def allocate(self, size: int, *, stream: Any) -> ManagedBuffer:  # type: ignore[override]
        """A ManagedBuffer of `size` bytes, usable from this point in `stream`, which will also free it."""
        buffer: ManagedBuffer = super().allocate(size, stream=stream)
        buffer.__class__ = ManagedBuffer
        return buffer

    @property
    def preferred_location(self) -> Preference | None:
        """The kind of place and its number, or None where the driver decides."""
        return self._preference

    @property
    def device_id(self) -> int:
        """The device that the memory prefers, or else -1."""
        kind, number = self._preference or (None, None)
        return number if kind is ManagedMemoryLocationType.DEVICE and number is not None else -1

    @property
    def is_host_accessible(self) -> bool:
        return True

    @property
    def is_managed(self) -> bool:
        return True


def _preference(options: ManagedMemoryResourceOptions) -> Preference | None:
    types, kind = ManagedMemoryLocationType, options.preferred_location_type
    number = None if options.preferred_location is None else operator.index(options.preferred_location)
    if kind is None:
        if number is None:
            return None
        kind, number = (types.HOST, None) if number == -1 else (types.DEVICE, number)
    kind = choice("preferred_location_type", kind, types)
    if kind is types.HOST:
        if number is not None:
            raise ValueError(
                f"'host' takes no preferred_location, but got {number}; 'host_numa' takes a node"
            )
        return kind, None
    if kind is types.HOST_NUMA and number is None:
        return kind, max(backrefs.device().properties.host_numa_id, 0)
    if number is None or number < 0:
        raise ValueError(f"with '{kind}', preferred_location must be 0 or more, not {number}")
    return kind, backrefs.device(number).device_id if kind is types.DEVICE else number
