"""Real output of the compiler, from one compile."""

import functools
import os

from cupola.core import Program, ProgramOptions
from cupola.core._compile import listing
from cupola.core.utils import InMemoryProgramCache

SOURCE = """
namespace a { struct S { int i; }; template <class T, int N> struct V { T v[N]; }; enum E { X }; }
__constant__ float table[3] = {1, 2, 3};
__device__ int counter, *pointer = &counter;
__device__ __noinline__ int twice(int n) { return n < 2 ? n : twice(n - 1) + 2; }
__global__ void plain(const float *x, float *const *y, volatile int *, unsigned long n) { **y = sqrtf(x[n]) * table[n]; }
__global__ void named(a::S s, const a::V<a::S, 2> *v, a::E, float4 *f) { f->x = atomicAdd(pointer, twice(s.i + v->v[1].i)); }
__global__ void odd(float (*rows)[4], int (*call)(int), double d) { for (int i = 0; i < d; i++) rows[i][1] = call(i); }
template <class T, bool B, class... Ts> __global__ void pack(T *to, a::V<T, 2>, const Ts *...) {
    __shared__ T tile[32];
    tile[threadIdx.x] = __shfl_xor_sync(~0u, *to, 1);
    __syncthreads();
    *to = tile[31 - threadIdx.x] >> 3;
}
template __global__ void pack<short, true, float, a::S>(short *, a::V<short, 2>, const float *, const a::S *);
"""

HEADERS = {
    "outer.h": '#pragma once\n#define HAS(x) __has_include(x)\n#if HAS("gone.h")\n#include "gone.h"\n'
    '#elif defined(__has_include)\n#define NAME "inner.h"\n#include NAME\n#endif\n',
    "inner.h": '/* #include "a" */ // b\n#define LONG \\\n 1\n__device__ const char *c = R"x(")x", d = \'"\', *e = "\\"";\n',
}


@functools.cache
def code():
    return Program(SOURCE, "c++", ProgramOptions(arch="sm_90")).compile("cubin")


def listing_of(folder, monkeypatch):
    """What NVRTC lists for a source with those headers, less most of its own built-in one."""
    for name, text in HEADERS.items():
        (folder / name).write_text(text)
    found, read = [], listing.read
    with monkeypatch.context() as patch:
        patch.setattr(
            listing, "read", lambda *args: found.append(os.pread(args[0], 1 << 24, 0)) or read(*args)
        )
        options = ProgramOptions(arch="compute_90", include_path=folder)
        Program('#include "outer.h"\n', "c++", options).compile("ptx", cache=InMemoryProgramCache())
    own, ours = found[0].split(b'"default_program" 2', 1)
    return own[:1000].rpartition(b"\n")[0] + own[own.rindex(b"\n") :] + b'"default_program" 2' + ours
