"""Asks whether there is a GPU, without committing the bindings to its driver."""

from . import _dlopen
from ._errors import DynamicLibNotFoundError
from ._libraries import load_nvidia_dynamic_lib


def why_no_gpu() -> str | None:
    """None if the NVIDIA driver starts, which it does only with a GPU."""
    try:
        handle = load_nvidia_dynamic_lib("cuda")._handle_uint
    except DynamicLibNotFoundError:
        return "no NVIDIA driver was found"
    status = _dlopen.call(handle, "cuInit", 0)
    return None if status == 0 else f"the NVIDIA driver found no usable GPU (status {status})"
