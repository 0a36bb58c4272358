"""Finds the toolkit's header folders."""

import os

from ._catalogue import HEADERS
from ._line import line
from ._places import roots


class LocatedHeaderDir:
    """A folder of headers, and how it was found."""

    def __init__(self, abs_path: str | None, found_via: str) -> None:
        self.abs_path = abs_path
        self.found_via = found_via

    def __repr__(self) -> str:
        return f"LocatedHeaderDir(abs_path={self.abs_path!r}, found_via={self.found_via!r})"


def locate_nvidia_header_directory(libname: str) -> LocatedHeaderDir | None:
    """The headers of "cudart", "nvrtc", "cccl" or "nvcc" on the CUDA line in use, or None."""
    if libname not in HEADERS:
        raise RuntimeError(f"there are no headers called {libname!r}; known: {', '.join(HEADERS)}")
    marker, wheel, subfolders = HEADERS[libname]
    for found_via, root in roots(line(), wheel):
        include = os.path.join(root, "include")
        for subfolder in subfolders:
            folder = os.path.join(include, subfolder)
            if os.path.isfile(os.path.join(folder, marker)) and _major_of(include) in (line(), None):
                return LocatedHeaderDir(os.path.realpath(folder), found_via)
    return None


def find_nvidia_header_directory(libname: str) -> str | None:
    """The path that `locate_nvidia_header_directory` finds, or None."""
    located = locate_nvidia_header_directory(libname)
    return located.abs_path if located else None


def _major_of(include: str) -> int | None:
    """The CUDA line of an include folder, where its cuda.h says."""
    try:
        with open(os.path.join(include, "cuda.h"), "rb") as header:
            for row in header:
                if row.startswith(b"#define CUDA_VERSION "):
                    return int(row.split()[2]) // 1000
    except (OSError, ValueError):
        pass
    return None
