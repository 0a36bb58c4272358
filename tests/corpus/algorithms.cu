// The textbook kernels: shared memory, barriers, loops and several dimensions.

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL saxpy(int n, float a, const float *x, float *y) {
    int i = INDEX;
    if (i < n) y[i] = fmaf(a, x[i], y[i]);
}

KERNEL grid_stride_vectors(int n, const int4 *__restrict__ in, int4 *out) {
    for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) {
        int4 v = in[i];
        out[i] = make_int4(v.w, v.x + v.y, v.z * 3, -v.x);
    }
}

KERNEL coordinates(int *out) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    int *row = out + 6 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
    row[0] = blockIdx.z, row[1] = blockIdx.y, row[2] = blockIdx.x;
    row[3] = threadIdx.z, row[4] = threadIdx.y, row[5] = threadIdx.x;
}

KERNEL tree_reduction(const int *in, int *out) {
    extern __shared__ int partial[];
    partial[threadIdx.x] = in[INDEX];
    for (int half = blockDim.x / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

KERNEL hillis_steele_scan(int *data) {
    __shared__ int buffer[2][200];
    int t = threadIdx.x, side = 0;
    buffer[0][t] = data[INDEX];
    for (int gap = 1; gap < blockDim.x; gap *= 2, side ^= 1) {
        __syncthreads();
        buffer[side ^ 1][t] = buffer[side][t] + (t >= gap ? buffer[side][t - gap] : 0);
    }
    data[INDEX] = buffer[side][t];
}

KERNEL blelloch_scan(long long *data) {
    __shared__ long long tree[256];
    int t = threadIdx.x;
    long long *mine = data + blockIdx.x * 256;
    tree[t] = mine[t], tree[t + 128] = mine[t + 128];
    for (int gap = 1; gap < 256; gap *= 2) {
        __syncthreads();
        int i = (t + 1) * 2 * gap - 1;
        if (i < 256) tree[i] += tree[i - gap];
    }
    if (t == 0) tree[255] = 0;
    for (int gap = 128; gap; gap /= 2) {
        __syncthreads();
        int i = (t + 1) * 2 * gap - 1;
        if (i < 256) {
            long long left = tree[i - gap];
            tree[i - gap] = tree[i];
            tree[i] += left;
        }
    }
    __syncthreads();
    mine[t] = tree[t], mine[t + 128] = tree[t + 128];
}

KERNEL bitonic_sort(float *data) {
    __shared__ float keys[512];
    unsigned t = threadIdx.x;
    keys[t] = data[INDEX];
    for (unsigned size = 2; size <= blockDim.x; size *= 2)
        for (unsigned gap = size / 2; gap; gap /= 2) {
            __syncthreads();
            unsigned other = t ^ gap;
            if (other > t && (keys[t] > keys[other]) == !(t & size)) {
                float mine = keys[t];
                keys[t] = keys[other], keys[other] = mine;
            }
        }
    __syncthreads();
    data[INDEX] = keys[t];
}

KERNEL odd_even_sort(short *data) {
    __shared__ short keys[64];
    int t = threadIdx.x, moved;
    keys[2 * t] = data[2 * INDEX], keys[2 * t + 1] = data[2 * INDEX + 1];
    do {
        moved = 0;
        for (int i = 2 * t; i < 2 * t + 2; i++) {
            __syncthreads();
            if (i < 63 && keys[i] > keys[i + 1]) {
                short first = keys[i];
                keys[i] = keys[i + 1], keys[i + 1] = first, moved = 1;
            }
        }
    } while (__syncthreads_or(moved));
    data[2 * INDEX] = keys[2 * t], data[2 * INDEX + 1] = keys[2 * t + 1];
}

KERNEL insertion_sort_in_local_memory(int *data) {
    int keys[20], *mine = data + 20 * INDEX;
#pragma unroll 1
    for (int i = 0; i < 20; i++) {
        int key = mine[i], j = i;
        for (; j > 0 && keys[j - 1] > key; j--) keys[j] = keys[j - 1];
        keys[j] = key;
    }
    for (int i = 0; i < 20; i++) mine[i] = keys[i];
}

KERNEL binary_search(const int *sorted, int n, const int *keys, int *out) {
    int low = 0, high = n, key = keys[INDEX];
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    out[INDEX] = low;
}

KERNEL stencil_with_halo(int n, const int *in, int *out) {
    __shared__ int tile[128 + 6];
    int first = blockIdx.x * 128 - 3;
    for (int i = threadIdx.x; i < 134; i += 128)
        tile[i] = first + i >= 0 && first + i < n ? in[first + i] : 0;
    __syncthreads();
    if (INDEX >= n) return;
    int sum = 0;
    for (int i = 0; i < 7; i++) sum += (i + 1) * tile[threadIdx.x + i];
    out[INDEX] = sum;
}

KERNEL jacobi_step(int rows, int columns, const double *in, double *out) {
    int x = INDEX, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * columns + x;
    if (x < 1 || y < 1 || x >= columns - 1 || y >= rows - 1) return;
    out[i] = (in[i - 1] + in[i + 1] + in[i - columns] + in[i + columns]) / 4;
}

KERNEL game_of_life(const unsigned char *in, unsigned char *out) {
    int x = INDEX, y = blockIdx.y * blockDim.y + threadIdx.y, around = -in[y * 48 + x];
    for (int dy = -1; dy < 2; dy++)
        for (int dx = -1; dx < 2; dx++) around += in[(y + dy + 48) % 48 * 48 + (x + dx + 48) % 48];
    out[y * 48 + x] = around == 3 || (around == 2 && in[y * 48 + x]);
}

KERNEL transpose(int rows, int columns, const float *in, float *out) {
    __shared__ float tile[16][17];
    int x = blockIdx.x * 16, y = blockIdx.y * 16, i = threadIdx.x, j = threadIdx.y;
    if (x + i < columns && y + j < rows) tile[j][i] = in[(y + j) * columns + x + i];
    __syncthreads();
    if (y + i < rows && x + j < columns) out[(x + j) * rows + y + i] = tile[i][j];
}

KERNEL tiled_matrix_product(int n, const float *a, const float *b, float *c) {
    __shared__ float left[16][16], right[16][16];
    int i = threadIdx.y, j = threadIdx.x, row = blockIdx.y * 16 + i, column = blockIdx.x * 16 + j;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[i][j] = a[row * n + start + j], right[i][j] = b[(start + i) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum = fmaf(left[i][k], right[k][j], sum);
        __syncthreads();
    }
    c[row * n + column] = sum;
}

KERNEL sparse_product(const int *starts, const int *columns, const int *values, const int *x, int *y) {
    int sum = 0;
    for (int k = starts[INDEX]; k < starts[INDEX + 1]; k++) sum += values[k] * x[columns[k]];
    y[INDEX] = sum;
}

KERNEL collatz(int *steps) {
    int count = 0;
    for (unsigned long long n = INDEX + 1; n != 1; count++) n = n & 1 ? 3 * n + 1 : n / 2;
    steps[INDEX] = count;
}

KERNEL crc32(const unsigned char *bytes, unsigned *out) {
    unsigned crc = ~0u;
    for (int i = 0; i < INDEX; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    out[INDEX] = ~crc;
}
