"""A device's multiprocessors and work queues, and the green contexts that get a share of them."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from .._base import backrefs
from .._base.checks import InvalidValueError
from .._base.driver import driver, primary_context
from .._base.enums import WorkqueueSharingScopeType
from .._base.options import as_options
from .._base.ownership import Made
from .context import Context, Green

if TYPE_CHECKING:
    from .._device import Device

_FIRST_WITH_GROUPS = 13010  # the driver that brought unequal splits, and work queues
_BACKFILL = _DEFAULT_STREAM = 1
_SCOPES = list(WorkqueueSharingScopeType)  # in the order of CUdevWorkqueueConfigScope


@dataclass
class SMResourceOptions:
    """How to split. `count` has a size for each group, or is one size; None or 0 leaves it to the driver.

    The other fields have one value for all groups or one for each. Before CUDA 13.1 the two counts are
    refused, and `backfill` has no effect.
    """

    count: int | Sequence[int] | None = None
    coscheduled_sm_count: int | Sequence[int] | None = None
    preferred_coscheduled_sm_count: int | Sequence[int] | None = None
    backfill: bool | Sequence[bool] = False


@dataclass
class WorkqueueResourceOptions:
    """Which contexts share the work queues, and how many streams are expected to be busy at once."""

    sharing_scope: WorkqueueSharingScopeType | str | None = None
    concurrency_limit: int | None = None

    def __post_init__(self) -> None:
        if self.sharing_scope is not None and self.sharing_scope not in _SCOPES:
            raise ValueError(f"sharing_scope is one of {', '.join(_SCOPES)}, not {self.sharing_scope!r}")
        if self.concurrency_limit is not None and operator.index(self.concurrency_limit) < 1:
            raise ValueError(f"concurrency_limit must be at least 1, not {self.concurrency_limit}")


class _Share(Made):
    __slots__ = ("__weakref__", "_device", "_is_trial", "_struct")
    _device: int
    _is_trial: bool
    _struct: Any

    @classmethod
    def _adopt(cls, device: int, struct: Any, is_trial: bool = False) -> Self:
        self = object.__new__(cls)
        self._device, self._struct, self._is_trial = device, struct, is_trial
        return self

    @property
    def handle(self) -> int:
        """The address of the CUdevResource."""
        return int(self._struct.getPtr())


def _sm_field(name: str, doc: str, on_cuda_12: tuple[int, ...] = (0, 0, 0, 0)) -> property:
    """CUDA 12 reports only the count. `on_cuda_12` has its manual's rule for sm_6x, 7x, 8x, and later."""

    def get(self: SMResource) -> int:
        if hasattr(self._struct.sm, name):
            return int(getattr(self._struct.sm, name))
        return on_cuda_12[min(max(backrefs.device(self._device).compute_capability[0], 6), 9) - 6]

    return property(get, doc=doc)


class SMResource(_Share):
    """A set of multiprocessors."""

    __slots__ = ()
    _made_by = "DeviceResources.sm or SMResource.split"

    sm_count = _sm_field("smCount", "How many multiprocessors there are.")
    min_partition_size = _sm_field(
        "minSmPartitionSize", "The smallest group that can be split off.", (1, 2, 4, 8)
    )
    coscheduled_alignment = _sm_field(
        "smCoscheduledAlignment", "How many are always scheduled together.", (1, 2, 2, 8)
    )
    flags = _sm_field("flags", "The driver's flags.")

    def split(self, options: SMResourceOptions, *, dry_run: bool = False) -> tuple[list[SMResource], Self]:
        """Disjoint groups, and the rest. Sizes are rounded up. A dry run's results cannot make a context."""
        groups = _groups(as_options(SMResourceOptions, options))
        if (asked := sum(group[0] for group in groups)) > self.sm_count:
            raise InvalidValueError(f"{asked} multiprocessors were asked for, but there are {self.sm_count}")
        split = _split_into_groups if _has_groups() else _split_equally
        *made, rest = (self._adopt(self._device, part, dry_run) for part in split(self._struct, groups))
        return list(made), rest

    def __repr__(self) -> str:
        return f"<SMResource sm_count={self.sm_count} device={self._device}>"


def _has_groups() -> bool:
    return bool(min(driver.cuDriverGetVersion(), driver.CUDA_VERSION) >= _FIRST_WITH_GROUPS)


def _groups(options: SMResourceOptions) -> list[tuple[int, ...]]:
    """The fields of the options, for each group."""
    count = len(options.count) if isinstance(options.count, Sequence) else 1
    if not count:
        raise ValueError("count is empty; give a size for each group")
    columns = []
    for field in fields(options):
        given = getattr(options, field.name)
        column = [operator.index(v or 0) for v in (given if isinstance(given, Sequence) else [given] * count)]
        if len(column) != count:
            raise ValueError(f"{field.name} has {len(column)} values, but count makes {count} groups")
        if min(column) < 0:
            raise ValueError(f"{field.name} cannot be {min(column)}")
        columns.append(column)
    return list(zip(*columns, strict=True))


