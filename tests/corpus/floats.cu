// IEEE arithmetic and conversions, in every rounding mode. Each kernel writes one row for each operation.

typedef unsigned u32;
typedef unsigned long long u64;

#define SWEEP(name, In, Out) extern "C" __global__ void name(const In *in, Out *out)
#define START int n = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x, row = 0
#define OPERANDS(T) START; T a = in[i], b = in[n + i], c = in[2 * n + i], d
#define PUT(value) out[row++ * n + i] = tidy(value)
#define PTX(r, text) asm(text : "=" r(d) : r(a), r(b), r(c)); PUT(d)
#define ONE(r, op) PTX(r, op " %0, %1;")
#define TWO(r, op) PTX(r, op " %0, %1, %2;")
#define THREE(r, op) PTX(r, op " %0, %1, %2, %3;")
#define MODES(each, ...)                                                                                     \
    each(".rn", __VA_ARGS__); each(".rz", __VA_ARGS__); each(".rm", __VA_ARGS__); each(".rp", __VA_ARGS__)

// Which NaN a double gets is left to double_nan_bits.
template <class T> __device__ T tidy(T x) { return x; }
__device__ double tidy(double x) { return x != x ? __longlong_as_double(0x7FF8000000000000) : x; }

#define ROUNDED(m, r, t)                                                                                     \
    TWO(r, "add" m t); TWO(r, "sub" m t); TWO(r, "mul" m t); THREE(r, "fma" m t); TWO(r, "div" m t);         \
    ONE(r, "rcp" m t); ONE(r, "sqrt" m t)

SWEEP(single_rounding, float, float) { OPERANDS(float); MODES(ROUNDED, "f", ".f32"); }
SWEEP(double_rounding, double, double) { OPERANDS(double); MODES(ROUNDED, "d", ".f64"); }

SWEEP(flush_and_saturate, float, float) {
    OPERANDS(float);
    ROUNDED(".rz", "f", ".ftz.f32");
    TWO("f", "add.rn.sat.f32"); THREE("f", "fma.rn.sat.f32"); ONE("f", "cvt.sat.f32.f32");
    TWO("f", "min.ftz.f32"); TWO("f", "set.eq.ftz.f32.f32");
}

#define WHOLE(m, r, t) ONE(r, "cvt" m "i" t t)
#define SELECTIONS(r, t)                                                                                     \
    TWO(r, "min" t); TWO(r, "max" t); ONE(r, "abs" t); ONE(r, "neg" t); TWO(r, "copysign" t);              \
    MODES(WHOLE, r, t)

SWEEP(single_selections, float, float) { OPERANDS(float); SELECTIONS("f", ".f32"); }
SWEEP(double_selections, double, double) { OPERANDS(double); SELECTIONS("d", ".f64"); }

#define TEST(text) asm("{ .reg .pred p; " text "; selp.u32 %0, 1, 0, p; }" : "=r"(d) : "f"(a), "f"(b)); PUT(d)
#define BOTH(c) TEST("setp." c ".f32 p, %1, %2"); TEST("setp." c "u.f32 p, %1, %2")
#define CLASS(c) TEST("testp." c ".f32 p, %1")

SWEEP(comparisons, float, u32) {
    START;
    float a = in[i], b = in[n + i];
    u32 d;
    BOTH("eq"); BOTH("ne"); BOTH("lt"); BOTH("le"); BOTH("gt"); BOTH("ge");
    TEST("setp.num.f32 p, %1, %2"); TEST("setp.nan.f32 p, %1, %2");
    CLASS("finite"); CLASS("infinite"); CLASS("notanumber"); CLASS("subnormal");
}

#define CONVERT(m, T, to, from, types)                                                                       \
    { T d; asm("cvt" m types " %0, %1;" : "=" to(d) : from(in[i])); PUT(d); }
