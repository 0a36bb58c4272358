"""Green contexts. Their shares are accounted for, but do not change how kernels run."""

import copy
from typing import Any

from ...bindings import driver
from . import contexts, state, streams
from .devices import ATTRIBUTES
from .dispatch import implements
from .state import Context, Object, lookup, require

_SM, _WORKQUEUE_CONFIG = 1, 1000  # CUdevResourceType
_CLUSTER = 8  # an H100's: the step of a split, unless the caller gives another
_CONNECTIONS = 8


class Description(Object):
    resources: dict[int, Any]


class Green(Context):
    resources: dict[int, Any]


def _multiprocessors(count: int, together: int = _CLUSTER) -> Any:
    made = driver.CUdevResource()
    made.type, made.sm.smCount = driver.CUdevResourceType(_SM), count
    if driver.CUDA_VERSION >= 13000:
        made.sm.minSmPartitionSize = made.sm.smCoscheduledAlignment = together
    return made


@implements()
def cuDeviceGetDevResource(ordinal: int, kind: int) -> Any:
    state.device(ordinal)
    require(kind in (_SM, _WORKQUEUE_CONFIG), f"there is no resource of type {kind}", "INVALID_RESOURCE_TYPE")
    if kind == _SM:
        return _multiprocessors(ATTRIBUTES["MULTIPROCESSOR_COUNT"])
    made = driver.CUdevResource()
    made.type = driver.CUdevResourceType(kind)
    made.wqConfig.device, made.wqConfig.wqConcurrencyLimit = ordinal, _CONNECTIONS
    return made


@implements("cuGreenCtxGetDevResource", "cuCtxGetDevResource")
def get_resource(handle: int, kind: int) -> Any:
    context = lookup(handle, Context, "INVALID_CONTEXT")
    given = context.resources.get(kind) if isinstance(context, Green) else None
    return cuDeviceGetDevResource(context.device.ordinal, kind) if given is None else given


@implements()
def cuDevSmResourceSplitByCount(most: int, whole: Any, flags: int, least: int) -> tuple[list[Any], int, Any]:
    require(least <= whole.sm.smCount, "a group cannot be larger than the whole")
    size = -(-max(least, 1) // _CLUSTER) * _CLUSTER
    count = min(most or whole.sm.smCount, whole.sm.smCount // size)
    return [_multiprocessors(size)] * count, count, _multiprocessors(whole.sm.smCount - count * size)


@implements()
def cuDevSmResourceSplit(count: int, whole: Any, flags: int, address: int) -> tuple[list[Any], Any]:
    groups, left, cls = [], whole.sm.smCount, driver.CU_DEV_SM_RESOURCE_GROUP_PARAMS
    for index in range(count):
        asked = cls(_ptr=address + index * len(bytes(cls())))
        together = asked.coscheduledSmCount or _CLUSTER
        asked.smCount = asked.smCount or left // together * together
        is_possible = 0 < asked.smCount <= left and (asked.flags or asked.smCount % together == 0)
        require(is_possible, f"group {index} cannot be made", "INVALID_RESOURCE_CONFIGURATION")
        groups.append(_multiprocessors(asked.smCount, together))
        left -= asked.smCount
    return groups, _multiprocessors(left)


@implements()
def cuDevResourceGenerateDesc(resources: list[Any], count: int) -> int:
    require(resources, "there are no resources")
    made = Description()
    made.resources = {int(resource.type): copy.copy(resource) for resource in resources}
    if _SM in made.resources:
        made.resources[_SM].sm.smCount = sum(r.sm.smCount for r in resources if r.type == _SM)
    return made.handle


@implements()
def cuGreenCtxCreate(description: int, ordinal: int, flags: int) -> int:
    resources = lookup(description, Description).resources
    made = Green(state.device(ordinal), 0)
    made.resources = resources
    return made.handle


@implements()
def cuGreenCtxDestroy(handle: int) -> None:
    contexts.cuCtxDestroy(cuCtxFromGreenCtx(handle))


@implements()
def cuCtxFromGreenCtx(handle: int) -> int:
    return lookup(handle, Green, "INVALID_CONTEXT").handle


@implements()
def cuGreenCtxStreamCreate(handle: int, flags: int, priority: int) -> int:
    require(flags == 1, "a green context's streams must be non-blocking")
    contexts.cuCtxPushCurrent(cuCtxFromGreenCtx(handle))
    try:
        return streams.create(flags, priority)
    finally:
        contexts.cuCtxPopCurrent()
