// libcu++: atomics, barriers and asynchronous copies.

#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

typedef cuda::barrier<cuda::thread_scope_block> Barrier;

KERNEL atomic_references(const int *in, int *total, short *most, unsigned char *count) {
    cuda::atomic_ref<int, cuda::thread_scope_device>(*total).fetch_sub(in[INDEX]);
    cuda::atomic_ref<short, cuda::thread_scope_device>(most[INDEX % 2]).fetch_max(in[INDEX]);
    cuda::atomic_ref<unsigned char>(count[INDEX % 4]).fetch_add(1, cuda::memory_order_relaxed);
}

__device__ Barrier &shared_barrier() {
    __shared__ alignas(Barrier) char storage[sizeof(Barrier)];
    if (threadIdx.x == 0) init((Barrier *)storage, blockDim.x);
    __syncthreads();
    return *(Barrier *)storage;
}

KERNEL arrive_then_wait(int *data) {
    __shared__ int tile[80];
    Barrier &barrier = shared_barrier();
    int x = data[INDEX];
    for (int round = 0; round < 3; round++) {
        tile[threadIdx.x] = x;
        auto token = barrier.arrive();
        x *= 2;
        barrier.wait(cuda::std::move(token));
        x += tile[(threadIdx.x + 33) % 80];
        barrier.arrive_and_wait();
    }
    data[INDEX] = x;
}

KERNEL copy_bound_to_a_barrier(const int *in, int *out) {
    __shared__ alignas(16) int tile[64][4];
    Barrier &barrier = shared_barrier();
    cuda::memcpy_async(tile[threadIdx.x], in + 4 * INDEX, cuda::aligned_size_t<16>(16), barrier);
    barrier.arrive_and_wait();
    out[INDEX] = tile[63 - threadIdx.x][threadIdx.x % 4];
}

KERNEL pipelined_copies(const int *in, int *out) {
    __shared__ int stages[2][64];
    auto pipeline = cuda::make_pipeline();
    for (int stage = 0; stage < 2; stage++) {
        pipeline.producer_acquire();
        cuda::memcpy_async(&stages[stage][threadIdx.x], in + 2 * INDEX + stage, sizeof(int), pipeline);
        pipeline.producer_commit();
    }
    for (int stage = 0; stage < 2; stage++) {
        pipeline.consumer_wait();
        out[INDEX] = out[INDEX] * 3 + stages[stage][threadIdx.x];
        pipeline.consumer_release();
    }
}
