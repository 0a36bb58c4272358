"""The two stored formats. Each is a magic word with its version, a SHA-256, and the content.

A *file* holds any value of a FileStreamProgramCache. A *record* is the value that a compile stores in any
cache. The checksum covers the key too, so a value that turns up under another key is a miss like any other.
"""

import hashlib
import json
import os
import struct
from typing import Any, NamedTuple

FILE = b"cupola file 1\n"
RECORD = b"cupola record 1\n"
CHECKSUM_BYTES = 32
MAX_FACTS_BYTES = 16 << 20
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
    """None for anything but a sound record. A checksum does not tell that of what another program wrote."""
    content = unseal(RECORD, key, value)
    if content is None or len(content) < _LENGTHS.size:
        return None
    facts_size, code_size = _LENGTHS.unpack_from(content)
    start = _LENGTHS.size + facts_size
    if facts_size > MAX_FACTS_BYTES or not start < start + code_size <= len(content):
        return None
    try:
        facts = json.loads(content[_LENGTHS.size : start].decode())
        record = Record(content[start : start + code_size], content[start + code_size :], *facts)
        return record if _is_sound(record) else None
    except (ValueError, TypeError, RecursionError):
        return None


def _is_sound(record: Record) -> bool:
    """Raises ValueError or TypeError for some that are not."""
    if tuple(map(type, record[2:])) != (dict, dict, list, list):
        return False
    texts = [*record.symbols, *record.symbols.values(), *record.probes.values(), *record.absent]
    numbers: list[object] = []
    for path, digest, stamp in record.present:
        texts += path, digest
        numbers += stamp or ()
    return set(map(type, numbers)) <= {int} and b"\0" not in os.fsencode("".join(texts))
