"""A histogram with too many bins for one block, spread over the shared memory of a cluster of blocks."""

# Needs: gpu

import numpy as np

from cupola.core import Device, LaunchConfig, Program, launch

SOURCE = """
#include <cooperative_groups.h>

extern "C" __global__ void histogram(const unsigned *values, int n, unsigned *counts, unsigned bins_here) {
    extern __shared__ unsigned bins[];
    auto cluster = cooperative_groups::this_cluster();
    for (unsigned i = threadIdx.x; i < bins_here; i += blockDim.x)
        bins[i] = 0;
    cluster.sync();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(cluster.map_shared_rank(bins, values[i] / bins_here) + values[i] % bins_here, 1);
    cluster.sync();  // also keeps each block's memory there until the others are done with it
    for (unsigned i = threadIdx.x; i < bins_here; i += blockDim.x)
        atomicAdd(&counts[cluster.block_rank() * bins_here + i], bins[i]);
}
"""
BLOCKS, BINS = 4, 65536  # 256 KiB of counters

device = Device()
device.set_current()
stream = device.create_stream()
histogram = Program(SOURCE, "c++").compile("cubin").get_kernel("histogram")

data = np.random.default_rng(0).integers(BINS, size=1_000_000, dtype=np.uint32)
values, counts = device.allocate(data.nbytes, stream=stream), device.allocate(4 * BINS, stream=stream)
values.copy_from(data, stream=stream)
counts.fill(0, stream=stream)

# With `cluster`, the grid counts clusters.
config = LaunchConfig(grid=8, cluster=BLOCKS, block=512, shmem_size=4 * BINS // BLOCKS)
launch(stream, config, histogram, values, len(data), counts, BINS // BLOCKS)

found = counts.copy_to(np.empty(BINS, np.uint32), stream=stream)
assert np.array_equal(found, np.bincount(data, minlength=BINS))
print(f"counted {len(data):,} values into {BINS:,} bins, with 8 clusters of {BLOCKS} blocks")
