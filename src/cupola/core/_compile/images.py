"""Checks compiled code first: the driver is given no length, and would read past the end."""

import struct

from . import text

_FATBIN_MAGIC = b"\x50\xed\x55\xba"


def loadable(data: bytes, code_type: str) -> bytes:
    """`data` as the driver should get it. Raises ValueError if it is empty or cut short."""
    if code_type == "ptx":
        data = text.clean(data).rstrip("\0").encode("utf-8", "surrogateescape")
        if b"\0" in data:
            raise ValueError("the PTX has a NUL in it; is it a cubin?")
    if not data.strip():
        raise ValueError(f"the {code_type} is empty")
    needed = _stated_size(data)
    if needed > len(data):
        raise ValueError(
            f"the {code_type} is cut short: it has {len(data)} bytes, and its header needs {needed}"
        )
    return data


def _stated_size(data: bytes) -> int:
    header = data[:64].ljust(64, b"\0")
    if data.startswith(b"\x7fELF"):
        programs, sections, program_size, program_count, section_size, section_count = struct.unpack_from(
            "<32xQQ6xHHHH", header
        )
        return int(max(64, programs + program_size * program_count, sections + section_size * section_count))
    if data.startswith(_FATBIN_MAGIC):
        return max(16, int(sum(struct.unpack_from("<6xHQ", header))))
    return 0
