"""The one way up: from a resource to its Device, and to the parts of core that load on first use."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .._device import Device

_device_class: type[Device]


def register_device(cls: type[Device]) -> None:
    global _device_class
    _device_class = cls


def device(device_id: Device | int | None = None) -> Device:
    return _device_class(device_id)


def module(name: str) -> Any:
    """A module of core, such as "graph"."""
    full_name = f"{__name__.rsplit('.', 2)[0]}.{name}"
    __import__(full_name)
    return sys.modules[full_name]
