"""Options come as a dataclass, a dict of its fields, or None."""

from typing import Any, TypeVar

T = TypeVar("T")


def as_options(cls: type[T], given: T | dict[str, Any] | None) -> T:
    if given is None:
        return cls()
    if isinstance(given, dict):
        return cls(**given)
    if isinstance(given, cls):
        return given
    raise TypeError(f"options must be a {cls.__name__}, a dict or None, not {type(given).__name__}")
