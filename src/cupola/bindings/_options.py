"""Packs the values of JIT and library options, each into the bytes of its own `void *` slot."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

from .._engine import Type
from ._library import library

_LOG_BUFFERS = ("CU_JIT_INFO_LOG_BUFFER", "CU_JIT_ERROR_LOG_BUFFER")
_WRITTEN_BACK = (
    "CU_JIT_THREADS_PER_BLOCK",
    "CU_JIT_WALL_TIME",
    *(f"{log}_SIZE_BYTES" for log in _LOG_BUFFERS),
)
_WRITABLE = Type("address", "void *", 8, writable=True)


@cache
def _value_types(enum: str) -> dict[int, Type]:
    return library("driver").types.values(enum)


class Options:
    """The array of values for one call. On exit, what the driver wrote back goes to the caller's list."""

    def __init__(
        self, enum: str, count: int, keys: Sequence[int] | None, values: Sequence[Any] | None
    ) -> None:
        self._values = values if values is not None else ()
        keys = keys if keys is not None else ()
        if count > min(len(keys), len(self._values)):
            raise ValueError(
                f"a count of {count} goes with {len(keys)} options and {len(self._values)} values"
            )
        self._keys = [library("driver").types.named(enum).cls(key) for key in keys[: max(count, 0)]]
        self._types = _value_types(enum)
        self._slots = (ctypes.c_uint64 * len(self._keys))()
        self._kept: list[object] = []
        lengths = {key.name: self._store(index, key) for index, key in enumerate(self._keys)}
        given = {key.name: slot for key, slot in zip(self._keys, self._slots, strict=True)}
        for log in _LOG_BUFFERS:
            if 0 <= lengths.get(log, -1) < (size := given.get(f"{log}_SIZE_BYTES", 0)):
                raise ValueError(f"{log} has {lengths[log]} bytes, but its size is given as {size}")

    def _store(self, index: int, key: Any) -> int:
        if key not in self._types:
            raise ValueError(f"no type of value is known for {key!r}")
        ctype = _WRITABLE if key.name in _LOG_BUFFERS else self._types[key]
        value = self._values[index]
        try:
            kept, length = ctype.write(
                ctypes.addressof(self._slots) + 8 * index, 0 if value is None else value
            )
        except (TypeError, ValueError, OverflowError) as error:
            raise type(error)(f"{key.name}: {error}") from None
        self._kept.append(kept)
        return length

    def __enter__(self) -> object:
        return self._slots if self._keys else None

    def __exit__(self, *error: object) -> None:
        for index, key in enumerate(self._keys):
            if key.name in _WRITTEN_BACK and isinstance(self._values, list):
                self._values[index] = self._types[key].read(ctypes.addressof(self._slots) + 8 * index)
