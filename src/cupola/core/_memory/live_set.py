"""A set whose members the driver keeps."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, MutableSet
from typing import Any, Self, TypeVar

T = TypeVar("T")


class LiveSet(MutableSet[T]):
    """Every read asks the driver. A change checks all its values first, and then makes one `_change`."""

    @abstractmethod
    def _members(self) -> list[T]: ...

    @abstractmethod
    def _member(self, value: Any) -> T:
        """The member that `value` stands for. Raises TypeError or ValueError."""

    @abstractmethod
    def _change(self, added: set[T], removed: set[T]) -> None: ...

    @classmethod
    def _from_iterable(cls, values: Iterable[Any]) -> set[Any]:
        return set(values)

    def _possible(self, *groups: Iterable[Any]) -> set[T]:
        """Leaves out what could never be a member."""
        found = set()
        for group in groups:
            for value in group:
                try:
                    found.add(self._member(value))
                except (TypeError, ValueError):
                    continue
        return found

    def _become(self, values: Iterable[Any]) -> None:
        wanted, now = set(map(self._member, values)), set(self)
        self._change(wanted - now, now - wanted)

    def __contains__(self, value: object) -> bool:
        return not self._possible([value]).isdisjoint(self._members())

    def __iter__(self) -> Iterator[T]:
        return iter(self._members())

    def __len__(self) -> int:
        return len(self._members())

    def add(self, value: Any) -> None:
        """Add one member."""
        self.update([value])

    def discard(self, value: Any) -> None:
        """Remove one member, if it is there."""
        self.difference_update([value])

    def clear(self) -> None:
        """Remove every member."""
        self._become(())

    def update(self, *others: Iterable[Any]) -> None:
        """Add all of these."""
        self._become([value for group in (self, *others) for value in group])

    def difference_update(self, *others: Iterable[Any]) -> None:
        """Remove all of these."""
        self._become(set(self) - self._possible(*others))

    def intersection_update(self, *others: Iterable[Any]) -> None:
        """Keep only the members that each of `others` has."""
        self._become(set(self).intersection(*map(self._possible, others)))

    def symmetric_difference_update(self, other: Iterable[Any]) -> None:
        """Add those of `other` that are missing, and remove those that are there."""
        self._become(set(self) ^ set(map(self._member, other)))

    def __ior__(self, other: Iterable[Any]) -> Self:  # type: ignore[misc]
        self.update(other)
        return self

    def __iand__(self, other: Iterable[Any]) -> Self:
        self.intersection_update(other)
        return self

    def __isub__(self, other: Iterable[Any]) -> Self:
        self.difference_update(other)
        return self

    def __ixor__(self, other: Iterable[Any]) -> Self:  # type: ignore[misc]
        self.symmetric_difference_update(other)
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._members()})"
