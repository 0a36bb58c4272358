"""What kind of virtual memory to make, and who may use it."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from .._base import backrefs
from .._base.checks import choice
from .._base.driver import driver
from .._base.enums import (
    VirtualMemoryAccessType,
    VirtualMemoryAllocationType,
    VirtualMemoryGranularityType,
    VirtualMemoryHandleType,
    VirtualMemoryLocationType,
)
from .._base.options import as_options
from .arguments import as_size
from .location import NO_ACCESS, READ, READ_WRITE, grant, place
from .pool import allocation_type

HANDLE_TYPES: dict[str | None, int] = {None: 0, "posix_fd": 1, "win32_kmt": 4, "fabric": 8}
_ACCESS: dict[str | None, int] = {None: NO_ACCESS, "r": READ, "rw": READ_WRITE}
_CHOICES = {
    "allocation_type": VirtualMemoryAllocationType,
    "location_type": VirtualMemoryLocationType,
    "granularity": VirtualMemoryGranularityType,
    "handle_type": VirtualMemoryHandleType,
    "self_access": VirtualMemoryAccessType,
    "peer_access": VirtualMemoryAccessType,
}
_MAY_BE_NONE = ("handle_type", "self_access", "peer_access")


@dataclass
class VirtualMemoryResourceOptions:
    """How a VirtualMemoryResource makes memory. Each choice may be given as its string.

    `handle_type` says how buffers go to other processes, or with None that they do not; "host" needs None.
    Sizes are rounded up to the `granularity`. `addr_hint` asks for an address, and `addr_align` for an
    alignment. The owner gets `self_access`, and each device in `peers` gets `peer_access`; None is no access.
    `numa_id` is the node for "host_numa".
    """

    allocation_type: VirtualMemoryAllocationType | str = VirtualMemoryAllocationType.PINNED
    location_type: VirtualMemoryLocationType | str = VirtualMemoryLocationType.DEVICE
    handle_type: VirtualMemoryHandleType | str | None = field(
        default_factory=lambda: VirtualMemoryHandleType.POSIX_FD
    )
    granularity: VirtualMemoryGranularityType | str = VirtualMemoryGranularityType.RECOMMENDED
    gpu_direct_rdma: bool = False
    addr_hint: int | None = 0
    addr_align: int | None = None
    peers: Iterable[int] = field(default_factory=tuple)
    self_access: VirtualMemoryAccessType | str | None = VirtualMemoryAccessType.READ_WRITE
    peer_access: VirtualMemoryAccessType | str | None = VirtualMemoryAccessType.READ_WRITE
    numa_id: int | None = None

    def __post_init__(self) -> None:
        self.peers = tuple(self.peers)


def checked(given: Any, device: int) -> VirtualMemoryResourceOptions:
    """A copy of the options, with members for its strings and ordinals for its peers."""
    options = replace(as_options(VirtualMemoryResourceOptions, given))
    for name, cls in _CHOICES.items():
        if (value := getattr(options, name)) is not None or name not in _MAY_BE_NONE:
            setattr(options, name, choice(name, value, cls))
    options.peers = tuple(backrefs.device(peer).device_id for peer in options.peers)
    as_size(options.addr_hint or 0, "addr_hint")
    if (align := as_size(options.addr_align or 0, "addr_align")) & (align - 1):
        raise ValueError(f"addr_align must be a power of two, not {align}")
    if options.allocation_type != "pinned":
        raise ValueError("virtual memory is always 'pinned'; for managed memory use ManagedMemoryResource")
    _check_location(options)
    properties = backrefs.device(device).properties
    for is_needed, name in (
        (options.location_type == "device", "virtual_memory_management_supported"),
        (options.handle_type == "fabric", "handle_type_fabric_supported"),
        (options.gpu_direct_rdma, "gpu_direct_rdma_supported"),
    ):
        if is_needed and not getattr(properties, name):
            raise RuntimeError(f"these options need a device with {name}, and device {device} lacks it")
    return options


def _check_location(options: VirtualMemoryResourceOptions) -> None:
    kind, node = options.location_type, options.numa_id
    if kind == "host_numa_current":
        raise ValueError("the driver cannot allocate on 'host_numa_current'; use 'host_numa' with a numa_id")
    if kind == "host" and options.handle_type is not None:
        raise ValueError("memory on 'host' cannot be exported, so it needs handle_type=None")
    if kind != "host_numa" and node is not None:
        raise ValueError(f"numa_id is for the location_type 'host_numa', not '{kind}'")
    if kind == "host_numa" and (node is None or isinstance(node, bool) or operator.index(node) < 0):
        raise ValueError(f"'host_numa' needs a numa_id of 0 or more, not {node}")


def _home(options: VirtualMemoryResourceOptions, device: int) -> Any:
    number = device if options.location_type == "device" else options.numa_id or 0
    return place(options.location_type.upper(), number)


def properties_of(options: VirtualMemoryResourceOptions, device: int) -> Any:
    """The CUmemAllocationProp."""
    made = driver.CUmemAllocationProp()
    made.type = allocation_type("PINNED")
    made.location = _home(options, device)
    made.requestedHandleTypes = HANDLE_TYPES[options.handle_type]
    made.allocFlags.gpuDirectRDMACapable = bool(options.gpu_direct_rdma)
    return made


def granularity_of(options: VirtualMemoryResourceOptions, device: int) -> int:
    which = driver.CUmemAllocationGranularity_flags[f"CU_MEM_ALLOC_GRANULARITY_{options.granularity.upper()}"]
    return int(driver.cuMemGetAllocationGranularity(properties_of(options, device), which))


def grants_of(options: VirtualMemoryResourceOptions, device: int) -> list[Any]:
    peers = set(options.peers) - ({device} if options.location_type == "device" else set())
    grants = [grant(_home(options, device), _ACCESS[options.self_access])]
    grants += [grant(place("DEVICE", peer), _ACCESS[options.peer_access]) for peer in sorted(peers)]
    return [each for each in grants if each.flags]
