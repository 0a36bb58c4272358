"""The driver's companion."""

from __future__ import annotations

import ctypes
import importlib
import operator
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._callbacks import for_one_call
from .._errors import AFTER_A_FAULT, FAULTS, CUDAError, CUDAOutOfMemoryError, failed
from .._library import library
from .._loader import Provider, SharedObject, forked_after_init, is_shared_object
from .._options import Options, value_type
from . import Result, shows_raw_signature
from . import sizeof as sizeof
from .driver_coredump import cuCoredumpGetAttribute as cuCoredumpGetAttribute
from .driver_coredump import cuCoredumpGetAttributeGlobal as cuCoredumpGetAttributeGlobal
from .driver_coredump import cuCoredumpSetAttribute as cuCoredumpSetAttribute
from .driver_coredump import cuCoredumpSetAttributeGlobal as cuCoredumpSetAttributeGlobal
from .driver_link import cuLinkAddData as cuLinkAddData
from .driver_link import cuLinkAddFile as cuLinkAddFile
from .driver_link import cuLinkComplete as cuLinkComplete
from .driver_link import cuLinkCreate as cuLinkCreate
from .driver_link import cuLinkDestroy as cuLinkDestroy
from .twins import Names, Twins

if TYPE_CHECKING:
    from ..driver import (
        CU_DEV_SM_RESOURCE_GROUP_PARAMS,
        CUdevResource,
        CUfunction,
        CUgraphicsResource,
        CUhostFn,
        CUkernel,
        CUlibrary,
        CUlogIterator,
        CUmemLocation,
        CUmodule,
        CUoccupancyB2DSize,
        CUresult,
        CUstream,
        CUstreamCallback,
        CUuserObject,
    )

# The values of CUPOLA_DRIVER that name a module with an `open_driver()`.
_OTHER_DRIVERS = {"cpu": "cupola.cpu._driver"}

_driver = library("driver")
_twins = Twins(
    _driver,
    Names(
        is_capturing="cuStreamIsCapturing",
        host_function="CUhostFn",
        stream_callback="CUstreamCallback",
        graph_node="CUgraphNode",
        graphics_resource="CUgraphicsResource",
        edge_data="CUgraphEdgeData",
        jit_option="CUjit_option",
        library_option="CUlibraryOption",
        log_iterator="CUlogIterator",
        location="CUmemLocation",
        range_attribute="CUmem_range_attribute",
        group_parameters="CU_DEV_SM_RESOURCE_GROUP_PARAMS",
    ),
)


def open_library() -> Provider:
    wanted = os.environ.get("CUPOLA_DRIVER", "").strip().lower() or "gpu"
    if wanted == "gpu":
        return SharedObject("cuda", "cuDriverGetVersion", parts=1)
    if wanted not in _OTHER_DRIVERS:
        raise ValueError(
            f"CUPOLA_DRIVER is {wanted!r}; set it to gpu or {', '.join(_OTHER_DRIVERS)}, or unset it"
        )
    provider: Provider = importlib.import_module(_OTHER_DRIVERS[wanted]).open_driver()
    return provider


def failure(function: str, number: int, first_argument: object) -> CUDAError:
    status = _driver.status().cls(number)
    message = f"{function} failed with {status.name}"
    if text := _driver.raw("cuGetErrorString")(status)[1]:
        message += f": {text.decode(errors='replace')}"
    if status.name == "CUDA_ERROR_NOT_INITIALIZED" and forked_after_init():
        message += "; CUDA does not survive a fork, so start child processes with 'spawn'"
    if status in FAULTS and is_shared_object(_driver):  # the CPU device names the line, and loses nothing
        message += AFTER_A_FAULT
    kind = CUDAOutOfMemoryError if status.name == "CUDA_ERROR_OUT_OF_MEMORY" else CUDAError
    return failed(kind(message), function, status)


@shows_raw_signature
def cuCtxCreate(*args: Any, **keywords: Any) -> Result:
    """CUDA 13 put `ctxCreateParams` before `flags` and `dev`. Both forms work on both lines."""
    raw = _driver.raw("cuCtxCreate")
    has_params = len(args) + len(keywords) > 2 or "ctxCreateParams" in keywords
    if has_params != (len(raw.__signature__.parameters) == 3):
        raw, args = (_driver.raw("cuCtxCreate_v4"), args) if has_params else (raw, (None, *args))
    result: Result = raw(*args, **keywords)
    return result


