"""What a search returns. These behave as dataclasses do, without the time it takes to import that module."""

from __future__ import annotations

from ._copies import Copy
from ._search import Search
from ._versions import version_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self


class _Result:
    __match_args__: tuple[str, ...] = ()
    _copy: Copy | None = None

    passed_over: tuple[tuple[str, str], ...] = ()
    """(path, reason) for each other copy that the search met."""

    @property
    def version(self) -> str | None:
        """Such as "13.0.88", or "13.0" where only the toolkit's release is known; None if nothing tells."""
        return version_of(self._copy) if self._copy else None

    def _from(self, search: Search) -> Self:
        vars(self).update(_copy=search.ranked[0], passed_over=search.passed_over())
        return self

    def _values(self) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name in self.__match_args__)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Result) or type(other) is not type(self):
            return NotImplemented
        return self._values() == other._values()

    def __repr__(self) -> str:
        fields = (f"{name}={getattr(self, name)!r}" for name in self.__match_args__)
        return f"{type(self).__name__}({', '.join(fields)})"


class LoadedDL(_Result):
    """A library in this process. Its handle is shared, so never close it."""

    __match_args__ = ("abs_path", "was_already_loaded_from_elsewhere", "_handle_uint", "found_via")

    def __init__(
        self, abs_path: str | None, was_already_loaded_from_elsewhere: bool, _handle_uint: int, found_via: str
    ) -> None:
        self.abs_path = abs_path
        self.was_already_loaded_from_elsewhere = was_already_loaded_from_elsewhere
        self._handle_uint = _handle_uint
        self.found_via = found_via


class LocatedHeaderDir(_Result):
    """A folder of headers, and how it was found."""

    __match_args__ = ("abs_path", "found_via")

    def __init__(self, abs_path: str | None, found_via: str) -> None:
        self.abs_path = abs_path
        self.found_via = found_via


class _LocatedFile(_Result):
    __match_args__ = ("name", "abs_path", "filename", "found_via")

    name: str
    abs_path: str
    filename: str
    found_via: str

    def __init__(self, name: str, abs_path: str, filename: str, found_via: str) -> None:
        vars(self).update(name=name, abs_path=abs_path, filename=filename, found_via=found_via)

    def __hash__(self) -> int:
        return hash(self._values())

    def __setattr__(self, name: str, value: object) -> None:
        from dataclasses import FrozenInstanceError

        raise FrozenInstanceError(f"{type(self).__name__} is read-only, so {name!r} can't be changed")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)


class LocatedStaticLib(_LocatedFile):
    """A static library, and how it was found. Read-only."""


class LocatedBitcodeLib(_LocatedFile):
    """A bitcode library, and how it was found. Read-only."""
