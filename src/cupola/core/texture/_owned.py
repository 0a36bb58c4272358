"""What arrays, textures, surfaces and graphics resources have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from .._base import backrefs
from .._base.driver import driver, entered
from .._base.ownership import Owned
from .._memory.capture import beside_captures

if TYPE_CHECKING:
    from .._device import Device


class Handle(Owned):
    """Equal only to itself, since each device numbers its textures from 1."""

    __slots__ = ("__weakref__",)
    _destroyed_by: ClassVar[str]  # a function of the driver

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def handle(self) -> int:
        """The driver's handle; 0 once closed."""
        return self._live_address()

    @property
    def device(self) -> Device:
        """The device that this belongs to."""
        return backrefs.device(self._device)

    def _release(self) -> None:
        with entered(self._context), beside_captures():
            getattr(driver, self._destroyed_by)(self._address)
