"""What a cache is, and the one in memory."""

import operator
import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Any, Self

from .. import text
from ..object_code import ObjectCode

Key = bytes | str
Value = bytes | bytearray | memoryview | ObjectCode

MAX_ENTRY_BYTES = 256 << 20
_DEFAULT_BYTES = 256 << 20


class ProgramCacheResource(ABC):
    """Maps keys to bytes, for `cache=`. A str key is its UTF-8, and an ObjectCode stands for its code.

    There is no `in`, since an entry can go at any time; use `get`.
    """

    @abstractmethod
    def __getitem__(self, key: Key) -> bytes:
        """Raises KeyError."""

    @abstractmethod
    def __setitem__(self, key: Key, value: Value) -> None:
        """Store a value, which may evict others."""

    @abstractmethod
    def __delitem__(self, key: Key) -> None:
        """Raises KeyError."""

    @abstractmethod
    def __len__(self) -> int:
        """The number of entries."""

    @abstractmethod
    def clear(self) -> None:
        """Remove every entry."""

    def get(self, key: Key, default: bytes | None = None) -> bytes | None:
        """The value, or `default` if there is none."""
        try:
            return self[key]
        except KeyError:
            return default

    def update(self, items: Mapping[Any, Value] | Iterable[tuple[Key, Value]], /) -> None:
        """Store several values, one after another."""
        for key, value in items.items() if isinstance(items, Mapping) else items:
            self[key] = value

    def close(self) -> None:  # noqa: B027
        """Release what a subclass holds. The caches here hold nothing, and stay usable."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def as_key(key: object) -> bytes:
    if not isinstance(key, str | bytes | bytearray):
        raise TypeError(f"a cache's key is bytes or a str, not {type(key).__name__}")
    return text.encode(key) if isinstance(key, str) else bytes(key)


def as_value(value: object) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview | ObjectCode):
        raise TypeError(f"a cache's value is bytes or an ObjectCode, not {type(value).__name__}")
    data = value._read() if isinstance(value, ObjectCode) else value
    if (size := memoryview(data).nbytes) > MAX_ENTRY_BYTES:
        raise ValueError(f"a cache's value can have at most {MAX_ENTRY_BYTES} bytes, not {size}")
    return bytes(data)


def as_limit(max_size_bytes: int | None, default: int) -> int:
    if max_size_bytes is None:
        return default
    if max_size_bytes <= 0:
        raise ValueError(f"max_size_bytes is {max_size_bytes}; it must be positive, or None for {default}")
    return int(max_size_bytes) if isinstance(max_size_bytes, float) else operator.index(max_size_bytes)


class InMemoryProgramCache(ProgramCacheResource):
    """A cache for the threads of one process. Past `max_size_bytes` (256 MiB), the longest unused goes."""

    def __init__(self, *, max_size_bytes: int | None = None) -> None:
        self._limit = as_limit(max_size_bytes, _DEFAULT_BYTES)
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()
        self._size = 0
        self._lock = threading.RLock()

    def __getitem__(self, key: Key) -> bytes:
        key = as_key(key)
        with self._lock:
            self._entries.move_to_end(key)
            return self._entries[key]

    def __setitem__(self, key: Key, value: Value) -> None:
        key, data = as_key(key), as_value(value)
        with self._lock:
            self._size -= len(self._entries.pop(key, b""))
            if len(data) <= self._limit:
                self._entries[key] = data
                self._size += len(data)
            while self._size > self._limit:
                self._size -= len(self._entries.popitem(last=False)[1])

    def __delitem__(self, key: Key) -> None:
        with self._lock:
            self._size -= len(self._entries.pop(as_key(key)))

    def __len__(self) -> int:
        return len(self._entries)

    def clear(self) -> None:
        """Remove every entry."""
        with self._lock:
            self._entries.clear()
            self._size = 0
