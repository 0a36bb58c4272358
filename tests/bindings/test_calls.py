"""The engine, through a small C library."""

import copy
import ctypes
import pathlib
import subprocess

import numpy as np
import pytest

from cupola.bindings import driver
from cupola.bindings._by_hand import driver as by_hand
from cupola.bindings._library import library
from cupola.bindings.checked import CUDAError, CUDAOutOfMemoryError
from cupola.pathfinder import find_nvidia_header_directory

OK = driver.CUresult.CUDA_SUCCESS


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    built = tmp_path_factory.mktemp("small") / "small.so"
    source = pathlib.Path(__file__).with_name("small_driver.c")
    include = find_nvidia_header_directory("cudart")
    subprocess.run(["cc", "-shared", "-fPIC", "-w", f"-I{include}", source, "-o", built], check=True)
    loaded = ctypes.CDLL(str(built))
    check = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p)
    ctypes.c_void_p.in_dll(loaded, "gil_is_held").value = check.value
    return loaded


@pytest.fixture
def call(small, monkeypatch):
    """Calls a function, by name, in the small library."""
    table = copy.copy(library("driver"))

    def address(name):
        return ctypes.cast(getattr(small, table.entry(name)[1]), ctypes.c_void_p).value

    table._functions, table.address = {}, address
    monkeypatch.setattr(by_hand, "_driver", table)

    def call(name, *args, checked=False, **keywords):
        return table._make(name, checked)(*args, **keywords)

    call.seen = lambda: ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(small, "seen"))).decode()
    return call


def test_the_status_comes_first_and_then_the_outputs(call):
    assert call("cuInit", 0) == (OK,)
    assert call("cuMemGetInfo") == (OK, 1, 2**64 - 1)
    assert call("cuDriverGetVersion") == (OK, -7)
    assert call("cuMemAlloc", 2**63) == (OK, driver.CUdeviceptr(2**63 + 1))
    assert call("cuMemAlloc", 0) == (driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None)


def test_a_result_that_is_kept_never_changes(call):
    whole, (_, handle) = call("cuMemAlloc", 1), call("cuMemAlloc", 2)
    later = [int(call("cuMemAlloc", size)[1]) for size in (3, 4, 5)]
    assert (int(whole[1]), int(handle), later) == (2, 3, [4, 5, 6])


def test_an_integer_result_is_repeated_only_for_the_same_value_and_type(call):
    size, context = map(driver.CUpointer_attribute, (12, 1))
    asked = [(size, 5), (size, 5), (size, 2**47), (context, 2**47), (size, 2**47), (size, 5)]
    expected = [(OK, driver.CUcontext(at) if key is context else at) for key, at in asked]
    kept = [call("cuPointerGetAttribute", *each) for each in asked]
    assert repr(kept) == repr(expected)
    assert [repr(call("cuPointerGetAttribute", *each)) for each in asked] == list(map(repr, expected))


@pytest.mark.parametrize("bits", [29, 30, 31, 47, 59, 60, 61, 63])
def test_an_int_of_any_width_arrives_whole(call, bits):
    for size in 2**bits - 1, 2**bits, 2**bits + 1:
        assert int(call("cuMemAlloc", size)[1]) == size + 1
        with pytest.raises(OverflowError):
            call("cuMemAlloc", -size)


def test_the_checked_face_returns_the_outputs_alone(call):
    assert call("cuInit", 0, checked=True) is None
    assert call("cuDriverGetVersion", checked=True) == -7
    assert call("cuMemGetInfo", checked=True) == (1, 2**64 - 1)


def test_the_checked_face_raises_with_the_status_and_the_function(call):
    with pytest.raises(
        CUDAOutOfMemoryError, match=r"cuMemAlloc.*OUT_OF_MEMORY: the library's words"
    ) as caught:
        call("cuMemAlloc", 0, checked=True)
    assert isinstance(caught.value, CUDAError) and isinstance(caught.value, MemoryError)
    assert (caught.value.status, caught.value.function) == (2, "cuMemAlloc")


def test_a_status_newer_than_the_headers_carries_its_number(call):
    (status,) = call("cuInit", 54321)
    assert isinstance(status, driver.CUresult) and status.value == 54321


