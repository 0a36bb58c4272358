"""Spells and measures Cython's types, in the same way under every version of Cython."""

import ctypes
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ._constants import evaluate
from ._names import is_anonymous
from ._numbers import size_of

_POINTER = ctypes.sizeof(ctypes.c_void_p)


def _unqualified(kind: Any) -> Any:
    """Const and volatile change no layout."""
    while kind.is_cv_qualified and not kind.is_typedef:
        kind = kind.cv_base_type
    return kind


def _plain(kind: Any) -> Any:
    """Looks through typedefs, but for the one that a header gives a number.

    What a .pxd file says of those is only roughly true: NumPy's has `ctypedef int Py_intptr_t`.
    """
    while (kind := _unqualified(kind)).is_typedef:
        base = _unqualified(kind.typedef_base_type)
        is_number = not base.is_typedef and base.is_numeric
        if kind.typedef_is_external and (is_number or size_of(kind.typedef_cname)):
            break
        kind = base
    return kind


@dataclass
class Types:
    """`constants` has the enum members by C name. Types come out as a snapshot of `version` has them."""

    scope: Any
    constants: dict[str, int | str]
    version: int

    @property
    def as_written(self) -> bool:
        """A snapshot with no version keeps the names of typedefs."""
        return not self.version

    def spell(self, kind: Any) -> str:
        if self.as_written and _unqualified(kind).is_typedef:
            return str(kind.typedef_name)
        kind = _plain(kind)
        if kind.is_typedef:
            return str(kind.typedef_cname)
        if kind.is_array:
            sizes = ""
            while kind.is_array:
                sizes += f"[{'' if kind.size is None else evaluate(str(kind.size), self.constants)}]"
                kind = kind.base_type if self.as_written else _plain(kind.base_type)
                if _unqualified(kind).is_typedef:
                    break
            return self.spell(kind) + sizes
        if kind.is_ptr:
            target = _plain(kind.base_type)
            return self._function(target, "(*)") if target.is_cfunction else f"{self.spell(kind.base_type)}*"
        if kind.is_cfunction:
            return self._function(kind, "")
        if kind.is_reference or kind.is_rvalue_reference:
            return self.spell(kind.ref_base_type) + ("&&" if kind.is_rvalue_reference else "&")
        if kind.is_memoryviewslice:
            axes = [
                ("::1" if packing == "contig" else ":") if access == "direct" else f"::{access}_{packing}"
                for access, packing in kind.axes
            ]
            return f"{self.spell(kind.dtype)}[{', '.join(axes)}]"
        if kind.is_ctuple:
            return f"({self._list(kind.components)})"
        if kind.is_complex:
            return f"{self.spell(kind.real_type)} complex"
        if kind.is_cpp_class and kind.templates:
            given = [argument for argument in kind.templates if not getattr(argument, "optional", False)]
            return f"{kind.name}[{self._list(given)}]"
        return self._name(kind)

    def _list(self, kinds: Iterable[Any]) -> str:
        return ", ".join(map(self.spell, kinds))

    def _name(self, kind: Any) -> str:
        if kind.is_pyobject:
            name = str(kind.name).partition("[")[0]
            name = "str" if name == "unicode" else name
        else:
            name = str(kind.declaration_code("", for_display=1, pyrex=1))
            name = name if name == "signed char" else name.removeprefix("signed ")
            if name == "bool" and kind.is_numeric and self.version != 1:
                name = "bint"  # Cython displays this int as "bool", and version 1 took it for C++'s
        if is_anonymous(name):
            entry = self.scope.entries.get(name)
            if entry is None or entry.type is not kind or entry.scope is not self.scope:
                return "anonymous"  # so that it is not taken for one of this module's
        return name

    def _function(self, kind: Any, pointer: str) -> str:
        call = self.call(kind, pointer)
        return " ".join(filter(None, [call["type"], call.get("raises"), "nogil" * ("nogil" in call)]))

    def call(self, kind: Any, pointer: str = "") -> dict[str, Any]:
        """All that the caller of a function or method relies on."""
        arguments = [self.spell(argument.type) for argument in kind.args]
        count = len(arguments) - kind.optional_arg_count
        required = ", ".join(arguments[:count] + ["..."] * bool(kind.has_varargs))
        prefix = "cpdef " * bool(kind.is_overridable)
        call: dict[str, Any] = {"type": f"{prefix}{self.spell(kind.return_type)} {pointer}({required})"}
        if kind.optional_arg_count:
            call["optional"] = arguments[count:]
        if kind.exception_check == "+":
            call["raises"] = "except +"
        elif not kind.return_type.is_pyobject and not kind.return_type.is_memoryviewslice:
            if kind.exception_value is None:
                call["raises"] = "except *" if kind.exception_check else "noexcept"
            else:
                value = evaluate(str(kind.exception_value), self.constants)
                if value == 0 and kind.return_type.is_ptr:  # as Cython 3.1 has it
                    value = "NULL"
                call["raises"] = f"except{'?' * bool(kind.exception_check)} {value}"
        if kind.nogil:
            call["nogil"] = True
        return call

    def _measure(self, kind: Any) -> tuple[int, int] | None:
        """Size and alignment, or None if the declarations do not tell."""
        kind = _plain(kind)
        if kind.is_typedef:
            size = size_of(kind.typedef_cname)
            return (size, size) if size else self._measure(kind.typedef_base_type)
        if kind.is_array:
            count, item = evaluate(str(kind.size), self.constants), self._measure(kind.base_type)
            return (count * item[0], item[1]) if item and isinstance(count, int) else None
        if kind.is_ptr or kind.is_pyobject:
            return _POINTER, _POINTER
        if kind.is_struct_or_union:
            layout = None if self._is_foreign(kind) else self.layout(kind)
            return (layout["size"], layout["alignment"]) if layout else None
        if kind.is_complex:
            part = self._measure(kind.real_type)
            return part and (2 * part[0], part[1])
        size = (
            size_of("int" if kind.is_enum else self._name(kind)) if kind.is_numeric or kind.is_enum else None
        )
        return (size, size) if size else None

    def _is_foreign(self, struct: Any) -> bool:
        """Another package declares it from a header, and may leave out fields: Cython does in Py_buffer."""
        entry = struct.entry
        packages = {scope.qualified_name.partition(".")[0] for scope in (entry.scope, self.scope)}
        return not entry.defined_in_pxd and len(packages) > 1

    def layout(self, kind: Any) -> dict[str, Any]:
        """Where C puts the fields, or nothing if that is unknown. For a class, within its own part."""
        is_union = kind.is_struct_or_union and kind.kind == "union"
        offsets, end, strictest = [], 0, 1
        for entry in fields_of(kind):
            if not (measure := self._measure(entry.type)):
                return {}
            alignment = 1 if getattr(kind, "packed", False) else measure[1]
            offsets.append(0 if is_union else end + -end % alignment)
            end, strictest = max(end, offsets[-1] + measure[0]), max(strictest, alignment)
        return {"size": end + -end % strictest, "alignment": strictest, "offsets": offsets} if offsets else {}


def fields_of(kind: Any) -> list[Any]:
    """The entries of the data that a struct or class adds to its base."""
    entries = kind.scope.var_entries if kind.scope else ()
    return [entry for entry in entries if not entry.type.is_cfunction and not entry.is_inherited]
