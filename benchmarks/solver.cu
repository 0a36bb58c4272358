// Conjugate gradients for the matrix with 2.01 on its diagonal and -1 beside it. One block does each step, and
// the scalars stay on the device, so that an iteration is six launches and no wait.
extern "C" __global__ void multiply(double *q, const double *p, int n) {
    int i = threadIdx.x;
    q[i] = 2.01 * p[i] - (i > 0 ? p[i - 1] : 0) - (i + 1 < n ? p[i + 1] : 0);
}

extern "C" __global__ void inner(double *sum, const double *x, const double *y) {
    __shared__ double parts[32];
    double part = x[threadIdx.x] * y[threadIdx.x];
    for (int step = 16; step; step /= 2)
        part += __shfl_down_sync(~0u, part, step);
    if (threadIdx.x % 32 == 0)
        parts[threadIdx.x / 32] = part;
    __syncthreads();
    for (int warp = 1; threadIdx.x == 0 && warp < blockDim.x / 32; warp++)
        part += parts[warp];
    if (threadIdx.x == 0)
        *sum = part;
}

// y += sign * (above / below) * x
extern "C" __global__ void advance(double *y, const double *x, const double *above, const double *below,
                                   double sign) {
    y[threadIdx.x] += sign * *above / *below * x[threadIdx.x];
}

// p = r + (above / below) * p
extern "C" __global__ void turn(double *p, const double *r, const double *above, const double *below) {
    p[threadIdx.x] = r[threadIdx.x] + *above / *below * p[threadIdx.x];
}
