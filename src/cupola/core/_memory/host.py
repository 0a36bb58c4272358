"""The host as a place where memory can live, beside the devices."""

from __future__ import annotations

import operator
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from ... import _engine
from .._base import backrefs
from .location import place

if TYPE_CHECKING:
    from .._device import Device


class Host:
    """The host's memory: any of it, the NUMA node `numa_id`, or the node nearest to the calling thread.

    The same arguments give the same object.
    """

    __slots__ = ("__weakref__", "_key")
    _made: ClassVar[dict[tuple[type, int | None, bool], Host]] = {}
    _key: tuple[int | None, bool]

    def __new__(cls, numa_id: int | None = None, *, is_numa_current: bool = False) -> Host:
        if numa_id is not None:
            if is_numa_current:
                raise ValueError("give a Host either numa_id or is_numa_current, not both")
            if isinstance(numa_id, bool) or not hasattr(numa_id, "__index__") or not 0 <= numa_id < 2**31:
                raise ValueError(f"numa_id must be the number of a node, 0 or more, not {numa_id!r}")
            numa_id = operator.index(numa_id)
        made = object.__new__(cls)
        made._key = numa_id, bool(is_numa_current)
        return cls._made.setdefault((cls, *made._key), made)

    @classmethod
    def numa_current(cls) -> Host:
        """The node nearest to whichever thread uses this."""
        return cls(is_numa_current=True)

    @property
    def numa_id(self) -> int | None:
        """The node, if one was named."""
        return self._key[0]

    @property
    def is_numa_current(self) -> bool:
        """Whether this means the calling thread's node."""
        return self._key[1]

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Host) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Host, is_numa_current=self.is_numa_current), (self.numa_id,)

    def __repr__(self) -> str:
        if self.is_numa_current:
            return "Host.numa_current()"
        return "Host()" if self.numa_id is None else f"Host(numa_id={self.numa_id})"


def check_location(given: Any, name: str = "a location") -> Device | Host:
    if isinstance(given, Host | _engine.Device):
        return given  # type: ignore[return-value]
    kind = ValueError if given is None else TypeError
    raise kind(f"{name} must be a Device or a Host, such as Device(0) or Host(), not {given!r}")


def to_driver(given: Any) -> Any:
    """The CUmemLocation of a Device or a Host."""
    location = check_location(given)
    if not isinstance(location, Host):
        return place("DEVICE", location.device_id)
    if location.numa_id is not None:
        return place("HOST_NUMA", location.numa_id)
    return place("HOST_NUMA_CURRENT" if location.is_numa_current else "HOST")


def from_driver(kind: int, number: int) -> Device | Host | None:
    """The reverse, from a CUmemLocationType and an id."""
    match kind:
        case 1:
            return backrefs.device(number)
        case 2:
            return Host()
        case 3:
            return Host(number)
        case 4:
            return Host.numa_current()
    return None
