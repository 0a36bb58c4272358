"""Converts the arguments that are passed as an address."""

import ctypes
from typing import Any

from ... import _engine
from .._base.driver import current_context, primary_context
from .._base.ownership import using
from .._interop import arrays, dlpack
from .._memory.buffer import ANY_DEVICE, Buffer
from .._memory.location import address_here, locate
from .._streams.context import device_of
from .._streams.stream import Stream, order_after
from .forms import Form, accepted_elements
from .scalars import Mismatch, as_integer, pack_integer, unwrap, wrong_type

_TORCH_CASTS = {
    "float16": "half",
    "bfloat16": "bfloat16",
    "float32": "float",
    "float64": "double",
    "int32": "int",
    "uint32": "int",
    "int64": "long",
    "uint64": "long",
}


def is_memory(value: Any) -> bool:
    """Whether `value` can only be meant as a pointer."""
    if hasattr(value, "__array_interface__") and (not getattr(value, "ndim", 0) or value.dtype.names):
        return False  # a NumPy scalar or struct
    has_protocol = hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")
    return value is None or has_protocol or isinstance(value, ctypes.c_void_p | ctypes._Pointer)


def pack_pointer(value: Any, form: Form, stream: Stream) -> bytes:
    if isinstance(value, ctypes._Pointer):
        value = ctypes.cast(value, ctypes.c_void_p)
        if value and form.kind != "address":  # unlike a bare address, it usually comes from host memory
            with using(stream):
                value = _reach(value.value, "target")[0]
    if value is None or isinstance(value, ctypes.c_void_p):
        return pack_integer(unwrap(value) or 0, 8, signed=False)
    is_word = isinstance(value, ctypes.c_uint64 | ctypes.c_int64)  # Numba keeps addresses in these
    if is_word or (not isinstance(value, bool) and as_integer(value) is not None):
        return pack_integer(value, 8, signed=False)
    with using(stream):
        address = _buffer(value, form) if isinstance(value, Buffer) else _array(value, form, stream)
    if address % form.alignment:
        raise Mismatch(
            ValueError, f"the address {address:#x} is not a multiple of {form.alignment}; pass a copy"
        )
    return address.to_bytes(8, "little")


def _buffer(buffer: Buffer, form: Form) -> int:
    if buffer.is_closed:
        raise Mismatch(RuntimeError, "the Buffer has been closed")
    if form.kind == "address" or not buffer.size:
        return buffer.handle
    address, home = _reach(buffer.handle, "Buffer")
    if address == buffer.handle:
        buffer._device = home  # so that the engine can accept it by itself from now on
    return address


def _array(value: Any, form: Form, stream: Stream) -> int:
    is_torch = hasattr(value, "is_conj")
    noun = "tensor" if is_torch else "array"
    try:
        array = value._as_array() if isinstance(value, _engine.View) else arrays.read(value, stream._address)
    except (BufferError, RuntimeError, ValueError) as error:
        raise Mismatch(
            ValueError, f"the {noun} cannot be shared: {str(error).partition(chr(10))[0]}"
        ) from error
    if array is None:
        raise wrong_type(value, "pass a Buffer, a GPU array, an address or None")
    address, home = array.address, ANY_DEVICE
    if form.kind != "address":
        _check_contents(value, array, form, is_torch)
        # A view knows its device, even of a graph's memory, which the driver does not know until it has run.
        is_here = isinstance(value, _engine.View) and value.__dlpack_device__() == (dlpack.CUDA, device_of(0))
        if not array.is_empty and not is_here:
            address, home = _reach(array.address, noun)
    if array.stream is not None:
        is_elsewhere = home not in (ANY_DEVICE, device_of(0))
        order_after(stream, array.stream, primary_context(home) if is_elsewhere else current_context())
    return address


def _check_contents(value: Any, array: arrays.Array, form: Form, is_torch: bool) -> None:
    noun = "tensor" if is_torch else "array"
    if form.element and array.element and array.element not in accepted_elements(form):
        cure = f".astype('{form.element}')"
        if is_torch:
            cure = (
                f".{_TORCH_CASTS[form.element]}()"
                if form.element in _TORCH_CASTS
                else f".to(torch.{form.element})"
            )
        raise Mismatch(TypeError, f"the {noun} is {array.element}; convert it with {cure}")
    if not array.is_contiguous:
        cure = ".contiguous()" if is_torch else "ascontiguousarray()"
        raise Mismatch(
            ValueError, f"the {noun} is not contiguous; use {cure}, or pass a StridedMemoryView of it"
        )
    if is_torch and (value.is_conj() or value.is_neg()):
        raise Mismatch(ValueError, "the tensor's memory is not its value; call .resolve_conj().resolve_neg()")


def _reach(address: int, noun: str) -> tuple[int, int]:
    """The address that a kernel in the current context must use, and the device that holds the memory."""
    location = locate(address)
    if not location.is_device_accessible:
        raise Mismatch(ValueError, f"the {noun} is in pageable host memory; copy it to the device, or pin it")
    here = device_of(0)
    if location.is_managed or location.device_id == here:
        return address, ANY_DEVICE if location.is_managed else here
    found = address_here(address)
    if not found:
        place = "host memory" if location.device_id < 0 else f"device {location.device_id}"
        raise Mismatch(ValueError, f"the {noun} is on {place}, which a kernel on device {here} cannot reach")
    return found, location.device_id
