"""Converts the arguments that are passed by value."""

import ctypes
import math
import numbers
import struct
import sys
from typing import Any

from .forms import Form, element_size

_PACKING = {"float16": "<e", "float32": "<f", "float64": "<d"}


class Mismatch(Exception):
    """What is wrong with an argument, worded to follow "argument 2 is 'float', but"."""

    def __init__(self, kind: type[Exception], problem: str) -> None:
        super().__init__(problem)
        self.kind = kind


def wrong_type(value: object, cure: str = "") -> Mismatch:
    cls = type(value)
    package = cls.__module__.partition(".")[0]
    name = cls.__name__ if package in ("builtins", "cupola", "__main__") else f"{package}.{cls.__name__}"
    shown = "None" if value is None else f"{name} {value}" if isinstance(value, numbers.Number) else name
    return Mismatch(TypeError, f"got {shown}" + (f"; {cure}" if cure else ""))


def unwrap(value: Any) -> Any:
    """The number in a ctypes scalar or a NumPy array of no dimensions."""
    if isinstance(value, ctypes.c_char):
        return value.value[0]
    if isinstance(value, ctypes._SimpleCData) and not isinstance(value, ctypes.c_char_p | ctypes.c_wchar_p):
        return value.value if value.value is not None else 0
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(value, numpy.ndarray) and value.ndim == 0:
        value = value[()]
    return bool(value) if numpy is not None and isinstance(value, numpy.bool_) else value


def as_integer(value: Any) -> int | None:
    """The value of an integer or a handle. An array has `__index__` too, but is no number."""
    if hasattr(value, "__len__") or hasattr(value, "__dlpack__"):
        return None
    if hasattr(value, "__index__") or (hasattr(value, "getPtr") and hasattr(value, "__int__")):
        return int(value) if hasattr(value, "__int__") else int(value.__index__())
    return None


def pack_integer(value: Any, size: int, signed: bool | None) -> bytes:
    """With `signed` None, the range is that of both readings."""
    number = as_integer(unwrap(value))
    if number is None:
        raise wrong_type(value, "convert it with int()" if isinstance(value, numbers.Real) else "")
    least = 0 if signed is False else -(1 << 8 * size - 1)
    most = (1 << 8 * size - (signed is True)) - 1
    if not least <= number <= most:
        raise Mismatch(OverflowError, f"{_short(number)} is outside its range, {least} to {most}")
    return number.to_bytes(size, "little", signed=number < 0)


def _short(number: int | float) -> str:
    return (
        f"a number of {number.bit_length()} bits"
        if isinstance(number, int) and abs(number) > 2**200
        else str(number)
    )


def pack_float(value: Any, element: str) -> bytes:
    number = unwrap(value)
    dtype = str(getattr(number, "dtype", ""))
    is_real = isinstance(number, numbers.Real) or ("float" in dtype and not hasattr(number, "__len__"))
    if not is_real:
        raise wrong_type(value)
    may_be_bits = dtype in ("uint16", "int16") or isinstance(value, ctypes.c_uint16 | ctypes.c_int16)
    if element_size(element) == 2 and may_be_bits:
        raise wrong_type(value, "pass a float for its value, or two bytes for its bits")
    try:
        if math.isinf(number) and number != float(number):  # wider than a double
            raise OverflowError
        return (
            _bfloat16(float(number))
            if element == "bfloat16"
            else struct.pack(_PACKING[element], float(number))
        )
    except OverflowError:
        raise Mismatch(OverflowError, f"{_short(number)} is too large for it") from None


def _bfloat16(number: float) -> bytes:
    """Rounds once, to 8 significant bits; going through float32 would round twice."""
    if math.isfinite(number) and number:
        step = 2.0 ** (max(math.frexp(number)[1], -125) - 8)
        number = math.copysign(round(number / step) * step, number)
    return struct.pack("<f", number)[2:]


def pack_number(value: Any, element: str) -> bytes:
    if isinstance(value, bytes) and len(value) == element_size(element):
        return value
    if "float" in element:
        return pack_float(value, element)
    if element != "bool":
        return pack_integer(value, element_size(element), not element.startswith("u"))
    number = as_integer(unwrap(value))
    if number is None:
        raise wrong_type(value)
    if number not in (0, 1):
        raise Mismatch(OverflowError, f"{_short(number)} is neither 0 nor 1; convert it with bool()")
    return bytes([number])


def pack_vector(value: Any, form: Form, size: int) -> bytes:
    """Numbers are converted one by one. Only a struct or `bytes` is taken as it is."""
    if getattr(getattr(value, "dtype", None), "kind", "V") in "biufc" and hasattr(
        value, "__array_interface__"
    ):
        value = value.ravel().tolist() if value.size != 1 else value.item()
    value = unwrap(value)
    if isinstance(value, complex) and form.width == 2:
        value = value.real, value.imag
    elif isinstance(value, numbers.Number):
        raise wrong_type(value, f"pass a tuple of {form.width}")
    elif not isinstance(value, tuple | list | ctypes.Array):
        return pack_struct(value, size)
    if len(value) != form.width:
        raise Mismatch(TypeError, f"got {len(value)} values, not {form.width}")
    return b"".join(pack_number(item, form.element) for item in value)


def pack_struct(value: Any, size: int) -> bytes:
    """Anything that has bytes of its own: a ctypes or NumPy struct, a binding's struct, `bytes`."""
    dtype = getattr(value, "dtype", None)
    if getattr(dtype, "hasobject", False):
        raise wrong_type(value, "it holds Python objects")
    if getattr(dtype, "names", None) and hasattr(value, "__array_interface__"):
        data = bytes(value.tobytes())
    else:
        try:
            data = bytes(memoryview(value))
        except (TypeError, ValueError, BufferError):
            raise wrong_type(value, f"pass a ctypes or NumPy value of {size} bytes") from None
    if len(data) != size:
        padding = "; a NumPy dtype needs align=True to match C" if getattr(dtype, "names", None) else ""
        raise Mismatch(
            TypeError, f"it takes {size} bytes, and the {type(value).__name__} has {len(data)}{padding}"
        )
    return data
