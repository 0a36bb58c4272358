// CUB's block and warp primitives.

#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL cub_block_reduce(const int *in, int *sums, double *largest) {
    using Sum = cub::BlockReduce<int, 160>;
    using Largest = cub::BlockReduce<double, 160, cub::BLOCK_REDUCE_RAKING>;
    __shared__ Sum::TempStorage first;
    __shared__ Largest::TempStorage second;
    int sum = Sum(first).Sum(in[INDEX], 150);
    double most = Largest(second).Reduce((double)in[INDEX], [](double a, double b) { return a > b ? a : b; });
    if (threadIdx.x == 0) sums[blockIdx.x] = sum, largest[blockIdx.x] = most;
}

KERNEL cub_block_scan(int *data) {
    using Load = cub::BlockLoad<int, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Scan = cub::BlockScan<int, 128>;
    using Store = cub::BlockStore<int, 128, 4, cub::BLOCK_STORE_TRANSPOSE>;
    __shared__ Load::TempStorage load;
    __shared__ Scan::TempStorage scan;
    __shared__ Store::TempStorage store;
    int items[4];
    Load(load).Load(data + blockIdx.x * 512, items);
    Scan(scan).ExclusiveSum(items, items);
    Store(store).Store(data + blockIdx.x * 512, items);
}

KERNEL cub_radix_sort(float *keys, int *order) {
    using Sort = cub::BlockRadixSort<float, 64, 3, int>;
    __shared__ Sort::TempStorage storage;
    float mine[3];
    int places[3];
    for (int i = 0; i < 3; i++) mine[i] = keys[3 * INDEX + i], places[i] = 3 * threadIdx.x + i;
    Sort(storage).Sort(mine, places);
    for (int i = 0; i < 3; i++) keys[3 * INDEX + i] = mine[i], order[3 * INDEX + i] = places[i];
}

KERNEL cub_merge_sort(long long *keys) {
    using Sort = cub::BlockMergeSort<long long, 64, 2>;
    __shared__ Sort::TempStorage storage;
    long long mine[2] = {keys[2 * INDEX], keys[2 * INDEX + 1]};
    Sort(storage).Sort(mine, [](long long a, long long b) { return a > b; });
    keys[2 * INDEX] = mine[0], keys[2 * INDEX + 1] = mine[1];
}

KERNEL cub_histogram(const unsigned char *in, unsigned *bins) {
    using Histogram = cub::BlockHistogram<unsigned char, 64, 2, 64>;
    __shared__ Histogram::TempStorage storage;
    __shared__ unsigned counts[64];
    unsigned char mine[2] = {in[2 * INDEX], in[2 * INDEX + 1]};
    Histogram(storage).Histogram(mine, counts);
    __syncthreads();
    bins[INDEX] = counts[threadIdx.x];
}

KERNEL cub_segmented_reduce(const int *in, const int *heads, int *out) {
    using Reduce = cub::WarpReduce<int>;
    __shared__ Reduce::TempStorage storage[2];
    int sum = Reduce(storage[threadIdx.x / 32]).HeadSegmentedSum(in[INDEX], heads[INDEX]);
    if (heads[INDEX]) out[INDEX] = sum;
}
