"""Makes the engine's Type objects, and their classes, from table entries."""

from __future__ import annotations

from .._engine import Field, Type, handle_class
from ._adjustments import adjust
from ._enums import make_enum
from ._lazy import sibling
from ._structs import Struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _thread import RLock
    from collections.abc import Callable
    from typing import Any

ADDRESS = Type("address", "void *", 8)


def integer(size: int, signed: bool) -> Type:
    return Type("int", f"{'' if signed else 'u'}int{8 * size}", size, align=size, signed=signed)


def floating(size: int) -> Type:
    return Type("float", "float" if size == 4 else "double", size, align=size)


class Types:
    """The types of one library. Each named one is made once, on first use."""

    def __init__(
        self, module: str, entry: Callable[[str], Any], public: Callable[[str], str], lock: RLock
    ) -> None:
        self._public = public
        self._destroyed: dict[str, dict[int, None]] = {}
        self._module = module
        self._entry = entry
        self._lock = lock
        self._named: dict[str, Type] = {}

    def of(self, spec: tuple[Any, ...]) -> Type:
        match spec:
            case ("named", name):
                return self.named(name)
            case ("int", size, signed):
                return integer(size, signed)
            case ("float", size):
                return floating(size)
            case ("bool", size):
                return Type("bool", "bool", size, align=size)
            case ("address", writable):
                return Type("address", "void *", 8, writable=writable)
            case ("bytes" | "chars" as kind, length):
                return Type(kind, kind, length, align=1)
            case ("string" | "text" as kind,):
                return Type(kind, "text", 8)
            case ("tracked" | "destroyed" as kind, name):
                return Type(kind, name, 8, members=self._destroyed.setdefault(name, {}))
            case ("kernel_params",):
                return Type("kernel_params", "kernel parameters", 8)
            case ("array", inner, length):
                return self._array(inner, length)
            case ("counted", ("array", inner, length), offset, size):
                return self._array(inner, length, count_offset=offset, count_size=size)
            case ("counted", text, _, _):
                return self.of(text)
            case ("list", inner, offset, size):
                return Type("list", "list", 8, element=self.of(inner), count_offset=offset, count_size=size)
        raise ValueError(f"the table has a kind that this version lacks: {spec}")

    def _array(self, inner: tuple[Any, ...], length: int, **count: int) -> Type:
        element = self.of(inner)
        return Type("array", "list", element.size * length, align=element.align, element=element, **count)

    def of_argument(self, spec: tuple[Any, ...]) -> Type | tuple[Type | None, ...]:
        if spec[0] != "keyed":
            return self.of(spec)
        by_key = self.values(spec[1])
        return tuple(by_key.get(key) for key in range(max(by_key) + 1))

    def values(self, enum: str) -> dict[int, Type]:
        """The type of the value that goes with each member of an attribute or option enum."""
        return {key: self.of(spec) for key, spec in self._entry(f"{enum}.values")[1].items()}

    def named(self, name: str) -> Type:
        with self._lock:
            return self._named.get(name) or self._make(name)

    def _make(self, name: str) -> Type:
        if in_driver := self._entry(".driver_types")[1].get(name):
            shared: Type = sibling("_library").library("driver").types.named(in_driver)
            return self._named.setdefault(name, shared)
        match self._entry(name):
            case ("alias", target):
                return self._named.setdefault(name, self.named(target))
            case ("enum", signed, members):
                enum = make_enum(self._public(name), self._module, members)
                return self._add(
                    "enum", name, 4, enum, align=4, signed=signed, members=enum._value2member_map_
                )
            case ("handle", size, signed, family, accepts):
                cls = handle_class(f"{self._module}.{name}")
                details: dict[str, Any] = {"family": family, "accepts": accepts} if family else {}
                return self._add("handle", name, size, cls, align=size, signed=signed, **details)
            case ("subclass", target):
                base = self.named(target)
                return self._named.get(name) or self._struct(
                    name, base.cls, base.size, base.align, base.cls._family
                )
            case ("struct", size, align, fields):
                # Registered before its fields are, because one of them may point to this very struct.
                made = self._struct(name, Struct, size, align, name)
                made.cls._fields = tuple(field for field, _, _ in fields)
                for field, offset, spec in fields:
                    setattr(made.cls, field, Field(made, field, offset, self.of(spec)))
                adjust(made.cls)
                return made
            case ("record", size, align, fields, version, is_array_like):
                records = sibling("_records")
                cls = records.make_class(self._public(name), self._module, is_array_like)
                details = {"align": align, "family": name, "takes_address": True, "version": version}
                made = self._named[name] = cls._type = Type("struct", cls.__name__, size, cls=cls, **details)
                records.add_fields(made, fields, self)
                return made
        raise ValueError(f"{name} is not a type")

    def _struct(self, name: str, base: type, size: int, align: int, family: str) -> Type:
        cls = type(name, (base,), {"__slots__": (), "__module__": self._module, "_family": family})
        return self._add("struct", name, size, cls, align=align, family=family)

    def _add(self, kind: str, name: str, size: int, cls: Any, **details: Any) -> Type:
        made = cls._type = self._named[name] = Type(kind, name, size, cls=cls, **details)
        return made
