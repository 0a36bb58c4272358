"""Finds what is not loaded: headers, static and bitcode libraries, and tools."""

import os

from ._catalogue import BITCODE_LIBRARIES, HEADERS, STATIC_LIBRARIES, TOOLS
from ._errors import BitcodeLibNotFoundError, StaticLibNotFoundError, UnsupportedBinaryError
from ._once import once
from ._results import LocatedBitcodeLib, LocatedHeaderDir, LocatedStaticLib
from ._search import Search, entry_named


@once
def locate_nvidia_header_directory(libname: str, *, major: int | None = None) -> LocatedHeaderDir | None:
    """The folder of headers such as "cudart" or "cccl", or None. An unknown name raises RuntimeError."""
    search = Search(entry_named(libname, HEADERS, RuntimeError), major)
    if not search.ranked:
        return None
    best = search.ranked[0]
    return LocatedHeaderDir(best.path, best.found_via)._from(search)


def find_nvidia_header_directory(libname: str, *, major: int | None = None) -> str | None:
    """The path that `locate_nvidia_header_directory` finds, or None."""
    located = locate_nvidia_header_directory(libname, major=major)
    return located.abs_path if located else None


def locate_static_lib(name: str, *, major: int | None = None) -> LocatedStaticLib:
    """One of SUPPORTED_STATIC_LIBS. Raises StaticLibNotFoundError, or ValueError for an unknown name."""
    search = Search(entry_named(name, STATIC_LIBRARIES, ValueError), major)
    return LocatedStaticLib(*_fields(search, StaticLibNotFoundError))._from(search)


@once
def find_static_lib(name: str, *, major: int | None = None) -> str:
    """The path that `locate_static_lib` finds."""
    return locate_static_lib(name, major=major).abs_path


def locate_bitcode_lib(name: str, *, major: int | None = None) -> LocatedBitcodeLib:
    """One of SUPPORTED_BITCODE_LIBS. Raises BitcodeLibNotFoundError, or ValueError for an unknown name."""
    search = Search(entry_named(name, BITCODE_LIBRARIES, ValueError), major)
    return LocatedBitcodeLib(*_fields(search, BitcodeLibNotFoundError))._from(search)


@once
def find_bitcode_lib(name: str, *, major: int | None = None) -> str:
    """The path that `locate_bitcode_lib` finds."""
    return locate_bitcode_lib(name, major=major).abs_path


@once
def find_nvidia_binary_utility(utility_name: str, *, major: int | None = None) -> str | None:
    """The path of one of SUPPORTED_BINARY_UTILITIES, or None. An unknown name raises ValueError."""
    search = Search(entry_named(utility_name, TOOLS, UnsupportedBinaryError), major)
    return os.path.realpath(search.ranked[0].path) if search.ranked else None


def _fields(search: Search, error: type[Exception]) -> tuple[str, str, str, str]:
    if not search.ranked:
        raise error(search.failure())
    best = search.ranked[0]
    return best.entry.name, os.path.realpath(best.path), os.path.basename(best.path), best.found_via
