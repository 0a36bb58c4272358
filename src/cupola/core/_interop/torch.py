"""Finds PyTorch's stable C functions for the engine. native/torch.h has the layout."""

import ctypes
import os
import struct
import sys
from typing import Any

from ...pathfinder import _dlopen
from .dlpack import element_bit

_READERS = (
    "get_device_type",
    "get_device_index",
    "get_dtype",
    "is_contiguous",
    "get_data_ptr",
    "get_current_cuda_stream",
    "get_dim",
    "get_sizes",
    "get_strides",
)
# Not the complex types: the slow path must check those for a pending conjugation.
_DTYPES = (
    "bool",
    "bfloat16",
    "float16",
    "float32",
    "float64",
    *(f"{s}int{n}" for s in ("", "u") for n in (8, 16, 32, 64)),
)
_DTYPE_SLOTS = 64


def table(cls: type) -> bytes | None:
    """None unless `cls` is a plain tensor class of a PyTorch that is laid out as the engine expects."""
    torch = sys.modules.get("torch")
    if torch is None or cls not in (torch.Tensor, torch.nn.Parameter) or not _starts_with_its_tensor(torch):
        return None
    library = _dlopen.already_loaded(os.path.join(torch.__path__[0], "lib", "libtorch_cuda.so"))
    if library is None:
        return None
    readers = [_dlopen.symbol(library, f"aoti_torch_{name}") for name in _READERS]
    cuda = _dlopen.call(library, "aoti_torch_device_type_cuda")
    bits = {_dlopen.call(library, f"aoti_torch_dtype_{name}"): element_bit(name) for name in _DTYPES}
    if None in readers or cuda is None:
        return None
    words = [*readers, cuda, *(bits.get(code, 0) for code in range(_DTYPE_SLOTS))]
    return struct.pack(f"{len(words)}Q", *words)


def _starts_with_its_tensor(torch: Any) -> bool:
    """Whether the C++ tensor comes right after the object's header. That is not promised, so it is tested."""
    sample = torch.empty(0, device="cpu")
    return bool(ctypes.c_size_t.from_address(id(sample) + object.__basicsize__).value == sample._cdata)
