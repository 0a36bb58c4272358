"""What a GPU would hide, or report without saying where."""

import _thread
import ctypes
import re
import threading

import numpy as np
import pytest
from corpus.compiler import compile_ptx
from corpus.runner import launch, run

from cupola.cpu._ptx import KernelFault, Memory, load

K = 'extern "C" __global__ void k'


def fault(source, *arguments, **launch_options):
    with pytest.raises(KernelFault) as caught:
        run(source, *arguments, **launch_options)
    return caught.value.reason, str(caught.value)


def ints(count):
    return np.zeros(count, np.int32)


def test_overrun_names_kernel_thread_allocation_and_line():
    source = K + "(int *p) {\n int i = blockIdx.x * blockDim.x + threadIdx.x;\n p[i] = i;\n}"
    reason, message = fault(source, ints(20000), grid=79, block=256, options=("-lineinfo",))
    assert reason == "illegal_address"
    assert "kernel k, block (78, 0, 0), thread (32, 0, 0): invalid write of 4 bytes" in message
    assert "0 bytes past the end of the device allocation of 80000 bytes" in message
    assert "kernel.cu:3" in message


def test_underrun_says_how_far_before_the_allocation():
    _, message = fault(K + "(int *p) { p[0] = p[-3]; }", ints(4))
    assert re.search("invalid read of 4 bytes .* 12 bytes before the device allocation of 16 bytes", message)


def test_vector_that_straddles_the_end_is_caught():
    _, message = fault(K + "(int4 *p) { p[1] = p[0]; }", ints(6))
    assert re.search("write of 16 bytes .* 16 bytes into the device allocation of 24 bytes", message)


def test_one_bad_pointer_among_pointers_to_several_allocations_is_caught():
    memory = Memory()
    pointers = np.array([memory.allocate(8, "device").address for _ in range(8)], np.uint64)
    pointers[5] += np.uint64(8)
    _, message = fault(K + "(int **p) { *p[threadIdx.x] = 1; }", pointers, block=8, memory=memory)
    assert "thread (5, 0, 0)" in message


def test_null_pointer_is_called_that():
    assert "null pointer" in fault(K + "(int *p, int *q) { q[0] = p[2]; }", np.uint64(0), ints(1))[1]


def test_use_after_free_is_reported_as_such():
    memory = Memory()
    stale = memory.allocate(64, "managed", "weights")
    memory.free(stale)
    _, message = fault(K + "(int *p) { p[2] = 1; }", np.uint64(stale.address), memory=memory)
    assert "8 bytes into the freed managed allocation 'weights' of 64 bytes" in message


def test_misaligned_access_has_its_own_reason():
    reason, message = fault(K + "(char *p) { *(double *)(p + 4 * threadIdx.x) = 1; }", ints(8), block=2)
    assert reason == "misaligned_address"
    assert "thread (1, 0, 0): misaligned write of 8 bytes" in message


@pytest.mark.parametrize("options", [(), ("-G",)], ids=["named space", "generic"])
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "extern __shared__ int s[];" + K + "(int *p, int i) { p[0] = s[i]; }",
            "32 bytes past the end of the block's 128 bytes of shared memory (0 static, 128 dynamic)",
        ),
        (
            K + "(int *p, int i) { __shared__ int s[8]; s[p[0]] = 1; p[0] = s[39 - i]; }",
            "4 bytes before the block",
        ),
        (K + "(int *p, int i) { int a[8] = {}; a[p[0]] = 1; p[0] = a[i]; }", "bytes of local memory"),
        (
            "__constant__ int c[38];" + K + "(int *p, int i) { p[0] = c[i]; }",
            "8 bytes past the end of the constant",
        ),
    ],
    ids=["dynamic shared", "static shared", "local", "constant"],
)
def test_every_space_is_bounds_checked(source, expected, options):
    reason, message = fault(source, ints(1), np.int32(40), shared=128, options=options)
    assert reason == "illegal_address"
    assert expected in message


