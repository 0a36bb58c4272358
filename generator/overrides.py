"""Looks overrides up, and notices the ones that nothing looked up."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any


class Overrides:
    """The contents of one model/overrides file. A key may be a glob, such as `cuMemcpy*`."""

    def __init__(self, sections: dict[str, dict[str, Any]]) -> None:
        self._sections = sections
        self._used: set[tuple[str, ...]] = set()

    def _matches(self, section: str, name: str) -> Iterator[tuple[str, Any]]:
        for pattern, value in self._sections.get(section, {}).items():
            if pattern == name or ("*" in pattern and fnmatchcase(name, pattern)):
                yield pattern, value

    def entry(self, section: str, name: str) -> Any:
        """What `section` says of `name`, or None."""
        for pattern, value in self._matches(section, name):
            self._used.add((section, pattern))
            return value
        return None

    def member(self, section: str, name: str, member: str) -> Any:
        """What `section` says of one argument, field or enum member of `name`, or None."""
        for pattern, members in self._matches(section, name):
            if member in members:
                self._used.add((section, pattern, member))
                return members[member]
        return None

    def has(self, section: str, name: str) -> bool:
        return name in self._sections.get(section, {})

    def section(self, section: str) -> dict[str, Any]:
        """A whole section, which then counts as used."""
        entries = self._sections.get(section, {})
        self._used.update((section, name) for name in entries)
        return entries

    def unused(self) -> Iterator[str]:
        for section, entries in self._sections.items():
            for pattern, value in entries.items():
                keys = (
                    [(section, pattern, m) for m in value]
                    if isinstance(value, dict)
                    else [(section, pattern)]
                )
                yield from (".".join(key) for key in keys if key not in self._used)