def test_only_pure_getters_keep_the_gil(call):
    call("cuInit", 0)
    assert call.seen() == "0"
    for held in "01":  # the first call may have to start the library
        call("cuDriverGetVersion")
        assert call.seen() == held


def test_scalars_arrive_intact(call):
    call("cuParamSetf", driver.CUkernel(9), -(2**31), 0.5)
    assert call.seen() == "9 -2147483648 0.5"
    call("cuMemsetD16", N=np.int8(3), us=65535, dstDevice=ctypes.c_void_p(2**64 - 1))
    assert call.seen() == f"{2**64 - 1} 65535 3"


def test_structs_pass_by_value(call):
    handle = driver.CUipcMemHandle()
    handle.reserved = bytes(range(1, 65))
    call("cuIpcOpenMemHandle", handle, 5)
    assert call.seen() == "1 64 5"
    where = driver.CUmemLocation()
    where.type, where.id = 2, -1
    if driver.CUDA_VERSION >= 13000:
        call("cuMemAdvise", 1, 2, 3, where)
        assert call.seen() == "1 2 3 2 -1"


@pytest.mark.parametrize("path", [b"a b", "a b", bytearray(b"a b"), pathlib.Path("a b"), b"a b\0\0"])
def test_text_is_bytes_or_str_or_a_path(call, path):
    assert call("cuModuleLoad", path) == (OK, driver.CUmodule(8))
    assert call.seen() == "a b"


@pytest.mark.parametrize("make", [bytearray, lambda n: np.zeros(n, np.uint8), lambda n: b" " * n])
def test_the_library_can_fill_a_buffer(call, make):
    out = make(4)
    call("cuMemcpyDtoH", out, 7, 4)
    assert bytes(out) == b"\7\7\7\7"


def test_outputs_of_every_kind_come_back(call):
    assert call("cuDeviceGetName", 6, 3) == (OK, b"gpu3\0\0")
    assert call("cuDeviceGetUuid", 1)[1].bytes == b"\1" * 16
    assert call("cuThreadExchangeStreamCaptureMode", 1)[1] is driver.CUstreamCaptureMode(2)
    assert call("cuGraphGetNodes", 16) == (OK, [], 2)
    assert call("cuGraphGetNodes", 16, 2) == (OK, [driver.CUgraphNode(16), driver.CUgraphNode(17)], 2)


def test_a_list_of_handles_may_hold_ints(call):
    assert call("cuGraphAddEmptyNode", 1, [driver.CUgraphNode(4), 5], 2)[1] == driver.CUgraphNode(5)
    assert call("cuGraphAddEmptyNode", 1, None, 0)[1] == driver.CUgraphNode(1)


def test_an_attribute_sets_the_type_of_its_value(call):
    key = driver.CUpointer_attribute
    assert call("cuPointerGetAttribute", key.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 5) == (OK, -2)
    assert call("cuPointerGetAttribute", key.CU_POINTER_ATTRIBUTE_CONTEXT, 5) == (OK, driver.CUcontext(5))
    assert call("cuPointerGetAttribute", key.CU_POINTER_ATTRIBUTE_MAPPED, 1)[1] is True
    for value in 2**40, driver.cuuint64_t(2**40):
        call("cuMemPoolSetAttribute", 1, driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, value)
        assert call.seen() == f"1 4 {2**40}"


class Pair(ctypes.Structure):
    _fields_ = (("first", ctypes.c_int), ("second", ctypes.c_int))


TYPES = (ctypes.c_short, ctypes.c_float, ctypes.c_double, None, None)
VALUES = (-3, 2, 0.25, driver.CUdeviceptr(77), Pair(1, 6))


@pytest.mark.parametrize(
    "parameters",
    [
        (VALUES, TYPES),
        [list(VALUES), list(TYPES)],
        (
            (np.int16(-3), ctypes.c_float(2), np.float32(0.25), 77, Pair(1, 6)),
            (*TYPES[:3], ctypes.c_void_p, Pair),
        ),
        ((*VALUES, *[0] * 100), (*TYPES, *[ctypes.c_int] * 100)),
    ],
)
def test_kernel_parameters_come_as_values_and_types(call, parameters):
    call("cuLaunchKernelEx", driver.CUlaunchConfig(), 4, parameters, 0)
    assert call.seen() == "-3 2 0.25 77 6 4 0"


