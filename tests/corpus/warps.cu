// Warp-level operations and barriers, mostly from divergent code.

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define ROW(r) out[(r) * gridDim.x * blockDim.x + INDEX]
#define LANE (threadIdx.x % 32)

KERNEL shuffle_modes(const int *in, int *out) {
    int x = in[INDEX], row = 0;
    for (int width = 32; width >= 2; width /= 4) {
        ROW(row++) = __shfl_sync(~0u, x, x, width);
        ROW(row++) = __shfl_up_sync(~0u, x, 3, width);
        ROW(row++) = __shfl_down_sync(~0u, x, 1, width);
        ROW(row++) = __shfl_xor_sync(~0u, x, 5, width);
    }
}

KERNEL butterfly_sum_of_doubles(double *data) {
    double x = data[INDEX];
    for (int gap = 16; gap; gap /= 2) x += __shfl_xor_sync(~0u, x, gap);
    data[INDEX] = x;
}

KERNEL block_scan_by_shuffles(int *data) {
    __shared__ int totals[32];
    int x = data[INDEX];
    for (int gap = 1; gap < 32; gap *= 2) {
        int below = __shfl_up_sync(~0u, x, gap);
        if (LANE >= gap) x += below;
    }
    if (LANE == 31) totals[threadIdx.x / 32] = x;
    __syncthreads();
    for (int warp = 0; warp < threadIdx.x / 32; warp++) x += totals[warp];
    data[INDEX] = x;
}

KERNEL votes_and_matches(const int *in, unsigned *out) {
    int x = in[INDEX], unanimous;
    ROW(0) = __ballot_sync(~0u, x & 1);
    ROW(1) = __all_sync(~0u, x), ROW(2) = __any_sync(~0u, x), ROW(3) = __uni_sync(~0u, x);
    ROW(4) = __match_any_sync(~0u, x), ROW(5) = __match_any_sync(~0u, (long long)x << 40);
    ROW(6) = __match_all_sync(~0u, x, &unanimous), ROW(7) = unanimous;
}

#if __CUDA_ARCH__ >= 800
KERNEL reductions_among_peers(const int *in, int *out) {
    int x = in[INDEX];
    unsigned peers = __match_any_sync(~0u, x & 3);
    ROW(0) = __reduce_add_sync(peers, x), ROW(1) = __reduce_min_sync(peers, x);
    ROW(2) = __reduce_max_sync(peers, (unsigned)x), ROW(3) = __reduce_and_sync(peers, x);
    ROW(4) = __reduce_or_sync(peers, x), ROW(5) = __reduce_xor_sync(peers, x);
}

KERNEL asynchronous_copy(const int4 *in, int4 *out) {
    __shared__ int4 tile[64];
    unsigned slot = __cvta_generic_to_shared(&tile[threadIdx.x]), bytes = threadIdx.x % 5 * 4;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(slot), "l"(in + INDEX), "r"(bytes));
    asm volatile("cp.async.commit_group; cp.async.wait_group 0;" ::: "memory");
    __syncthreads();
    out[INDEX] = tile[63 - threadIdx.x];
}
#endif

KERNEL compaction_by_ballot(const int *in, int *out) {
    int x = in[INDEX];
    unsigned kept = __ballot_sync(~0u, x > 0), below;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(below));
    if (x > 0) out[INDEX - LANE + __popc(kept & below)] = x + __shfl_sync(kept, x, __ffs(kept) - 1);
}

// Lanes meet although they are at different instructions.
KERNEL shuffle_across_branches(const int *in, int *out) {
    int x = in[INDEX];
    if (LANE % 2) {
        asm volatile("shfl.sync.bfly.b32 %0, %0, 1, 31, -1; // odd" : "+r"(x));
        ROW(0) = x;
    } else {
        x *= 2;
        asm volatile("shfl.sync.bfly.b32 %0, %0, 1, 31, -1; // even" : "+r"(x));
        ROW(1) = x;
    }
}

KERNEL syncwarp_after_uneven_loops(const int *in, int *out) {
    __shared__ int sums[96];
    int sum = 0;
    for (int i = 0; i < LANE; i++) {
        if (in[INDEX - i] < -900) break;
        if (in[INDEX - i] < 0) continue;
        sum += in[INDEX - i];
    }
    sums[threadIdx.x] = sum;
    __syncwarp();
    out[INDEX] = sums[threadIdx.x ^ 31];
}

KERNEL partial_last_warp(unsigned *out) {
    unsigned members = threadIdx.x < 32 ? ~0u : 0x1FFF;
    ROW(0) = __ballot_sync(members, 1);
    ROW(1) = __shfl_sync(members, threadIdx.x, 12);
}

KERNEL barrier_reductions(const int *in, int *out) {
    ROW(0) = __syncthreads_count(in[INDEX]);
    ROW(1) = __syncthreads_and(in[INDEX]) != 0;
    ROW(2) = __syncthreads_or(in[INDEX]) != 0;
}

KERNEL barrier_after_warps_exit(int *data) {
    __shared__ int tile[64];
    if (threadIdx.x >= 64) return;
    tile[threadIdx.x] = data[INDEX];
    __syncthreads();
    data[INDEX] = tile[63 - threadIdx.x];
}

KERNEL producer_and_consumer(const int *in, int *out) {
    __shared__ volatile int slots[32];
    int sum = 0;
    for (int round = 0; round < 6; round++) {
        if (threadIdx.x >= 32) {
            if (round) asm volatile("bar.sync 2, 64;" ::: "memory");
            slots[LANE] = in[(blockIdx.x * 6 + round) * 32 + LANE];
            asm volatile("bar.arrive 1, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            sum = 2 * sum + slots[31 - LANE];
            if (round < 5) asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
    if (threadIdx.x < 32) out[blockIdx.x * 32 + LANE] = sum;
}

KERNEL one_elected_lane(int *count) {
    int elected = LANE == 0;
#if __CUDA_ARCH__ >= 900
    asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.s32 %0, 1, 0, p; }" : "=r"(elected));
#endif
    if (elected) atomicAdd(&count[INDEX / 32], 1);
}
