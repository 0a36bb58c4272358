"""The runtime's companion."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._library import library
from . import Result, has_no_status
from . import sizeof as sizeof
from .runtime_library import failure as failure
from .runtime_library import open_library as open_library
from .runtime_pitched import checking_rows
from .twins import Names, Twins

if TYPE_CHECKING:
    from ..runtime import (
        cudaChannelFormatDesc,
        cudaDeviceProp,
        cudaDevResource,
        cudaDevSmResourceGroupParams,
        cudaError_t,
        cudaExtent,
        cudaFuncAttributes,
        cudaGraphicsResource_t,
        cudaHostFn_t,
        cudaLibrary_t,
        cudaLogIterator,
        cudaMemLocation,
        cudaPitchedPtr,
        cudaPointerAttributes,
        cudaPos,
        cudaStream_t,
        cudaStreamCallback_t,
        cudaUserObject_t,
    )

_runtime = library("runtime")
_twins = Twins(
    _runtime,
    Names(
        is_capturing="cudaStreamIsCapturing",
        host_function="cudaHostFn_t",
        stream_callback="cudaStreamCallback_t",
        graph_node="cudaGraphNode_t",
        graphics_resource="cudaGraphicsResource_t",
        edge_data="cudaGraphEdgeData",
        jit_option="cudaJitOption",
        library_option="cudaLibraryOption",
        log_iterator="cudaLogIterator",
        location="cudaMemLocation",
        range_attribute="cudaMemRangeAttribute",
        group_parameters="cudaDevSmResourceGroupParams",
    ),
)


def getLocalRuntimeVersion() -> tuple[cudaError_t, int]:
    """Returns the version of the installed libcudart, as 1000 * major + 10 * minor. Needs no driver."""
    return _twins.raw("cudaRuntimeGetVersion")()


# ---- structs from their members ----


def _filled(name: str, **members: Any) -> Any:
    made = _runtime.types.named(name).cls()
    for member, value in members.items():
        setattr(made, member, value)
    return made


def cudaCreateChannelDesc(
    x: int, y: int, z: int, w: int, f: int
) -> tuple[cudaError_t, cudaChannelFormatDesc]:
    """Returns the format with these bits in each channel, of the kind `f`."""
    return _runtime.status().cls(0), _filled("cudaChannelFormatDesc", x=x, y=y, z=z, w=w, f=f)


@has_no_status
def make_cudaExtent(w: int, h: int, d: int) -> cudaExtent:
    """The width is in elements for an array, and in bytes for linear memory."""
    made: cudaExtent = _filled("cudaExtent", width=w, height=h, depth=d)
    return made


@has_no_status
def make_cudaPitchedPtr(d: Any, p: int, xsz: int, ysz: int) -> cudaPitchedPtr:
    """The memory at `d`, whose rows are `p` bytes apart."""
    made: cudaPitchedPtr = _filled("cudaPitchedPtr", ptr=d, pitch=p, xsize=xsz, ysize=ysz)
    return made


@has_no_status
def make_cudaPos(x: int, y: int, z: int) -> cudaPos:
    """A position in a three-dimensional copy."""
    made: cudaPos = _filled("cudaPos", x=x, y=y, z=z)
    return made


# ---- structs that have grown between releases ----


def _first(name: str, argument: Any) -> Result:
    """The raw call has zeroed room for two: a newer library may write more, and an older one less."""
    status, structs = _twins.raw(name)(argument)
    return status, structs and structs[0]


def cudaFuncGetAttributes(func: Any) -> tuple[cudaError_t, cudaFuncAttributes]:
    """Returns the attributes of a kernel, such as one from cudaLibraryGetKernel."""
    return _first("cudaFuncGetAttributes", func)


def cudaGetDeviceProperties(device: int) -> tuple[cudaError_t, cudaDeviceProp]:
    """Returns the properties of a device."""
    return _first("cudaGetDeviceProperties", device)


def cudaPointerGetAttributes(ptr: Any) -> tuple[cudaError_t, cudaPointerAttributes]:
    """Returns what kind of memory is at `ptr`, and on which device."""
    return _first("cudaPointerGetAttributes", ptr)


# ---- rows of memory ----

cudaMemcpy2D = checking_rows("cudaMemcpy2D", dst="dpitch", src="spitch")
cudaMemcpy2DAsync = checking_rows("cudaMemcpy2DAsync", dst="dpitch", src="spitch")
cudaMemcpy2DFromArray = checking_rows("cudaMemcpy2DFromArray", dst="dpitch")
cudaMemcpy2DFromArrayAsync = checking_rows("cudaMemcpy2DFromArrayAsync", dst="dpitch")
cudaMemcpy2DToArray = checking_rows("cudaMemcpy2DToArray", src="spitch")
cudaMemcpy2DToArrayAsync = checking_rows("cudaMemcpy2DToArrayAsync", src="spitch")
cudaMemset2D = checking_rows("cudaMemset2D", devPtr="pitch")
cudaMemset2DAsync = checking_rows("cudaMemset2DAsync", devPtr="pitch")


# ---- what the driver has too ----


def cudaLaunchHostFunc(
    stream: cudaStream_t | int | None, fn: cudaHostFn_t | Callable[..., object] | int, userData: Any
) -> tuple[cudaError_t]:
    """Runs `fn(userData)` in stream order. `fn` may be a Python callable; it must not call CUDA."""
    return _twins.launch_host_function("cudaLaunchHostFunc", stream, fn, userData)


def cudaLaunchHostFunc_v2(
    stream: cudaStream_t | int | None,
    fn: cudaHostFn_t | Callable[..., object] | int,
    userData: Any,
    syncMode: int,
) -> tuple[cudaError_t]:
    """cudaLaunchHostFunc, with a choice of how its thread waits."""
    return _twins.launch_host_function("cudaLaunchHostFunc_v2", stream, fn, userData, syncMode)


def cudaStreamAddCallback(
    stream: cudaStream_t | int | None,
    callback: cudaStreamCallback_t | Callable[..., object] | int,
    userData: Any,
    flags: int,
) -> tuple[cudaError_t]:
    """Runs `callback(stream, status, userData)` in stream order. It must not call CUDA."""
    return _twins.add_stream_callback("cudaStreamAddCallback", stream, callback, userData, flags)


def cudaUserObjectCreate(
    ptr: Any, destroy: cudaHostFn_t | Callable[..., object] | int, initialRefcount: int, flags: int
) -> tuple[cudaError_t, cudaUserObject_t]:
    """Makes an object that runs `destroy(ptr)` when its last reference goes."""
    return _twins.create_user_object("cudaUserObjectCreate", ptr, destroy, initialRefcount, flags)


def cudaLibraryLoadData(
    code: Any,
    jitOptions: Sequence[int] | None,
    jitOptionsValues: Sequence[Any] | None,
    numJitOptions: int,
    libraryOptions: Sequence[int] | None,
    libraryOptionValues: Sequence[Any] | None,
    numLibraryOptions: int,
) -> tuple[cudaError_t, cudaLibrary_t]:
    """Loads a library from memory. Options that are outputs are written back into a list of values."""
    jit = numJitOptions, jitOptions, jitOptionsValues
    own = numLibraryOptions, libraryOptions, libraryOptionValues
    return _twins.load_library("cudaLibraryLoadData", code, jit, own)


def cudaLibraryLoadFromFile(
    fileName: str | bytes | os.PathLike[str],
    jitOptions: Sequence[int] | None,
    jitOptionsValues: Sequence[Any] | None,
    numJitOptions: int,
    libraryOptions: Sequence[int] | None,
    libraryOptionValues: Sequence[Any] | None,
    numLibraryOptions: int,
) -> tuple[cudaError_t, cudaLibrary_t]:
    """Loads a library from a file. Options that are outputs are written back into a list of values."""
    jit = numJitOptions, jitOptions, jitOptionsValues
    own = numLibraryOptions, libraryOptions, libraryOptionValues
    return _twins.load_library("cudaLibraryLoadFromFile", fileName, jit, own)


def cudaStreamGetCaptureInfo(stream: cudaStream_t | int | None) -> Result:
    """Returns the status, the capture's status, id, graph and dependencies, and their count.

    On CUDA 13 the dependencies' edge data comes before the count.
    """
    return _twins.capture_info("cudaStreamGetCaptureInfo", stream)


def cudaStreamGetCaptureInfo_v3(stream: cudaStream_t | int | None) -> Result:
    """CUDA 12's form of the same, with the edge data."""
    return _twins.capture_info("cudaStreamGetCaptureInfo_v3", stream)


