"""What every resource has in common. native/core.h explains holds."""

import atexit
import os
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

from ... import _engine
from ...bindings.checked import CUDAError
from .driver import current_context, driver
from .errors import warn_unreleased

atexit.register(_engine.stop_finalizers)


class Made:
    """An object that only a factory can make, and that means nothing in another process."""

    __slots__ = ()
    _made_by: ClassVar[str]

    def __init__(self, *args: Any, **keywords: Any) -> None:
        raise RuntimeError(f"a {type(self).__name__} cannot be made directly; use {self._made_by}")

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} belongs to its process, so it cannot be copied or pickled")


class Owned(Made, _engine.Resource):
    """A resource that equals any other open one of its kind around the same handle."""

    __slots__ = ()

    def _live_address(self) -> int:
        return 0 if self.is_closed else self._address

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Owned) or other._made_by != self._made_by:
            return NotImplemented
        return self is other or (
            not self.is_closed and not other.is_closed and self._address == other._address
        )

    def __hash__(self) -> int:
        return hash(self._address)


class using:
    """Keeps resources from being released, in the context of the first. Raises if one is closed.

    If the first is a stream that a GraphBuilder is capturing, the graph keeps the others.
    Every copy and fill goes through this, so it is not written with contextlib.
    """

    __slots__ = ("_held", "_pushed", "_resources")

    def __init__(self, first: _engine.Resource, *others: _engine.Resource) -> None:
        self._resources = first, *others
        self._held, self._pushed = 0, False

    def __enter__(self) -> None:
        try:
            for resource in self._resources:
                resource._hold()
                self._held += 1
            context = self._resources[0]._context
            if context and context != current_context():
                driver.cuCtxPushCurrent(context)
                self._pushed = True
        except BaseException:
            self._drop()
            raise

    def __exit__(self, failure: object, error: object, traceback: object) -> None:
        first: Any = self._resources[0]
        try:
            if self._pushed:
                driver.cuCtxPopCurrent()
            has_work = not failure and self._held > 1 and isinstance(first, _engine.Stream)
            if has_work and (keep := first._keep) is not None:
                keep(*self._resources[1:])
        finally:
            self._drop()

    def _drop(self) -> None:
        for resource in reversed(self._resources[: self._held]):
            resource._drop()


def release_with(
    owner: object, what: str, release: Callable[[Any], object], handle: Any
) -> "weakref.finalize[..., object]":
    """For a handle with no close(): it goes when `owner` does, but not at exit, nor in a forked child."""
    finalizer = weakref.finalize(owner, _release, what, release, handle, os.getpid())
    finalizer.atexit = False
    return finalizer


def _release(what: str, release: Callable[[Any], object], handle: Any, process: int) -> None:
    try:
        if process == os.getpid():
            release(handle)
    except CUDAError as error:
        warn_unreleased(what, error)
