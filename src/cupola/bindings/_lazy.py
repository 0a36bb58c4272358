"""Imports a module of this package only when it is needed, which keeps importing a binding quick."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def sibling(module: str) -> Any:
    __import__(f"{__package__}.{module}")
    return sys.modules[f"{__package__}.{module}"]


def late(module: str, name: str) -> Callable[..., Any]:
    """A function of a module that is not imported until the function is called."""

    def call(*args: Any) -> Any:
        return getattr(sibling(module), name)(*args)

    return call