def test_an_edit_inside_a_list_field_reaches_the_library(call):
    config = driver.CUlaunchConfig()
    config.attrs, config.numAttrs = [driver.CUlaunchAttribute()], 1
    config.attrs[0].value.priority = 5
    call("cuLaunchKernelEx", config, 0, None, 0)
    assert call.seen() == "5"
    config.numAttrs = 2
    with pytest.raises(ValueError, match="a count of 2 goes with a list of 1"):
        call("cuLaunchKernelEx", config, 0, None, 0)


def test_jit_options_are_written_back(call):
    key, log = driver.CUjit_option, bytearray(8)
    keys = [key.CU_JIT_WALL_TIME, key.CU_JIT_ERROR_LOG_BUFFER, key.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    values = [0.0, log, 8]
    call("cuModuleLoadDataEx", b"image", 3, keys, values)
    assert (call.seen(), values[0], log[:4]) == ("image", 1.5, b"log\0")
    with pytest.raises(ValueError, match="has 8 bytes, but its size is given as 9"):
        call("cuModuleLoadDataEx", b"image", 3, keys, [0.0, log, 9])


CONFIG = driver.CUlaunchConfig()


@pytest.mark.parametrize(
    ("name", "args", "error", "message"),
    [
        ("cuInit", (), TypeError, "missing the argument 'Flags'"),
        ("cuInit", (0, 0), TypeError, "takes 1 argument"),
        ("cuInit", (1.0,), TypeError, "argument 'Flags': expected an integer"),
        ("cuInit", (None,), TypeError, "got None"),
        ("cuInit", (-1,), OverflowError, "-1 is out of range"),
        ("cuMemsetD16", (0, 65536, 1), OverflowError, "argument 'us'"),
        ("cuMemAlloc", (2**64,), OverflowError, "out of range"),
        ("cuParamSetf", (driver.CUevent(1), 0, 0), TypeError, "expected CUfunction, got .*CUevent"),
        ("cuParamSetf", (0, 0, 1e60), OverflowError, "out of range for float"),
        ("cuModuleLoad", (b"a\0b",), ValueError, "NUL at byte 1"),
        ("cuMemcpyDtoH", (bytearray(3), 0, 4), ValueError, "has 3 bytes, but ByteCount asks for 4"),
        ("cuMemcpyDtoH", (b" ", 0, 1), TypeError, "read-only"),
        ("cuMemcpyDtoH", (np.zeros(8)[::2], 0, 1), ValueError, "not contiguous"),
        ("cuMemcpyDtoH", (np.float64(1), 0, 1), TypeError, "expected an address"),
        ("cuDeviceGetName", (-1, 0), ValueError, "length cannot be -1"),
        ("cuGraphAddEmptyNode", (1, [2], 2), ValueError, "has 1 items, but numDependencies asks for 2"),
        ("cuGraphAddEmptyNode", (1, None, 1), ValueError, "has 0 items"),
        ("cuGraphAddEmptyNode", (1, [2.0], 1), TypeError, "item 0"),
        ("cuPointerGetAttribute", (9999, 0), ValueError, "no type of value is known for 9999"),
        ("cuIpcOpenMemHandle", (None, 0), TypeError, "expected CUipcMemHandle"),
        ("cuLaunchKernelEx", (CONFIG, 0, ((70000,), (ctypes.c_short,)), 0), OverflowError, "parameter 1"),
        ("cuLaunchKernelEx", (CONFIG, 0, ((1.5,), (ctypes.c_int,)), 0), TypeError, "parameter 1"),
        ("cuLaunchKernelEx", (CONFIG, 0, ((1,), (None,)), 0), TypeError, "its type is None"),
        ("cuLaunchKernelEx", (CONFIG, 0, ((1,), (int,)), 0), TypeError, "ctypes class"),
        (
            "cuLaunchKernelEx",
            (CONFIG, 0, ((1, 2), (ctypes.c_int,)), 0),
            ValueError,
            "2 values go with 1 types",
        ),
    ],
)
def test_a_bad_argument_is_named_before_the_call(call, name, args, error, message):
    with pytest.raises(error, match=message) as caught:
        call(name, *args)
    assert name in str(caught.value)
