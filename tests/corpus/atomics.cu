// Atomics under conflict, and threads that wait for one another through memory.

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL global_histogram(const unsigned char *data, unsigned *bins) { atomicAdd(&bins[data[INDEX]], 1); }

KERNEL shared_histogram(int n, const unsigned char *data, unsigned long long *bins) {
    __shared__ unsigned counts[256];
    counts[threadIdx.x] = 0;
    __syncthreads();
    for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) atomicAdd(&counts[data[i]], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

KERNEL every_integer_atomic(const int *data, int *s, unsigned *u, long long *wide) {
    int x = data[INDEX], slot = INDEX % 5;
    atomicMin(&s[slot], x), atomicMax(&s[5 + slot], x), atomicSub(&s[10 + slot], x);
    atomicMin(&u[slot], x), atomicMax(&u[5 + slot], x), atomicXor(&u[10 + slot], x);
    atomicAnd(&u[15 + slot], x | ~(1u << INDEX % 20)), atomicOr(&u[20 + slot], x & 1u << INDEX % 20);
    atomicInc(&u[25 + slot], 36), atomicDec(&u[30 + slot], 36);
    atomicMin(&wide[slot], x * 99999LL), atomicMax(&wide[5 + slot], x * 99999LL);
}

// The order is open, but each ticket and each exchanged value must be seen exactly once.
KERNEL atomics_return_distinct_values(unsigned *counters, int *tickets, int *exchanged) {
    __shared__ unsigned slot;
    atomicAdd(&tickets[atomicAdd(&counters[0], 1)], 1);
    atomicAdd(&tickets[atomicInc(&counters[1], ~0u)], 1);
    if (threadIdx.x == 0) slot = blockDim.x;
    __syncthreads();
    atomicAdd(&exchanged[atomicExch(&slot, threadIdx.x)], 1);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&exchanged[slot], 1);
}

KERNEL float_atomic_sums(const float *data, const int *keys, float *singles, double *doubles) {
    atomicAdd(&singles[keys[INDEX]], data[INDEX]);
    atomicAdd(&doubles[keys[INDEX]], data[INDEX]);
}

KERNEL float_atomics_on_subnormals(const float *addends, float *global, float *through_shared) {
    __shared__ float sums[32];
    sums[INDEX] = global[INDEX];
    atomicAdd(&global[INDEX], addends[INDEX]);
    atomicAdd(&sums[INDEX], addends[INDEX]);
    through_shared[INDEX] = sums[INDEX];
}

KERNEL product_by_compare_and_swap(const unsigned long long *factors, unsigned long long *products) {
    unsigned long long *product = &products[INDEX % 7], seen = 0, expected;
    do {
        expected = seen;
        seen = atomicCAS(product, expected, expected * factors[INDEX]);
    } while (seen != expected);
}

KERNEL spin_lock(int *lock, volatile int *total) {
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    *total = *total + INDEX;
    __threadfence();
    atomicExch(lock, 0);
}

// The last thread goes first, so lanes of one warp must overtake each other.
KERNEL relay_within_a_block(int *turn, volatile unsigned *hash) {
    while (atomicAdd(turn, 0) != blockDim.x - 1 - threadIdx.x) {}
    __threadfence();
    *hash = *hash * 31 + threadIdx.x;
    __threadfence();
    atomicAdd(turn, 1);
}

KERNEL last_block_sums(const int *data, int *partial, unsigned *done, int *total) {
    __shared__ bool last;
    atomicAdd(&partial[blockIdx.x], data[INDEX]);
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) last = atomicInc(done, gridDim.x) == gridDim.x - 1;
    __syncthreads();
    if (last && threadIdx.x < gridDim.x) atomicAdd(total, ((volatile int *)partial)[threadIdx.x]);
}

// It relies on every block being resident, as 40 are on any large GPU.
KERNEL barrier_across_blocks(int *arrived, volatile int *values, int *out) {
    if (threadIdx.x == 0) {
        values[blockIdx.x] = blockIdx.x * 3;
        __threadfence();
        atomicAdd(arrived, 1);
        while (atomicAdd(arrived, 0) < gridDim.x) __nanosleep(20);
        __threadfence();
    }
    __syncthreads();
    out[INDEX] = values[gridDim.x - 1 - blockIdx.x];
}

// Small whole numbers, so that the order does not matter.
KERNEL vector_and_short_atomics(const float2 *in, float2 *sums, unsigned short *counts) {
#if __CUDA_ARCH__ >= 900
    atomicAdd(&sums[INDEX % 3], in[INDEX]);
#else
    atomicAdd(&sums[INDEX % 3].x, in[INDEX].x), atomicAdd(&sums[INDEX % 3].y, in[INDEX].y);
#endif
    unsigned short seen = 0, expected;
    do {
        expected = seen;
        seen = atomicCAS(&counts[INDEX % 4], expected, (unsigned short)(expected + 3));
    } while (seen != expected);
}
