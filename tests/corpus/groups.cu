// Cooperative groups.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define ROW(r) out[(r) * gridDim.x * blockDim.x + INDEX]

KERNEL tile_reductions_and_scans(const int *in, int *out) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    auto eight = cg::tiled_partition<8>(warp);
    int x = in[INDEX];
    ROW(0) = cg::reduce(warp, x, cg::plus<int>());
    ROW(1) = cg::reduce(eight, (float)x, cg::greater<float>());
    ROW(2) = cg::inclusive_scan(eight, x);
    ROW(3) = cg::exclusive_scan(warp, x);
}

KERNEL partition_by_label(const int *in, int *out) {
    int x = in[INDEX];
    auto peers = cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), x & 3);
    ROW(0) = peers.size(), ROW(1) = peers.thread_rank();
    ROW(2) = peers.shfl(x, peers.size() - 1);
    ROW(3) = cg::inclusive_scan(peers, x);
}

// How the lanes coalesce is open, but every one of them must get a slot of its own.
KERNEL aggregated_increment(const int *in, int *count, int *taken) {
    if (in[INDEX] < 0) return;
    auto active = cg::coalesced_threads();
    int first = active.thread_rank() ? 0 : atomicAdd(count, active.size());
    atomicAdd(&taken[active.shfl(first, 0) + active.thread_rank()], 1);
}

KERNEL tile_of_several_warps(const int *in, int *out) {
    __shared__ cg::block_tile_memory<256> scratch;
    auto tile = cg::tiled_partition<128>(cg::this_thread_block(scratch));
    out[INDEX] = cg::reduce(tile, in[INDEX], cg::plus<int>());
}

KERNEL grid_sync(int *data, int *spare) {
    auto grid = cg::this_grid();
    int i = grid.thread_rank(), n = grid.size();
    for (int round = 0; round < 3; round++) {
        spare[i] = data[n - 1 - i] + round;
        grid.sync();
        data[i] = spare[(i + 1000) % n] * 2;
        grid.sync();
    }
}
