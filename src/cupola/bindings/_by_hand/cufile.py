"""cuFile's companion."""

import ctypes
import os
from collections.abc import Callable
from typing import Any

from ... import _engine
from .._errors import CUDAError, failed
from .._library import library
from .._loader import SharedObject
from .._types import ADDRESS

_cufile = library("cufile")

pyCUresult: Any = library("driver").types.named("CUresult").cls


class cuFileError(CUDAError):
    """A cuFile call failed. `cuda_error` is the driver's status, where that was the cause."""

    cuda_error: int | None = None


def open_library() -> SharedObject:
    return SharedObject("cufile")


def failure(function: str, number: int, first_argument: object) -> CUDAError:
    status = _cufile.types.named("CUfileOpError").cls(number & 0xFFFFFFFF)
    cause = pyCUresult(number >> 32) if status.name == "CUDA_DRIVER_ERROR" else None
    error = cuFileError(f"{function} failed with {status.name}" + (f": {cause.name}" if cause else ""))
    error.cuda_error = cause
    return failed(error, function, status)


def op_status_error(status: int) -> str:
    """The name of a status, in words."""
    return str(_cufile.types.named("CUfileOpError").cls(status).name.lower().replace("_", " "))


def _transfer(function: str, *arguments: Any) -> int:
    """-1 means that errno has the cause; any other negative count is a status."""
    raw = _cufile.raw(function, checked=True)
    count: int = raw(*arguments)
    if count == -1:
        number = _engine.last_errno()
        cause = OSError(number, os.strerror(number))
        raise failed(cuFileError(f"{raw.__name__} failed: {cause}"), raw.__name__, number) from cause
    if count < 0:
        raise failure(raw.__name__, -count, None)
    return count


def read(fh: int, buf_ptr_base: Any, size: int, file_offset: int, buf_ptr_offset: int) -> int:
    """Read from a registered file into device or host memory. Returns the number of bytes read."""
    _check_offset(buf_ptr_base, size, buf_ptr_offset)
    return _transfer("cuFileRead", fh, buf_ptr_base, size, file_offset, buf_ptr_offset)


def write(fh: int, buf_ptr_base: Any, size: int, file_offset: int, buf_ptr_offset: int) -> int:
    """Write device or host memory to a registered file. Returns the number of bytes written."""
    _check_offset(buf_ptr_base, size, buf_ptr_offset)
    return _transfer("cuFileWrite", fh, buf_ptr_base, size, file_offset, buf_ptr_offset)


def readv(fh: int, iov: Any, file_offset: int, flags: int = 0) -> int:
    """Read into each range of an IOVec in turn. Returns the number of bytes read."""
    return _transfer("cuFileReadv", fh, iov, len(iov), file_offset, flags)


def writev(fh: int, iov: Any, file_offset: int, flags: int = 0) -> int:
    """Write each range of an IOVec in turn. Returns the number of bytes written."""
    return _transfer("cuFileWritev", fh, iov, len(iov), file_offset, flags)


def _check_offset(buffer: Any, size: int, offset: int) -> None:
    if hasattr(buffer, "__len__") and not 0 <= offset <= memoryview(buffer).nbytes - size:
        raise ValueError(
            f"{size} bytes at offset {offset} do not fit in a buffer of {memoryview(buffer).nbytes}"
        )


def batch_io_get_status(batch_idp: int, min_nr: int, nr: Any, iocbp: Any, timeout: Any) -> None:
    """Fill `iocbp` with finished operations. `nr` points to how many fit, and then to how many there are."""
    cell = ctypes.c_uint64()
    _, length = ADDRESS.write(ctypes.addressof(cell), nr)
    if 0 <= length < 4 or not cell.value:
        raise ValueError("batch_io_get_status() argument 'nr' must point to an unsigned int")
    if hasattr(iocbp, "__len__") and len(iocbp) < (room := ctypes.c_uint.from_address(cell.value).value):
        raise ValueError(f"batch_io_get_status(): iocbp has {len(iocbp)} items, but nr asks for {room}")
    _cufile.raw("cuFileBatchIOGetStatus", checked=True)(batch_idp, min_nr, nr, iocbp, timeout)


def _slab_function(function: str) -> Callable[[Any, Any, int], None]:
    def call(size_values: Any, count_values: Any, len: int) -> None:
        """Each array is `len` size_t values, as a buffer or an address."""
        cell = ctypes.c_uint64()
        for array in size_values, count_values:
            if 0 <= (length := ADDRESS.write(ctypes.addressof(cell), array)[1]) < 8 * len:
                raise ValueError(f"an array has {length} bytes, but len asks for {8 * len}")
        _cufile.raw(function, checked=True)(size_values, count_values, len)

    return call


get_parameter_gpu_bounce_buffer_slab_array = _slab_function("cuFileGetParameterGpuBounceBufferSlabArray")
get_parameter_posix_pool_slab_array = _slab_function("cuFileGetParameterPosixPoolSlabArray")
set_parameter_gpu_bounce_buffer_slab_array = _slab_function("cuFileSetParameterGpuBounceBufferSlabArray")
set_parameter_posix_pool_slab_array = _slab_function("cuFileSetParameterPosixPoolSlabArray")
