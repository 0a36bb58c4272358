"""Settles which CUDA line, 12 or 13, this process uses."""

import os

from . import _copies, _dlopen, _places
from ._catalogue import LIBRARIES, MAJORS
from ._defects import is_stub
from ._once import once

# Libraries whose file names tell their line.
_TELLING = [LIBRARIES[name] for name in ("cudart", "nvrtc", "nvjitlink", "nvfatbin", "cublaslt")]


def line() -> int:
    """CUPOLA_CUDA, else the line already loaded, else the newest installed that the driver can run."""
    return line_and_reason()[0]


@once
def line_and_reason() -> tuple[int, str]:
    if wanted := pinned():
        return wanted, "CUPOLA_CUDA says so"
    if majors := loaded():
        state = "already loaded"
    elif majors := in_environment():
        state = "installed in this environment"
    elif majors := _on_machine():
        state = "installed on this machine"
    else:
        majors, state = list(MAJORS), ""
    if len(majors) == 1:
        return majors[0], f"it is the only one {state}"
    state = f"both are {state}" if state else "neither is installed"
    if not (limit := _driver_major()):
        return majors[0], f"{state}, and it is the newer"
    if majors[-1] > limit:
        return majors[-1], f"{state}, and the driver is too old for either"
    return next(major for major in majors if major <= limit), f"{state}, and it is the newest the driver runs"


def pinned() -> int | None:
    wanted = os.environ.get("CUPOLA_CUDA", "").strip()
    if wanted and wanted not in map(str, MAJORS):
        raise ValueError(f"CUPOLA_CUDA is {wanted!r}; set it to {' or '.join(map(str, MAJORS))}, or unset it")
    return int(wanted) if wanted else None


def loaded() -> list[int]:
    found = {m for entry in _TELLING for name, m in entry.files.items() if _dlopen.already_loaded(name)}
    return [major for major in MAJORS if major in found]


def in_environment() -> list[int]:
    places = _places.in_environment()
    return _lines_of([copy for entry in _TELLING for copy in _copies.inside(entry, places)])


def _on_machine() -> list[int]:
    places = _places.on_machine()
    return _lines_of([copy for entry in _TELLING for copy in _copies.everywhere(entry, [], places)])


def _lines_of(copies: list[_copies.Copy]) -> list[int]:
    return [major for major in MAJORS if any(copy.is_usable_on(major) for copy in copies)]


def _driver_major() -> int | None:
    for copy in _copies.everywhere(LIBRARIES["cuda"], [], []):
        if copy.defect() or is_stub(copy.path):
            continue
        try:
            version = _dlopen.read_version(copy.handle or _dlopen.load(copy.path), "cuDriverGetVersion", 1)
        except OSError:
            continue
        return version[0] // 1000 if version else None
    return None
