"""How many blocks of a kernel fit on a device, and which block size fills it best."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from .._base import backrefs
from .._base.driver import current_context, driver, entered, primary_context
from .._base.ownership import using
from .._streams.stream import as_stream
from .config import LaunchConfig
from .kernel import Kernel
from .launch import allow_shared

_ALL = 2**31 - 1  # of the shared memory
_WARP = 32


class MaxPotentialBlockSizeOccupancyResult(NamedTuple):
    """The block size that keeps most threads resident, and how many such blocks fill the device."""

    min_grid_size: int
    max_block_size: int


def _count(value: Any, name: str, error: type[Exception] = OverflowError) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if value < 0:
        raise error(f"{name} is {value}, but cannot be negative")
    return operator.index(value)


class KernelOccupancy:
    """Answers for the current device. Like a launch, each allows more than 48 KiB of shared memory."""

    __slots__ = ("__weakref__", "_kernel")

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    @contextmanager
    def _function(self, shared: int) -> Iterator[Any]:
        device = backrefs.device().device_id
        with entered(current_context() or primary_context(device)):
            allow_shared(self._kernel, shared, device)
            yield driver.cuKernelGetFunction(self._kernel._address)

    def max_active_blocks_per_multiprocessor(self, block_size: int, dynamic_shared_memory_size: int) -> int:
        """How many such blocks one multiprocessor holds at once; 0 if the kernel cannot be launched so."""
        shared = _count(dynamic_shared_memory_size, "dynamic_shared_memory_size")
        with self._function(shared) as function:
            return int(driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(function, block_size, shared))

    def max_potential_block_size(
        self, dynamic_shared_memory_needed: Any, block_size_limit: int
    ) -> MaxPotentialBlockSizeOccupancyResult:
        """The block size that keeps most threads resident, and the grid that then fills the device.

        The shared memory is in bytes, or a function of the block size, in Python or as a CUoccupancyB2DSize.
        A limit of 0 is none.
        """
        needed, limit = dynamic_shared_memory_needed, _count(block_size_limit, "block_size_limit")
        if callable(needed):
            return self._search(needed, limit)
        is_function = isinstance(needed, driver.CUoccupancyB2DSize)
        shared = 0 if is_function else _count(needed, "dynamic_shared_memory_needed")
        with self._function(_ALL if is_function else shared) as function:
            grid, block = driver.cuOccupancyMaxPotentialBlockSize(
                function, needed if is_function else 0, shared, limit
            )
        return MaxPotentialBlockSizeOccupancyResult(grid, block if grid else 0)

    def _search(self, needed: Callable[[int], int], limit: int) -> MaxPotentialBlockSizeOccupancyResult:
        """The driver could call the function, but would hold a lock meanwhile, and lose what it raises."""
        most = min(limit or _ALL, self._kernel.attributes.max_threads_per_block)
        blocks = {
            size: self.max_active_blocks_per_multiprocessor(size, needed(size))
            for size in (most, *range(_WARP, most, _WARP))
        }
        best = max(blocks, key=lambda size: (blocks[size] * size, size))
        grid = blocks[best] * backrefs.device().properties.multiprocessor_count
        return MaxPotentialBlockSizeOccupancyResult(grid, best if grid else 0)

    def available_dynamic_shared_memory_per_block(
        self, num_blocks_per_multiprocessor: int, block_size: int
    ) -> int:
        """The bytes that each block can have if that many are to share a multiprocessor."""
        with self._function(_ALL) as function:
            return int(
                driver.cuOccupancyAvailableDynamicSMemPerBlock(
                    function, num_blocks_per_multiprocessor, block_size
                )
            )

    def max_potential_cluster_size(self, config: LaunchConfig, *, stream: Any) -> int:
        """The most blocks that a cluster can have, whatever `config.cluster` is, on the stream's device."""
        return self._ask(driver.cuOccupancyMaxPotentialClusterSize, config, stream)

    def max_active_clusters(self, config: LaunchConfig, *, stream: Any) -> int:
        """How many of the config's clusters the stream's device holds at once."""
        return self._ask(driver.cuOccupancyMaxActiveClusters, config, stream)

    def _ask(self, query: Callable[[Any, Any], int], config: LaunchConfig, stream: Any) -> int:
        if not isinstance(config, LaunchConfig):
            raise TypeError(f"config must be a LaunchConfig, not {type(config).__name__}")
        stream, native, cluster = as_stream(stream), driver.CUlaunchConfig(), config.cluster or (1, 1, 1)
        native.gridDimX, native.gridDimY, native.gridDimZ = map(operator.mul, config.grid, cluster)
        native.blockDimX, native.blockDimY, native.blockDimZ = config.block
        native.sharedMemBytes, native.hStream = config.shmem_size, stream._address
        if config.cluster:
            attribute = driver.CUlaunchAttribute()
            attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
            shape = attribute.value.clusterDim
            shape.x, shape.y, shape.z = cluster
            native.attrs, native.numAttrs = [attribute], 1
        with using(stream), self._function(config.shmem_size) as function:
            return query(function, native)

    def _config_for(self, n: int, shmem_size: int | Callable[[int], int]) -> LaunchConfig:
        threads = max(_count(n, "n", ValueError), 1)
        shared = shmem_size if callable(shmem_size) else _count(shmem_size, "shmem_size", ValueError)
        limit = min(-(-threads // _WARP) * _WARP, self._kernel.attributes.max_threads_per_block)
        block, name = self.max_potential_block_size(shared, limit).max_block_size, self._kernel.signature.name
        size = shared(block or _WARP) if callable(shared) else shared
        if not block:
            raise ValueError(f"no block of {name}() fits on the device with {size} bytes of shared memory")
        grid, most = -(-threads // block), backrefs.device().properties.max_grid_dim_x
        if grid > most:
            raise ValueError(
                f"n is {n}, but a launch of {name}() has at most {most * block} threads along x; "
                "give each thread several elements"
            )
        return LaunchConfig(grid=grid, block=block, shmem_size=size)
