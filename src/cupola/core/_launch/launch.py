"""The slow half of `launch`: every rule and every error. native/launch.c is the fast half."""

import math
import sys
from typing import Any

from ... import _engine
from ...bindings.checked import CUDAError
from .._base import backrefs
from .._base.driver import driver
from .._interop import arrays, dlpack, torch
from .._streams.stream import Stream
from . import scalars
from .config import LaunchConfig
from .kernel import Kernel
from .pointers import is_memory, pack_pointer
from .signature import Parameter

launch = _engine.launch

_OTHER, _INTEGER, _FLOAT, _CUPY, _VIEW = range(5)  # Category in native/core.h


def _convert_argument(kernel: Kernel, index: int, value: Any, stream: Stream) -> bytes:
    parameter = kernel.signature.parameters[index]
    try:
        return _convert(parameter, value, stream)
    except scalars.Mismatch as problem:
        message = f"{kernel.signature.name}() argument {index + 1} is '{parameter.type}', but {problem}"
        raise problem.kind(message) from problem.__cause__


def _convert(parameter: Parameter, value: Any, stream: Stream) -> bytes:
    form, size = parameter._form, parameter.size
    if hasattr(type(value), "_as_argument"):  # a texture, a tensor map, a graph's condition
        value = value._as_argument(parameter, stream)
    may_point = form.kind in ("word", "sized") and size == 8
    if form.kind in ("pointer", "address") or (may_point and is_memory(value)):
        return pack_pointer(value, form, stream)
    if form.kind == "number":
        return scalars.pack_number(value, form.element)
    if form.kind == "vector":
        return scalars.pack_vector(value, form, size)
    if form.kind in ("integer", "word"):
        return scalars.pack_integer(value, size, signed=None)
    if form.kind == "sized" and not _has_bytes(value):
        if isinstance(value, float) and size in (2, 4, 8):
            return scalars.pack_float(value, f"float{8 * size}")
        if isinstance(value, complex) and size in (8, 16):
            return b"".join(scalars.pack_float(part, f"float{4 * size}") for part in (value.real, value.imag))
        return scalars.pack_integer(value, size, signed=None)
    return scalars.pack_struct(value, size)


def _has_bytes(value: Any) -> bool:
    try:
        memoryview(value)
    except TypeError:
        return False
    return True


def _count_error(kernel: Kernel, given: int) -> TypeError:
    count = kernel.num_arguments
    return TypeError(f"{kernel.signature} takes {count} argument{'' if count == 1 else 's'}, but got {given}")


def explain(error: BaseException, stream: Stream, config: LaunchConfig, kernel: Kernel) -> None:
    """The driver says only "invalid argument" of a launch that is too large."""
    too_large = (driver.CUresult.CUDA_ERROR_INVALID_VALUE, driver.CUresult.CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
    if not isinstance(error, CUDAError) or error.status not in too_large or config.grid is None:
        return
    device = stream.device
    attributes, properties = kernel.attributes[device], device.properties
    limits = [
        ("threads in a block", math.prod(config.block), attributes.max_threads_per_block),
        ("bytes of dynamic shared memory", config.shmem_size, attributes.max_dynamic_shared_size_bytes),
    ]
    for index, axis in enumerate("xyz"):
        limits.append(
            (f"threads along {axis}", config.block[index], getattr(properties, f"max_block_dim_{axis}"))
        )
        limits.append(
            (f"blocks along {axis}", config.grid[index], getattr(properties, f"max_grid_dim_{axis}"))
        )
    for what, asked, most in limits:
        if asked > most:
            error.args = (f"{error}; {kernel.signature.name}() can have at most {most} {what}, not {asked}",)
            return


def allow_shared(kernel: Kernel, size: int, device: int) -> int:
    """Lifts the kernel's limit on dynamic shared memory if `size` needs that, and returns the limit."""
    attributes = kernel.attributes[device]
    limit = int(attributes.max_dynamic_shared_size_bytes)
    if size > limit:
        # Always to the most, so that no thread can lower what another has asked for.
        most = backrefs.device(device).properties.max_shared_memory_per_block_optin
        limit = max(limit, most - attributes.shared_size_bytes)
        key = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        driver.cuKernelSetAttribute(key, limit, kernel._address, device)
    return limit


def _classify(cls: type) -> object:
    """How the engine reads values of a type."""
    numpy = sys.modules.get("numpy")
    if numpy is not None and issubclass(cls, numpy.generic):
        if issubclass(cls, numpy.integer) and not issubclass(cls, numpy.timedelta64):
            return _INTEGER
        return _FLOAT if cls in (numpy.float16, numpy.float32, numpy.float64) else _OTHER
    if issubclass(cls, _engine.View):
        return _VIEW
    table = torch.table(cls) or getattr(cls, "__dlpack_c_exchange_api__", None)
    if type(table).__name__ in ("bytes", "PyCapsule"):
        return table
    return _CUPY if arrays.is_cupy(cls) else _OTHER


def _dtype_bit(dtype: Any) -> int:
    return dlpack.element_bit(dtype.name) if dtype.isnative else 0


def _cupy_stream(device: int) -> Any:
    """Runs once: it hands the job to CuPy's own function, which spares later launches a Python frame."""
    current = sys.modules["cupy"].cuda.get_current_stream
    _engine.set_hooks(cupy_stream=current)
    return current(device)


_engine.set_hooks(
    convert_argument=_convert_argument,
    allow_shared=allow_shared,
    count_error=_count_error,
    launch_error=explain,
    classify_type=_classify,
    dtype_bit=_dtype_bit,
    cupy_stream=_cupy_stream,
)
