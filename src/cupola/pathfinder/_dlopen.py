"""The only file that talks to the system's dynamic loader."""

import ctypes
import os

_RTLD_DI_LINKMAP, _RTLD_DI_SERINFO, _RTLD_DI_SERINFOSIZE = 2, 4, 5

_libraries: dict[int, ctypes.CDLL] = {}


def load(path: str, prefer_own_symbols: bool = False) -> int:
    """The handle of a library, which stays loaded for good. Raises OSError."""
    binding = os.RTLD_DEEPBIND if prefer_own_symbols else 0
    try:
        return ctypes.CDLL(path, os.RTLD_NOW | os.RTLD_LOCAL | binding)._handle
    except UnicodeDecodeError as error:  # ctypes takes the loader's message for UTF-8, and a path need not be
        raise OSError(os.fsdecode(error.object)) from None


def already_loaded(file_name: str) -> int | None:
    try:
        return ctypes.CDLL(file_name, os.RTLD_NOW | os.RTLD_NOLOAD)._handle
    except (OSError, UnicodeDecodeError):
        return None


def symbol(handle: int, name: str) -> int | None:
    """The address of a function, or None if the library lacks it."""
    if handle not in _libraries:  # making one costs ten times what a look-up does
        _libraries[handle] = ctypes.CDLL(None, handle=handle)
    function = getattr(_libraries[handle], name, None)
    return None if function is None else ctypes.cast(function, ctypes.c_void_p).value


def path_of(handle: int) -> str | None:
    """The file behind a handle."""
    link_map = ctypes.POINTER(ctypes.c_char_p)()  # its second word is the path
    if not _ask(handle, _RTLD_DI_LINKMAP, link_map):
        return None
    return os.path.abspath(os.fsdecode(link_map[1]))


def search_path() -> list[str]:
    """Where the loader looks, its cache aside: Python's run path, LD_LIBRARY_PATH, then its own folders."""
    program, head = ctypes.CDLL(None)._handle, (ctypes.c_size_t * 2)()  # a size in bytes, and a count
    if not _ask(program, _RTLD_DI_SERINFOSIZE, head):
        return []
    words = (ctypes.c_size_t * (head[0] // 8 + 2))(*head)  # the head, then a name and flags for each folder
    if not _ask(program, _RTLD_DI_SERINFO, words):
        return []
    return [os.fsdecode(ctypes.string_at(name)) for name in words[2 : 2 + 2 * head[1] : 2]]


def _ask(handle: int, request: int, answer: "ctypes._CData") -> bool:
    return not ctypes.CDLL("libdl.so.2").dlinfo(ctypes.c_void_p(handle), request, ctypes.byref(answer))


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