#define TO_INTEGERS(r, t)                                                                                    \
    MODES(CONVERT, int, "r", r, "i.s32" t); MODES(CONVERT, u32, "r", r, "i.u32" t);                          \
    MODES(CONVERT, u64, "l", r, "i.s64" t); MODES(CONVERT, u64, "l", r, "i.u64" t);                          \
    MODES(CONVERT, short, "h", r, "i.s16" t); MODES(CONVERT, unsigned short, "h", r, "i.u16" t)

SWEEP(single_to_integers, float, u64) { START; TO_INTEGERS("f", ".f32"); }
SWEEP(double_to_integers, double, u64) { START; TO_INTEGERS("d", ".f64"); }

SWEEP(integers_to_floats, u64, double) {
    START;
    MODES(CONVERT, float, "f", "l", ".f32.s32"); MODES(CONVERT, float, "f", "l", ".f32.u32");
    MODES(CONVERT, float, "f", "l", ".f32.s64"); MODES(CONVERT, float, "f", "l", ".f32.u64");
    MODES(CONVERT, double, "d", "l", ".f64.s64"); MODES(CONVERT, double, "d", "l", ".f64.u64");
}

SWEEP(double_to_single, double, float) { START; MODES(CONVERT, float, "f", "d", ".f32.f64"); }

// One operand is a NaN with a payload, and the other is 2.
SWEEP(single_nan_bits, float, float) {
    OPERANDS(float);
    TWO("f", "add.rn.f32"); TWO("f", "mul.rn.f32"); TWO("f", "div.rn.f32"); ONE("f", "sqrt.rn.f32");
    ONE("f", "neg.f32"); ONE("f", "abs.f32"); ONE("f", "cvt.rni.f32.f32"); PTX("f", "min.f32 %0, %1, %3;");
    PTX("f", "{ .reg .f64 w; cvt.f64.f32 w, %1; cvt.rn.f32.f64 %0, w; }");
}

SWEEP(double_nan_bits, u64, u64) {
    OPERANDS(u64);
    TWO("l", "add.rn.f64"); PTX("l", "sub.rn.f64 %0, %2, %1;"); TWO("l", "mul.rn.f64");
    PTX("l", "fma.rn.f64 %0, %2, %2, %1;"); TWO("l", "div.rn.f64"); ONE("l", "sqrt.rn.f64");
    ONE("l", "neg.f64"); ONE("l", "abs.f64"); ONE("l", "cvt.rni.f64.f64");
    PTX("l", "{ .reg .f64 w; div.rn.f64 w, %2, 0d0000000000000000; sub.rn.f64 %0, w, w; }");
    PTX("l", "{ .reg .f64 w; neg.f64 w, %2; sqrt.rn.f64 %0, w; }");
}

#if __CUDA_ARCH__ >= 900
#define NARROW(type, text) PTX("f", "{ .reg .b16 h; " text "; cvt.f32." type " %0, h; }")

SWEEP(rarer_modifiers, float, float) {
    OPERANDS(float);
    TWO("f", "min.NaN.f32"); TWO("f", "max.xorsign.abs.f32");
    PTX("f", "{ .reg .b32 t; cvt.rz.tf32.f32 t, %1; mov.b32 %0, t; }");
    NARROW("f16", "cvt.rn.relu.f16.f32 h, %1"); NARROW("f16", "cvt.rn.satfinite.f16.f32 h, %1");
    NARROW("f16", ".reg .f64 w; cvt.f64.f32 w, %1; cvt.rp.f16.f64 h, w");
    NARROW("f16", ".reg .b32 t; mov.b32 t, %1; shr.s32 t, t, 14; cvt.rm.f16.s32 h, t");
    NARROW("bf16", ".reg .b32 t; mov.b32 t, %1; cvt.rn.bf16.u32 h, t");
}
#endif

// Each sum lies just off a midpoint, and would land on it if it were rounded to double first.
SWEEP(fma_rounds_once, float, float) { OPERANDS(float); THREE("f", "fma.rn.f32"); }
