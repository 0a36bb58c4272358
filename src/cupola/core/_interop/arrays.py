"""Reads any array that speaks DLPack, the CUDA Array Interface or NumPy's array interface."""

import ctypes
import sys
from typing import Any, NamedTuple

from ... import _engine
from ...bindings._types import ADDRESS
from . import dlpack

_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}


class Array(NamedTuple):
    """What its protocol says of an array."""

    address: int
    element: str
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in bytes
    readonly: bool
    stream: int | None  # one that may still be writing the array
    device: tuple[int, int] | None = None  # only DLPack says
    keeper: object = None  # owns the memory

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    @property
    def is_contiguous(self) -> bool:
        expected = self.itemsize
        for length, stride in zip(reversed(self.shape), reversed(self.strides or ()), strict=False):
            if length != 1 and stride != expected:
                return self.is_empty
            expected *= length
        return True


def read(value: Any, stream: int) -> Array | None:
    """Describes `value` for a launch on `stream`, or returns None if it is not an array."""
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(value, numpy.ndarray):
        return from_interface(value.__array_interface__, value)
    # DLPack comes first, because only there must the producer order its own work before ours.
    if has_dlpack(value) and not is_cupy(type(value)):
        return from_dlpack(value, stream)
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return from_interface(interface, value)
    return None


def address_of(view: memoryview) -> int:
    slot = ctypes.c_uint64()
    ADDRESS.write(ctypes.addressof(slot), view)
    return slot.value


def is_cupy(cls: type) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and issubclass(cls, cupy.ndarray)


def has_dlpack(value: Any) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(type(value), "__dlpack_c_exchange_api__")


def from_dlpack(value: Any, stream: int) -> Array:
    """Unless `stream` is -1, a producer that has no exchange table orders it after its own work."""
    capsule, found = None, _engine.describe_array(value)
    if found is None:
        on_gpu = value.__dlpack_device__()[0] in (dlpack.CUDA, dlpack.CUDA_MANAGED)
        capsule = export(value, (stream or 1) if on_gpu else None)  # 1 is DLPack's legacy default stream
        found = _engine.describe_array(capsule)
    if found is None:
        raise TypeError(f"{type(value).__name__}.__dlpack__() did not return a DLPack capsule")
    address, device, element, shape, strides, readonly, producer = found
    size = max(element[1] * element[2] // 8, 1)
    strides = strides and tuple(size * stride for stride in strides)
    name = dlpack.element_name(*element)
    return Array(address, name, size, shape, strides, readonly, producer, device, capsule)


def export(value: Any, stream: int | None) -> object:
    try:
        return value.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # from before version 1
        return value.__dlpack__(stream=stream)


def from_interface(interface: dict[str, Any], value: Any) -> Array:
    if interface.get("mask") is not None:
        raise BufferError("a masked array's memory is not its value")
    order, kind, digits = interface["typestr"][0], interface["typestr"][1], interface["typestr"][2:]
    size = int(digits.partition("[")[0] or 8) * (4 if kind == "U" else 1)
    if (kind in _KINDS and (kind, size) != ("f", 1)) or kind == "b":
        element = "bool" if kind == "b" else f"{_KINDS[kind]}{8 * size}"
    else:  # small floats and structs have no code of their own
        element = getattr(getattr(value, "dtype", None), "name", interface["typestr"])
    if order == ">" and size > 1:
        element = f"big-endian {element}"
    (address, readonly), strides = interface["data"], interface.get("strides")
    shape, strides = tuple(interface["shape"]), None if strides is None else tuple(strides)
    return Array(address or 0, element, size, shape, strides, bool(readonly), interface.get("stream"))
