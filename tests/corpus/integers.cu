// Integer instructions at their edges. Inline PTX reaches what C++ leaves undefined.
// Each kernel takes three rows of operands, and writes one row for each operation.

typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;

#define SWEEP(name, T) extern "C" __global__ void name(const T *in, T *out)
#define OPERANDS(T)                                                                                          \
    int n = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x, row = 0;                      \
    [[maybe_unused]] T a = in[i], b = in[n + i], c = in[2 * n + i], d
#define PUT(value) out[row++ * n + i] = (value)
#define PTX(r, text) asm(text : "=" r(d) : r(a), r(b), r(c)); PUT(d)
#define ONE(r, op) PTX(r, op " %0, %1;")
#define TWO(r, op) PTX(r, op " %0, %1, %2;")
#define THREE(r, op) PTX(r, op " %0, %1, %2, %3;")

#define ARITHMETIC(r, w)                                                                                     \
    TWO(r, "add.s" w); TWO(r, "sub.s" w); TWO(r, "mul.lo.s" w); TWO(r, "mul.hi.s" w); TWO(r, "mul.hi.u" w);  \
    THREE(r, "mad.lo.s" w); THREE(r, "mad.hi.s" w); THREE(r, "mad.hi.u" w); ONE(r, "abs.s" w);               \
    ONE(r, "neg.s" w); TWO(r, "min.s" w); TWO(r, "min.u" w); TWO(r, "max.s" w); TWO(r, "max.u" w)

SWEEP(arithmetic_16, u16) { OPERANDS(u16); ARITHMETIC("h", "16"); }
SWEEP(arithmetic_32, u32) { OPERANDS(u32); ARITHMETIC("r", "32"); }
SWEEP(arithmetic_64, u64) { OPERANDS(u64); ARITHMETIC("l", "64"); }

#define DIVISION(r, w) TWO(r, "div.s" w); TWO(r, "div.u" w); TWO(r, "rem.s" w); TWO(r, "rem.u" w)

SWEEP(division_16, u16) { OPERANDS(u16); DIVISION("h", "16"); }
SWEEP(division_32, u32) { OPERANDS(u32); DIVISION("r", "32"); }
SWEEP(division_64, u64) { OPERANDS(u64); DIVISION("l", "64"); }

#define SHIFT(r, op) asm(op " %0, %1, %2;" : "=" r(d) : r(a), "r"((u32)b)); PUT(d)
#define SHIFTS(r, w) SHIFT(r, "shl.b" w); SHIFT(r, "shr.u" w); SHIFT(r, "shr.s" w)

SWEEP(shifts_16, u16) { OPERANDS(u16); SHIFTS("h", "16"); }
SWEEP(shifts_32, u32) { OPERANDS(u32); SHIFTS("r", "32"); }
SWEEP(shifts_64, u64) { OPERANDS(u64); SHIFTS("l", "64"); }

#define COUNT(r, op) asm(op " %0, %1;" : "=r"(count) : r(a)); PUT(count)
#define FIELD(r, op) asm(op " %0, %1, %2, %3;" : "=" r(d) : r(a), "r"(start), "r"(length)); PUT(d)
#define BIT_FIELDS(r, w)                                                                                     \
    u32 count, start = b % 71, length = c % 71;                                                              \
    COUNT(r, "popc.b" w); COUNT(r, "clz.b" w); COUNT(r, "bfind.u" w); COUNT(r, "bfind.s" w);                 \
    COUNT(r, "bfind.shiftamt.u" w); ONE(r, "brev.b" w); FIELD(r, "bfe.u" w); FIELD(r, "bfe.s" w);            \
    asm("bfi.b" w " %0, %1, %2, %3, %4;" : "=" r(d) : r(a), r(c), "r"(start), "r"(length)); PUT(d)

SWEEP(bit_fields_32, u32) { OPERANDS(u32); BIT_FIELDS("r", "32"); }
SWEEP(bit_fields_64, u64) { OPERANDS(u64); BIT_FIELDS("l", "64"); }

