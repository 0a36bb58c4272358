"""Special registers, as an H100 has them."""

import time
from collections.abc import Callable

import numpy as np

from .program import SHARED_START, Reader
from .state import WARP, Batch, Group, coordinate
from .syntax import Array

_MULTIPROCESSORS = 132


def _block(batch: Batch) -> Array:
    return batch.block_of + batch.first_block


def _own_bit(batch: Batch) -> Array:
    return np.left_shift(1, batch.thread_of % WARP)


def _axis(axis: int) -> dict[str, Callable[[Batch], Array | int]]:
    # Without a cluster launch, each block is a cluster of its own.
    return {
        "%tid": lambda batch: np.tile(
            coordinate(np.arange(batch.block_lanes), batch.launch.block, axis), batch.blocks
        ),
        "%ntid": lambda batch: batch.launch.block[axis],
        **dict.fromkeys(
            ("%ctaid", "%clusterid"),
            lambda batch: np.repeat(
                coordinate(np.arange(batch.blocks) + batch.first_block, batch.launch.grid, axis),
                batch.block_lanes,
            ),
        ),
        **dict.fromkeys(("%nctaid", "%nclusterid"), lambda batch: batch.launch.grid[axis]),
        "%cluster_ctaid": lambda batch: 0,
        "%cluster_nctaid": lambda batch: 1,
    }


_FIXED: dict[str, Callable[[Batch], Array | int]] = {
    **{f"{name}.{'xyz'[axis]}": value for axis in range(3) for name, value in _axis(axis).items()},
    "%laneid": lambda batch: batch.thread_of % WARP,
    "%warpid": lambda batch: batch.thread_of // WARP,
    "%nwarpid": lambda batch: 64,
    "%smid": lambda batch: _block(batch) % _MULTIPROCESSORS,
    "%nsmid": lambda batch: _MULTIPROCESSORS,
    "%gridid": lambda batch: 1,
    "%lanemask_eq": _own_bit,
    "%lanemask_lt": lambda batch: _own_bit(batch) - 1,
    "%lanemask_le": lambda batch: 2 * _own_bit(batch) - 1,
    "%lanemask_ge": lambda batch: -_own_bit(batch),
    "%lanemask_gt": lambda batch: -2 * _own_bit(batch),
    "%cluster_ctarank": lambda batch: 0,
    "%cluster_nctarank": lambda batch: 1,
    "%is_explicit_cluster": lambda batch: 0,
    "%dynamic_smem_size": lambda batch: batch.launch.dynamic_shared,
    "%total_smem_size": lambda batch: batch.launch.shared_end - SHARED_START,
    "%reserved_smem_offset_begin": lambda batch: 0,
    "%reserved_smem_offset_end": lambda batch: SHARED_START,
    "%reserved_smem_offset_cap": lambda batch: SHARED_START,
    "%reserved_smem_offset_0": lambda batch: 0,
    "%reserved_smem_offset_1": lambda batch: 256,
    # Cooperative groups finds the grid's workspace here.
    "%envreg1": lambda batch: batch.launch.grid_workspace >> 32,
    "%envreg2": lambda batch: batch.launch.grid_workspace & 0xFFFFFFFF,
}

# Clocks tick once a nanosecond. The value is how far to shift the count.
_CLOCKS = dict.fromkeys(("%clock", "%clock64", "%globaltimer", "%globaltimer_lo"), 0)
_CLOCKS |= {"%clock_hi": 32, "%globaltimer_hi": 32}


def special_register(name: str) -> Reader | None:
    """A reader of int64 values, or None if there is no such register."""
    if name in _CLOCKS:
        return lambda group: np.array([time.monotonic_ns() >> _CLOCKS[name]], np.int64)
    if name not in _FIXED:
        return None
    by_block = name.startswith(("%ctaid", "%clusterid", "%smid"))

    def read(group: Group) -> Array:
        cache = group.batch.special_here if by_block else group.batch.special
        values = cache.get(name)
        if values is None:
            values = cache[name] = np.array(_FIXED[name](group.batch), np.int64, ndmin=1)
        return values if len(values) == 1 else values[group.index]

    return read
