"""Settles which CUDA line, 12 or 13, this process uses."""

import os
from functools import cache

from . import _dlopen
from ._catalogue import DRIVER, LIBRARIES, MAJORS
from ._places import library_files


@cache
def line() -> int:
    """CUPOLA_CUDA, else the line already loaded, else the newest installed that the driver can run."""
    if wanted := os.environ.get("CUPOLA_CUDA", "").strip():
        if wanted not in map(str, MAJORS):
            raise ValueError(
                f"CUPOLA_CUDA is {wanted!r}; set it to {' or '.join(map(str, MAJORS))}, or unset it"
            )
        return int(wanted)
    candidates = _loaded() or _installed() or list(MAJORS)
    if len(candidates) > 1 and (limit := _driver_major()):
        return next((major for major in candidates if major <= limit), candidates[-1])
    return candidates[0]


def _loaded() -> list[int]:
    names = [file_name for file_name, _ in LIBRARIES.values() if "{major}" in file_name]
    return [m for m in MAJORS if any(_dlopen.already_loaded(name.format(major=m)) for name in names)]


def _installed() -> list[int]:
    """What the environment itself has counts before what the machine has."""
    found = {
        (found_via in ("site-packages", "conda"), major)
        for major in MAJORS
        for file_name, wheel in LIBRARIES.values()
        if "{major}" in file_name
        for found_via, path in library_files(major, file_name, wheel)
        if os.path.isfile(path)
    }
    return [major for major in MAJORS if found and (max(found)[0], major) in found]


def _driver_major() -> int | None:
    try:
        version = _dlopen.read_version(_dlopen.load(DRIVER), "cuDriverGetVersion", 1)
    except OSError:
        return None
    return version[0] // 1000 if version else None
