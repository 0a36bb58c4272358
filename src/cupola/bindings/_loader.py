"""Finds the address of a function, loading its library on first need."""

import importlib
import os
import threading
from typing import Protocol

from .. import _engine
from ..pathfinder import _dlopen, load_nvidia_dynamic_lib
from ..pathfinder._line import line
from ._errors import MissingFunctionError
from ._library import Library, library

__all__ = ["address", "forked_after_init", "line", "per_thread_default_stream"]

# The values of CUPOLA_DRIVER that name a module with an `open_driver()`.
_OTHER_DRIVERS = {"cpu": "cupola.cpu._driver"}


class Provider(Protocol):
    """Where a library's functions come from."""

    def address(self, name: str, symbol: str) -> int | None: ...

    def describe(self) -> str: ...


class _SharedObject:
    def __init__(self, name: str) -> None:
        self._name = name
        self._loaded = load_nvidia_dynamic_lib(name)

    def address(self, name: str, symbol: str) -> int | None:
        return _dlopen.symbol(self._loaded._handle_uint, symbol)

    def describe(self) -> str:
        handle = self._loaded._handle_uint
        if self._name == "cuda":
            numbers = _dlopen.read_version(handle, "cuDriverGetVersion", 1)
            version = _dotted(numbers[0]) if numbers else "unknown"
        else:
            version = ".".join(map(str, _dlopen.read_version(handle, "nvrtcVersion", 2) or ())) or "unknown"
        return f"{self._loaded.abs_path} is version {version}"


_providers: dict[str, Provider] = {}
_initialized_in: int | None = None  # the process that first called cuInit
_lock = threading.RLock()


def _open(library: str) -> Provider:
    if library != "driver":
        return _SharedObject(library)
    wanted = os.environ.get("CUPOLA_DRIVER", "").strip().lower() or "gpu"
    if wanted == "gpu":
        return _SharedObject("cuda")
    if wanted not in _OTHER_DRIVERS:
        raise ValueError(
            f"CUPOLA_DRIVER is {wanted!r}; set it to gpu or {', '.join(_OTHER_DRIVERS)}, or unset it"
        )
    provider: Provider = importlib.import_module(_OTHER_DRIVERS[wanted]).open_driver()
    return provider


def forked_after_init() -> bool:
    return _initialized_in not in (None, os.getpid())


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    if forked_after_init():
        library("driver").forget_addresses()


os.register_at_fork(after_in_child=_after_fork)


def per_thread_default_stream() -> bool:
    return os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "").strip() not in ("", "0")


def address(library: Library, name: str) -> int:
    """Binds the very symbol that a C program compiled against the same header would link to."""
    global _initialized_in
    if library.name == "driver" and forked_after_init() and not name.startswith("cuGetError"):
        return _engine.NOT_INITIALIZED
    with _lock:
        if library.name not in _providers:
            _providers[library.name] = _open(library.name)
    provider = _providers[library.name]
    if name == "cuInit":
        _initialized_in = os.getpid()
    symbol, per_thread_symbol, since = library.entry(name)[1:4]
    found = provider.address(
        name, per_thread_symbol if per_thread_symbol and per_thread_default_stream() else symbol
    )
    if found:
        return found
    needs = (
        f"needs CUDA {_dotted(since)} or newer" if since else "is missing from this version of the library"
    )
    error = MissingFunctionError(f"{name} {needs}: {provider.describe()}")
    error.function = name
    raise error


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"
