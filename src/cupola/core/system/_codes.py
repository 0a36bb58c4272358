"""NVML's number for each member of the enums in `typing`."""

import reprlib
from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import Generic, TypeVar

from ...bindings import nvml

E = TypeVar("E", bound=StrEnum)


class Codes(Generic[E]):
    """Pairs `choices` with the enum of that name in the bindings. `renamed` has the members that differ."""

    def __init__(self, choices: type[E], otherwise: E | None = None, **renamed: str) -> None:
        self._choices, self._otherwise, self._renamed = choices, otherwise, renamed

    @cached_property
    def _numbers(self) -> dict[E, int]:
        members = getattr(nvml, self._choices.__name__).__members__
        numbers = {name.rpartition("_REASON_")[2]: int(number) for name, number in members.items()}
        return {choice: numbers[self._renamed.get(choice.name, choice.name)] for choice in self._choices}

    def number(self, choice: E | str) -> int:
        """The reverse of `member`."""
        try:
            member = self._choices(choice)
        except ValueError:
            known = ", ".join(repr(each.value) for each in self._choices)
            name = self._choices.__name__
            raise ValueError(f"{reprlib.repr(choice)} is no {name}; use one of {known}") from None
        return self._numbers[member] if member in self._numbers else int(member.removeprefix("unknown_"))

    def mask(self, choices: E | str | Iterable[E | str]) -> int:
        if isinstance(choices, bytes) or not isinstance(choices, Iterable):
            raise TypeError(f"expected one {self._choices.__name__} or a list, not {type(choices).__name__}")
        return sum({self.number(each) for each in ([choices] if isinstance(choices, str) else choices)})

    def member(self, number: int) -> E:
        """A number that is newer than the enum gives `otherwise`, or else a member that carries it."""
        found = next((choice for choice, its in self._numbers.items() if its == number), self._otherwise)
        return self._choices(f"unknown_{number}") if found is None else found

    def members(self, mask: int) -> list[E]:
        return [self.member(1 << bit) for bit in range(mask.bit_length()) if mask >> bit & 1]
