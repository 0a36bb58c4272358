"""Writes each module's .pyi from its table. What differs between the lines appears for both."""

from collections.abc import Iterator

from .datatypes import Spec
from .tables import Table

_HEAD = '''\
"""Generated from the model. After a failure, the outputs in a status tuple are None."""

# mypy: disable-error-code="overload-cannot-match, overload-overlap"

import builtins as _b
import enum as _enum
import os as _os
import typing as _t

import numpy as _np
import typing_extensions as _te

from cupola import _engine
from cupola.bindings import _records, driver as _driver
from cupola.bindings._by_hand import {library} as _hand

_G = _t.TypeVar("_G")
_S = _t.TypeVar("_S")
_P = _t.ParamSpec("_P")
_Address: _t.TypeAlias = _t.SupportsIndex | _te.Buffer | None
_Text: _t.TypeAlias = str | bytes | bytearray | _os.PathLike[str]

class _Field(_t.Generic[_G, _S]):
    def __get__(self, owner: object, cls: object = ..., /) -> _G: ...
    def __set__(self, owner: object, value: _S, /) -> None: ...

class _Handle(_engine.Handle):
    def __init__(self, init_value: _t.SupportsIndex | None = 0, _ptr: int = 0) -> None: ...
    def __int__(self) -> int: ...

class _Struct(_engine.Struct):
    def __init__(self, _ptr: int = 0) -> None: ...

def _raising(function: _t.Callable[_P, _t.Any]) -> _t.Callable[_P, _t.Any]: ...
'''

# kind -> (what reading gives, what writing takes). Builtins are spelled out, since fields are called `bytes`.
_PLAIN = {
    "int": ("_b.int", "_t.SupportsIndex"),
    "tracked": ("_b.int", "_b.int"),
    "destroyed": ("_b.int", "_b.int"),
    "bool": ("_b.bool", "_b.int"),
    "float": ("_b.float", "_b.float"),
    "address": ("_b.int", "_Address"),
    "string": ("_b.bytes", "_Text"),
    "text": ("_b.str", "_Text"),
    "chars": ("_b.str", "_Text"),
    "bytes": ("_b.bytes", "_te.Buffer"),
    "keyed": ("_t.Any", "_t.Any"),
    "kernel_params": ("_b.int", "_Address | _t.Sequence[_t.Sequence[_t.Any]]"),
}


def files(library: str, table: Table) -> dict[str, str]:
    """Path under cupola/bindings -> text."""
    writer = _Writer(library, table)
    if writer.is_snake:
        return {f"{library}.pyi": writer.module(checked=True)}
    return {
        f"{library}.pyi": writer.module(checked=False),
        f"checked/{library}.pyi": writer.module(checked=True),
    }


