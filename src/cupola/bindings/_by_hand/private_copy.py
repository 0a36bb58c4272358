"""Loads a second instance of a shared library, whose state nothing else in the process can reach."""

import os
import struct

from ...pathfinder import _dlopen

_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_PT_DYNAMIC, _DT_NULL, _DT_SONAME = 2, 0, 14


def load_private_copy(path: str) -> int:
    """The handle of a copy that no `dlopen` of the library's name or path will return. Raises OSError."""
    with open(path, "rb") as file:
        image = bytearray(file.read())
    try:
        _rename(image)
    except (ValueError, struct.error) as error:
        raise OSError(f"{path} is not a library for this machine: {error}") from None
    name = f"private-{os.path.basename(path)}"
    try:
        return _load_from_memory(name, image)
    except (AttributeError, OSError):  # no memfd_create, no /proc, or a policy against running such files
        import tempfile  # slow to import, and seldom needed

        with tempfile.NamedTemporaryFile(prefix=f"{name}-") as copy:
            copy.write(image)
            copy.flush()
            return _dlopen.load(copy.name)


def _rename(image: bytearray) -> None:
    """The loader answers a name with any library that has it as its DT_SONAME, so the copy drops its "lib".

    The entry is moved along the string, not the string changed, because the symbol versions share it.
    """
    if not image.startswith(_ELF64_LITTLE_ENDIAN):
        raise ValueError("it is not a 64-bit ELF file")
    table, entry_size, count = struct.unpack_from("<Q14xHH", image, 32)
    for index in range(count):
        kind, start, size = struct.unpack_from("<I4xQ16xQ", image, table + index * entry_size)
        for at in range(start, start + size, 16) if kind == _PT_DYNAMIC else ():
            tag, value = struct.unpack_from("<QQ", image, at)
            if tag == _DT_SONAME:
                struct.pack_into("<Q", image, at + 8, value + len("lib"))
            if tag in (_DT_SONAME, _DT_NULL):
                return
    raise ValueError("it has no dynamic section")


def _load_from_memory(name: str, image: bytearray) -> int:
    """The descriptor stays open: the loader knows the copy by its number, so that must not be reused."""
    descriptor = os.memfd_create(name)
    try:
        with open(descriptor, "wb", closefd=False) as file:
            file.write(image)
        path = f"/proc/self/fd/{descriptor}"
        if _dlopen.already_loaded(path):
            raise OSError(f"another library was loaded as {path}")
        return _dlopen.load(path)
    except OSError:
        os.close(descriptor)
        raise
