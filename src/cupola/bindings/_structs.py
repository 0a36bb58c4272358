"""The parts of a struct's behaviour that need no speed."""

from __future__ import annotations

from .. import _engine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Struct(_engine.Struct):
    """A zeroed C struct; or with `_ptr=`, a view of the one at that address. `bytes()` reads it."""

    __slots__ = ()
    _fields: tuple[str, ...] = ()

    def __repr__(self) -> str:
        # Only one member of a union is valid, and following another's pointers would crash.
        shown = (name for name in self._fields if not name.startswith(("_", "pad")))
        return f"{type(self).__name__}({', '.join(f'{name}={self._peek(name)}' for name in shown)})"

    def _peek(self, name: str) -> str:
        return "[...]" if getattr(type(self), name).is_list else repr(getattr(self, name))

    def __reduce__(self) -> tuple[Any, ...]:
        if self._has_pointers():
            raise TypeError(f"this {type(self).__name__} points into the process, so it cannot be pickled")
        return type(self), (), bytes(memoryview(self))

    def __setstate__(self, contents: bytes) -> None:
        memoryview(self)[:] = contents


class _LiveList(list):  # type: ignore[type-arg]
    """The value of an array field. A change to it is written back, as it would be in C."""

    def __init__(self, items: list[Any], owner: Struct, field: str) -> None:
        super().__init__(items)
        self._owner = owner
        self._field = field

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _writes_back(method: Callable[..., Any]) -> Callable[..., Any]:
    def change(self: _LiveList, *args: Any, **keywords: Any) -> Any:
        changed = list(getattr(self._owner, self._field))
        result = method(changed, *args, **keywords)
        setattr(self._owner, self._field, changed)
        list.__init__(self, getattr(self._owner, self._field))
        return self if result is changed else result

    return change


for _name in (
    "__setitem__",
    "__delitem__",
    "__iadd__",
    "append",
    "clear",
    "extend",
    "insert",
    "pop",
    "reverse",
    "sort",
):
    setattr(_LiveList, _name, _writes_back(getattr(list, _name)))

_engine.set_hooks(live_list=_LiveList)
