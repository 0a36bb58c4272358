"""Launches, and occupancy."""

import ctypes
import math
from typing import Any

from .._ptx import KernelFault
from .devices import ATTRIBUTES
from .dispatch import implements
from .modules import Kernel, translating_ptx_errors
from .state import Refusal, lookup, require
from .streams import context_of

Dim = tuple[int, int, int]

_STATUSES = {
    "illegal_address": "ILLEGAL_ADDRESS",
    "misaligned_address": "MISALIGNED_ADDRESS",
    "assert": "ASSERT",
}
_BUFFER_POINTER, _BUFFER_SIZE = 1, 2  # the keys of `extra`


def _word(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def _parameters(kernel: Kernel, pointers: int, extra: int) -> bytes:
    entry = kernel.entry
    require(not (pointers and extra), "both kernelParams and extra are given")
    require(pointers or extra or not entry.params, f"{kernel.name} has parameters, but none are given")
    if extra:
        given = {}
        while _word(extra):
            given[_word(extra)] = _word(extra + 8)
            extra += 16
        require(given.keys() == {_BUFFER_POINTER, _BUFFER_SIZE}, "extra needs a buffer and its size")
        require(_word(given[_BUFFER_SIZE]) >= entry.param_bytes, "the parameter buffer is too short")
        return ctypes.string_at(given[_BUFFER_POINTER], entry.param_bytes)
    packed = bytearray(entry.param_bytes)
    for index, (offset, size) in enumerate(entry.params):
        require(_word(pointers + 8 * index), f"parameter {index + 1} is null")
        packed[offset : offset + size] = ctypes.string_at(_word(pointers + 8 * index), size)
    return bytes(packed)


def _check_shape(kernel: Kernel, grid: Dim, block: Dim, shared: int) -> None:
    attributes = kernel.attributes()
    for axis, blocks, threads in zip("XYZ", grid, block, strict=True):
        require(0 < blocks <= ATTRIBUTES[f"MAX_GRID_DIM_{axis}"], f"the grid cannot be {grid}")
        require(0 < threads <= ATTRIBUTES[f"MAX_BLOCK_DIM_{axis}"], f"a block cannot be {block}")
    require(math.prod(block) <= attributes["MAX_THREADS_PER_BLOCK"], f"a block cannot be {block}")
    require(kernel.entry.required_block in (None, block), f"a block must be {kernel.entry.required_block}")
    require(shared <= attributes["MAX_DYNAMIC_SHARED_SIZE_BYTES"], "that is too much shared memory")


def _launch(
    handle: int, grid: Dim, block: Dim, shared: int, stream: int, pointers: int, extra: int, cooperative: bool
) -> None:
    context, kernel = context_of(stream), lookup(handle, Kernel)
    require(kernel.code.context in (None, context), "the function is from another context", "INVALID_HANDLE")
    _check_shape(kernel, grid, block, shared)
    if cooperative:
        most = ATTRIBUTES["MULTIPROCESSOR_COUNT"] * blocks_per_multiprocessor(
            handle, math.prod(block), shared
        )
        require(
            math.prod(grid) <= most, f"at most {most} blocks can be resident", "COOPERATIVE_LAUNCH_TOO_LARGE"
        )
    parameters = _parameters(kernel, pointers, extra)
    entry = kernel.code.on(context.device).kernels[kernel.name]
    try:
        with translating_ptx_errors():
            entry.launch(grid, block, shared, parameters, cooperative=cooperative)
    except KernelFault as fault:
        raise Refusal(_STATUSES.get(fault.reason, "LAUNCH_FAILED"), str(fault)) from None


@implements()
def cuLaunchKernel(kernel: int, *rest: Any) -> None:
    shared, stream, pointers, extra = rest[6:]
    _launch(kernel, rest[:3], rest[3:6], shared, stream, pointers, extra, cooperative=False)


@implements()
def cuLaunchCooperativeKernel(kernel: int, *rest: Any) -> None:
    shared, stream, pointers = rest[6:]
    _launch(kernel, rest[:3], rest[3:6], shared, stream, pointers, 0, cooperative=True)


@implements()
def cuLaunchKernelEx(config: Any, kernel: int, pointers: int, extra: int) -> None:
    require(config is not None, "the configuration is null")
    given = {each.id.name.removeprefix("CU_LAUNCH_ATTRIBUTE_"): each.value for each in config.attrs}
    cluster = given["CLUSTER_DIMENSION"].clusterDim if "CLUSTER_DIMENSION" in given else None
    require(
        not cluster or cluster.x * cluster.y * cluster.z <= 1,
        "the CPU device has no clusters",
        "NOT_SUPPORTED",
    )
    require(
        not any(name.endswith(("_EVENT", "_NODE")) for name in given),
        "the CPU device lacks an attribute",
        "NOT_SUPPORTED",
    )
    grid = config.gridDimX, config.gridDimY, config.gridDimZ
    block = config.blockDimX, config.blockDimY, config.blockDimZ
    cooperative = "COOPERATIVE" in given and bool(given["COOPERATIVE"].cooperative)
    _launch(kernel, grid, block, config.sharedMemBytes, int(config.hStream), pointers, extra, cooperative)


@implements(
    "cuOccupancyMaxActiveBlocksPerMultiprocessor", "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"
)
def blocks_per_multiprocessor(kernel: int, threads: int, shared: int, flags: int = 0) -> int:
    attributes = lookup(kernel, Kernel).attributes()
    require(threads > 0, "the block size must be positive")
    if threads > attributes["MAX_THREADS_PER_BLOCK"] or shared > attributes["MAX_DYNAMIC_SHARED_SIZE_BYTES"]:
        return 0
    shared += attributes["SHARED_SIZE_BYTES"] + ATTRIBUTES["RESERVED_SHARED_MEMORY_PER_BLOCK"]
    return min(
        ATTRIBUTES["MAX_BLOCKS_PER_MULTIPROCESSOR"],
        ATTRIBUTES["MAX_THREADS_PER_MULTIPROCESSOR"] // (-(-threads // 32) * 32),
        ATTRIBUTES["MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"] // shared,
    )


@implements("cuOccupancyMaxPotentialBlockSize", "cuOccupancyMaxPotentialBlockSizeWithFlags")
def best_block_size(kernel: int, shared_for: int, shared: int, limit: int, flags: int = 0) -> tuple[int, int]:
    require(limit >= 0, "the limit is negative")
    most = min(limit or 1024, lookup(kernel, Kernel).attributes()["MAX_THREADS_PER_BLOCK"])
    callback = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(shared_for) if shared_for else None
    blocks = {
        threads: blocks_per_multiprocessor(kernel, threads, callback(threads) if callback else shared)
        for threads in (most, *range(32, most, 32))
    }
    best = max(blocks, key=lambda threads: (blocks[threads] * threads, threads))
    return blocks[best] * ATTRIBUTES["MULTIPROCESSOR_COUNT"], best
