// 16-bit and 8-bit floats, passed as their bits.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

typedef unsigned short u16;

#define KERNEL extern "C" __global__ void
#define START int n = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x, row = 0
#define PUT(value) out[row++ * n + i] = (value)

template <class T> __device__ void arithmetic(const T *in, T *out) {
    START;
    T a = in[i], b = in[n + i], c = in[2 * n + i];
    PUT(__hadd_rn(a, b)), PUT(__hsub_rn(a, b)), PUT(__hmul_rn(a, b)), PUT(__hfma(a, b, c));
    PUT(__hmin(a, b)), PUT(__hmax(a, b)), PUT(__hneg(a)), PUT(__habs(a));
    PUT(T(__hlt(a, b) ? 1.0f : 0.0f)), PUT(T(__hgeu(a, b) ? 1.0f : 0.0f));
}

template <class T> __device__ void paired_arithmetic(const T *in, T *out) {
    START;
    T a = in[i], b = in[n + i], c = in[2 * n + i];
    PUT(__hadd2_rn(a, b)), PUT(__hsub2_rn(a, b)), PUT(__hmul2_rn(a, b)), PUT(__hfma2(a, b, c));
    PUT(__hmin2(a, b)), PUT(__hmax2(a, b)), PUT(__hneg2(a)), PUT(__habs2(a));
    PUT(__hlt2(a, b)), PUT(__hgeu2(a, b));
}

KERNEL half_arithmetic(const u16 *in, u16 *out) { arithmetic((const half *)in, (half *)out); }
KERNEL half2_arithmetic(const u16 *in, u16 *out) { paired_arithmetic((const half2 *)in, (half2 *)out); }
KERNEL brain_arithmetic(const u16 *in, u16 *out) { arithmetic((const nv_bfloat16 *)in, (nv_bfloat16 *)out); }
KERNEL brain2_arithmetic(const u16 *in, u16 *out) {
    paired_arithmetic((const nv_bfloat162 *)in, (nv_bfloat162 *)out);
}

KERNEL single_to_halves(const float *in, u16 *out) {
    START;
    float x = in[i];
#define HALF(h) PUT(__half_as_ushort(h))
#define BRAIN(h) PUT(__bfloat16_as_ushort(h))
    HALF(__float2half_rn(x)), HALF(__float2half_rz(x)), HALF(__float2half_rd(x)), HALF(__float2half_ru(x));
    HALF(__floats2half2_rn(1, x).y);
    BRAIN(__float2bfloat16_rn(x)), BRAIN(__float2bfloat16_rz(x));
    BRAIN(__float2bfloat16_rd(x)), BRAIN(__float2bfloat16_ru(x));
    BRAIN(__floats2bfloat162_rn(x, 1).x);
}

KERNEL every_half_widened(float *out, int *whole) {
    START;
    PUT(__half2float(__ushort_as_half(i))), PUT(__bfloat162float(__ushort_as_bfloat16(i)));
    whole[i] = __half2int_rn(__ushort_as_half(i));
}

KERNEL eight_bit_round_trip(const float *in, u16 *out) {
    START;
    PUT(__nv_cvt_fp8_to_halfraw(__nv_cvt_float_to_fp8(in[i], __NV_SATFINITE, __NV_E4M3), __NV_E4M3).x);
    PUT(__nv_cvt_fp8_to_halfraw(__nv_cvt_float_to_fp8(in[i], __NV_SATFINITE, __NV_E5M2), __NV_E5M2).x);
}

// Small whole numbers, so that the order does not matter.
KERNEL half_atomics(const int *in, u16 *halves, u16 *brains) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd((half *)halves + i % 4, __int2half_rn(in[i]));
    atomicAdd((half2 *)halves + 2, __floats2half2_rn(in[i], 1));
    atomicAdd((nv_bfloat16 *)brains + i % 4, __int2bfloat16_rn(in[i]));
}

KERNEL half_functions(const float *in, float *out) {
    START;
    half x = __float2half(in[i]);
    PUT(hexp(x)), PUT(hlog(x)), PUT(hsqrt(x)), PUT(hrcp(x)), PUT(hsin(x)), PUT(x / __float2half(3));
    PUT(h2exp2(__half2half2(x)).y);
}
