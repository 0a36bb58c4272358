"""Makes `cuda.bindings`, `cuda.core` and `cuda.pathfinder` Cupola's own modules.

Under `cupola run` or `cupola enable` every Python process imports this, so it imports next to nothing.
"""

from __future__ import annotations

import sys

from ._finder import Finder, get_include, is_served, offer_pxd_files

__all__ = ["get_include", "install", "is_installed"]


def install() -> None:
    """Serves the `cuda.*` names in this process from now on. A second call does nothing.

    Raises RuntimeError if one of NVIDIA's modules has been imported already.
    """
    if is_installed():
        return
    if taken := sorted(name for name, module in sys.modules.copy().items() if module and is_served(name)):
        origin = getattr(sys.modules[taken[0]], "__file__", None) or "elsewhere"
        raise RuntimeError(
            f"Cupola cannot stand in for {taken[0]}, which was already imported from {origin}; call "
            "cupola.dropin.install() before any import that uses it, or start the program with `cupola run`"
        )
    sys.meta_path.insert(0, Finder)
    if "Cython.Compiler.Main" in sys.modules:
        offer_pxd_files()


def is_installed() -> bool:
    """Whether Cupola stands in for `cuda.*` in this process, by whichever way."""
    return Finder in sys.meta_path
