"""Makes the `__pyx_capi__` of a `cy*` module, and binds its entry points when the first one is called."""

import marshal
import os
from contextlib import suppress
from typing import Any

from .. import _cython
from . import _loader
from ._errors import CUDAError, MissingFunctionError
from ._library import _TABLES, Library


class _Symbols(Library):
    """Gives the loader a function's symbols, since C may call some that the Python table leaves out."""

    def __init__(self, library: str, function: str, *symbols: object) -> None:
        self.name, self.function, self._symbols = library, function, symbols

    def entry(self, name: str) -> Any:
        return "function", *self._symbols

    def find(self) -> int:
        try:
            return _loader.address(self, self.function)
        except KeyError:  # a driver that is written in Python has only what the Python table has
            raise MissingFunctionError(f"{self.function} needs NVIDIA's own library") from None


_by_slot: dict[int, _Symbols] = {}
_bound_whole: set[str] = set()


def capsules(library: str) -> dict[str, object]:
    """Loads no library, but settles the line if the library's prototypes depend on it."""
    with open(os.path.join(_TABLES, f"cy{library}.table"), "rb") as file:
        by_line = marshal.loads(file.read())
    made = {}
    for name, signature, slot, function, symbol, *rest in by_line.get(None) or by_line[_loader.line()]:
        made[name] = _cython.capsule(slot, signature)
        if symbol:
            _by_slot[slot] = _Symbols(library, function, symbol, *rest)
    return made


def _resolve(slot: int) -> int:
    """Binds the rest of the library too, so that no later call has to wait for the GIL.

    The loader takes the finding of cuInit, or of a runtime function that needs a device, for the start of
    CUDA, which no fork survives. So those are not found before the program gets there.
    """
    wanted = _by_slot[slot]
    address = wanted.find()
    _cython.bind(slot, address)
    is_early = wanted.name == "runtime" and not _loader.needs_device(wanted, wanted.function)
    if wanted.name not in _bound_whole and not is_early:
        for other, symbols in _by_slot.copy().items():
            if symbols.name == wanted.name and symbols.function != "cuInit":
                with suppress(CUDAError):  # missing; that is reported if it is ever called
                    _cython.bind(other, symbols.find())
        _bound_whole.add(wanted.name)
    return address


def _after_fork() -> None:
    if _loader.forked_after_init():
        _bound_whole.clear()
        for slot in _by_slot:
            _cython.bind(slot, 0)


_cython.set_resolver(_resolve)
os.register_at_fork(after_in_child=_after_fork)
