"""Memory that other processes can map, and address ranges with nothing behind them."""

import ctypes
import mmap
import os
import struct
import weakref
from typing import Self

from ...bindings._memory_file import memory_file
from .state import Refusal, require

PAGE = mmap.PAGESIZE
_NO_ACCESS, _FIXED = 0, 0x10  # Linux's PROT_NONE and MAP_FIXED
_FAILED = 2**64 - 1
_RECORD = struct.Struct("8s3q")

_libc = ctypes.CDLL(None, use_errno=True)
_size, _int = ctypes.c_size_t, ctypes.c_int
_mmap = ctypes.CFUNCTYPE(_size, _size, _size, _int, _int, _int, ctypes.c_int64, use_errno=True)(
    ("mmap", _libc)
)
unmap = ctypes.CFUNCTYPE(_int, _size, _size)(("munmap", _libc))
_madvise = ctypes.CFUNCTYPE(_int, _size, _size, _int)(("madvise", _libc))


def _map(address: int, size: int, protection: int, flags: int, fd: int = -1, offset: int = 0) -> int:
    found = int(_mmap(address, size, protection, flags, fd, offset)) if size < 2**63 else _FAILED
    require(
        found != _FAILED, f"{size} bytes cannot be mapped: {os.strerror(ctypes.get_errno())}", "OUT_OF_MEMORY"
    )
    return found


def reserve(size: int, alignment: int, hint: int) -> int:
    """Addresses that nothing else will be given: at `hint` if those are free."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    if hint and hint % alignment == 0:
        if (found := _map(hint, size, _NO_ACCESS, flags)) == hint:
            return hint
        unmap(found, size)
    found = _map(0, size + alignment, _NO_ACCESS, flags)
    before = -found % alignment
    unmap(found, before)
    unmap(found + before + size, alignment - before)
    return found + before


def vacate(address: int, size: int) -> None:
    """Takes the memory away from reserved addresses."""
    _map(address, size, _NO_ACCESS, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _FIXED)


def give_back(address: int, size: int) -> None:
    """Frees a File's pages, in every process that maps them."""
    _madvise(address, size, mmap.MADV_REMOVE)


class File:
    """A file in memory. A page that describes a piece of it starts with a record: a tag and three numbers."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        weakref.finalize(self, os.close, fd).atexit = False

    @classmethod
    def create(cls, tag: bytes, *numbers: int) -> Self:
        try:
            self = cls(memory_file("cupola"))
        except OSError as error:
            raise Refusal("OPERATING_SYSTEM", f"shareable memory cannot be made: {error}") from None
        self.write(0, tag, *numbers)
        return self

    @classmethod
    def receive(cls, fd: int, tag: bytes) -> tuple[Self, list[int]]:
        """A file of our own for a caller's descriptor, and the numbers of its first record."""
        try:
            self = cls(os.dup(fd))
            return self, self.read(0, tag)
        except (OSError, OverflowError) as error:
            raise Refusal("INVALID_VALUE", f"file descriptor {fd} cannot be imported: {error}") from None

    def write(self, offset: int, tag: bytes, *numbers: int) -> None:
        os.pwrite(self.fd, _RECORD.pack(tag, *numbers), offset)

    def read(self, offset: int, tag: bytes) -> list[int]:
        raw = os.pread(self.fd, _RECORD.size, offset) if 0 <= offset < 2**62 else b""
        found, *numbers = _RECORD.unpack(raw.ljust(_RECORD.size, b"\0"))
        require(found.rstrip(b"\0") == tag, f"that is not an exported {tag.decode()}, or it has been freed")
        return numbers

    def extend(self, size: int) -> None:
        os.ftruncate(self.fd, size)

    def map(self, offset: int, size: int, at: int = 0) -> int:
        flags = mmap.MAP_SHARED | (_FIXED if at else 0)
        return _map(at, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, self.fd, offset)
