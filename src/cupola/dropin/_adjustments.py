"""The little that changes in a package once it is imported under its `cuda` name."""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _BothNames(str):
    """A `__module__` by which clients can recognise a class.

    FlashInfer asks whether CUstream's starts with "cuda.bindings", and nvmath asks the like of pathfinder's
    errors. But a pickle names a class by its module, and must load without the drop-in. So the text stays
    true, and only that question gets a second answer.
    """

    __slots__ = ()

    def startswith(self, *args: Any) -> bool:
        return super().startswith(*args) or self.replace("cupola", "cuda", 1).startswith(*args)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def apply(module: str) -> None:
    classes = []
    if module == "cuda.core":
        import_module("cuda.bindings")  # as upstream's does, which programs rely on
        import_module("cuda.pathfinder")
    elif module == "cuda.bindings":
        classes = [import_module("cupola.bindings.driver").CUstream]
        vars(import_module("cupola.bindings"))["_missing_runtime_functions_give_a_status"] = True
    elif module == "cuda.pathfinder":
        classes = [cls for cls in vars(import_module("cupola.pathfinder")).values() if isinstance(cls, type)]
    for cls in classes:
        cls.__module__ = _BothNames(cls.__module__)