class _Writer:
    def __init__(self, library: str, table: Table) -> None:
        self._library, self._table = library, table
        _, self._status, self.is_snake, self._names = table[".library"]
        self._public = {key: public for public, (what, key) in self._names.items() if what == "entry"}

    def module(self, checked: bool) -> str:
        rows = [_HEAD.format(library=self._library)]
        borrows = checked and not self.is_snake  # the checked face has the classes of the other
        for key in self._table:
            if self._variants(key)[0][0] in ("enum", "handle", "struct", "record", "subclass", "alias"):
                name = self._class(key)
                if borrows:
                    rows.append(f"from cupola.bindings.{self._library} import {name} as {name}")
                elif not (self.is_snake and self._variants(key)[0][0] in ("handle", "alias")):
                    rows += self._definition(key)
        for public, (what, key) in self._names.items():
            entry = self._variants(key)[0] if what == "entry" else (what, True)
            if what == "dtype":
                rows.append(f"{public}: _np.dtype[_np.void]")
            elif entry[0] == "constant":
                rows.append(f"{public}: int")
            elif entry[0] in ("extra", "function") and entry[-1] is True:
                rows.append(
                    f"{public} = _raising(_hand.{public})" if borrows else f"{public} = _hand.{public}"
                )
            elif entry[0] == "function":
                rows += self._function(public, key, checked)
        return "\n".join(rows) + "\n"

    def _variants(self, key: str) -> list[Spec]:
        """Newest first."""
        entry = self._table[key]
        return [entry[1][line] for line in sorted(entry[1], reverse=True)] if entry[0] == "lines" else [entry]

    def _class(self, key: str) -> str:
        return str(self._public.get(key) or "_" + key.replace(".", "_"))

    def _definition(self, key: str) -> Iterator[str]:
        name, variants = self._class(key), self._variants(key)
        match variants[0]:
            case _ if in_driver := self._table[".driver_types"][1].get(key):
                yield f"{name} = _driver.{in_driver}"
            case ("alias", target):
                yield f"{name} = {self._class(target)}"
            case ("subclass", target):
                yield f"class {name}({self._class(target)}): ..."
            case ("handle", *_):
                yield f"class {name}(_Handle): ..."
            case ("enum", *_):
                yield f"class {name}(_enum.IntEnum):"
                members = {member: value for variant in reversed(variants) for member, value in variant[2]}
                yield from (
                    f"    {member} = {value}" for member, value in members.items() if member.isidentifier()
                )
            case (kind, *details):
                base = (
                    "_Struct" if kind == "struct" else "_records.Records" if details[4] else "_records.Record"
                )
                yield f"class {name}({base}):"
                fields = {field: spec for variant in reversed(variants) for field, _, spec in variant[3]}
                for field, spec in fields.items():
                    # In snake style an array is a NumPy view, and so is any field of several structs at once.
                    is_view = kind == "record" and (details[4] or spec[0] in ("array", "counted", "list"))
                    types = ("_t.Any", "_t.Any") if is_view else self._types(spec)
                    yield f"    {field}: _Field[{', '.join(types)}]"

    def _types(self, spec: Spec) -> tuple[str, str]:
        if spec[0] in ("array", "list"):
            read, written = self._types(spec[1])
            return f"_b.list[{read}]", f"_t.Sequence[{written}]" + (" | None" if spec[0] == "list" else "")
        if spec[0] == "fields":
            given, taken = (self._types(field[2]) if field else ("", "") for field in spec[2:])
            return taken[0], given[1]
        if spec[0] != "named":
            return _PLAIN.get(spec[0], ("_t.Any", "_t.Any"))
        name, entry = self._class(spec[1]), self._variants(spec[1])[0]
        if entry[0] in ("enum", "alias"):
            return name, f"{name} | _b.int"
        if entry[0] != "handle":
            root = spec[1]
            while self._variants(root)[0][0] == "subclass":
                root = self._variants(root)[0][1]
            return name, self._class(root)
        family, accepts = entry[3:5]
        if family is None:
            return name, "_t.SupportsIndex"
        if "(" in family:
            return name, f"{name} | _b.int | _t.Callable[..., _t.Any] | None"
        kin = [
            k
            for k in self._table
            if (e := self._variants(k)[0])[0] == "handle" and e[3] in (family, *accepts)
        ]
        return name, " | ".join([*map(self._class, kin), "_b.int", "None"])

    def _function(self, public: str, key: str, checked: bool) -> list[str]:
        heads = list(dict.fromkeys(self._head(public, variant, checked) for variant in self._variants(key)))
        return heads if len(heads) == 1 else [f"@_t.overload\n{head}" for head in heads]

    def _head(self, public: str, function: Spec, checked: bool) -> str:
        result, arguments = function[5:7]
        inputs, outputs = [], [self._types(result)[0]] if result else []
        for name, mode, spec, link, bias, optional in arguments:
            read, written = self._types(spec)
            if mode in ("out", "inout", "keyed_out"):
                outputs.append(read)
            if mode == "out_array":
                outputs.append(read if spec[0] in ("bytes", "chars") else f"list[{read}]")
            if mode == "ref" and spec[0] == "named":
                is_needed = link < 0 and bias > 0
                inputs.append(f"{name}: {written}" + " | None" * (not is_needed) + " | int" * self.is_snake)
            elif mode in ("in", "inout", "ref", "value", "keyed_in"):
                inputs.append(f"{name}: {written}" + (" = 0" if mode == "inout" and optional else ""))
        if not checked:
            outputs.insert(0, self._types(self._status)[0])
        is_tuple = len(outputs) > 1 or not checked
        returned = f"tuple[{', '.join(outputs)}]" if is_tuple else outputs[0] if outputs else "None"
        return f"def {public}({', '.join(inputs)}) -> {returned}: ..."
