"""Python callables as C function pointers."""

from typing import Any

from .._engine import Type


def callback_address(ctype: Type, prototype: str, function: Any) -> int:
    raise TypeError(f"expected {ctype.name} or an integer, got {type(function).__name__}")
