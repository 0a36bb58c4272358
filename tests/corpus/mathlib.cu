// The math library, which the compiler expands into approximate instructions and polynomials.

#define KERNEL extern "C" __global__ void
#define START int n = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x, row = 0
#define PUT(value) out[row++ * n + i] = (value)

template <class T> __device__ void elementary(const T *in, T *out) {
    START;
    T x = in[i], y = in[n + i];
    PUT(sin(x)), PUT(cos(x)), PUT(tan(x)), PUT(asin(x)), PUT(acos(x)), PUT(atan(x)), PUT(atan2(x, y));
    PUT(exp(x)), PUT(exp2(x)), PUT(expm1(x)), PUT(log(x)), PUT(log2(x)), PUT(log10(x)), PUT(log1p(x));
    PUT(sinh(x)), PUT(cosh(x)), PUT(tanh(x)), PUT(asinh(x)), PUT(acosh(x)), PUT(atanh(x));
    PUT(pow(x, y)), PUT(cbrt(x)), PUT(hypot(x, y)), PUT(rsqrt(x));
}

template <class T> __device__ void special(const T *in, T *out) {
    START;
    T x = in[i];
    PUT(erf(x)), PUT(erfc(x)), PUT(tgamma(x)), PUT(lgamma(x)), PUT(normcdf(x)), PUT(normcdfinv(x / 8));
    PUT(sinpi(x)), PUT(cyl_bessel_i0(x)), PUT(j0(x));
}

template <class T> __device__ void exact(const T *in, T *out) {
    START;
    T x = in[i], y = in[n + i];
    int exponent;
    PUT(fmod(x, y)), PUT(remainder(x, y)), PUT(round(x)), PUT(nextafter(x, y)), PUT(ldexp(x, i % 41 - 20));
    PUT(frexp(x, &exponent)), PUT(exponent), PUT(fdim(x, y));
}

KERNEL single_elementary(const float *in, float *out) { elementary(in, out); }
KERNEL double_elementary(const double *in, double *out) { elementary(in, out); }
KERNEL single_special(const float *in, float *out) { special(in, out); }
KERNEL double_special(const double *in, double *out) { special(in, out); }
KERNEL single_exact(const float *in, float *out) { exact(in, out); }
KERNEL double_exact(const double *in, double *out) { exact(in, out); }

KERNEL fast_intrinsics(const float *in, float *out) {
    START;
    float x = in[i];
    PUT(__sinf(x)), PUT(__cosf(x)), PUT(__expf(x)), PUT(__logf(x)), PUT(__powf(x, 1.5f));
    PUT(__fdividef(3, x)), PUT(sqrtf(x)), PUT(tanhf(x)), PUT(1 / x);
}

KERNEL softmax(float *data) {
    float *mine = data + blockIdx.x * 32 + threadIdx.x, most = *mine;
    for (int gap = 16; gap; gap /= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, gap));
    float weight = expf(*mine - most), total = weight;
    for (int gap = 16; gap; gap /= 2) total += __shfl_xor_sync(~0u, total, gap);
    *mine = weight / total;
}
