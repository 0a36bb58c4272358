"""The slow path for one item of `kernelParams=(values, types)`."""

import ctypes
from typing import Any

from .._engine import Struct, Type
from ._types import ADDRESS, floating, integer


def _scalar_type(ctype: Any) -> Type | None:
    code, size = ctype._type_, ctypes.sizeof(ctype)
    if code in "bhilqBHILQ":
        return integer(size, code.islower())
    if code in "fd":
        return floating(size)
    return {"?": Type("bool", "bool", 1), "P": ADDRESS, "c": integer(1, False)}.get(code)


def kernel_param_type(ctype: Any, value: Any) -> tuple[Type | None, Any]:
    """The Type that stores `value`, or None if it is passed from its own memory; and its plain value."""
    if ctype is None:
        return None, value
    if isinstance(ctype, type) and issubclass(ctype, ctypes._SimpleCData) and (found := _scalar_type(ctype)):
        if isinstance(value, ctypes._SimpleCData):
            value = value.value
        return found, ord(value) if ctype is ctypes.c_char and isinstance(value, bytes) else value
    if isinstance(ctype, type) and (
        issubclass(ctype, Struct) or hasattr(ctype, "from_buffer") or hasattr(ctype, "getPtr")
    ):
        if not isinstance(value, ctype):
            raise TypeError(f"expected {ctype.__name__}, got {type(value).__name__}")
        return None, value
    raise TypeError(f"its type must be a ctypes class or None, not {ctype!r}")
