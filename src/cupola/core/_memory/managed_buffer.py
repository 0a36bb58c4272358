"""Managed memory's buffers: advice on where it should live, and moving it there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ...bindings.checked import CUDAError
from .._base import backrefs
from .._base.driver import current_context, device_count, driver, entered, primary_context
from .._base.ownership import using
from . import batches
from .buffer import Buffer
from .host import Host, check_location, from_driver, to_driver
from .live_set import LiveSet
from .resource import MemoryResource

if TYPE_CHECKING:
    from .._device import Device

_HOST, _NOWHERE = -1, -2  # in a list of device ordinals


class ManagedBuffer(Buffer):
    """Memory that migrates between the host and the devices. Advice and moves apply to whole pages."""

    __slots__ = ()

    @classmethod
    def from_handle(
        cls,
        ptr: Any,
        size: int,
        mr: MemoryResource | None = None,
        owner: object = None,
        *,
        stream: Any = None,
    ) -> ManagedBuffer:
        """Wrap existing managed memory, as `Buffer.from_handle` does."""
        return cls._wrap(ptr, size, mr, owner, stream)

    @property
    def read_mostly(self) -> bool:
        """Whether each reader gets a copy of its own, which makes writes dear."""
        return bool(self._ask("READ_MOSTLY"))

    @read_mostly.setter
    def read_mostly(self, value: bool) -> None:
        self._advise("SET_READ_MOSTLY" if value else "UNSET_READ_MOSTLY")

    @property
    def preferred_location(self) -> Device | Host | None:
        """Where the driver tries to keep the memory; None unless that is the same for all of it."""
        return self._ask_location("PREFERRED_LOCATION")

    @preferred_location.setter
    def preferred_location(self, location: Device | Host | None) -> None:
        if location is None:
            self._advise("UNSET_PREFERRED_LOCATION")
        else:
            self._advise("SET_PREFERRED_LOCATION", to_driver(location))

    @property
    def last_prefetch_location(self) -> Device | Host | None:
        """Where all of the memory was last asked to go, whether or not it has arrived."""
        return self._ask_location("LAST_PREFETCH_LOCATION")

    @property
    def accessed_by(self) -> AccessorSet:
        """The Devices, and `Host()`, that keep a mapping to the memory wherever it is. A live set."""
        return AccessorSet(self)

    @accessed_by.setter
    def accessed_by(self, locations: Iterable[Device | Host]) -> None:
        AccessorSet(self)._become(locations)

    def prefetch(self, location: Device | Host, *, stream: Any) -> None:
        """Queue a move to `location`."""
        batches.prefetch_batch(stream, [self], [location])

    def discard(self, *, stream: Any) -> None:
        """Queue word that the contents are not needed; they become undefined. Needs a CUDA 13 driver."""
        batches.discard_batch(stream, [self])

    def discard_prefetch(self, location: Device | Host, *, stream: Any) -> None:
        """Queue a move to `location` that leaves the contents behind. Needs a CUDA 13 driver."""
        batches.discard_prefetch_batch(stream, [self], [location])

    @classmethod
    def _slice_class(cls) -> type[Buffer]:
        return ManagedBuffer

    @contextmanager
    def _in_a_context(self) -> Iterator[None]:
        """Managed memory belongs to no device, but the driver wants one to be current."""
        with using(self), entered(current_context() or primary_context(0)):
            batches.check_managed(self)
            yield

    def _advise(self, advice: str, location: Any = None) -> None:
        with self._in_a_context():
            key = driver.CUmem_advise[f"CU_MEM_ADVISE_{advice}"]
            try:
                if self._size:
                    driver.cuMemAdvise_v2(self._address, self._size, key, location or to_driver(Host()))
            except CUDAError as error:
                if error.status == driver.CUresult.CUDA_ERROR_NOT_SUPPORTED:
                    error.add_note(
                        "Some drivers take no advice on a pool's memory. Give the pool a preferred_location, "
                        "or wrap memory from cuMemAllocManaged with ManagedBuffer.from_handle."
                    )
                raise

    def _ask(self, attribute: str, count: int = 1) -> Any:
        with self._in_a_context():
            key = driver.CUmem_range_attribute[f"CU_MEM_RANGE_ATTRIBUTE_{attribute}"]
            return self._size and driver.cuMemRangeGetAttribute(4 * count, key, self._address, self._size)

    def _ask_location(self, attribute: str) -> Device | Host | None:
        return from_driver(self._ask(f"{attribute}_TYPE"), self._ask(f"{attribute}_ID"))


class AccessorSet(LiveSet["Device | Host"]):
    """The places that are advised to map a managed buffer. Changing the set changes the advice."""

    def __init__(self, buffer: ManagedBuffer) -> None:
        self._buffer = buffer

    def _members(self) -> list[Device | Host]:
        numbers = self._buffer._ask("ACCESSED_BY", device_count() + 1) or []
        return [Host() if n == _HOST else backrefs.device(n) for n in numbers if n != _NOWHERE]

    def _member(self, value: Any) -> Device | Host:
        if isinstance(value, Host) and value != Host():
            raise ValueError(f"the driver maps memory for the host as a whole; use Host(), not {value}")
        return check_location(value)

    def _change(self, added: set[Device | Host], removed: set[Device | Host]) -> None:
        for location in added | removed:
            advice = "SET_ACCESSED_BY" if location in added else "UNSET_ACCESSED_BY"
            self._buffer._advise(advice, to_driver(location))
