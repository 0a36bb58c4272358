"""Which other devices may use a pool's memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._base import backrefs
from .._base.driver import driver
from .._base.ownership import using
from .capture import beside_captures
from .live_set import LiveSet
from .location import NO_ACCESS, READ_WRITE, grant, place

if TYPE_CHECKING:
    from .._device import Device
    from .pool import Pool


class PeerSet(LiveSet["Device"]):
    """Takes Devices or their ordinals. The pool's own device always has access, and is never listed."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def _members(self) -> list[Device]:
        pool = self._pool
        with using(pool), beside_captures():
            return [
                device
                for device in backrefs.device(pool._device).get_all_devices()
                if device.device_id != pool._device
                and driver.cuMemPoolGetAccess(pool._address, place("DEVICE", device.device_id)) == READ_WRITE
            ]

    def _member(self, value: Any) -> Device:
        if value is None:
            raise TypeError("a peer must be a Device or its ordinal, not None")
        return backrefs.device(value)

    def _change(self, added: set[Device], removed: set[Device]) -> None:
        home = backrefs.device(self._pool._device)
        for device in added:
            if not device.can_access_peer(home):
                raise ValueError(f"device {device.device_id} has no link to the memory of device {int(home)}")
        grants = [
            grant(place("DEVICE", device.device_id), READ_WRITE if device in added else NO_ACCESS)
            for device in (added | removed) - {home}
        ]
        if grants:
            with using(self._pool), beside_captures():
                driver.cuMemPoolSetAccess(self._pool._address, grants, len(grants))
