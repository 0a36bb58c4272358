"""Modules, launches, and the services that kernels call."""

import ctypes
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from corpus.compiler import compile_ptx
from corpus.runner import launch, run

from cupola.cpu._ptx import Memory, load

K = 'extern "C" __global__ void k'


def test_module_describes_its_kernels_and_variables():
    source = """
    struct S { char c; double d; };
    __constant__ float table[5];
    __managed__ int answer = 42;
    __shared__ int unused[100];
    extern "C" __global__ void other() { unused[threadIdx.x] = 1; answer = unused[3]; }
    extern "C" __global__ void __launch_bounds__(96) k(char a, int *p, short b, S s) {
        __shared__ double tile[10];
        int own[12] = {};
        own[a] = tile[b] = table[b];
        *p = own[b] + tile[a];
    }"""
    memory = Memory()
    module = load(compile_ptx(source, ("-arch=compute_80",)), memory)
    kernel = module.kernels["k"]
    assert (module.target, module.const_bytes, set(module.kernels)) == (80, 20, {"k", "other"})
    assert (kernel.params, kernel.param_bytes) == ([(0, 1), (8, 8), (16, 2), (24, 16)], 40)
    assert (kernel.shared_bytes, kernel.local_bytes) == (80, 48)
    assert (kernel.max_threads, kernel.required_block) == (96, None)
    assert ctypes.c_int.from_address(module.variables["answer"].address).value == 42
    module.unload()
    module.unload()
    assert memory.used == 0


def test_packed_initialiser_holds_an_address():
    source = (
        "__device__ int x[2]; __device__ struct __attribute__((packed)) { char c; int *p; } s = {1, x + 1};"
    )
    variables = load(compile_ptx(source + K + "() { *s.p = s.c; }"), Memory()).variables
    assert (
        int.from_bytes(ctypes.string_at(variables["s"].address + 1, 8), "little")
        == variables["x"].address + 4
    )


@pytest.mark.parametrize(
    ("grid", "block", "shared", "params"),
    [(0, 1, 0, 8), (1, 1025, 0, 8), (1, 1, 1 << 20, 8), (1, 1, 0, 7)],
)
def test_impossible_launch_is_refused(grid, block, shared, params):
    kernel = load(compile_ptx(K + "(int *p) {}"), Memory()).kernels["k"]
    with pytest.raises(ValueError, match=r"^k "):
        kernel.launch((grid, 1, 1), (block, 1, 1), shared, bytes(params))


def test_working_memory_does_not_grow_with_the_grid():
    source = (
        K + "(int *total) { __shared__ int s[256]; s[threadIdx.x] = 1; __syncthreads();"
        "if (threadIdx.x == 0) atomicAdd(total, s[255]); }"
    )
    run(source, np.zeros(1, np.int32), block=256)
    peaks = []
    for grid in (500, 5000):
        tracemalloc.start()
        try:
            assert run(source, np.zeros(1, np.int32), grid=grid, block=256)[0] == grid
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0] < 32 << 20


def test_shared_and_local_memory_start_as_poison_in_every_block():
    source = (
        K + "(int *out, int i) { __shared__ int s[4]; volatile int own[4];"
        "out[2 * blockIdx.x] = s[i], out[2 * blockIdx.x + 1] = own[i]; s[out[0] & 1] = own[i] = 0; }"
    )
    out, _ = run(source, np.zeros(3000, np.uint32), np.int32(1), grid=1500)
    assert set(out.tolist()) == {0xCDCDCDCD}


def test_lanes_meet_again_after_a_branch_and_a_loop():
    source = (
        K + "(unsigned *out, volatile int *sink) { int t = threadIdx.x;"
        "if (t % 4 == 0) out[t] = __activemask(); else for (int i = 0; i < t; i++) sink[t] = i;"
        "out[32 + t] = __activemask(); }"
    )
    out, _ = run(source, np.zeros(64, np.uint32), np.zeros(32, np.int32), block=32)
    assert out.tolist() == [0x11111111, 0, 0, 0] * 8 + [0xFFFFFFFF] * 32


def test_two_threads_launch_one_kernel_at_once():
    memory = Memory()
    source = (
        K + "(int *total, int *out, int x) { for (int i = 0; i < 50; i++) atomicAdd(total, 1); *out = x; }"
    )
    kernel = load(compile_ptx(source), memory).kernels["k"]
    total = memory.allocate(4, "managed")

    def work(x):
        arguments = [np.uint64(total.address), np.zeros(1, np.int32), np.int32(x)]
        return launch(kernel, memory, arguments, (8, 1, 1), (128, 1, 1))[1][0]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, range(8))) == list(range(8))
    assert ctypes.c_int.from_address(total.address).value == 8 * 8 * 128 * 50


def test_malloc_returns_null_once_the_heap_is_full():
    (out,) = run(K + "(void **out) { out[threadIdx.x] = malloc(3 << 20); }", np.zeros(4, np.uint64), block=4)
    assert np.count_nonzero(out) == 2


def test_printf_prints_once_for_each_thread(capsys):
    run(K + '() { if (threadIdx.x % 2) printf("%d.%d\\n", blockIdx.x, threadIdx.x); }', grid=2, block=4)
    assert sorted(capsys.readouterr().out.split()) == ["0.1", "0.3", "1.1", "1.3"]


@pytest.mark.parametrize(
    ("template", "values"),
    [
        ("%d|%5i|%-5d|%05d|%+d|% d|%.3d|%.0d|%u|%hd", [-1, 2, 3, -4, 5, 6, 7, 0, -8, 70000]),
        ("%x|%#X|%#o|%#010x|%c|%3c|%%|%*d|%.*f", [255, 255, 8, 48879, 65, 66, -4, 1, 2, 2.675]),
        (
            "%f|%.0f|%10.3e|%G|%g|%#g|%+08.2f|%f|%06F",
            [1.5, 2.5, 1234.5678, 1e-10, 1e5, 2.0, 3.14159, -0.0, 1e999],
        ),
        ("%a|%A|%.2a|%.0a", [1.0, -0.1, 1.999, 3.0]),
        ("%s|%8s|%-8s|%.2s|%d|%lld|%llx|%p|%p", ["é", "b", "c", "long", 1, -(2**40), 2**62, 2**40, 2**41]),
    ],
)
def test_printf_formats_as_the_c_library_does(capsys, template, values):
    def both(value):
        if isinstance(value, str):
            return f'"{value}"', value.encode()
        if isinstance(value, float):
            return repr(value).replace("inf", "__longlong_as_double(0x7FFLL << 52)"), ctypes.c_double(value)
        return (f"{value}LL", ctypes.c_longlong(value)) if abs(value) >> 31 else (str(value), value)

    literals, arguments = zip(*map(both, values), strict=True)
    expected = ctypes.create_string_buffer(200)
    ctypes.CDLL(None).snprintf(expected, ctypes.c_size_t(200), template.encode(), *arguments)
    run(K + f'() {{ printf("{template}", {", ".join(literals)}); }}')
    assert capsys.readouterr().out == expected.value.decode()


def test_angles_in_turns_are_exact_at_quarters():
    text = """.version 9.5 .target sm_90 .address_size 64
    .entry k(.param .u64 p) {
        .reg .b64 a; .reg .f32 s, c;
        ld.param.u64 a, [p];
        sin.approx.2pi.ftz.f32 s, 1000.75; cos.approx.2pi.ftz.f32 c, 2.0;
        st.v2.f32 [a], {s, c};
    }"""
    memory = Memory()
    assert launch(load(text, memory).kernels["k"], memory, [np.zeros(2, np.float32)])[0].tolist() == [-1, 1]
