"""Compiled code, with what is known of its kernels."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

from ...bindings.checked import CUDAError
from .._base import backrefs
from .._base.driver import driver
from .._base.ownership import Made
from .._launch.kernel import Kernel, adopt_kernel
from .._memory.buffer import Buffer
from . import images, probe, ptx
from .library import Library, add_jit_log
from .mangling import CppType, demangle

Code = bytes | bytearray | str | os.PathLike[str]

_PICKLE_VERSION = 1
_LINK_FIRST = {"ltoir": "LTO-IR", "object": "a host object", "library": "a static library"}


def _constructor(code_type: str) -> Callable[..., ObjectCode]:
    def construct(
        module: Code, *, name: str | None = "", symbol_mapping: dict[str, str] | None = None
    ) -> ObjectCode:
        if not isinstance(module, bytes | bytearray | memoryview | str | os.PathLike):
            raise TypeError(f"expected the {code_type} as bytes, or its path, not {type(module).__name__}")
        code = os.fspath(module) if isinstance(module, str | os.PathLike) else bytes(module)
        if isinstance(code, str) and "\n" in code:
            raise ValueError("a str is taken for a path; to pass the code itself, encode it to bytes")
        return ObjectCode._make(code, code_type, name or "", symbol_mapping or {}, {}, b"")

    construct.__name__ = f"from_{code_type}"
    construct.__doc__ = (
        f"Existing {code_type}, as bytes or a path. `symbol_mapping` gives kernels other names."
    )
    return staticmethod(construct)


class ObjectCode(Made):
    """Compiled code. It is loaded on first use, and stays loaded while any of its kernels lives."""

    _made_by = "Program.compile, or ObjectCode.from_cubin and its like"
    _code: bytes | str
    _code_type: str
    _name: str
    _symbols: dict[str, str]
    _probes: dict[str, str]  # symbol -> the mangled name of its probe
    _ptx: bytes  # what a cubin was made from
    _find_ptx: Callable[[], bytes] | None = None  # gets PTX that takes another link, so only on demand

    from_cubin = _constructor("cubin")
    from_fatbin = _constructor("fatbin")
    from_library = _constructor("library")
    from_ltoir = _constructor("ltoir")
    from_object = _constructor("object")
    from_ptx = _constructor("ptx")

    @classmethod
    def _make(
        cls,
        code: bytes | str,
        code_type: str,
        name: str,
        symbols: dict[Any, Any],
        probes: dict[str, str],
        ptx: bytes,
    ) -> ObjectCode:
        self = object.__new__(cls)
        self._code, self._code_type, self._name, self._probes = code, code_type, name, probes
        self._symbols = {os.fsdecode(key): os.fsdecode(symbol) for key, symbol in symbols.items()}
        self._ptx = b"" if code_type == "ptx" else ptx
        return self

    @property
    def code(self) -> bytes | str:
        """The code, or the path that was given for it."""
        return self._code

    @property
    def code_type(self) -> str:
        """One of "cubin", "ptx", "ltoir", "fatbin", "object" and "library"."""
        return self._code_type

    @property
    def name(self) -> str:
        """A name for people."""
        return self._name

    @property
    def symbol_mapping(self) -> dict[str, str]:
        """The symbol for each name expression."""
        return dict(self._symbols)

    @property
    def handle(self) -> Any:
        """The CUlibrary. Asking for it loads the code, which then stays until you call cuLibraryUnload."""
        return self._library.give_away()

    def get_module(self) -> Any:
        """The CUmodule of this code in the current context."""
        return driver.cuLibraryGetModule(self._library.handle)

    def get_kernel(self, name: str | bytes) -> Kernel:
        """A kernel by its name expression, its symbol, or its C++ name if no other kernel shares that."""
        if not isinstance(name, str | bytes):
            raise TypeError(f"a kernel's name is a str, not {type(name).__name__}")
        name = os.fsdecode(name)
        library = self._library
        try:
            symbol = self._symbols.get(name) or self._find(name)
            return adopt_kernel(driver.cuLibraryGetKernel(library.handle, symbol), symbol, self)
        except CUDAError as error:
            add_jit_log(error, self._image)
            raise

    def get_variable(self, name: str | bytes) -> Buffer:
        """A `__constant__`, `__device__` or `__managed__` variable in the current context, as a Buffer.

        `name` is its C++ name, its name expression or its symbol. The Buffer keeps this code loaded.
        """
        if not isinstance(name, str | bytes):
            raise TypeError(f"a variable's name is a str, not {type(name).__name__}")
        address, size = backrefs.module("_compile.variables").locate(self, os.fsdecode(name))
        variable = Buffer.from_handle(address, size, owner=self)
        if not variable.is_host_accessible:
            variable._device = variable.device_id  # for pack_host_copy_args(), which cannot ask the driver
        return variable

    def _find(self, name: str) -> str:
        if name in self._entries:
            return name
        is_listed = self._code_type == "ptx" or ptx.is_whole(self._ptx)
        symbols = list(self._entries if is_listed else self._library.symbols())
        functions = {symbol: demangle(symbol) for symbol in symbols}
        matches = [
            s for s, function in functions.items() if name == s or (function and name in function.plain_names)
        ]
        matches = matches or [s for given, s in self._symbols.items() if given.partition("<")[0] == name]
        if len(matches) == 1:
            return matches[0]
        if matches:
            error = CUDAError(f"several kernels are called {name!r}; choose by symbol: {', '.join(matches)}")
        else:
            known = ", ".join(function.name if function else symbol for symbol, function in functions.items())
            error = CUDAError(
                f"CUDA_ERROR_NOT_FOUND: there is no kernel {name!r}; this code has {known or 'none'}. "
                "A template's instance must be listed in name_expressions."
            )
        error.status, error.function = driver.CUresult.CUDA_ERROR_NOT_FOUND, "cuLibraryGetKernel"
        raise error

    def _known_types(self, symbol: str) -> tuple[tuple[CppType, ...] | None, tuple[str, ...] | None]:
        """A kernel's parameters as its probe and its PTX give them."""
        if symbol not in self._probes and not symbol.startswith("_Z"):
            self._assembly()
        return probe.parameters(self._probes.get(symbol, "")), self._entries.get(symbol)

    def _assembly(self) -> bytes:
        """All the PTX that can be had for this code."""
        if find := self._find_ptx:
            self._ptx = find()
            self._entries, self._find_ptx = ptx.entries(self._ptx), None
        return self._image if self._code_type == "ptx" else self._ptx

    def _read(self) -> bytes:
        if isinstance(self._code, bytes):
            return self._code
        with open(self._code, "rb") as file:
            return file.read()

    @cached_property
    def _image(self) -> bytes:
        return images.loadable(self._read(), self._code_type)

    @cached_property
    def _entries(self) -> dict[str, tuple[str, ...]]:
        return ptx.entries(self._image if self._code_type == "ptx" else self._ptx)

    @property
    def _library(self) -> Library:
        if self._code_type in _LINK_FIRST:
            raise RuntimeError(f"{_LINK_FIRST[self._code_type]} must go through a Linker before it is loaded")
        # Of two threads that load at once, both must end up with the library that is kept.
        known: dict[str, Library] = self.__dict__
        if "_loaded" not in known:
            fallback = self._assembly if self._ptx else None
            known.setdefault("_loaded", Library(self._image, self._code_type == "ptx", fallback))
        return known["_loaded"]

    def __reduce__(self) -> tuple[Any, ...]:  # type: ignore[override]
        if self._find_ptx:
            self._assembly()
        state = (self._code, self._code_type, self._name, self._symbols, self._probes, self._ptx)
        return _unpickle, (_PICKLE_VERSION, *state)

    def __repr__(self) -> str:
        return f"<ObjectCode name={self._name!r} code_type={self._code_type!r}>"


def _unpickle(version: int, *state: Any) -> ObjectCode:
    """Stored pickles name this function, so it must stay here, and keep reading every released version."""
    if version != _PICKLE_VERSION:
        raise ValueError(
            f"this ObjectCode was pickled in format {version}, by a newer Cupola; upgrade to load it"
        )
    return ObjectCode._make(*state)
