"""Serves one library's table as the names of its two modules.

Importing a binding runs this file, so it imports next to nothing: not even `typing`.
"""

from __future__ import annotations

import marshal
import os
import sys
from _thread import RLock

from .. import _engine
from ._types import Types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_TABLES = os.path.join(os.path.dirname(_engine.__file__), "bindings", "_tables")
_libraries: dict[str, Library] = {}


def _late(module: str, name: str) -> Callable[..., Any]:
    """A function of a sibling module that is not imported until it is called."""

    def call(*args: Any) -> Any:
        return getattr(_sibling(module), name)(*args)

    return call


def _sibling(module: str) -> Any:
    __import__(f"{__package__}.{module}")
    return sys.modules[f"{__package__}.{module}"]


_line = _late("_loader", "line")
_address = _late("_loader", "address")
_failure = _late("_failures", "failure")
_engine.set_hooks(
    describe_function=_late("_describe", "describe"),
    kernel_param_type=_late("_kernel_params", "kernel_param_type"),
)


def library(name: str) -> Library:
    return _libraries.get(name) or _libraries.setdefault(name, Library(name))


class Library:
    """The table of `name`, and everything made from it so far."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.module = f"{__package__}.{name}"
        with open(os.path.join(_TABLES, f"{name}.table"), "rb") as file:
            self._table: dict[str, bytes] = marshal.loads(file.read())
        self._lock = RLock()
        self._functions: dict[tuple[str, bool], _engine.Function] = {}
        self.types = Types(self.module, self.entry, self._lock)

    def names(self) -> list[str]:
        return [*(name for name in self._table if "." not in name), "sizeof"]

    def entry(self, name: str) -> Any:
        """What the table says of `name`. Only a name that differs between the lines settles the line."""
        entry = marshal.loads(self._table[name])
        return entry[1][_line()] if entry[0] == "lines" else entry

    def serve(
        self, namespace: dict[str, Any], checked: bool
    ) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
        """The `__getattr__` and `__dir__` for a module whose globals are `namespace`."""

        def find(name: str) -> Any:
            if name == "__all__":
                return self.names()
            if name != "sizeof" and (name not in self._table or "." in name):
                raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}", name=name)
            return namespace.setdefault(name, self._make(name, checked))

        return find, lambda: sorted({*namespace, *self.names()})

    def _make(self, name: str, checked: bool) -> Any:
        if name == "sizeof":
            return sizeof
        entry = self.entry(name)
        if entry[0] == "constant":
            return entry[1]
        if entry[0] != "function":
            return self.types.named(name).cls
        if entry[-1]:
            return _sibling("_by_hand").function(self, name, checked)
        return self.raw(name, checked)

    def module_of(self, checked: bool) -> str:
        return f"{__package__}.checked.{self.name}" if checked else self.module

    def status(self) -> _engine.Type:
        return self.types.named(self.entry(".status")[1])

    def failure(self, function: str, status: int, first_argument: object = None) -> Exception:
        """The exception for a call that returned `status`."""
        error: Exception = _failure(self, function, status, first_argument)
        return error

    def address(self, function: str) -> int:
        """Loads the library if need be. Raises MissingFunctionError."""
        address: int = _address(self, function)
        return address

    def forget_addresses(self) -> None:
        for function in self._functions.values():
            function._forget()

    def raw(self, name: str, checked: bool = False) -> _engine.Function:
        """The engine's function, even for a name whose public form is written by hand."""
        with self._lock:
            if (name, checked) not in self._functions:
                self._functions[name, checked] = self._function(name, checked)
            return self._functions[name, checked]

    def _function(self, name: str, checked: bool) -> _engine.Function:
        shape, result, arguments, keeps_gil, _ = self.entry(name)[4:]
        inputs = [
            argument[0] for argument in arguments if argument[1] not in ("out", "keyed_out", "out_array")
        ]
        return _engine.Function(
            name,
            self.module_of(checked),
            tuple(map(sys.intern, inputs)),
            shape,
            tuple((mode, self.types.of_argument(spec), *rest) for _, mode, spec, *rest in arguments),
            self.status(),
            result and self.types.of(result),
            keeps_gil,
            self.address,
            self.failure if checked else None,
        )


def sizeof(objType: type) -> int:
    """The size in bytes of the C type behind a struct, handle or enum class."""
    ctype = getattr(objType, "_type", None)
    if not isinstance(ctype, _engine.Type):
        raise TypeError(f"sizeof() takes a struct, handle or enum class, not {objType!r}")
    return ctype.size
