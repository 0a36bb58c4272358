"""The two stored formats. Each is a magic word with its version, a SHA-256, and the content.

A *file* holds any value of a FileStreamProgramCache. A *record* is the value that a compile stores in any
cache. The checksum covers the key too, so a value that turns up under another key is a miss like any other.
"""

import hashlib
import json
import os
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

FILE = b"cupola file 1\n"
RECORD = b"cupola record 2\n"
RECORD_1 = b"cupola record 1\n"
CHECKSUM_BYTES = 32
MAX_FACTS_BYTES = 16 << 20
STAMP = struct.Struct("<qqqQ")  # as _engine.file_stamps() gives it


def _checksum(key: bytes, content: bytes) -> bytes:
    digest = hashlib.sha256(hashlib.sha256(key).digest())
    digest.update(content)
    return digest.digest()


def seal(magic: bytes, key: bytes, content: bytes) -> bytes:
    return magic + _checksum(key, content) + content


def unseal(magic: bytes, key: bytes, sealed: bytes, is_checked: bool = False) -> bytes | None:
    """None for anything that is damaged, or in another version."""
    start = len(magic) + CHECKSUM_BYTES
    if not sealed.startswith(magic):
        return None
    content = sealed[start:]
    return content if is_checked or sealed[len(magic) : start] == _checksum(key, content) else None


class Stamped(NamedTuple):
    """Headers in bulk, which are checked with no parsing. Each path ends with a NUL."""

    paths: bytes = b""
    stamps: bytes = b""
    digests: bytes = b""

    @classmethod
    def of(cls, headers: Iterable[tuple[str, str, Any]]) -> "Stamped":
        """From each one's path, its digest in hexadecimal, and the numbers of its stamp."""
        rows = (
            (os.fsencode(path) + b"\0", STAMP.pack(*stamp), bytes.fromhex(digest))
            for path, digest, stamp in headers
        )
        return cls(*map(b"".join, zip(*rows, strict=True)))


class Record(NamedTuple):
    """`absent`, `present` and `stamped` are the headers that the code depends on; see headers.py."""

    code: bytes
    ptx: bytes
    symbols: dict[str, str]
    probes: dict[str, str]
    absent: list[str]
    present: list[Any]
    stamped: Stamped


def pack(key: bytes, record: Record) -> bytes:
    parts = [json.dumps(record[2:6], separators=(",", ":")).encode(), *record.stamped, record.code]
    return seal(RECORD, key, b"".join([struct.pack("<5Q", *map(len, parts)), *parts, record.ptx]))


def unpack(key: bytes, value: bytes, is_checked: bool = False) -> Record | None:
    """None for anything but a sound record. A checksum does not tell that of what another program wrote.

    `is_checked` says that the value came from a file, whose checksum covers the same key and bytes.
    """
    try:
        if content := unseal(RECORD, key, value, is_checked):
            facts, paths, stamps, digests, code, ptx = _split(content, 5)
            record = Record._make([code, ptx, *_parse(facts), Stamped(paths, stamps, digests)])
        elif content := unseal(RECORD_1, key, value):
            record = _from_version_1(content)
        else:
            return None
        return record if _is_sound(record) else None
    except (ValueError, TypeError, RecursionError, struct.error):
        return None


def _from_version_1(content: bytes) -> Record:
    """It had every header in its JSON, each with a stamp or None."""
    facts, code, ptx = _split(content, 2)
    symbols, probes, absent, headers = _parse(facts)
    stamped = Stamped.of((path, digest, stamp) for path, digest, stamp in headers if digest and stamp)
    present = [[path, digest] for path, digest, stamp in headers if not (digest and stamp)]
    return Record(code, ptx, symbols, probes, absent, present, stamped)


def _split(content: bytes, count: int) -> list[bytes]:
    """The parts whose `count` lengths come first, and then the rest."""
    parts, start = [], 8 * count
    for size in struct.unpack_from(f"<{count}Q", content):
        parts.append(content[start : (start := start + size)])
    if start > len(content):
        raise ValueError("the record is cut short")
    return [*parts, content[start:]]


def _parse(facts: bytes) -> Any:
    if len(facts) > MAX_FACTS_BYTES:
        raise ValueError("the record has too much JSON")
    return json.loads(facts.decode())


def _is_sound(record: Record) -> bool:
    """Raises ValueError or TypeError for some that are not."""
    paths, stamps, digests = record.stamped
    count = paths.count(0)
    if (len(stamps), len(digests)) != (count * STAMP.size, count * CHECKSUM_BYTES):
        return False
    if not record.code or tuple(map(type, record[2:6])) != (dict, dict, list, list):
        return False
    texts = [*record.symbols, *record.symbols.values(), *record.probes.values(), *record.absent]
    for path, digest in record.present:
        texts += path, digest
    return b"\0" not in os.fsencode("".join(texts))