def _split_into_groups(whole: Any, groups: list[tuple[int, ...]]) -> list[Any]:
    parameters = [driver.CU_DEV_SM_RESOURCE_GROUP_PARAMS() for _ in groups]
    for p, (count, together, preferred, backfill) in zip(parameters, groups, strict=True):
        p.smCount, p.coscheduledSmCount, p.preferredCoscheduledSmCount = count, together, preferred
        p.flags = _BACKFILL if backfill else 0
    made, rest = driver.cuDevSmResourceSplit(len(groups), whole, 0, parameters)
    return [*made, rest]


def _split_equally(whole: Any, groups: list[tuple[int, ...]]) -> list[Any]:
    if len(set(groups)) > 1 or any(groups[0][1:3]):
        raise RuntimeError("before CUDA 13.1, a split takes no coscheduled counts, and makes equal groups")
    made, count, rest = driver.cuDevSmResourceSplitByCount(len(groups), whole, 0, groups[0][0])
    if count < len(groups):
        raise InvalidValueError(f"there is room for {count} groups of {groups[0][0]}, not {len(groups)}")
    return [*made, rest]


class WorkqueueResource(_Share):
    """The queues through which streams reach the device. It needs a driver for CUDA 13.1."""

    __slots__ = ()
    _made_by = "DeviceResources.workqueue"

    @property
    def sharing_scope(self) -> WorkqueueSharingScopeType:
        """Which contexts share the queues."""
        return _SCOPES[int(self._struct.wqConfig.sharingScope)]

    @property
    def concurrency_limit(self) -> int:
        """How many streams are expected to be busy at once."""
        return int(self._struct.wqConfig.wqConcurrencyLimit)

    @property
    def device(self) -> Device:
        """The device that has the queues."""
        return backrefs.device(self._device)

    def configure(self, options: WorkqueueResourceOptions) -> None:
        """Change this object, for the contexts that are made from it later."""
        options, config = as_options(WorkqueueResourceOptions, options), self._struct.wqConfig
        if options.concurrency_limit is not None:
            config.wqConcurrencyLimit = options.concurrency_limit
        if options.sharing_scope is not None:
            config.sharingScope = _SCOPES.index(WorkqueueSharingScopeType(options.sharing_scope))


class DeviceResources(Made):
    """What a device has, or what a context was given."""

    _made_by = "the `resources` of a Device, a Context or a Stream"
    _device: int
    _green: Green | None

    @classmethod
    def _of(cls, device: int, green: Green | None) -> Self:
        self = object.__new__(cls)
        self._device, self._green = device, green
        return self

    def _query(self, name: str) -> Any:
        kind = driver.CUdevResourceType[f"CU_DEV_RESOURCE_TYPE_{name}"]
        if self._green is None:
            return driver.cuDeviceGetDevResource(self._device, kind)
        return driver.cuGreenCtxGetDevResource(self._green._address, kind)

    @cached_property
    def sm(self) -> SMResource:
        """The multiprocessors."""
        return SMResource._adopt(self._device, self._query("SM"))

    @property
    def workqueue(self) -> WorkqueueResource:
        """The work queues."""
        if not _has_groups():
            raise RuntimeError("work queues need the bindings and a driver for CUDA 13.1 or later")
        return WorkqueueResource._adopt(self._device, self._query("WORKQUEUE_CONFIG"))


DeviceResourcesType = Sequence[SMResource | WorkqueueResource]


@dataclass
class ContextOptions:
    """The shares of a device that a green context gets."""

    resources: DeviceResourcesType


def create_context(device: int, options: ContextOptions | None) -> Context:
    if options is None:
        raise ValueError("create_context() needs ContextOptions(resources=[...]), from device.resources")
    resources = as_options(ContextOptions, options).resources
    if not isinstance(resources, Sequence) or not all(isinstance(r, _Share) for r in resources):
        raise TypeError(f"resources is a list of SMResource and WorkqueueResource, not {resources!r}")
    if not resources:
        raise ValueError("a context needs at least one resource")
    for resource in resources:
        if resource._is_trial:
            raise ValueError("the result of a dry run cannot make a context")
        if resource._device != device:
            raise ValueError(f"a resource of device {resource._device} cannot serve device {device}")
    primary_context(device)  # which the driver would otherwise start and stop for each green one
    structs = [resource._struct for resource in resources]
    description = driver.cuDevResourceGenerateDesc(structs, len(structs))
    green = Green.adopt(driver.cuGreenCtxCreate(description, device, _DEFAULT_STREAM), device)
    return Context._adopt(green.context, device)
