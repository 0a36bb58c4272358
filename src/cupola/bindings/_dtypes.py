"""NumPy's side of the snake-case libraries' structs."""

import ctypes
from typing import Any

import numpy as np

from ._types import Types


def dtype_of(description: Any, size: int | None, types: Types) -> Any:
    """The dtype of a struct's fields, given its size; or of one table entry's kind."""
    if size is not None:
        names, offsets, specs = zip(*description, strict=True)
        formats = [dtype_of(spec, None, types) for spec in specs]
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
    match description:
        case ("int", width, signed):
            return np.dtype(f"{'i' if signed else 'u'}{width}")
        case ("float" | "bool" as kind, width):
            return np.dtype(f"{'f' if kind == 'float' else 'u'}{width}")
        case ("chars" | "bytes", length):
            return np.dtype((np.int8, (length,)))
        case ("array", element, length):
            return np.dtype((dtype_of(element, None, types), (length,)))
        case ("counted", array, *_):
            return dtype_of(array, None, types)
        case ("named", name):
            return types.named(name).cls._dtype()
    return np.dtype(np.intp)


def array_at(owner: Any, dtype: Any, count: int, address: int | None) -> Any:
    """All of `owner`'s memory as records, or `count` values at `address`, which `owner` keeps alive."""
    if address is None:
        return np.frombuffer(owner, dtype).view(np.recarray)
    if not count:
        return np.empty(0, dtype)
    memory: Any = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    memory.owner = owner
    array = np.frombuffer(memory, dtype)
    array.flags.writeable = not memoryview(owner).readonly
    return array


def check_array(data: Any, dtype: Any) -> Any:
    """The bytes of `data`, in place."""
    if not isinstance(data, np.ndarray):
        raise TypeError(f"expected a NumPy array, got {type(data).__name__}")
    if data.dtype != dtype or data.ndim != 1 or not data.flags.c_contiguous:
        raise ValueError(f"expected a contiguous array of one dimension and the dtype {dtype}")
    return np.asarray(data).view(np.uint8)


def fitting(values: Any, dtype: Any) -> Any:
    """`values` as `dtype`. NumPy alone would cut a float short, or wrap a number that is too large."""
    if values.dtype == dtype:
        return values
    if dtype.names or not np.can_cast(
        values.dtype, np.float64 if dtype.kind == "f" else np.int64, "same_kind"
    ):
        raise TypeError(f"expected values of {dtype}, got {values.dtype}")
    converted = values.astype(dtype)
    if dtype.kind != "f" and (converted != values).any():
        raise OverflowError(f"a value is out of range for {dtype}")
    return converted
