extern "C" __global__ void saxpy(float a, const float *x, const float *y, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = a * x[i] + y[i];
}

// Each warp adds up its values with shuffles, and one thread adds that to the total.
extern "C" __global__ void sum(const int *x, unsigned long long *total, int n) {
    long long partial = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        partial += x[i];
    for (int distance = 16; distance > 0; distance /= 2)
        partial += __shfl_down_sync(0xffffffff, partial, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, (unsigned long long)partial);
}

constexpr int TILE = 16;

// c = a @ b for n-by-n matrices, one tile at a time through shared memory.
extern "C" __global__ void matmul(const float *a, const float *b, float *c, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float dot = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        right[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            dot += left[y][k] * right[k][x];
        __syncthreads();
    }
    if (row < n && column < n)
        c[row * n + column] = dot;
}
