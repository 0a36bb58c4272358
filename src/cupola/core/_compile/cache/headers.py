"""Notes the state of every path where a compile could have found a header, and later checks that it holds.

A path is *absent*, or *present* with the digest of its content. So an edit shows, and so does a new header
that shadows another. The toolkit's files, of which one compile may read a thousand, are *stamped* as well,
which spares reading them while the stamp stays the same.
"""

import hashlib
import os
import stat
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .... import _engine
from .. import text
from ..cxx import default_folders
from .formats import CHECKSUM_BYTES, STAMP, Record, Stamped

if TYPE_CHECKING:
    from ..listing import Reading

Noted = tuple[list[str], list[Any], Stamped]

MAX_HEADER_BYTES = 256 << 20
_SETTLED_NS = 3 * 10**9  # a younger file could change again and keep its stamp


def _content(path: str | bytes) -> bytes | None:
    """None for what the compiler would pass over, such as a folder."""
    try:
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        status = os.fstat(file)
        is_fit = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_HEADER_BYTES
        return os.read(file, status.st_size + 1) if is_fit else None
    finally:
        os.close(file)


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino]


def are_unchanged(record: Record) -> bool:
    try:
        return (
            not any(os.access(path, os.F_OK) for path in record.absent)
            and all(digest == _digest(_content(path)) for path, digest in record.present)
            and all(digest == _digest(_content(path)) for path, digest in _restamped(*record.stamped))
        )
    except OSError:
        return False


def _restamped(paths: bytes, stamps: bytes, digests: bytes) -> Iterator[tuple[bytes, str]]:
    if (now := _engine.file_stamps(paths)) != stamps:
        for index, path in enumerate(paths.split(b"\0")[:-1]):
            if STAMP.unpack_from(now, index * STAMP.size) != STAMP.unpack_from(stamps, index * STAMP.size):
                yield path, digests[index * CHECKSUM_BYTES : (index + 1) * CHECKSUM_BYTES].hex()


def note(reading: "Reading", started: int) -> Noted | None:
    """The absent, present and stamped paths; None if a compile begun at `started` may have seen others."""
    tested = {path for lookup in reading.tests for path in reading.candidates(lookup)}
    paths = tested.union(*map(reading.candidates, reading.includes))
    texts = {os.path.normpath(path): each for path, each in reading.files.items()}
    if not reading.is_exact or not texts.keys() <= set(map(os.path.normpath, paths)):
        return None
    toolkit = tuple(f"{folder}/" for folder in default_folders())
    absent, present, stamped = set(), [], []
    for path in sorted(paths | reading.files.keys(), key=os.path.split):
        seen = texts.get(os.path.normpath(path))
        if not os.access(path, os.F_OK):
            absent.add(top := _first_missing(path))
            was_removed = path in tested and os.stat(os.path.dirname(top) or ".").st_ctime_ns > started
            if was_removed or path in reading.files:
                return None
            continue
        status, content = os.stat(path), _content(path)
        if status.st_size > MAX_HEADER_BYTES or (status.st_ctime_ns > started and not seen):
            return None
        if seen and (content is None or not all(_is_same(content, each) for each in seen)):
            return None  # it changed under the compiler
        if content is not None and path.startswith(toolkit) and status.st_ctime_ns < started - _SETTLED_NS:
            stamped.append((path, _digest(content), _stamp(status)))
        else:
            present.append([path, _digest(content)])
    return sorted(absent), present, Stamped.of(stamped)


def _first_missing(path: str) -> str:
    """One missing folder answers for all the headers below it."""
    while (parent := os.path.dirname(path)) and not os.access(parent, os.F_OK):
        path = parent
    return path


def _is_same(content: bytes, listed: bytes) -> bool:
    if text.has_mark(content):
        content = text.encode(text.clean(content))
    return content.replace(b"\r", b"").rstrip(b"\n") == listed[1:].replace(b"\r", b"").rstrip(b"\n")
