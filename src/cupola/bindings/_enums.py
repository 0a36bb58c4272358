"""Enums that behave as `enum.IntEnum` does. Importing that module alone would triple our import time."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any


class EnumType(type):
    __members__: dict[str, Enum]
    _value2member_map_: dict[int, Enum]

    def __call__(cls, value: int) -> Any:
        """The member for `value`. A library newer than our headers can return a number that has no name."""
        member = cls._value2member_map_.get(value)
        if member is not None:
            return member
        if not hasattr(value, "__index__"):
            raise ValueError(f"{value!r} is not a valid {cls.__name__}")
        return _member(cls, f"UNKNOWN_{value.__index__()}", value.__index__())

    def __getitem__(cls, name: str) -> Enum:
        return cls.__members__[name]

    def __iter__(cls) -> Iterator[Enum]:
        return iter(cls._value2member_map_.values())

    def __reversed__(cls) -> Iterator[Enum]:
        return reversed(cls._value2member_map_.values())

    def __len__(cls) -> int:
        return len(cls._value2member_map_)

    def __contains__(cls, value: object) -> bool:
        return isinstance(value, int) and value in cls._value2member_map_

    def __repr__(cls) -> str:
        return f"<enum {cls.__name__!r}>"


class Enum(int, metaclass=EnumType):
    name: str
    value: int

    def __repr__(self) -> str:
        return f"<{type(self).__name__}.{self.name}: {self.value}>"

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[int]]:
        return type(self), (self.value,)


def _member(cls: Any, name: str, value: int) -> Enum:
    member: Enum = int.__new__(cls, value)
    member.name = name
    member.value = value
    return member


def make_enum(name: str, module: str, members: Iterable[tuple[str, int]]) -> EnumType:
    """A second name for a value is an alias of the first."""
    by_name: dict[str, Enum] = {}
    by_value: dict[int, Enum] = {}
    cls = EnumType(
        name, (Enum,), {"__module__": module, "__members__": by_name, "_value2member_map_": by_value}
    )
    for member_name, value in members:
        by_name[member_name] = member = by_value.setdefault(value, _member(cls, member_name, value))
        setattr(cls, member_name, member)
    return cls
