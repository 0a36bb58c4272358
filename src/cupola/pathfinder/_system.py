"""Says what the system loader would find, without loading it, and without the current directory."""

import os
import sys

from . import _dlopen
from ._once import once

MACHINE = os.uname().machine
CACHE = "/etc/ld.so.cache"

_OWN_FOLDERS = [
    f"{top}/{lib}" for top in ("", "/usr") for lib in ("lib", "lib64", f"lib/{MACHINE}-linux-gnu")
]


def files(name: str) -> list[str]:
    """Every file of that name that the loader knows, in the order in which it tries them."""
    early, late = _folders()
    paths = [f"{folder}/{name}" for folder in early] + _cached(name) + [f"{folder}/{name}" for folder in late]
    return [path for path in paths if os.path.isabs(path) and os.access(path, os.F_OK, follow_symlinks=False)]


def searches_current_directory() -> bool:
    """True when LD_LIBRARY_PATH has a relative entry, or an empty one as in "/opt/lib:"."""
    return not all(map(os.path.isabs, _folders()[0]))


@once
def _folders() -> tuple[list[str], list[str]]:
    """Those tried before the loader's cache, and those tried after it."""
    early = _dlopen.search_path()
    late: list[str] = []
    while early and early[-1] in _OWN_FOLDERS and early[-1] not in late:
        late.insert(0, early.pop())
    return early, late


@once
def _cache() -> bytes:
    try:
        with open(CACHE, "rb") as file:
            data = file.read()
    except OSError:
        return b""
    start = data.find(b"glibc-ld.so.cache1.1")  # an older table may come first
    return data[start:] if start >= 0 else b""


def _cached(name: str) -> list[str]:
    """The cache has a 48-byte head, then six words an entry: flags, offsets of a name and a path, ..."""
    data, key = _cache(), name.encode() + b"\0"
    if key not in data:
        return []
    count = min(int.from_bytes(data[20:24], sys.byteorder), max(len(data) - 48, 0) // 24)
    words = memoryview(data)[48 : 48 + 24 * count].cast("I")
    return [
        os.fsdecode(data[path : data.find(b"\0", path)])
        for start, path in zip(words[1::6], words[2::6], strict=True)
        if data.startswith(key, start)
    ]
