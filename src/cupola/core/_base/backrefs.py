"""The one way up from a resource to its Device, which is built on top of them all."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._device import Device

_device_class: type[Device]


def register_device(cls: type[Device]) -> None:
    global _device_class
    _device_class = cls


def device(device_id: Device | int | None = None) -> Device:
    return _device_class(device_id)
