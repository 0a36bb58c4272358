"""A GPU split into several devices (Multi-Instance GPU)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...bindings import nvml
from ._queries import Part, query, switch

if TYPE_CHECKING:
    from ._device import Device


class MigInfo(Part):
    """How a GPU is split, or which GPU a MIG device is part of."""

    __slots__ = ()

    is_mig_device = query(bool, "device_is_mig_device_handle", "Whether this is a part, and not a whole GPU.")
    device_count = query(int, "device_get_max_mig_device_count", "How many parts there is room for.")
    pending_mode = query(
        lambda modes: bool(modes[1]), "device_get_mig_mode", "What `mode` will be after the next reset."
    )

    @property
    def mode(self) -> bool:
        """Whether MIG is on. Setting it needs root, and on a busy GPU changes only `pending_mode`."""
        return bool(nvml.device_get_mig_mode(self._handle)[0])

    @mode.setter
    def mode(self, mode: bool) -> None:
        nvml.device_set_mig_mode(self._handle, switch(mode, "the MIG mode"))

    @property
    def parent(self) -> Device:
        """The GPU that this MIG device is part of."""
        return self._device._at(nvml.device_get_device_handle_from_mig_device_handle(self._handle))

    def get_device_by_index(self, index: int) -> Device:
        """The MIG device in one of the `device_count` places. Raises NotFoundError if that is empty."""
        return self._device._at(nvml.device_get_mig_device_handle_by_index(self._handle, index))

    def get_all_devices(self) -> Iterator[Device]:
        """The MIG devices that exist now. Ask again after the GPU has been split anew."""
        for index in range(self.device_count):
            try:
                yield self.get_device_by_index(index)
            except nvml.NotFoundError:
                continue
