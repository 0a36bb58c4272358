"""How long compiled code says that it is. NVIDIA's libraries trust that, and would read past the end."""

import struct

ELF_MAGIC = b"\x7fELF"
_FATBIN_MAGIC = b"\x50\xed\x55\xba"
HEADER_BYTES = 64


def check_whole(start: bytes, size: int, what: str) -> None:
    """Raises ValueError if code of `size` bytes, which begins with `start`, is cut short."""
    needed = _stated_size(start[:HEADER_BYTES].ljust(HEADER_BYTES, b"\0"))
    if needed > size:
        raise ValueError(f"the {what} is cut short: it has {size} bytes, and its header needs {needed}")


def _stated_size(header: bytes) -> int:
    if header.startswith(ELF_MAGIC):
        programs, sections, program_size, program_count, section_size, section_count = struct.unpack_from(
            "<32xQQ6xHHHH", header
        )
        return int(max(64, programs + program_size * program_count, sections + section_size * section_count))
    if header.startswith(_FATBIN_MAGIC):
        return max(16, int(sum(struct.unpack_from("<6xHQ", header))))
    return 0
