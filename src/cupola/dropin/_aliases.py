"""Gives each of Cupola's modules a second name under `cuda`."""

from __future__ import annotations

import sys
import warnings
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

from . import _adjustments, _private
from ._finder import REMOVED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_EXPERIMENTAL = "cuda.core.experimental"
_IMPORT_SYSTEM = ("importlib", "_frozen_importlib")


class _Alias:
    """A loader that hands over a module which is loaded under another name, and leaves that as it is."""

    def __init__(self, target: str) -> None:
        self._target = target

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        """The import system overwrites the `__spec__` of what this returns, so it gets a go-between."""
        if spec.name.removeprefix("cuda.") in REMOVED:
            _warn_of_removal(spec.name, self._target)
        real = import_module(self._target)
        _adjustments.apply(spec.name)
        between = ModuleType(spec.name)
        vars(between)["__getattr__"] = lambda name: getattr(real, name)
        return between

    def exec_module(self, module: ModuleType) -> None:
        if not getattr(module.__spec__, "loader_state", None):  # a LazyLoader's, which refuses the swap
            sys.modules[module.__name__] = sys.modules[self._target]


class _Made:
    """A loader for a module that exists only under `cuda`."""

    def __init__(self, contents: Callable[[], dict[str, object]]) -> None:
        self._contents = contents

    def create_module(self, spec: ModuleSpec) -> None:
        if spec.name == _EXPERIMENTAL:
            _warn_of_removal(spec.name, "cuda.core")

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._contents())


def _warn_of_removal(name: str, successor: str) -> None:
    """Python shows a DeprecationWarning according to whose line it names, so that must be the importer's."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith((__name__, *_IMPORT_SYSTEM)):
        level += "importlib._bootstrap" not in frame.f_code.co_filename  # `warn` does not count those
        frame = frame.f_back
    message = f"{name} has been removed from NVIDIA's packages; import {successor} instead"
    warnings.warn(message, DeprecationWarning, stacklevel=level)


def find_spec(name: str) -> ModuleSpec | None:
    top, _, rest = name.partition(".")
    if top == "cupola":
        return _alias(name, f"cuda.{rest}") if rest in _private.MODULES else None
    if rest in _private.MODULES:
        is_package = name == _EXPERIMENTAL or any(other.startswith(f"{rest}.") for other in _private.MODULES)
        return ModuleSpec(name, _Made(_private.MODULES[rest]), is_package=is_package)  # type: ignore[arg-type]
    if rest in REMOVED:
        return _alias(name, f"cuda.bindings.{REMOVED[rest]}")
    if name.startswith(f"{_EXPERIMENTAL}."):
        target = name.replace(".experimental", "", 1)
        return _alias(name, target) if find_spec(target) else None
    if not (real := _real_spec(f"cupola.{rest}")):
        return None
    spec = _alias(name, real.name)
    spec.origin, spec.submodule_search_locations = real.origin, real.submodule_search_locations
    return spec


def _alias(name: str, target: str) -> ModuleSpec:
    return ModuleSpec(name, _Alias(target))  # type: ignore[arg-type]


def _real_spec(name: str) -> ModuleSpec | None:
    """Imports nothing, since a finder runs under the lock that every other thread's imports need."""
    if name in sys.modules:
        return sys.modules[name].__spec__
    path = getattr(sys.modules.get(name.rpartition(".")[0]), "__path__", [])
    finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
    return next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)
