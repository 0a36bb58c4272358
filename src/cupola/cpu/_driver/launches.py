"""Launches, and occupancy."""

import ctypes
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .._ptx import KernelFault
from .devices import ATTRIBUTES
from .dispatch import enum, implements
from .modules import Kernel, translating_ptx_errors
from .state import Context, Refusal, lookup, require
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


@dataclass(frozen=True)
class Launch:
    """`attributes` has the bytes of each, by the end of its CU_LAUNCH_ATTRIBUTE_ name."""

    context: Context
    kernel: Kernel
    grid: Dim
    block: Dim
    shared: int
    parameters: bytes
    attributes: dict[str, bytes]

    @property
    def _is_cooperative(self) -> bool:
        return any(self.attributes.get("COOPERATIVE", b"")[:4])

    def check(self) -> None:
        kernel, grid, block = self.kernel, self.grid, self.block
        cluster = struct.unpack_from("3I", self.attributes.get("CLUSTER_DIMENSION", bytes(12)))
        require(math.prod(cluster) <= 1, "the CPU device has no clusters", "NOT_SUPPORTED")
        is_known = not any(name.endswith(("_EVENT", "_NODE")) for name in self.attributes)
        require(is_known, "the CPU device lacks an attribute", "NOT_SUPPORTED")
        is_here = kernel.code.context in (None, self.context)
        require(is_here, "the function is from another context", "INVALID_HANDLE")
        attributes = kernel.attributes()
        for axis, blocks, threads in zip("XYZ", grid, block, strict=True):
            require(0 < blocks <= ATTRIBUTES[f"MAX_GRID_DIM_{axis}"], f"the grid cannot be {grid}")
            require(0 < threads <= ATTRIBUTES[f"MAX_BLOCK_DIM_{axis}"], f"a block cannot be {block}")
        require(math.prod(block) <= attributes["MAX_THREADS_PER_BLOCK"], f"a block cannot be {block}")
        required = kernel.entry.required_block
        require(required in (None, block), f"a block must be {required}")
        require(self.shared <= attributes["MAX_DYNAMIC_SHARED_SIZE_BYTES"], "that is too much shared memory")
        if self._is_cooperative:
            each = blocks_per_multiprocessor(kernel.handle, math.prod(block), self.shared)
            most = ATTRIBUTES["MULTIPROCESSOR_COUNT"] * each
            require(
                math.prod(grid) <= most,
                f"at most {most} blocks can be resident",
                "COOPERATIVE_LAUNCH_TOO_LARGE",
            )

    def run(self) -> None:
        kernel = lookup(self.kernel.handle, Kernel)  # a graph's may have been unloaded since
        entry = kernel.code.on(self.context.device).kernels[kernel.name]
        try:
            with translating_ptx_errors():
                entry.launch(
                    self.grid, self.block, self.shared, self.parameters, cooperative=self._is_cooperative
                )
        except KernelFault as fault:
            raise Refusal(_STATUSES.get(fault.reason, "LAUNCH_FAILED"), str(fault)) from None


def read_launch(
    context: Context,
    handle: int,
    grid: Dim,
    block: Dim,
    shared: int,
    pointers: int,
    extra: int,
    attributes: dict[str, bytes],
) -> Launch:
    kernel = lookup(handle, Kernel)
    return Launch(context, kernel, grid, block, shared, _parameters(kernel, pointers, extra), attributes)


def attribute_name(key: int) -> str:
    return str(enum("CUlaunchAttributeID")(key).name.removeprefix("CU_LAUNCH_ATTRIBUTE_"))


def _plain(kernel: int, *rest: Any) -> Launch:
    shared, stream, pointers, extra = rest[6:]
    return read_launch(context_of(stream), kernel, rest[:3], rest[3:6], shared, pointers, extra, {})


def _cooperative(*arguments: Any) -> Launch:
    return replace(_plain(*arguments, 0), attributes={"COOPERATIVE": b"\1"})


def _extended(config: Any, kernel: int, pointers: int, extra: int) -> Launch:
    require(config is not None, "the configuration is null")
    grid = config.gridDimX, config.gridDimY, config.gridDimZ
    block = config.blockDimX, config.blockDimY, config.blockDimZ
    attributes = {attribute_name(each.id): bytes(each.value) for each in config.attrs}
    context = context_of(int(config.hStream))
    return read_launch(context, kernel, grid, block, config.sharedMemBytes, pointers, extra, attributes)


READERS: dict[str, Callable[..., Launch]] = {
    "cuLaunchKernel": _plain,
    "cuLaunchCooperativeKernel": _cooperative,
    "cuLaunchKernelEx": _extended,
}


def _launch(read: Callable[..., Launch], *arguments: Any) -> None:
    launch = read(*arguments)
    launch.check()
    launch.run()


for _name, _read in READERS.items():
    implements(_name)(partial(_launch, _read))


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
