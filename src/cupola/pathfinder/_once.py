"""A cache whose function runs once even when threads race. `functools` is too slow to import."""

from __future__ import annotations

import os
from _thread import RLock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import ParamSpec, TypeVar

    _P = ParamSpec("_P")
    _T = TypeVar("_T")

_lock = RLock()  # one for all, so that there is no order of locks to get wrong


def _renew_lock() -> None:
    global _lock
    _lock = RLock()


os.register_at_fork(after_in_child=_renew_lock)  # the thread that held it does not exist in the child


def once(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Keeps each result until `cache_clear()`. A failure is not kept."""
    results: dict[object, _T] = {}

    def cached(*arguments: _P.args, **keywords: _P.kwargs) -> _T:
        key = (arguments, *keywords.items())
        try:
            return results[key]
        except KeyError:
            pass
        with _lock:
            if key not in results:
                results[key] = function(*arguments, **keywords)
            return results[key]

    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(cached, name, getattr(function, name))
    vars(cached).update(__wrapped__=function, cache_clear=results.clear)
    return cached