def cudaLogsDumpToFile(
    iterator: cudaLogIterator | int | None, pathToFile: str | bytes | os.PathLike[str], flags: int
) -> tuple[cudaError_t, cudaLogIterator]:
    """Writes the log from `iterator` on, or all of it for None, and returns the advanced iterator."""
    return _twins.dump_logs("cudaLogsDumpToFile", iterator, pathToFile, flags)


def cudaLogsDumpToMemory(
    iterator: cudaLogIterator | int | None, buffer: Any, size: int, flags: int
) -> tuple[cudaError_t, cudaLogIterator, int]:
    """Fills `buffer` with the log, and returns the advanced iterator and the number of bytes."""
    return _twins.dump_logs("cudaLogsDumpToMemory", iterator, buffer, size, flags)


def cudaMemRangeGetAttribute(
    dataSize: int, attribute: int, devPtr: Any, count: int
) -> tuple[cudaError_t, Any]:
    """Returns one attribute of a range of managed memory; for who accesses it, a list of dataSize / 4."""
    return _twins.range_attribute("cudaMemRangeGetAttribute", dataSize, attribute, devPtr, count)


def cudaMemRangeGetAttributes(
    dataSizes: Sequence[int], attributes: Sequence[int], numAttributes: int, devPtr: Any, count: int
) -> tuple[cudaError_t, list[Any]]:
    """Returns several attributes of a range of managed memory."""
    return _twins.range_attributes(
        "cudaMemRangeGetAttributes", dataSizes, attributes, numAttributes, devPtr, count
    )


