"""Contexts, and each thread's stack of them."""

from typing import Any

from . import memory, state
from .devices import PRIORITIES
from .dispatch import enum, implements
from .state import Context, current, lookup, require, thread

_LIMITS = {
    "CU_LIMIT_STACK_SIZE": 1024,
    "CU_LIMIT_PRINTF_FIFO_SIZE": 1 << 20,
    "CU_LIMIT_MALLOC_HEAP_SIZE": 8 << 20,
}


def _context(handle: int) -> Context:
    return lookup(handle, Context, "INVALID_CONTEXT")


def _given_or_current(handle: int) -> Context:
    return _context(handle) if handle else current()


def _empty(context: Context) -> None:
    """Destroys everything that was made in a context."""
    for made in list(state.objects.values()):
        if made.context is context:
            made.destroy()
    context.limits.clear()


@implements()
def cuDevicePrimaryCtxRetain(ordinal: int) -> int:
    device = state.device(ordinal)
    device.primary = device.primary or Context(device, device.primary_flags)
    device.retained += 1
    state.objects[device.primary.handle] = device.primary  # it keeps its handle through a reset
    return device.primary.handle


@implements()
def cuDevicePrimaryCtxRelease(ordinal: int) -> None:
    device = state.device(ordinal)
    require(device.retained, "the primary context is not retained", "INVALID_CONTEXT")
    device.retained -= 1
    if not device.retained:
        cuDevicePrimaryCtxReset(ordinal)


@implements()
def cuDevicePrimaryCtxReset(ordinal: int) -> None:
    if primary := state.device(ordinal).primary:
        _empty(primary)
        primary.destroy()


@implements()
def cuDevicePrimaryCtxGetState(ordinal: int) -> tuple[int, int]:
    device = state.device(ordinal)
    return device.primary_flags, int(device.primary is not None and device.primary.handle in state.objects)


@implements()
def cuDevicePrimaryCtxSetFlags(ordinal: int, flags: int) -> None:
    state.device(ordinal).primary_flags = flags


@implements("cuCtxCreate_v2", "cuCtxCreate_v3", "cuCtxCreate_v4")
def create(*arguments: Any) -> int:
    *_, flags, ordinal = arguments
    thread.stack.append(Context(state.device(ordinal), flags))
    return thread.stack[-1].handle


@implements()
def cuCtxDestroy(handle: int) -> None:
    require(handle, "the context is null")
    context = _context(handle)
    require(context is not context.device.primary, "a primary context is released instead", "INVALID_CONTEXT")
    _empty(context)
    context.destroy()
    if thread.stack and thread.stack[-1] is context:
        thread.stack.pop()


@implements()
def cuCtxPushCurrent(handle: int) -> None:
    require(handle, "the context is null")
    thread.stack.append(_context(handle))


@implements()
def cuCtxPopCurrent() -> int:
    require(thread.stack, "this thread has no current context", "INVALID_CONTEXT")
    return thread.stack.pop().handle


@implements()
def cuCtxSetCurrent(handle: int) -> None:
    thread.stack[-1:] = [_context(handle)] if handle else []


@implements()
def cuCtxGetCurrent() -> int:
    return thread.stack[-1].handle if thread.stack else 0


@implements("cuCtxGetDevice", "cuCtxGetDevice_v2")
def get_device(handle: int = 0) -> int:
    return _given_or_current(handle).device.ordinal


@implements("cuCtxSynchronize", "cuCtxSynchronize_v2")
def synchronize(handle: int = 0) -> None:
    _given_or_current(handle)


@implements()
def cuCtxGetFlags() -> int:
    return current().flags


@implements()
def cuCtxGetId(handle: int) -> int:
    return _given_or_current(handle).handle


@implements()
def cuCtxGetApiVersion(handle: int) -> int:
    _given_or_current(handle)
    return 3020


@implements()
def cuCtxGetStreamPriorityRange() -> tuple[int, int]:
    current()
    return PRIORITIES


def _default_limit(key: int) -> int:
    name = enum("CUlimit")(key).name
    require(name in _LIMITS, f"the CPU device has no {name}", "UNSUPPORTED_LIMIT")
    return _LIMITS[name]


@implements()
def cuCtxGetLimit(key: int) -> int:
    return current().limits.get(key, _default_limit(key))


@implements()
def cuCtxSetLimit(key: int, value: int) -> None:
    _default_limit(key)
    current().limits[key] = value
    if key == enum("CUlimit").CU_LIMIT_MALLOC_HEAP_SIZE:
        current().device.memory.heap_limit = value


@implements()
def cuCtxEnablePeerAccess(handle: int, flags: int) -> None:
    here, peer = current().device, _context(handle).device
    require(flags == 0, "the flags must be 0")
    require(here is not peer, "a device is not its own peer", "PEER_ACCESS_UNSUPPORTED")
    require(here.ordinal not in peer.open_to, "", "PEER_ACCESS_ALREADY_ENABLED")
    peer.open_to.add(here.ordinal)
    memory.update_access()


@implements()
def cuCtxDisablePeerAccess(handle: int) -> None:
    here, peer = current().device, _context(handle).device
    require(here.ordinal in peer.open_to, "", "PEER_ACCESS_NOT_ENABLED")
    peer.open_to.remove(here.ordinal)
    memory.update_access()
