"""Hints for a copy. They change how the driver moves the bytes, never which bytes arrive."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from .._base.checks import choice
from .._base.driver import driver
from .host import Host, check_location, to_driver

if TYPE_CHECKING:
    from .._device import Device


class MemcpySrcAccessOrder(StrEnum):
    """When the source may be read: in stream order, only before the call returns, or at any time.

    With the last two, no work that is already queued may still be writing it.
    """

    STREAM = "stream"
    DURING_API_CALL = "during_api_call"
    ANY = "any"


class MemcpyOverlapMode(StrEnum):
    """Whether the driver is asked to run the copy beside kernels."""

    DEFAULT = "default"
    PREFER_OVERLAP_WITH_COMPUTE = "prefer_overlap_with_compute"


@dataclass(frozen=True)
class CopyOptions:
    """Hints for one copy. The locations say where managed or pageable memory probably is."""

    src_access_order: MemcpySrcAccessOrder | str = "stream"
    src_location_hint: Device | Host | None = None
    dst_location_hint: Device | Host | None = None
    overlap_mode: MemcpyOverlapMode | str = "default"

    def __post_init__(self) -> None:
        for name, cls in ("src_access_order", MemcpySrcAccessOrder), ("overlap_mode", MemcpyOverlapMode):
            object.__setattr__(self, name, choice(name, getattr(self, name), cls))

    def _to_driver(self) -> Any:
        made = driver.CUmemcpyAttributes()
        order, overlap = self.src_access_order.upper(), self.overlap_mode.upper()
        made.srcAccessOrder = driver.CUmemcpySrcAccessOrder[f"CU_MEMCPY_SRC_ACCESS_ORDER_{order}"]
        made.flags = driver.CUmemcpyFlags[f"CU_MEMCPY_FLAG_{overlap}"]
        if self.src_location_hint is not None:
            made.srcLocHint = to_driver(check_location(self.src_location_hint, "src_location_hint"))
        if self.dst_location_hint is not None:
            made.dstLocHint = to_driver(check_location(self.dst_location_hint, "dst_location_hint"))
        return made
