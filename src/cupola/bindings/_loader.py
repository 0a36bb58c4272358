"""Finds the address of a function, loading its library on first need."""

import os
import threading
from typing import Protocol

from .. import _engine
from ..pathfinder import _dlopen, load_nvidia_dynamic_lib
from ..pathfinder._line import line
from ._errors import MissingFunctionError
from ._library import Library, library

__all__ = [
    "Provider",
    "SharedObject",
    "address",
    "dotted",
    "forked_after_init",
    "is_shared_object",
    "line",
    "needs_device",
    "per_thread_default_stream",
]


class Provider(Protocol):
    """Where a library's functions come from."""

    def address(self, name: str, symbol: str) -> int | None: ...

    def describe(self) -> str: ...


class SharedObject:
    """A library that pathfinder finds. `version` names a function that writes `parts` ints."""

    def __init__(self, name: str, version: str = "", parts: int = 2) -> None:
        self._loaded = load_nvidia_dynamic_lib(name)
        self._version = version, parts

    def address(self, name: str, symbol: str) -> int | None:
        return _dlopen.symbol(self._loaded._handle_uint, symbol)

    def describe(self) -> str:
        numbers = self._version[0] and _dlopen.read_version(self._loaded._handle_uint, *self._version)
        if not numbers:
            return f"{self._loaded.abs_path} lacks it"
        version = dotted(numbers[0]) if len(numbers) == 1 else ".".join(map(str, numbers))
        return f"{self._loaded.abs_path} is version {version}"


_providers: dict[str, Provider] = {}
_initialized_in: int | None = None  # the process that first called cuInit, or had the runtime call it
_NEED_NO_DEVICE = ("cuGetError", "cudaGetError", "cudaDriverGetVersion", "cudaRuntimeGetVersion")
_lock = threading.RLock()


def forked_after_init() -> bool:
    return _initialized_in not in (None, os.getpid())


def is_shared_object(library: Library) -> bool:
    return isinstance(_providers.get(library.name), SharedObject)


def needs_device(library: Library, name: str) -> bool:
    return library.name in ("driver", "runtime") and not name.startswith(_NEED_NO_DEVICE)


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    if forked_after_init():
        for name in _providers.keys() & {"driver", "runtime"}:
            library(name).forget_addresses()


os.register_at_fork(after_in_child=_after_fork)


def per_thread_default_stream() -> bool:
    return os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "").strip() not in ("", "0")


def address(library: Library, name: str) -> int:
    """Binds the very symbol that a C program compiled against the same header would link to."""
    global _initialized_in
    if forked_after_init() and needs_device(library, name):
        return _engine.NOT_INITIALIZED  # the runtime's cudaErrorInitializationError has the same number
    with _lock:
        if library.name not in _providers:
            _providers[library.name] = library.companion().open_library()
    provider = _providers[library.name]
    symbol, per_thread_symbol, since = library.entry(name)[1:4]
    found = provider.address(
        name, per_thread_symbol if per_thread_symbol and per_thread_default_stream() else symbol
    )
    if found:
        if name == "cuInit" or (library.name == "runtime" and needs_device(library, name)):
            _initialized_in = os.getpid()
        return found
    needs = f"needs CUDA {dotted(since)} or newer" if since else "is missing from this version of the library"
    # A companion may have its own class for this, to match what programs expect of that library.
    error = getattr(library.companion(), "MissingFunction", MissingFunctionError)(
        f"{name} {needs}: {provider.describe()}"
    )
    error.function = name
    raise error


def dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"
