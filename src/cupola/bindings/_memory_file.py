"""Files that are only in memory."""

import ctypes
import os

_CLOSE_ON_EXEC = 1


def memory_file(name: str) -> int:
    """A descriptor, or OSError. Conda's Pythons are built for a C library too old for os.memfd_create."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name)
    file: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _CLOSE_ON_EXEC)
    if file < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return file
