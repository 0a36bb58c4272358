"""Packs the values of JIT and library options, each into the bytes of its own `void *` slot."""

import ctypes
import operator
from collections.abc import Sequence
from functools import cache
from typing import Any

from .._engine import Type
from ._library import Library
from ._types import ADDRESS

_WRITABLE = Type("address", "void *", 8, writable=True)
_NAMES = Type("list", "list", 8, element=Type("string", "text", 8))
_ADDRESSES = Type("list", "list", 8, element=ADDRESS)

# Options go by their plain names here, which the driver and the runtime share.
# Those that point to several things: what Python may give, and the option that counts them.
_COUNTED = {
    "infologbuffer": (_WRITABLE, "infologbuffersizebytes"),
    "errorlogbuffer": (_WRITABLE, "errorlogbuffersizebytes"),
    "globalsymbolnames": (_NAMES, "globalsymbolcount"),
    "globalsymboladdresses": (_ADDRESSES, "globalsymbolcount"),
    "referencedkernelnames": (_NAMES, "referencedkernelcount"),
    "referencedvariablenames": (_NAMES, "referencedvariablecount"),
}
_WRITTEN_BACK = ("threadsperblock", "walltime", "infologbuffersizebytes", "errorlogbuffersizebytes")


def _plain_name(key: Any) -> str:
    return str(key.name).lower().replace("_", "").partition("jit")[2]


@cache
def value_types(owner: Library, enum: str) -> dict[int, Type]:
    return owner.types.values(enum)


def value_type(owner: Library, enum: str, key: int) -> Type:
    """The type of the value that goes with an attribute or an option."""
    found = value_types(owner, enum).get(operator.index(key))
    if found is None:
        raise ValueError(f"no type of value is known for {key!r}")
    return found


class Options:
    """The arrays for one call, and all that they point to. On exit, `write_back` runs."""

    def __init__(
        self, owner: Library, enum: str, count: int, keys: Sequence[int] | None, values: Sequence[Any] | None
    ) -> None:
        self._values = values if values is not None else ()
        keys = keys if keys is not None else ()
        if isinstance(self._values, str | bytes | bytearray):
            raise TypeError(f"expected a sequence of option values, got {type(values).__name__}")
        if operator.index(count) > min(len(keys), len(self._values)):
            raise ValueError(
                f"a count of {count} goes with {len(keys)} options and {len(self._values)} values"
            )
        self._keys = [owner.types.named(enum).cls(operator.index(keys[index])) for index in range(count)]
        self._types = [value_type(owner, enum, key) for key in self._keys]
        self.keys = (ctypes.c_uint32 * len(self._keys))(*self._keys) if self._keys else None
        self._slots = (ctypes.c_uint64 * len(self._keys))()
        self.values = self._slots if self._keys else None
        self._kept: list[object] = []
        self._check_counts([self._store(index, key) for index, key in enumerate(self._keys)])

    def _slot(self, index: int) -> int:
        return ctypes.addressof(self._slots) + 8 * index

    def _store(self, index: int, key: Any) -> int:
        """Returns the length of a buffer or a list, and else -1."""
        value, ctype = self._values[index], self._types[index]
        special = _COUNTED.get(_plain_name(key), (None,))[0]
        if special is _WRITABLE or (special and isinstance(value, list | tuple)):
            ctype = special
        try:
            kept, length = ctype.write(self._slot(index), 0 if value is None and not special else value)
        except (TypeError, ValueError, OverflowError) as error:
            raise _like(error, f"{key.name}: {error}") from None
        self._kept.append(kept)
        return length // 8 if special and ctype is not special and length > 0 else length

    def _check_counts(self, lengths: list[int]) -> None:
        for key, length in zip(self._keys, lengths, strict=True):
            ctype, counter = _COUNTED.get(_plain_name(key), (None, None))
            for other, count in zip(self._keys, self._slots, strict=True):
                if _plain_name(other) == counter and 0 <= length < count:
                    unit, measure = ("bytes", "size") if ctype is _WRITABLE else ("items", "count")
                    raise ValueError(f"{key.name} has {length} {unit}, but its {measure} is given as {count}")

    def write_back(self) -> None:
        """Copies what the library has written into the slots to the caller's list."""
        if isinstance(self._values, list):
            for index, key in enumerate(self._keys[: len(self._values)]):
                if _plain_name(key) in _WRITTEN_BACK:
                    self._values[index] = self._types[index].read(self._slot(index))

    def __enter__(self) -> object:
        return self.values

    def __exit__(self, *error: object) -> None:
        self.write_back()


def _like(error: Exception, message: str) -> Exception:
    """A subclass such as UnicodeEncodeError cannot be made from a message alone."""
    return next(kind for kind in (TypeError, OverflowError, ValueError) if isinstance(error, kind))(message)