SWEEP(permutes_and_funnels, u32) {
    OPERANDS(u32);
    THREE("r", "prmt.b32"); THREE("r", "prmt.b32.f4e"); THREE("r", "prmt.b32.b4e");
    THREE("r", "prmt.b32.rc8");
    THREE("r", "prmt.b32.ecl"); THREE("r", "prmt.b32.ecr"); THREE("r", "prmt.b32.rc16");
    THREE("r", "shf.l.wrap.b32"); THREE("r", "shf.l.clamp.b32");
    THREE("r", "shf.r.wrap.b32"); THREE("r", "shf.r.clamp.b32");
    PTX("r", "lop3.b32 %0, %1, %2, %3, (0xF0 & 0xCC) ^ 0xAA;"); PTX("r", "lop3.b32 %0, %1, %2, %3, 0x1B;");
}

SWEEP(special_arithmetic, u32) {
    OPERANDS(u32);
    TWO("r", "add.sat.s32"); TWO("r", "sub.sat.s32"); THREE("r", "sad.s32"); THREE("r", "sad.u32");
    TWO("r", "mul24.lo.s32"); TWO("r", "mul24.hi.s32"); TWO("r", "mul24.hi.u32"); THREE("r", "mad24.lo.u32");
    THREE("r", "dp4a.s32.s32"); THREE("r", "dp4a.u32.s32"); THREE("r", "dp2a.lo.s32.u32");
    THREE("r", "dp2a.hi.u32.u32"); THREE("r", "slct.b32.s32"); TWO("r", "set.lt.u32.s32");
    ONE("r", "cvt.sat.s8.s32"); ONE("r", "cvt.sat.u16.s32"); ONE("r", "cvt.sat.s32.u32");
    ONE("r", "cvt.s32.s8");
}

SWEEP(packed_intrinsics, u32) {
    OPERANDS(u32);
    PUT(__vadd4(a, b)), PUT(__vsubss2(a, b)), PUT(__vabsdiffu4(a, b)), PUT(__vsadu4(a, b));
    PUT(__vmaxs2(a, b)), PUT(__vcmpgtu4(a, b)), PUT(__vavgu2(a, b)), PUT(__vimax3_s32(a, b, c));
    PUT(__hadd((int)a, (int)b)), PUT(__ffs(a)), PUT(__fns(a, b % 32, c % 4 + 1));
}

SWEEP(carry_chains, u64) {
    OPERANDS(u64);
    u64 high, top;
#define CHAIN(text)                                                                                          \
    asm(text : "=&l"(d), "=&l"(high), "=&l"(top) : "l"(a), "l"(b), "l"(c)); PUT(d), PUT(high), PUT(top)
    CHAIN("add.cc.u64 %0, %3, %4; addc.cc.u64 %1, %4, %5; addc.u64 %2, 0, 0;");
    CHAIN("sub.cc.u64 %0, %3, %4; subc.cc.u64 %1, %4, %5; subc.u64 %2, 0, 0;");
    CHAIN("mad.lo.cc.u64 %0, %3, %4, %5; madc.hi.cc.u64 %1, %3, %4, %5; addc.u64 %2, 0, 0;");
    unsigned __int128 quotient = ((unsigned __int128)a << 64 | b) / (c | 1);
    PUT(quotient), PUT(quotient >> 64);
}

#if __CUDA_ARCH__ >= 900
SWEEP(masks_and_pairs, u32) {
    OPERANDS(u32);
    TWO("r", "bmsk.clamp.b32"); TWO("r", "bmsk.wrap.b32");
    TWO("r", "szext.clamp.s32"); TWO("r", "szext.wrap.u32");
    TWO("r", "add.s16x2"); TWO("r", "min.u16x2"); TWO("r", "max.s16x2.relu"); TWO("r", "min.s32.relu");
    TWO("r", "cvt.pack.sat.s16.s32"); THREE("r", "cvt.pack.sat.u8.s32.b32"); ONE("r", "cnot.b32");
    THREE("r", "mad.hi.sat.s32");
    PTX("r", "{ .reg .pred p, q, r; setp.lt.s32 r, %3, 0; setp.hi.xor.u32 p|q, %1, %2, !r;"
             "selp.u32 %0, 1, 0, p; @q add.u32 %0, %0, 2; }");
}
#endif
