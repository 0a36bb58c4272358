"""What every resource has in common. native/core.h explains holds."""

import atexit
import os
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

from ... import _engine
from ...bindings.checked import CUDAError
from .errors import warn_unreleased

atexit.register(_engine.stop_finalizers)

using = _engine.using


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