def cuPointerGetAttributes(
    numAttributes: int, attributes: Sequence[int], ptr: Any
) -> tuple[CUresult, list[Any]]:
    """Returns the value of each attribute of the memory at `ptr`."""
    wanted = list(attributes)[: operator.index(numAttributes)]
    types = [value_type(_driver, "CUpointer_attribute", attribute) for attribute in wanted]
    cells = [(ctypes.c_uint64 * (ctype.size // 8 + 1))() for ctype in types]
    addresses = [ctypes.addressof(cell) for cell in cells]
    (status,) = _driver.raw("cuPointerGetAttributes")(numAttributes, wanted, addresses, ptr)
    values: Any = None if status else [ctype.read(at) for ctype, at in zip(types, addresses, strict=True)]
    return status, values


def cuModuleLoadDataEx(
    image: Any, numOptions: int, options: Sequence[int] | None, optionValues: Sequence[Any] | None
) -> tuple[CUresult, CUmodule]:
    """Loads a module. Options that are outputs are written back into a list of values."""
    with Options(_driver, "CUjit_option", numOptions, options, optionValues) as values:
        result: Result = _driver.raw("cuModuleLoadDataEx")(image, numOptions, options, values)
    return result


def cuOccupancyMaxPotentialBlockSize(
    func: CUfunction | CUkernel | int,
    blockSizeToDynamicSMemSize: CUoccupancyB2DSize | Callable[[int], int] | int | None,
    dynamicSMemSize: int,
    blockSizeLimit: int,
) -> tuple[CUresult, int, int]:
    """Returns the smallest grid that fills the device, and the size of block that goes with it."""
    sizer = for_one_call(_driver, "CUoccupancyB2DSize", blockSizeToDynamicSMemSize)
    return _twins.raw("cuOccupancyMaxPotentialBlockSize")(func, sizer, dynamicSMemSize, blockSizeLimit)


def cuOccupancyMaxPotentialBlockSizeWithFlags(
    func: CUfunction | CUkernel | int,
    blockSizeToDynamicSMemSize: CUoccupancyB2DSize | Callable[[int], int] | int | None,
    dynamicSMemSize: int,
    blockSizeLimit: int,
    flags: int,
) -> tuple[CUresult, int, int]:
    """Returns the smallest grid that fills the device, and the size of block that goes with it."""
    sizer = for_one_call(_driver, "CUoccupancyB2DSize", blockSizeToDynamicSMemSize)
    return _twins.raw("cuOccupancyMaxPotentialBlockSizeWithFlags")(
        func, sizer, dynamicSMemSize, blockSizeLimit, flags
    )


# ---- what the runtime has too ----


def cuLaunchHostFunc(
    hStream: CUstream | int | None, fn: CUhostFn | Callable[..., object] | int, userData: Any
) -> tuple[CUresult]:
    """Runs `fn(userData)` in stream order. `fn` may be a Python callable; it must not call CUDA."""
    return _twins.launch_host_function("cuLaunchHostFunc", hStream, fn, userData)


def cuLaunchHostFunc_v2(
    hStream: CUstream | int | None, fn: CUhostFn | Callable[..., object] | int, userData: Any, syncMode: int
) -> tuple[CUresult]:
    """cuLaunchHostFunc, with a choice of how its thread waits."""
    return _twins.launch_host_function("cuLaunchHostFunc_v2", hStream, fn, userData, syncMode)


def cuStreamAddCallback(
    hStream: CUstream | int | None,
    callback: CUstreamCallback | Callable[..., object] | int,
    userData: Any,
    flags: int,
) -> tuple[CUresult]:
    """Runs `callback(stream, status, userData)` in stream order. It must not call CUDA."""
    return _twins.add_stream_callback("cuStreamAddCallback", hStream, callback, userData, flags)


def cuUserObjectCreate(
    ptr: Any, destroy: CUhostFn | Callable[..., object] | int, initialRefcount: int, flags: int
) -> tuple[CUresult, CUuserObject]:
    """Makes an object that runs `destroy(ptr)` when its last reference goes."""
    return _twins.create_user_object("cuUserObjectCreate", ptr, destroy, initialRefcount, flags)


def cuLibraryLoadData(
    code: Any,
    jitOptions: Sequence[int] | None,
    jitOptionsValues: Sequence[Any] | None,
    numJitOptions: int,
    libraryOptions: Sequence[int] | None,
    libraryOptionValues: Sequence[Any] | None,
    numLibraryOptions: int,
) -> tuple[CUresult, CUlibrary]:
    """Loads a library from memory. Options that are outputs are written back into a list of values."""
    jit = numJitOptions, jitOptions, jitOptionsValues
    own = numLibraryOptions, libraryOptions, libraryOptionValues
    return _twins.load_library("cuLibraryLoadData", code, jit, own)


def cuLibraryLoadFromFile(
    fileName: str | bytes | os.PathLike[str],
    jitOptions: Sequence[int] | None,
    jitOptionsValues: Sequence[Any] | None,
    numJitOptions: int,
    libraryOptions: Sequence[int] | None,
    libraryOptionValues: Sequence[Any] | None,
    numLibraryOptions: int,
) -> tuple[CUresult, CUlibrary]:
    """Loads a library from a file. Options that are outputs are written back into a list of values."""
    jit = numJitOptions, jitOptions, jitOptionsValues
    own = numLibraryOptions, libraryOptions, libraryOptionValues
    return _twins.load_library("cuLibraryLoadFromFile", fileName, jit, own)


def cuStreamGetCaptureInfo(hStream: CUstream | int | None) -> Result:
    """Returns the status, the capture's status, id, graph and dependencies, and their count.

    On CUDA 13 the dependencies' edge data comes before the count.
    """
    return _twins.capture_info("cuStreamGetCaptureInfo", hStream)


def cuStreamGetCaptureInfo_v3(hStream: CUstream | int | None) -> Result:
    """CUDA 12's form of the same, with the edge data."""
    return _twins.capture_info("cuStreamGetCaptureInfo_v3", hStream)


def cuLogsDumpToFile(
    iterator: CUlogIterator | int | None, pathToFile: str | bytes | os.PathLike[str], flags: int
) -> tuple[CUresult, CUlogIterator]:
    """Writes the log from `iterator` on, or all of it for None, and returns the advanced iterator."""
    return _twins.dump_logs("cuLogsDumpToFile", iterator, pathToFile, flags)


def cuLogsDumpToMemory(
    iterator: CUlogIterator | int | None, buffer: Any, size: int, flags: int
) -> tuple[CUresult, CUlogIterator, int]:
    """Fills `buffer` with the log, and returns the advanced iterator and the number of bytes."""
    return _twins.dump_logs("cuLogsDumpToMemory", iterator, buffer, size, flags)


def cuMemRangeGetAttribute(dataSize: int, attribute: int, devPtr: Any, count: int) -> tuple[CUresult, Any]:
    """Returns one attribute of a range of managed memory; for who accesses it, a list of dataSize / 4."""
    return _twins.range_attribute("cuMemRangeGetAttribute", dataSize, attribute, devPtr, count)


def cuMemRangeGetAttributes(
    dataSizes: Sequence[int], attributes: Sequence[int], numAttributes: int, devPtr: Any, count: int
) -> tuple[CUresult, list[Any]]:
    """Returns several attributes of a range of managed memory."""
    return _twins.range_attributes(
        "cuMemRangeGetAttributes", dataSizes, attributes, numAttributes, devPtr, count
    )


def cuMemGetLocationInfo(
    ptr: Any,
    size: int,
    summaryGranularity: int,
    samplingGranularity: int,
    location_out: CUmemLocation | Sequence[CUmemLocation] | int,
) -> tuple[CUresult]:
    """Fills the structs of `location_out`, one for each `summaryGranularity` bytes."""
    return _twins.location_info(
        "cuMemGetLocationInfo", ptr, size, summaryGranularity, samplingGranularity, location_out
    )


def cuDevSmResourceSplit(
    nbGroups: int,
    input_: CUdevResource,
    flags: int,
    groupParams: CU_DEV_SM_RESOURCE_GROUP_PARAMS | Sequence[CU_DEV_SM_RESOURCE_GROUP_PARAMS] | None,
) -> tuple[CUresult, list[CUdevResource], CUdevResource]:
    """Returns the groups and the remainder. What the split chose is written back into `groupParams`."""
    return _twins.split_resource("cuDevSmResourceSplit", nbGroups, input_, flags, groupParams)


def cuGraphicsMapResources(
    count: int,
    resources: CUgraphicsResource | Sequence[CUgraphicsResource | int] | int,
    hStream: CUstream | int | None,
) -> tuple[CUresult]:
    """Maps one resource, a list of them, or the array at an address."""
    return _twins.map_resources("cuGraphicsMapResources", count, resources, hStream)


def cuGraphicsUnmapResources(
    count: int,
    resources: CUgraphicsResource | Sequence[CUgraphicsResource | int] | int,
    hStream: CUstream | int | None,
) -> tuple[CUresult]:
    """Unmaps one resource, a list of them, or the array at an address."""
    return _twins.map_resources("cuGraphicsUnmapResources", count, resources, hStream)
