"""Loads a library by its short name, after those that it needs."""

from . import _dlopen, _system
from ._catalogue import DRIVER, LIBRARIES, PREFER_OWN_SYMBOLS, Entry
from ._copies import Copy
from ._errors import DynamicLibNotFoundError, DynamicLibUnknownError
from ._once import once
from ._places import LOADED, LOADER, Place
from ._results import LoadedDL
from ._search import Search, entry_named

_by_handle: dict[int, LoadedDL] = {}  # so that a library has one result, however it was asked for


@once
def load_nvidia_dynamic_lib(libname: str, *, major: int | None = None) -> LoadedDL:
    """Load a library such as "cuda" (the driver), "nvrtc" or "cublas" for good, with those that it needs.

    `major` asks for CUDA 12 or 13 instead of the line in use. Raises DynamicLibNotFoundError.
    """
    return _load(entry_named(libname, LIBRARIES, DynamicLibUnknownError), major)


def find_file(libname: str) -> str:
    """The path of the library that is loaded, or that would be, without loading it."""
    search = Search(entry_named(libname, LIBRARIES, DynamicLibUnknownError))
    if not search.ranked:
        raise DynamicLibNotFoundError(search.failure())
    return search.ranked[0].path


def _load(entry: Entry, major: int | None, beside: Place | None = None) -> LoadedDL:
    search = Search(entry, major, beside)
    while search.ranked:
        copy = search.ranked[0]
        try:
            copy.handle = copy.handle or _open(copy)
        except OSError as error:
            search.refuse(copy, str(error).removeprefix(f"{copy.path}: "))
        else:
            loaded = LoadedDL(copy.path, copy.found_via == LOADED, copy.handle, copy.found_via)
            return _by_handle.setdefault(copy.handle, loaded._from(search))
    if entry.tie == DRIVER and not search.passed_over() and (handle := _leave_to_loader(entry)):
        return _by_handle.setdefault(handle, LoadedDL(_dlopen.path_of(handle), False, handle, LOADER))
    failure = DynamicLibNotFoundError(search.failure())
    failure._passed_over = search.passed_over()
    raise failure


def _open(copy: Copy) -> int:
    for name in copy.entry.needs:
        try:
            _load(LIBRARIES[name.rstrip("?").lower()], copy.major, copy.place)
        except DynamicLibNotFoundError as error:
            if not name.endswith("?"):
                raise OSError(f"needs {name}: {error}") from None
    _load_c_library()
    return _dlopen.load(copy.path, copy.entry.name in PREFER_OWN_SYMBOLS)


@once
def _load_c_library() -> None:
    """NVRTC 12's run path ends in ":", so it would take these parts of glibc from the current directory."""
    for name in ("libpthread.so.0", "librt.so.1", "libm.so.6"):
        if not _dlopen.already_loaded(name):
            for path in _system.files(name):
                try:
                    _dlopen.load(path)
                except OSError:
                    continue  # one for another processor
                break


def _leave_to_loader(entry: Entry) -> int | None:
    """A loader may have ways that can't be seen from here, such as a cache in another place."""
    if _system.searches_current_directory():
        return None
    try:
        return _dlopen.load(next(iter(entry.files)))
    except OSError:
        return None
