import ctypes
import struct

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, upload

from cupola.bindings import driver
from cupola.core import CUDAError, LaunchConfig, LegacyPinnedMemoryResource, ObjectCode, launch
from cupola.core._launch.launch import _convert_argument

F = 'extern "C" __global__ void f(float *o, float a, int n) { if (o) { o[0] = a; o[1] = n; } }'

ECHO = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
struct Particle { char tag; double mass; };
struct Large { int values[600]; };
enum Color { RED, GREEN };
template <class T> __global__ void echo(T value, T *out) { *out = value; }
template <class T> __global__ void take(T *pointer) {}
"""
ECHOED = "bool,signed char,unsigned short,int,unsigned,long long,size_t,float,double,__half,__nv_bfloat16"
ECHOED = [*ECHOED.split(","), "float2", "int3", "Particle", "Large", "Color", "void *"]
TAKEN = [
    "void",
    "char",
    "unsigned",
    "unsigned short",
    "float",
    "float2",
    "float4",
    "bool",
    "Particle",
    "float *",
]
PARTICLE = np.dtype([("tag", "i1"), ("mass", "f8")], align=True)


class Particle(ctypes.Structure):
    _fields_ = (("tag", ctypes.c_byte), ("mass", ctypes.c_double))


class Interface:
    """An array that has only the CUDA Array Interface."""

    def __init__(self, buffer, typestr="<f4", offset=0, **more):
        self.buffer = buffer
        data = buffer.handle + offset, False
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (2,),
            "typestr": typestr,
            "data": data,
            **more,
        }


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def instance(name):
    names = [*(f"echo<{each}>" for each in ECHOED), *(f"take<{each}>" for each in TAKEN)]
    return compiled(ECHO, *names).get_kernel(name)


@pytest.fixture
def f(device):
    return compiled(F).get_kernel("f")


@pytest.fixture
def out(stream):
    return upload(stream, np.zeros(2, np.float32))


@pytest.fixture
def pinned(device):
    return np.from_dlpack(LegacyPinnedMemoryResource().allocate(64))


def test_saxpy_matches_numpy(stream):
    source = """__global__ void saxpy(float a, const float *x, const float *y, float *out, size_t n) {
        size_t i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) out[i] = a * x[i] + y[i];
    }"""
    x, y = np.random.default_rng(0).random((2, 1000), np.float32)
    saxpy, out = compiled(source).get_kernel("saxpy"), upload(stream, x)
    launch(
        stream, LaunchConfig(grid=4, block=256), saxpy, 2.0, upload(stream, x), upload(stream, y), out, 1000
    )
    np.testing.assert_array_equal(download(stream, out, np.float32), 2 * x + y)


@pytest.mark.parametrize(
    "a", [2.0, 2, np.float64(2), np.float32(2), np.int8(2), ctypes.c_double(2), np.array(2.0)]
)
@pytest.mark.parametrize("n", [3, np.int64(3), np.uint8(3), ctypes.c_short(3)])
def test_scalars_become_the_type_of_their_parameter(stream, f, out, a, n):
    launch(stream, ONE_THREAD, f, out, a, n)
    assert download(stream, out, np.float32).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        ((0, 1, np.float32(3)), TypeError, r"f\(\) argument 3 is 'int', but got numpy.float32 3.0"),
        ((0, 1, 3.0), TypeError, "argument 3 is 'int', but got float 3.0"),
        ((0, 1, 2**32 + 3), OverflowError, r"f\(\) argument 3 is 'int', but 4294967299 is outside its range"),
        ((0, 1, 10**5000), OverflowError, "argument 3"),
        ((0, 1e39, 1), OverflowError, "argument 2 is 'float', but 1e\\+39 is too large"),
        ((0, "1", 1), TypeError, "argument 2 is 'float', but got str"),
        ((0, None, 1), TypeError, "but got None"),
        ((0, 1j, 1), TypeError, "but got complex"),
        ((0, driver.CUdeviceptr(1), 1), TypeError, "argument 2"),
        ((0, 1, np.array([1])), TypeError, "argument 3"),
        ((0, 1), TypeError, r"f\(float \*, float, int\) takes 3 arguments, but got 2"),
        ((0, 1, 1, 1), TypeError, "takes 3 arguments, but got 4"),
        ((1.0, 1, 1), TypeError, r"argument 1 is 'float \*', but got float 1.0"),
        ((np.float32(1), 1, 1), TypeError, "argument 1"),
        ((True, 1, 1), TypeError, "argument 1"),
        (([1.0], 1, 1), TypeError, "but got list"),
        ((ctypes.pointer(ctypes.c_float()), 1, 1), ValueError, "pageable host memory"),
        ((-8, 1, 1), OverflowError, "argument 1"),
        ((np.zeros(2, np.float32), 1, 1), ValueError, "the array is in pageable host memory"),
    ],
    ids=lambda value: None if isinstance(value, type) else "",
)
def test_a_wrong_argument_is_named(stream, f, args, error, message):
    with pytest.raises(error, match=message):
        launch(stream, ONE_THREAD, f, *args)


def test_a_buffer_is_not_a_number(stream, f, out):
    with pytest.raises(TypeError, match="argument 3 is 'int', but got Buffer"):
        launch(stream, ONE_THREAD, f, out, 1, out)


def test_a_closed_buffer_is_refused(stream, f, out):
    out.close()
    with pytest.raises(RuntimeError, match=r"argument 1 .* has been closed"):
        launch(stream, ONE_THREAD, f, out, 1, 1)


@pytest.mark.parametrize(
    "spell",
    [
        lambda buffer: buffer.handle,
        lambda buffer: np.uint64(buffer.handle),
        lambda buffer: ctypes.c_void_p(buffer.handle),
        lambda buffer: ctypes.cast(buffer.handle, ctypes.POINTER(ctypes.c_float)),
        lambda buffer: driver.CUdeviceptr(buffer.handle),
        lambda buffer: buffer.from_handle(buffer.handle, 8),
        Interface,
        lambda buffer: Interface(buffer, stream=1, strides=(4,)),
    ],
)
def test_a_pointer_has_many_spellings(stream, f, out, spell):
    launch(stream, ONE_THREAD, f, spell(out), 4, 5)
    assert download(stream, out, np.float32).tolist() == [4, 5]


@pytest.mark.parametrize("wrap", [lambda array: array, OnlyDLPack])
def test_a_kernel_can_write_a_pinned_array(stream, f, pinned, wrap):
    array = pinned.view(np.float32)[2:4]
    launch(stream, ONE_THREAD, f, wrap(array), 4, 5)
    stream.sync()
    assert array.tolist() == [4, 5]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (
            lambda b, p: Interface(b, "<f8"),
            TypeError,
            r"the array is float64; convert it with .astype\('float32'\)",
        ),
        (lambda b, p: Interface(b, ">f4"), TypeError, "big-endian"),
        (lambda b, p: Interface(b, strides=(8,)), ValueError, "not contiguous"),
        (lambda b, p: Interface(b, offset=2), ValueError, "not a multiple of 4"),
        (lambda b, p: Interface(b, mask=object()), ValueError, "masked"),
        (lambda b, p: OnlyDLPack(b), TypeError, "the array is int8"),
        (lambda b, p: p.view(np.float32).reshape(4, 4).T, ValueError, "not contiguous"),
        (lambda b, p: OnlyDLPack(p.view(np.float32)[::2]), ValueError, "not contiguous"),
    ],
)
def test_a_wrong_array_is_refused_with_its_cause(stream, f, out, pinned, make, error, message):
    with pytest.raises(error, match=message):
        launch(stream, ONE_THREAD, f, make(out, pinned), 1, 1)


@pytest.mark.parametrize(
    ("pointee", "accepted", "refused"),
    [
        ("float4", ["f4", "c8"], ["f8", "i4"]),
        ("float2", ["f4", "c8"], ["c16"]),
        ("float", ["f4"], ["c8", "f2"]),
        ("unsigned", ["u4", "i4"], ["i8", "f4"]),
        ("unsigned short", ["i2", "f2"], ["i4"]),
        ("bool", ["?", "u1"], ["i4"]),
        ("float *", ["u8", "i8"], ["f4"]),
        ("char", ["f8", "?"], []),
        ("Particle", ["f8", PARTICLE], []),
    ],
)
def test_the_element_check_allows_ordinary_practice(stream, pinned, pointee, accepted, refused):
    kernel = instance(f"take<{pointee}>")
    for dtype in accepted:
        launch(stream, ONE_THREAD, kernel, pinned.view(dtype))
    for dtype in refused:
        with pytest.raises(TypeError, match=np.dtype(dtype).name):
            launch(stream, ONE_THREAD, kernel, pinned.view(dtype))


def test_a_void_pointer_is_not_checked(stream):
    array, out = np.zeros(8)[1::2], upload(stream, np.zeros(1, np.uint64))
    launch(stream, ONE_THREAD, instance("echo<void *>"), array, out)
    assert download(stream, out, np.uint64)[0] == array.ctypes.data


@pytest.mark.parametrize(
    ("ctype", "value", "expected"),
    [
        ("bool", True, b"\1"),
        ("bool", np.False_, b"\0"),
        ("signed char", -128, np.int8(-128)),
        ("unsigned short", 65535, np.uint16(65535)),
        ("int", True, np.int32(1)),
        ("unsigned", np.int64(2**32 - 1), np.uint32(2**32 - 1)),
        ("long long", -(2**63), np.int64(-(2**63))),
        ("size_t", 2**64 - 1, np.uint64(2**64 - 1)),
        ("float", 0.1, np.float32(0.1)),
        ("float", -np.inf, np.float32(-np.inf)),
        ("float", 2**70, np.float32(2.0**70)),
        ("double", np.float32(0.1), np.float64(np.float32(0.1))),
        ("__half", 0.1, np.float16(0.1)),
        ("__nv_bfloat16", 1 + 2**-8 + 2**-40, np.uint16(0x3F81)),
        ("__nv_bfloat16", -1 - 2**-8, np.uint16(0xBF80)),
        ("float2", 1 + 2j, np.complex64(1 + 2j)),
        ("int3", (1, 2, 3), np.array([1, 2, 3], np.int32)),
        ("float2", (ctypes.c_int * 2)(1, 2), np.complex64(1 + 2j)),
        ("float2", np.array([1 + 2j]), np.complex64(1 + 2j)),
        ("Color", 1, np.int32(1)),
        ("Large", np.arange(600, dtype=np.int32), np.arange(600, dtype=np.int32)),
        ("void *", None, bytes(8)),
        ("void *", ctypes.c_void_p(), bytes(8)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_value_arrives_intact_by_both_paths(stream, ctype, value, expected):
    expected, kernel = bytes(memoryview(expected)), instance(f"echo<{ctype}>")
    out = upload(stream, np.full(len(expected), 0xEE, np.uint8))
    launch(stream, ONE_THREAD, kernel, value, out)
    assert (
        download(stream, out, np.uint8).tobytes() == _convert_argument(kernel, 0, value, stream) == expected
    )


@pytest.mark.parametrize(
    "value",
    [
        Particle(7, 1.5),
        np.array([(7, 1.5)], PARTICLE),
        np.array((7, 1.5), PARTICLE)[()],
        struct.pack("bd", 7, 1.5),
    ],
)
def test_a_struct_passes_by_value(stream, value):
    out = upload(stream, np.zeros(1, PARTICLE))
    launch(stream, ONE_THREAD, instance("echo<Particle>"), value, out)
    assert download(stream, out, PARTICLE).tolist() == [(7, 1.5)]


@pytest.mark.parametrize(
    ("ctype", "value", "error", "message"),
    [
        ("bool", 2, OverflowError, "neither 0 nor 1"),
        ("signed char", 128, OverflowError, "-128 to 127"),
        ("unsigned", -1, OverflowError, "0 to 4294967295"),
        ("unsigned", np.int32(-1), OverflowError, "0 to 4294967295"),
        ("size_t", 2**64, OverflowError, "outside its range"),
        ("__half", 1e6, OverflowError, "too large"),
        ("__nv_bfloat16", np.uint16(0x3F80), TypeError, "its bits"),
        ("__half", ctypes.c_uint16(0x3C00), TypeError, "its bits"),
        ("int3", (1, 2), TypeError, "2 values, not 3"),
        ("float2", np.float64(1), TypeError, "tuple of 2"),
        ("float2", ctypes.c_double(1), TypeError, "tuple of 2"),
        ("Color", 1.0, TypeError, "got float"),
        ("Particle", 1, TypeError, "value of 16 bytes"),
        ("Particle", np.zeros(1, [("tag", "i1"), ("mass", "f8")]), TypeError, "align=True"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(stream, ctype, value, error, message):
    with pytest.raises(error, match=message):
        launch(stream, ONE_THREAD, instance(f"echo<{ctype}>"), value, None)


def test_a_kernel_can_have_hundreds_of_parameters(stream):
    names = [f"a{i}" for i in range(300)]
    source = (
        f"__global__ void k(int *out, {', '.join(f'int {n}' for n in names)}) {{ *out = {'+'.join(names)}; }}"
    )
    out = upload(stream, np.zeros(1, np.int32))
    launch(stream, ONE_THREAD, compiled(source).get_kernel("k"), out, *range(300))
    assert download(stream, out, np.int32)[0] == sum(range(300))


def test_ptx_alone_tells_floats_from_integers(stream, out):
    f = ObjectCode.from_ptx(compiled(F)._ptx).get_kernel("f")
    assert str(f.signature) == "f(<pointer or 64-bit integer>, float, <32-bit integer>)"
    launch(stream, ONE_THREAD, f, out, 2, np.int64(3))
    assert download(stream, out, np.float32).tolist() == [2, 3]
    with pytest.raises(TypeError, match="argument 3"):
        launch(stream, ONE_THREAD, f, out, 2, 3.0)


@pytest.mark.parametrize(
    ("a", "n"), [(2.0, 3), (np.float32(2), np.int32(3)), (ctypes.c_float(2), ctypes.c_int(3))]
)
def test_with_sizes_alone_the_count_and_the_sizes_are_checked(stream, f, out, a, n):
    foreign = f.from_handle(f.handle)
    assert str(foreign.signature) == "f(<8 bytes>, <4 bytes>, <4 bytes>)"
    launch(stream, ONE_THREAD, foreign, Interface(out), a, n)
    assert download(stream, out, np.float32).tolist() == [2, 3]
    with pytest.raises(TypeError, match="takes 4 bytes, and the float64 has 8"):
        launch(stream, ONE_THREAD, foreign, out, np.float64(2), n)


def test_the_first_three_arguments_are_checked_too(stream, f):
    with pytest.raises(TypeError, match=r"device\.default_stream"):
        launch(None, ONE_THREAD, f, 0, 0, 0)
    with pytest.raises(TypeError, match="LaunchConfig second"):
        launch(stream, f, ONE_THREAD)
    with pytest.raises(TypeError, match="Kernel third"):
        launch(stream, ONE_THREAD, compiled(F))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"grid": 1, "block": 2048}, "at most 1024 threads in a block, not 2048"),
        ({"grid": (1, 70000), "block": 1}, "at most 65535 blocks along y"),
        ({"grid": 1, "block": 1, "shmem_size": 1 << 20}, "bytes of dynamic shared memory"),
    ],
)
def test_a_launch_that_is_too_large_says_which_limit(stream, f, shape, message):
    with pytest.raises(CUDAError, match=message):
        launch(stream, LaunchConfig(**shape), f, None, 0, 0)


@pytest.mark.gpu
def test_launch_attributes_reach_the_driver(stream):
    if not stream.device.properties.cluster_launch:
        pytest.skip("this GPU has no clusters")
    source = "__global__ void k(int *out) { out[0] = gridDim.x; out[1] = __clusterDim().x; }"
    out = upload(stream, np.zeros(2, np.int32))
    config = LaunchConfig(3, 2, 1, 0, False, True, "SPREAD", -1)
    launch(stream, config, compiled(source).get_kernel("k"), out)
    assert download(stream, out, np.int32).tolist() == [6, 2]
