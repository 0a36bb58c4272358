"""The cache on disk. It has no locks: an entry is one file, which is renamed into place when it is whole."""

import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..options import cache_folder
from . import formats
from .resource import MAX_ENTRY_BYTES, Key, ProgramCacheResource, Value, as_key, as_limit, as_value

_DEFAULT_BYTES = 1 << 30
_MAX_FILE_BYTES = len(formats.FILE) + formats.CHECKSUM_BYTES + MAX_ENTRY_BYTES
_ABANDONED_NS = 600 * 10**9  # the age at which a part is taken for a dead writer's
_OURS = re.compile(r"[0-9a-f]{64}\.(?:entry|[0-9a-f]{16}\.part)")  # no other file is ever touched


class File(NamedTuple):
    used: int
    size: int
    path: str

    @property
    def is_entry(self) -> bool:
        return self.path.endswith(".entry")


class FileStreamProgramCache(ProgramCacheResource):
    """A cache in a folder, by default ~/.cache/cupola/programs, that any number of processes can share.

    Past `max_size_bytes` (1 GiB), the entries longest unused go. A damaged entry is a miss. Storing raises
    OSError if the folder cannot be written.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, max_size_bytes: int | None = None
    ) -> None:
        self._is_private = path is None
        folder = os.path.join(cache_folder(), "programs") if path is None else os.fsdecode(path)
        self._folder = os.path.abspath(os.path.expanduser(folder))
        self._limit = as_limit(max_size_bytes, _DEFAULT_BYTES)
        self._allowance = 0  # what may be written before the folder is measured again
        with suppress(OSError):
            _make_folder(self._folder)

    def _stem(self, key: bytes) -> str:
        return f"{self._folder}/{hashlib.sha256(key).hexdigest()}"

    def __getitem__(self, key: Key) -> bytes:
        name = as_key(key)
        try:
            value = self._read(name)
        except OSError:
            value = None
        if value is None:
            raise KeyError(key)
        return value

    def _read(self, key: bytes) -> bytes | None:
        file = os.open(f"{self._stem(key)}.entry", os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(file)
            is_foreign = self._is_private and status.st_uid != os.geteuid()
            if is_foreign or status.st_size > _MAX_FILE_BYTES:
                return None
            with suppress(OSError):  # a read-only cache still serves
                _touch(file)
            return formats.unseal(formats.FILE, key, os.read(file, status.st_size))
        finally:
            os.close(file)

    def __setitem__(self, key: Key, value: Value) -> None:
        key = as_key(key)
        sealed, stem = formats.seal(formats.FILE, key, as_value(value)), self._stem(key)
        if len(sealed) > self._limit:
            _remove(f"{stem}.entry")
            return
        _make_folder(self._folder)
        part = f"{stem}.{os.urandom(8).hex()}.part"
        try:
            with open(part, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(sealed)  # with no fsync: if the power fails, the checksum tells
                file.flush()
                _touch(file.fileno())
            with suppress(FileNotFoundError):  # the cache has just been cleared
                os.replace(part, f"{stem}.entry")
        except BaseException:
            with suppress(OSError):
                os.remove(part)
            raise
        self._allowance -= len(sealed)
        if self._allowance < 0:
            self._evict()

    def _evict(self) -> None:
        files, now = sorted(self._files()), time.time_ns()
        size = sum(file.size for file in files)
        goal = size if size <= self._limit else self._limit * 9 // 10  # so that the next write need not evict
        for file in files:
            is_surplus = size > goal and (file is not files[-1] or size > self._limit)
            if is_surplus if file.is_entry else now - file.used > _ABANDONED_NS:
                _remove(file.path)
                size -= file.size
        # Other processes write too, so each takes only a little of the room on trust.
        self._allowance = min(self._limit - size, self._limit // 64)

    def _files(self) -> Iterator[File]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self._folder) as found:
            for each in found:
                with suppress(FileNotFoundError):
                    if _OURS.fullmatch(each.name) and each.is_file():
                        yield File(each.stat().st_mtime_ns, each.stat().st_size, each.path)

    def __delitem__(self, key: Key) -> None:
        if not _remove(f"{self._stem(as_key(key))}.entry"):
            raise KeyError(key)

    def __len__(self) -> int:
        return sum(file.is_entry for file in self._files())

    def clear(self) -> None:
        """Remove every entry. Other files in the folder stay."""
        for file in list(self._files()):
            _remove(file.path)

    def __repr__(self) -> str:
        return f"FileStreamProgramCache({self._folder!r}, max_size_bytes={self._limit})"


def _make_folder(path: str) -> None:
    """os.makedirs would leave the parents open to all."""
    if not os.path.isdir(path):
        _make_folder(os.path.dirname(path))
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)


def _touch(file: int) -> None:
    now = time.time_ns()  # the kernel's own stamps are too coarse to order two uses
    os.utime(file, ns=(now, now))


def _remove(path: str) -> bool:
    try:
        os.remove(path)
    except FileNotFoundError:
        return False
    return True