def test_parameters_are_bounds_checked():
    source = "struct S { int a[2]; };" + K + "(int *p, const __grid_constant__ S s) { p[0] = s.a[s.a[0]]; }"
    assert "past the end of the kernel's 16 bytes" in fault(source, ints(1), np.uint64(9))[1]


def test_constant_memory_cannot_be_written():
    source = "__constant__ int c[2];" + K + "(int *p, int **q) { q[0] = c; *q[p[0]] = 1; }"
    assert re.search("invalid write .* constant variable", fault(source, ints(1), ints(2))[1])


def test_fault_in_a_function_lists_the_calls_that_led_there():
    source = (
        "__device__ __forceinline__ int get(int *p) { return p[9]; }\n"
        "__device__ __noinline__ int f(int *p) { return *p = get(p); }\n" + K + "(int *p) { *p = f(p); }"
    )
    _, message = fault(source, ints(1), options=("-lineinfo",))
    assert re.findall(r"kernel\.cu:(\d+)", message) == ["1", "2", "3"]


def test_failed_assertion_quotes_itself():
    reason, message = fault(K + "() {\n assert(threadIdx.x != 37);\n}", grid=2, block=64)
    assert reason == "assert"
    assert re.search(r"thread \(37, 0, 0\): assertion `threadIdx.x != 37` failed at .*kernel.cu:2", message)


def test_trap_names_the_thread():
    reason, message = fault(K + "() { if (blockIdx.x == 2) __trap(); }", grid=3)
    assert reason == "trap"
    assert "block (2, 0, 0)" in message


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('if (threadIdx.x < 32) asm("bar.sync 1;"); else asm("bar.sync 2;");', "32 of 64 threads"),
        ('asm("bar.sync 3, 96;");', "barrier 3 can never complete: 64 of 96 threads"),
        ("if (threadIdx.x % 32) __syncwarp(); else __syncthreads();", "lanes 0x00000001 of the warp"),
        ("if (threadIdx.x % 2) __syncwarp(); else __any_sync(~0u, 1);", "can never complete"),
    ],
)
def test_barrier_that_can_never_complete_is_reported(body, expected):
    reason, message = fault(K + "() {" + body + "}", grid=2, block=64)
    assert reason == "deadlock"
    assert expected in message


def test_endless_recursion_overflows_the_stack():
    source = "__device__ __noinline__ int f(volatile int *p) { return *p ? 0 : f(p) / f(p + *p); }"
    assert "stack overflow" in fault(source + K + "(int *p) { *p = f(p); }", ints(1))[1]


def test_call_through_a_wild_pointer_is_caught():
    assert (
        "call to 0x40, which is not a device function"
        in fault(K + "(void (*f)()) { f(); }", np.uint64(64))[1]
    )


def test_double_free_in_a_kernel_is_caught():
    source = K + "(void *volatile *p) { *p = malloc(24); free(*p); free(*p); }"
    assert "freed device heap allocation of 24 bytes" in fault(source, ints(2))[1]


@pytest.mark.parametrize("wait", ["for (;;) p[1]++;", "while (!p[1]) {}", "for (;;) __syncthreads();"])
def test_ctrl_c_stops_an_endless_kernel_and_it_can_run_again(wait):
    memory = Memory()
    source = K + "(volatile int *p) { if (p[2]) return; p[0] = 1; " + wait + "}"
    kernel = load(compile_ptx(source), memory).kernels["k"]
    flags = memory.allocate(12, "pinned")
    done = threading.Event()

    def interrupt_once_running():
        while not done.wait(0.001):
            if ctypes.c_int.from_address(flags.address).value:
                return _thread.interrupt_main()

    thread = threading.Thread(target=interrupt_once_running)
    try:
        with pytest.raises(KeyboardInterrupt):
            thread.start()
            launch(kernel, memory, [np.uint64(flags.address)], (2, 1, 1), (64, 1, 1))
    finally:
        done.set()
        thread.join()
    assert launch(kernel, memory, [np.array([0, 0, 1], np.int32)])[0].tolist() == [0, 0, 1]
