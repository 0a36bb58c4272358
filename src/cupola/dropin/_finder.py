"""The import hook. It sees every import of the process, so all real work is in modules that load on need."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from importlib.machinery import ModuleSpec
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType
    from typing import Any

PACKAGES = ("bindings", "core", "pathfinder")

# Modules that upstream has removed from `cuda`, and those of `cuda.bindings` that took their place.
REMOVED = {
    "cuda": "driver",
    "cudart": "runtime",
    "nvrtc": "nvrtc",
    "ccuda": "cydriver",
    "ccudart": "cyruntime",
    "cnvrtc": "cynvrtc",
}


def is_served(name: str) -> bool:
    top, _, rest = name.partition(".")
    return top == "cuda" and rest.partition(".")[0] in (*PACKAGES, *REMOVED)


def get_include() -> str:
    """The folder for Cython's `include_path`, with the .pxd files of the CUDA line in force."""
    engine, line = _module("cupola._engine"), _module("cupola.pathfinder._line").line()
    return os.path.join(os.path.dirname(engine.__file__), "bindings", "_pxd", str(line))


def offer_pxd_files() -> None:
    """Cython looks along `sys.path`, so this puts ours ahead of upstream's."""
    if (folder := get_include()) not in sys.path:
        rivals = (
            i for i, entry in enumerate(sys.path) if os.path.isdir(os.path.join(entry, "cuda", "bindings"))
        )
        sys.path.insert(next(rivals, len(sys.path)), folder)


def _module(name: str) -> Any:
    __import__(name)
    return sys.modules[name]


class Finder:
    """Serves `cuda.bindings`, `cuda.core` and `cuda.pathfinder`, and leaves the rest of `cuda` alone."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec: ModuleSpec | None = None
        if name == "cuda":
            spec = _module(f"{__package__}._namespace").find_spec(Finder)
        # `from cuda.core import x` asks under the package's own name.
        elif is_served(name) or name.startswith(("cupola.bindings.", "cupola.core.")):
            spec = _module(f"{__package__}._aliases").find_spec(name)
        elif name == "Cython.Compiler.Main":
            offer_pxd_files()
        return spec

    @staticmethod
    def find_distributions(context: DistributionFinder.Context | None = None) -> Iterable[Distribution]:
        """Answers `importlib.metadata.version("cuda-core")`. A list of everything installed stays true."""
        name = (getattr(context, "name", None) or "").lower().replace("_", "-").replace(".", "-")
        if name not in (f"cuda-{package}" for package in PACKAGES):
            return []
        return [_module(f"{__package__}._metadata").StandIn(name)]
