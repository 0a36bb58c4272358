"""A module that stands in front of a lazy one, and whose names the interpreter reads without a look-up.

CPython gives up its shortcut to a module's attributes if the module has `__getattr__`, which adds about 30 ns
to `driver.cuX()`. Since 3.12 it keeps the one to an object's slots, so the front remembers names in those.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import ModuleType
    from typing import Any

HELPS = sys.version_info >= (3, 12)


def in_front_of(module: ModuleType, names: Iterable[str]) -> ModuleType:
    """`module` keeps the names. The front forgets its copy of one whenever that may change."""
    slots, filled = frozenset(names), set[str]()

    def forget(front: object, name: str) -> None:
        filled.discard(name)
        try:  # noqa: SIM105 (contextlib is slow to import)
            object.__delattr__(front, name)
        except AttributeError:
            pass

    class Module(type(sys)):  # type: ignore[misc]
        __slots__ = slots
        __getattribute__ = object.__getattribute__

        def __getattr__(self, name: str) -> Any:
            value = getattr(module, name)
            if name in slots:
                object.__setattr__(self, name, value)
                filled.add(name)
            return value

        def __setattr__(self, name: str, value: Any) -> None:
            setattr(module, name, value)
            forget(self, name)

        def __delattr__(self, name: str) -> None:
            delattr(module, name)
            forget(self, name)

        @property
        def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
            for name in filled.copy():
                forget(self, name)
            return vars(module)

    Module.__doc__, Module.__module__ = module.__doc__, module.__name__
    front: ModuleType = Module(module.__name__)
    for name in "__doc__", "__file__", "__loader__", "__package__", "__spec__":  # C reads these directly
        object.__setattr__(front, name, getattr(module, name, None))
    return front
