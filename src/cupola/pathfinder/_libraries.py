"""Loads a library by its short name."""

import os
from functools import cache

from . import _dlopen
from ._catalogue import DRIVER_LIBRARIES, LIBRARIES
from ._errors import DynamicLibNotFoundError, DynamicLibUnknownError
from ._line import line
from ._places import library_files


class LoadedDL:
    """A library in this process. Its handle is shared, so never close it."""

    def __init__(
        self, abs_path: str | None, was_already_loaded_from_elsewhere: bool, _handle_uint: int, found_via: str
    ) -> None:
        self.abs_path = abs_path
        self.was_already_loaded_from_elsewhere = was_already_loaded_from_elsewhere
        self._handle_uint = _handle_uint
        self.found_via = found_via

    def __repr__(self) -> str:
        return f"LoadedDL(abs_path={self.abs_path!r}, found_via={self.found_via!r})"


def load_nvidia_dynamic_lib(libname: str) -> LoadedDL:
    """Load a library such as "cuda" (the driver) or "nvrtc", once. Raises DynamicLibNotFoundError."""
    return _load(_known(libname))


def find_file(libname: str) -> str:
    """The path of the library that is loaded, or that would be. Loads nothing."""
    file_name, candidates, missing = _plan(_known(libname))
    if (handle := _dlopen.already_loaded(file_name)) and (loaded := _dlopen.path_of(handle)):
        return loaded
    for _, path in candidates:
        if os.path.isfile(path):
            return path
    raise DynamicLibNotFoundError(missing)


def _known(libname: str) -> str:
    name, known = str(libname).lower(), [*DRIVER_LIBRARIES, *LIBRARIES]
    if name not in known:
        raise DynamicLibUnknownError(f"there is no library {libname!r}; known: {', '.join(known)}")
    return name


def _plan(name: str) -> tuple[str, list[tuple[str, str]], str]:
    if name in DRIVER_LIBRARIES:
        return DRIVER_LIBRARIES[name], [], "no NVIDIA driver was found; install one"
    file_name = LIBRARIES[name][0].format(major=line())
    missing = f"{file_name} was not found; install Cupola with its cu{line()} extra, or set CUDA_HOME"
    return file_name, list(library_files(line(), *LIBRARIES[name])), missing


@cache
def _load(name: str) -> LoadedDL:
    file_name, candidates, missing = _plan(name)
    if handle := _dlopen.already_loaded(file_name):
        return LoadedDL(_dlopen.path_of(handle), True, handle, "was-already-loaded-from-elsewhere")
    tried = []
    for found_via, path in dict.fromkeys([*candidates, ("system-search", file_name)]):
        if path != file_name and not os.path.exists(path):
            tried.append(os.path.dirname(path))
            continue
        try:
            handle = _dlopen.load(path)
        except OSError as error:
            tried.append(str(error))
        else:
            return LoadedDL(_dlopen.path_of(handle), False, handle, found_via)
    raise DynamicLibNotFoundError(f"{missing} (tried: {', '.join(tried)})")
