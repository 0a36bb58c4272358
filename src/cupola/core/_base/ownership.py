"""What every resource has in common. native/core.h explains holds."""

import atexit
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar, NoReturn

from ... import _engine
from .driver import entered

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


@contextmanager
def using(first: _engine.Resource, *others: _engine.Resource) -> Iterator[None]:
    """Keeps resources from being released, in the context of the first. Raises if one is closed.

    If the first is a stream that a GraphBuilder is capturing, the graph keeps the others.
    """
    with ExitStack() as stack:
        for resource in (first, *others):
            resource._hold()
            stack.callback(resource._drop)
        with entered(first._context):
            yield
        if others and isinstance(first, _engine.Stream) and first._keep is not None:
            first._keep(*others)
