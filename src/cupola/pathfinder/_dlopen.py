"""The only file that talks to the system's dynamic loader."""

import ctypes
import os

_RTLD_DI_LINKMAP = 2


def load(path: str) -> int:
    """The handle of a library, which stays loaded for good. Raises OSError."""
    return ctypes.CDLL(path, os.RTLD_NOW | os.RTLD_LOCAL)._handle


def already_loaded(file_name: str) -> int | None:
    try:
        return ctypes.CDLL(file_name, os.RTLD_NOW | os.RTLD_NOLOAD)._handle
    except OSError:
        return None


def symbol(handle: int, name: str) -> int | None:
    """The address of a function, or None if the library lacks it."""
    function = getattr(ctypes.CDLL(None, handle=handle), name, None)
    return None if function is None else ctypes.cast(function, ctypes.c_void_p).value


def path_of(handle: int) -> str | None:
    """The file behind a handle."""
    link_map = ctypes.POINTER(ctypes.c_char_p)()  # its second word is the path
    if ctypes.CDLL("libdl.so.2").dlinfo(ctypes.c_void_p(handle), _RTLD_DI_LINKMAP, ctypes.byref(link_map)):
        return None
    return os.path.abspath(os.fsdecode(link_map[1]))


def call(handle: int, name: str, *arguments: object) -> int | None:
    """The status that a function returns, or None if the library lacks it."""
    function = getattr(ctypes.CDLL(None, handle=handle), name, None)
    return None if function is None else int(function(*arguments))


def read_version(handle: int, name: str, parts: int) -> list[int] | None:
    """Calls a function such as cuDriverGetVersion, which writes `parts` ints."""
    numbers = [ctypes.c_int() for _ in range(parts)]
    return (
        [number.value for number in numbers] if call(handle, name, *map(ctypes.byref, numbers)) == 0 else None
    )
