"""Finds a variable of loaded code by the name that it has in C++."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ...bindings.checked import CUDAError
from .._base.driver import driver
from . import images, ptx
from .mangling import demangle

if TYPE_CHECKING:
    from .object_code import ObjectCode

_HIDDEN_SCOPES = re.compile(r"_INTERNAL_\w+::|\(anonymous namespace\)::")
_COMPILERS_OWN = ("$", ".", "__nv", "__cuda", "__unnamed", "_ZZ")


def locate(code: ObjectCode, name: str) -> tuple[int, int]:
    """The address and the size, in the current context."""
    handle, not_found = code._library.handle, driver.CUresult.CUDA_ERROR_NOT_FOUND
    defined = images.symbols(code._image) or ptx.symbols(code._assembly())
    names = {symbol.name: _cpp_name(symbol.name) for symbol in defined if not symbol.is_function}
    matches = [symbol for symbol, cpp in names.items() if name in (symbol, cpp)] or [
        symbol for symbol, cpp in names.items() if cpp.endswith(f"::{name}")
    ]
    symbol = code._symbols.get(name) or code._symbols.get(f"&{name}")
    if symbol or len(matches) < 2:
        try:
            address, size = driver.cuLibraryGetGlobal(handle, symbol or [*matches, _mangled(name)][0])
            return int(address), size
        except CUDAError as failure:
            if failure.status not in (not_found, driver.CUresult.CUDA_ERROR_INVALID_VALUE):  # a kernel's name
                raise
        known = ", ".join(cpp for cpp in names.values() if not cpp.startswith(_COMPILERS_OWN))
        error = CUDAError(
            f"CUDA_ERROR_NOT_FOUND: there is no variable {name!r}{known and f'; this code has {known}'}. "
            "To keep an unused one, put '&name' in name_expressions, or its symbol in variables_used."
        )
    else:
        choices = ", ".join(f"{names[symbol]} ({symbol})" for symbol in matches)
        error = CUDAError(f"several variables are called {name!r}; choose from {choices}")
    error.status, error.function = not_found, "cuLibraryGetGlobal"
    raise error


def _cpp_name(symbol: str) -> str:
    # A variable is mangled as a function is, less the return type and the parameters.
    function = demangle(f"{symbol}vv")
    return _HIDDEN_SCOPES.sub("", function.name) if function else symbol


def _mangled(name: str) -> str:
    """For a fatbin, whose symbols cannot be listed."""
    parts = name.removeprefix("::").split("::")
    return f"_ZN{''.join(f'{len(part)}{part}' for part in parts)}E" if parts[1:] else parts[0]