def cudaMemGetLocationInfo(
    devPtr: Any,
    size: int,
    summaryGranularity: int,
    samplingGranularity: int,
    location_out: cudaMemLocation | Sequence[cudaMemLocation] | int,
) -> tuple[cudaError_t]:
    """Fills the structs of `location_out`, one for each `summaryGranularity` bytes."""
    return _twins.location_info(
        "cudaMemGetLocationInfo", devPtr, size, summaryGranularity, samplingGranularity, location_out
    )


def cudaDevSmResourceSplit(
    nbGroups: int,
    input_: cudaDevResource,
    flags: int,
    groupParams: cudaDevSmResourceGroupParams | Sequence[cudaDevSmResourceGroupParams] | None,
) -> tuple[cudaError_t, list[cudaDevResource], cudaDevResource]:
    """Returns the groups and the remainder. What the split chose is written back into `groupParams`."""
    return _twins.split_resource("cudaDevSmResourceSplit", nbGroups, input_, flags, groupParams)


def cudaGraphicsMapResources(
    count: int,
    resources: cudaGraphicsResource_t | Sequence[cudaGraphicsResource_t | int] | int,
    stream: cudaStream_t | int | None,
) -> tuple[cudaError_t]:
    """Maps one resource, a list of them, or the array at an address."""
    return _twins.map_resources("cudaGraphicsMapResources", count, resources, stream)


def cudaGraphicsUnmapResources(
    count: int,
    resources: cudaGraphicsResource_t | Sequence[cudaGraphicsResource_t | int] | int,
    stream: cudaStream_t | int | None,
) -> tuple[cudaError_t]:
    """Unmaps one resource, a list of them, or the array at an address."""
    return _twins.map_resources("cudaGraphicsUnmapResources", count, resources, stream)
