"""The two stored formats. Each is a magic word with its version, a SHA-256, and the content.

A *file* holds any value of a FileStreamProgramCache. A *record* is the value that a compile stores in any
cache. The checksum covers the key too, so a value that turns up under another key is a miss like any other.
"""

import hashlib
import json
import struct
from typing import Any, NamedTuple

FILE = b"cupola file 1\n"
RECORD = b"cupola record 1\n"
CHECKSUM_BYTES = 32
_LENGTHS = struct.Struct("<QQ")  # of the JSON and of the code; the rest is PTX


def _checksum(key: bytes, content: bytes) -> bytes:
    digest = hashlib.sha256(hashlib.sha256(key).digest())
    digest.update(content)
    return digest.digest()


def seal(magic: bytes, key: bytes, content: bytes) -> bytes:
    return magic + _checksum(key, content) + content


def unseal(magic: bytes, key: bytes, sealed: bytes) -> bytes | None:
    """None for anything that is damaged, or in another version."""
    start = len(magic) + CHECKSUM_BYTES
    content = sealed[start:]
    return content if sealed[:start] == magic + _checksum(key, content) else None


class Record(NamedTuple):
    """`absent` and `present` are the headers that the code depends on; see headers.py."""

    code: bytes
    ptx: bytes
    symbols: dict[str, str]
    probes: dict[str, str]
    absent: list[str]
    present: list[Any]


def pack(key: bytes, record: Record) -> bytes:
    facts = json.dumps(record[2:], separators=(",", ":")).encode()
    return seal(RECORD, key, _LENGTHS.pack(len(facts), len(record.code)) + facts + record.code + record.ptx)


def unpack(key: bytes, value: bytes) -> Record | None:
    content = unseal(RECORD, key, value)
    if content is None:
        return None
    facts_size, code_size = _LENGTHS.unpack_from(content)
    start = _LENGTHS.size + facts_size
    facts = json.loads(content[_LENGTHS.size : start].decode())
    return Record(content[start : start + code_size], content[start + code_size :], *facts)
