"""Serves one library's table as the names of its two modules.

Importing a binding runs this file, so it imports next to nothing: not even `typing`.
"""

from __future__ import annotations

import marshal
import os
import sys
from _thread import RLock

from .. import _engine
from . import _front
from ._lazy import late, sibling
from ._types import Types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

NOT_INPUTS = ("out", "keyed_out", "out_array", "constant")  # modes of an argument

_TABLES = os.path.join(os.path.dirname(_engine.__file__), "bindings", "_tables")
_libraries: dict[str, Library] = {}


_line = late("_loader", "line")
_address = late("_loader", "address")
_engine.set_hooks(
    describe_function=late("_describe", "describe"),
    callback_address=late("_callbacks", "callback_address"),
    kernel_param_type=late("_kernel_params", "kernel_param_type"),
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
        # The thread that held it does not exist in a forked child.
        os.register_at_fork(after_in_child=self._lock._at_fork_reinit)  # type: ignore[attr-defined]
        self._functions: dict[tuple[str, object], _engine.Function] = {}
        _, self._status, self.is_snake, self._names = self.entry(".library")
        self.types = Types(self.module, self.entry, self.public_name, self._lock)

    def names(self) -> list[str]:
        return list(self._names)

    def key(self, public: str) -> str:
        """The C name behind a public one."""
        return str(self._names[public][1]) if public in self._names else public

    def public_name(self, key: str) -> str:
        if not self.is_snake:
            return key
        return next((public for public, meaning in self._names.items() if meaning == ("entry", key)), key)

    def companion(self) -> Any:
        """The module of what is written by hand for this library."""
        return sibling(f"_by_hand.{self.name}")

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
            if name not in self._names:
                raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}", name=name)
            return namespace.setdefault(name, self._make(name, checked))

        module = sys.modules[namespace["__name__"]]
        if _front.HELPS:
            sys.modules[module.__name__] = _front.in_front_of(module, self._names)
        else:
            module.__class__ = _engine.LazyModule
        return find, lambda: sorted({*namespace, *self.names()})

    def _make(self, name: str, checked: bool) -> Any:
        what, key = self._names[name]
        if what == "dtype":
            return self.types.named(key).cls._dtype()
        entry = ("extra", True) if what == "extra" else self.entry(key)
        if entry[0] == "constant":
            return entry[1]
        if entry[0] not in ("function", "extra"):
            return self.types.named(key).cls
        return (
            sibling("_by_hand").public_form(self, name, entry[-1], checked)
            if entry[-1]
            else self.raw(key, checked)
        )

    def module_of(self, checked: bool) -> str:
        return f"{__package__}.checked.{self.name}" if checked and not self.is_snake else self.module

    def status(self) -> _engine.Type:
        return self.types.of(self._status)

    def failure(self, function: str, status: int, first_argument: object = None) -> Exception:
        """The exception for a call that returned `status`."""
        error: Exception = self.companion().failure(function, status, first_argument)
        return error

    def address(self, function: str) -> int:
        """Loads the library if need be. Raises MissingFunctionError."""
        address: int = _address(self, self.key(function))
        return address

    def forget_addresses(self) -> None:
        for function in self._functions.values():
            function._forget()

    def raw(self, name: str, checked: bool = False) -> _engine.Function:
        """The engine's function, by its C name, even where the public form is written by hand."""
        with self._lock:
            if (name, checked) not in self._functions:
                self._functions[name, checked] = self._function(name, checked)
            return self._functions[name, checked]

    def returning(self, name: str, struct: _engine.Type) -> _engine.Function:
        """The raising function, with its one output made as `struct`: another class for the same layout."""
        with self._lock:
            if (name, struct) not in self._functions:
                self._functions[name, struct] = self._function(name, True, struct)
            return self._functions[name, struct]

    def _function(self, name: str, checked: bool, output: _engine.Type | None = None) -> _engine.Function:
        shape, result, arguments, keeps_gil, _ = self.entry(name)[4:]
        inputs = [argument[0] for argument in arguments if argument[1] not in NOT_INPUTS]
        return _engine.Function(
            self.public_name(name),
            self.module_of(checked),
            tuple(map(sys.intern, inputs)),
            shape,
            tuple((*self._passing(mode, spec, output), *rest) for _, mode, spec, *rest in arguments),
            self.status(),
            result and self.types.of(result),
            keeps_gil,
            self.address,
            self.failure if checked else None,
        )

    def _passing(self, mode: str, spec: tuple[Any, ...], output: _engine.Type | None) -> tuple[str, object]:
        """The engine's mode and type for an argument."""
        if output and mode == "out":
            return mode, output
        if spec[0] != "fields":
            return mode, self.types.of_argument(spec)
        struct = self.types.of(spec[1])
        fields = (row and _engine.Field(struct, row[0], row[1], self.types.of(row[2])) for row in spec[2:])
        return "fields", (struct, *fields)
