"""Tells why a file can't be used, before the loader chokes on it."""

import os

from ._system import MACHINE

_PROCESSORS = {3: "i386", 21: "ppc64le", 40: "arm", 62: "x86_64", 183: "aarch64"}


def defect_of(path: str, kind: str) -> str | None:
    """What is wrong with a file that holds that kind of entry, or None."""
    if not os.path.isfile(path):
        if os.path.islink(path) and not os.path.exists(path):
            return f"a link to {os.readlink(path)}, which does not exist"
        return "not a file" if os.path.exists(path) else "no longer there"
    if kind == "tool" and not os.access(path, os.X_OK):
        return "not executable"
    try:
        with open(path, "rb", buffering=0) as file:
            head, size = file.read(64), file.seek(0, os.SEEK_END)
    except OSError as error:
        return f"not readable ({error.strerror})"
    if len(head) < 64 or not head.startswith(b"\x7fELF"):
        return "not a shared library" if kind == "library" else None
    number = _field(head, 18, 2)
    if (processor := _PROCESSORS.get(number, f"processor {number}")) != MACHINE:
        return f"built for {processor}, and this machine is {MACHINE}"
    # The section table comes last. Loading a file that lacks its end kills the process with SIGBUS.
    end = _field(head, 40, 8) + _field(head, 58, 2) * _field(head, 60, 2)
    return f"cut short: {size:,} bytes of {end:,}" if size < end else None


def is_stub(path: str) -> bool:
    """Toolkits keep libraries that serve only for linking in a folder of this name."""
    return os.path.basename(os.path.dirname(os.path.realpath(path))) == "stubs"


def _field(head: bytes, offset: int, size: int) -> int:
    return int.from_bytes(head[offset : offset + size], "little")
