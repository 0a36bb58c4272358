"""The driver's objects, and the handles that stand for them."""

from __future__ import annotations

import itertools
import threading
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .._ptx import Memory

T = TypeVar("T", bound="Object")


class Refusal(Exception):
    """Ends a call with the status CUDA_ERROR_<name>. `detail` is what cuGetErrorString will then say."""

    outputs: Any = None  # for a function that has a result even when it fails

    def __init__(self, name: str, detail: str = "") -> None:
        super().__init__(name, detail)
        self.name = name
        self.detail = detail


def require(condition: object, detail: str, name: str = "INVALID_VALUE") -> None:
    if not condition:
        raise Refusal(name, detail)


_handles = itertools.count(0x1000, 0x10)  # never reused, so a stale handle is always noticed
objects: dict[int, Object] = {}


class Object:
    """Anything that has a handle."""

    def __init__(self, context: Context | None = None) -> None:
        self.handle = next(_handles)
        self.context = context
        objects[self.handle] = self

    def destroy(self) -> None:
        objects.pop(self.handle, None)


def lookup(handle: int, cls: type[T], status: str = "INVALID_HANDLE") -> T:
    found = objects.get(handle)
    if not isinstance(found, cls):
        raise Refusal(status, f"{handle:#x} is not a live {cls.__name__.lower()}")
    return found


@dataclass(eq=False)
class Device:
    ordinal: int
    memory: Memory = field(default_factory=Memory)  # everything that its kernels may touch
    used: int = 0
    primary: Context | None = None
    primary_flags: int = 0
    retained: int = 0
    default_pool: Any = None
    pool: Any = None
    open_to: set[int] = field(default_factory=set)  # the peers that may use its plain allocations


class Context(Object):
    def __init__(self, device: Device, flags: int) -> None:
        super().__init__()
        self.device = device
        self.flags = flags
        self.limits: dict[int, int] = {}


class _Thread(threading.local):
    def __init__(self) -> None:
        self.stack: list[Context] = []
        self.refusal: Refusal | None = None
        self.capture_mode = 0


thread = _Thread()
devices: list[Device] = []  # empty until cuInit
captures: list[Any] = []  # the open ones; see graphs/capture.py


def device(ordinal: int) -> Device:
    require(0 <= ordinal < len(devices), f"there is no device {ordinal}", "INVALID_DEVICE")
    return devices[ordinal]


def current() -> Context:
    require(thread.stack, "this thread has no current context", "INVALID_CONTEXT")
    require(thread.stack[-1].handle in objects, "the current context was destroyed", "CONTEXT_IS_DESTROYED")
    return thread.stack[-1]
