"""Starting NVML, and making properties of its functions."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast, overload

from ...bindings import nvml
from ...bindings._library import library
from .._base.checks import whole

if TYPE_CHECKING:
    from ._device import Device

T = TypeVar("T")

# What a driver had before each of these, for one that is too old to have it.
_OLDER = {
    "device_get_current_clocks_event_reasons": "device_get_current_clocks_throttle_reasons",
    "device_get_supported_clocks_event_reasons": "device_get_supported_clocks_throttle_reasons",
    "device_get_pci_info_ext": "device_get_pci_info_v3",
}


@cache
def initialize() -> None:
    """NVML counts its users, and this one stays for the life of the process."""
    nvml.init_v2()


os.register_at_fork(after_in_child=initialize.cache_clear)  # NVML forgets its users there


def call(function: str, *arguments: object) -> Any:
    """Calls a function of the bindings, or its predecessor if the driver lacks it."""
    try:
        return getattr(nvml, function)(*arguments)
    except nvml.FunctionNotFoundError:
        if function not in _OLDER:
            raise
    return call(_OLDER[function], *arguments)


def explained(status: int, what: str) -> Exception:
    """The NvmlError for a status that no call returned, with `what` before NVML's own words."""
    error = library("nvml").companion().failure(None, status)
    error.args = (f"{what}: {error}",)
    return cast(Exception, error)


class Property(property, Generic[T]):
    """A read-only property whose type editors can see, though no `def` declares it."""

    def __init__(self, read: Callable[[Any], T], doc: str) -> None:
        super().__init__(read)
        self.__doc__ = doc

    if TYPE_CHECKING:

        @overload
        def __get__(self, owner: None, cls: type, /) -> Self: ...
        @overload
        def __get__(self, owner: object, cls: type | None = None, /) -> T: ...
        def __get__(self, owner: object, cls: type | None = None, /) -> T | Self: ...


def query(convert: Callable[[Any], T], function: str, doc: str, *more: object) -> Property[T]:
    """A property that asks NVML each time: `convert(function(*owner._arguments, *more))`."""
    return Property(lambda owner: convert(call(function, *owner._arguments, *more)), doc)


class Part:
    """One subject of a device. `which` tells a fan, a link or a clock from the others."""

    __slots__ = ("_arguments", "_device", "_handle")

    def __init__(self, device: Device, *which: int) -> None:
        self._device, self._handle, self._arguments = device, device._handle, (device._handle, *which)

    def __reduce__(self) -> tuple[Any, ...]:
        """A handle means nothing in another process."""
        return type(self), (self._device, *self._arguments[1:])


def pair(numbers: tuple[int, int]) -> tuple[int, int]:
    return numbers


def below(count: int, number: int, what: str) -> int:
    """`number`, if it is one of `count` that start at 0."""
    if not 0 <= (number := whole(f"the {what}", int(number) if isinstance(number, bool) else number)) < count:
        known = f"they go from 0 to {count - 1}" if count else "this device has none"
        raise ValueError(f"there is no {what} {number}; {known}")
    return number


def switch(value: bool, what: str) -> int:
    """Refuses what is only truthy, since "off" would turn a setting on."""
    if value not in (False, True):
        raise TypeError(f"{what} is True or False, not {value!r}")
    return int(value)
