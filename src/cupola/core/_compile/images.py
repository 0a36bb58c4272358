"""Checks compiled code before a library gets it, and reads the symbols of a cubin."""

import struct
from typing import NamedTuple

from ...bindings._images import ELF_MAGIC, check_whole
from . import text

MAX_PTX_BYTES = 1 << 30
MAX_SYMBOLS = 1 << 20
_NAMES_PER_BYTE = 4  # symbols can share a name, so all their names could be far larger than the file

_SYMBOL = struct.Struct("<IBxH16x")
_EXECUTABLE = b"\2\0"  # as an ELF file's type
_SYMBOL_TABLE, _GLOBAL, _UNDEFINED, _COMMON = 2, 1, 0, 0xFFF2
_IS_FUNCTION = {1: False, 2: True, 13: False}  # by a symbol's type; 13 is CUDA's own for variables


class Symbol(NamedTuple):
    """Something that code defines. Two inputs of a link may not both define an exclusive one."""

    name: str
    is_function: bool
    is_exclusive: bool


def check_ptx_size(ptx: bytes) -> None:
    if len(ptx) > MAX_PTX_BYTES:
        raise ValueError(f"the PTX has {len(ptx):,} bytes, and the limit is {MAX_PTX_BYTES:,}")


def loadable(data: bytes, code_type: str) -> bytes:
    """`data` as the driver should get it. Raises ValueError if it is empty or cut short."""
    if code_type == "ptx":
        check_ptx_size(data)
        data = text.encode(text.clean(data).rstrip("\0"))
        if b"\0" in data:
            raise ValueError("the PTX has a NUL in it; is it a cubin?")
    if not data or data.isspace():
        raise ValueError(f"the {code_type} is empty")
    check_whole(data, len(data), code_type)
    return data


def is_linked(cubin: bytes) -> bool:
    return cubin.startswith(ELF_MAGIC) and cubin[16:18] == _EXECUTABLE


def symbols(cubin: bytes) -> list[Symbol]:
    """Nothing for what is not a well-formed cubin, which is left for the library to refuse."""
    if not cubin.startswith(ELF_MAGIC):
        return []
    try:
        start, step, count = struct.unpack_from("<40xQ10xHH", cubin)
        sections = [struct.unpack_from("<4xI16xQQI", cubin, start + step * i) for i in range(count)]
        offset, size, link = next(section[1:] for section in sections if section[0] == _SYMBOL_TABLE)
        names = cubin[sections[link][1] :][: sections[link][2]]
        if size > MAX_SYMBOLS * _SYMBOL.size:
            return []
        found, room = [], _NAMES_PER_BYTE * len(cubin)
        for at, info, section in _SYMBOL.iter_unpack(cubin[offset : offset + size]):
            if info & 15 in _IS_FUNCTION and section != _UNDEFINED:
                name = names[at : names.index(0, at, at + room)].decode("latin-1")
                room -= len(name)
                found.append(
                    Symbol(name, _IS_FUNCTION[info & 15], info >> 4 == _GLOBAL and section != _COMMON)
                )
        return found
    except (struct.error, StopIteration, LookupError, ValueError, OverflowError):
        return []
