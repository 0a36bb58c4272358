"""Reads any array that speaks DLPack, the CUDA Array Interface or NumPy's array interface."""

import sys
from typing import Any, NamedTuple

from ... import _engine
from . import dlpack

_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}


class Array(NamedTuple):
    """What a launch must know of an array."""

    address: int
    element: str
    is_contiguous: bool
    is_empty: bool
    stream: int | None = None  # one that may still be writing the array
    keeper: object = None  # holds the description's memory


def read(value: Any, stream: int) -> Array | None:
    """Describes `value` for use on `stream`, or returns None if it is not an array."""
    if (found := _engine.describe_array(value)) is not None:
        return _from_dlpack(found, None)
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(value, numpy.ndarray):
        return _from_interface(value.__array_interface__, value)
    # DLPack comes first, because only there must the producer order its own work before ours.
    if hasattr(value, "__dlpack__") and not is_cupy(type(value)):
        return _from_capsule(value, stream)
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _from_interface(interface, value)
    return None


def is_cupy(cls: type) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and issubclass(cls, cupy.ndarray)


def _from_capsule(value: Any, stream: int) -> Array:
    on_gpu = value.__dlpack_device__()[0] in (dlpack.CUDA, dlpack.CUDA_MANAGED)
    order = (stream or 1) if on_gpu else None  # DLPack spells the legacy default stream as 1
    try:
        capsule = value.__dlpack__(stream=order, max_version=(1, 0), copy=False)
    except TypeError:  # from before version 1
        capsule = value.__dlpack__(stream=order)
    found = _engine.describe_array(capsule)
    if found is None:
        raise TypeError(f"{type(value).__name__}.__dlpack__() did not return a DLPack capsule")
    return _from_dlpack(found, capsule)


def _from_dlpack(found: tuple[Any, ...], keeper: object) -> Array:
    address, _, dtype, is_contiguous, is_empty, stream = found
    return Array(address, dlpack.element_name(*dtype), is_contiguous, is_empty, stream, keeper)


def _from_interface(interface: dict[str, Any], value: Any) -> Array:
    if interface.get("mask") is not None:
        raise ValueError("masked arrays cannot be kernel arguments")
    order, kind, digits = interface["typestr"][0], interface["typestr"][1], interface["typestr"][2:]
    size = int(digits.partition("[")[0] or 8)
    if kind in _KINDS or kind == "b":
        element = "bool" if kind == "b" else f"{_KINDS[kind]}{8 * size}"
    else:  # bfloat16 and structs have no code of their own
        element = getattr(getattr(value, "dtype", None), "name", interface["typestr"])
    if order == ">" and size > 1:
        element = f"big-endian {element}"
    shape, strides = interface["shape"], interface.get("strides")
    is_contiguous, expected = True, size
    for length, stride in zip(reversed(shape), reversed(strides or ()), strict=False):
        is_contiguous &= length == 1 or stride == expected
        expected *= length
    is_empty = 0 in shape
    return Array(
        interface["data"][0] or 0, element, is_contiguous or is_empty, is_empty, interface.get("stream")
    )
