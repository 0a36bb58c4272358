"""What any driver does. These run on the GPU and on the CPU device alike, and so do the tests of core."""

import ctypes
import threading

import numpy as np
import pytest
from support import run_python

from cupola.bindings import driver as raw
from cupola.bindings.checked import driver
from cupola.core import Program

pytestmark = pytest.mark.usefixtures("device")

POINTER = driver.CUpointer_attribute
SOURCE = """
__device__ int counter = 5;
__constant__ int step = 2;
extern "C" __global__ void add(int *out, int n) { extern __shared__ int s[]; out[threadIdx.x] += counter * step + n; }
extern "C" __global__ __launch_bounds__(64) void bounded() {}
"""


@pytest.fixture(scope="module")
def ptx():
    return Program(SOURCE, "c++", {"arch": "compute_80"}).compile("ptx").code


@pytest.fixture
def module(device, ptx):
    module = driver.cuModuleLoadData(ptx)
    yield module
    driver.cuModuleUnload(module)


@pytest.fixture
def memory(device):
    pointer = driver.cuMemAlloc(256)
    driver.cuMemsetD8(pointer, 0, 256)
    yield int(pointer)
    driver.cuMemFree(pointer)


def read(pointer, count, dtype=np.int32):
    out = np.empty(count, dtype)
    driver.cuMemcpyDtoH(out, pointer, out.nbytes)
    return out.tolist()


def name(result):
    return result[0].name.removeprefix("CUDA_").removeprefix("ERROR_")


def on_new_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def launch(function, *values, grid=1, block=1, shared=0):
    types = (ctypes.c_void_p, ctypes.c_int)[: len(values)]
    return raw.cuLaunchKernel(
        function, grid, 1, 1, block, 1, 1, shared, 0, (values, types) if values else 0, 0
    )


def test_nothing_works_before_cuinit():
    code = """
        from cupola.bindings import driver
        print(driver.cuDeviceGetCount()[0].name, driver.cuDriverGetVersion()[0].name, driver.cuInit(1)[0].name)
    """
    assert run_python(code).stdout.split() == [
        "CUDA_ERROR_NOT_INITIALIZED",
        "CUDA_SUCCESS",
        "CUDA_ERROR_INVALID_VALUE",
    ]


def test_a_device_describes_itself():
    assert driver.cuDeviceGetAttribute(driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0) == 32
    assert int(driver.cuDeviceGetByPCIBusId(driver.cuDeviceGetPCIBusId(20, 0))) == 0
    free, total = driver.cuMemGetInfo()
    assert 0 < free <= total == driver.cuDeviceTotalMem(0)


@pytest.mark.parametrize(
    ("function", "args", "status"),
    [
        ("cuDeviceGet", (99,), "INVALID_DEVICE"),
        ("cuDeviceGetAttribute", (9999, 0), "INVALID_VALUE"),
        ("cuDeviceGetAttribute", (1, 99), "INVALID_DEVICE"),
        ("cuDevicePrimaryCtxRetain", (99,), "INVALID_DEVICE"),
        ("cuGetErrorName", (54321,), "INVALID_VALUE"),
        ("cuCtxPushCurrent", (0,), "INVALID_VALUE"),
        ("cuCtxDestroy", (0,), "INVALID_VALUE"),
        ("cuMemAlloc", (0,), "INVALID_VALUE"),
        ("cuMemAlloc", (1 << 45,), "OUT_OF_MEMORY"),
        ("cuMemAllocAsync", (0, 0), "SUCCESS"),
        ("cuMemAllocHost", (0,), "SUCCESS"),
        ("cuMemAllocManaged", (8, 0), "INVALID_VALUE"),
        ("cuMemAllocPitch", (8, 8, 3), "INVALID_VALUE"),
        ("cuMemFree", (0,), "SUCCESS"),
        ("cuMemFree", (4096,), "INVALID_VALUE"),
        ("cuMemFreeHost", (4096,), "INVALID_VALUE"),
        ("cuMemHostUnregister", (bytearray(8),), "HOST_MEMORY_NOT_REGISTERED"),
        ("cuMemGetAddressRange", (4096,), "NOT_FOUND"),
        ("cuMemcpyHtoD", (4096, b"data", 4), "INVALID_VALUE"),
        ("cuMemcpyHtoD", (0, b"", 0), "SUCCESS"),
        ("cuMemsetD8", (4096, 0, 4), "INVALID_VALUE"),
        ("cuPointerGetAttribute", (POINTER.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 4096), "INVALID_VALUE"),
        ("cuStreamCreate", (8,), "INVALID_VALUE"),
        ("cuStreamDestroy", (0,), "INVALID_HANDLE"),
        ("cuEventCreate", (4,), "INVALID_VALUE"),
        ("cuEventCreate", (64,), "INVALID_VALUE"),
        ("cuEventRecord", (0, 0), "INVALID_HANDLE"),
        ("cuEventDestroy", (0,), "INVALID_HANDLE"),
        ("cuModuleLoad", (b"/no/such/file.ptx",), "FILE_NOT_FOUND"),
        ("cuModuleLoadData", (b"this is not code",), "INVALID_IMAGE"),
        ("cuModuleLoadData", (b".version 8.0\n.target sm_80\n.address_size 64\n.entry k( {",), "INVALID_PTX"),
        ("cuLaunchKernel", (0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0), "INVALID_HANDLE"),
    ],
)
def test_misuse_gets_its_status(function, args, status):
    assert name(getattr(raw, function)(*args)) == status


@pytest.mark.parametrize(
    ("function", "args"),
    [
        ("cuMemAlloc", (8,)),
        ("cuMemAllocHost", (8,)),
        ("cuStreamCreate", (0,)),
        ("cuEventCreate", (0,)),
        ("cuCtxGetDevice", ()),
        ("cuCtxPopCurrent", ()),
        ("cuCtxSynchronize", ()),
        ("cuStreamSynchronize", (0,)),
    ],
)
def test_a_new_thread_has_no_context(function, args):
    assert name(on_new_thread(lambda: getattr(raw, function)(*args))) == "INVALID_CONTEXT"


@pytest.mark.parametrize("args", [(0, 0), (None, 0, 0)])
def test_contexts_form_a_stack(args):
    primary = driver.cuCtxGetCurrent()
    made = driver.cuCtxCreate(*args)
    assert driver.cuCtxGetCurrent() == made != primary
    assert driver.cuCtxPopCurrent() == made and driver.cuCtxGetCurrent() == primary
    driver.cuCtxPushCurrent(made)
    stream, pointer = driver.cuStreamCreate(0), driver.cuMemAlloc(8)
    assert driver.cuStreamGetCtx(stream) == made
    assert name(raw.cuCtxDestroy(primary)) == "INVALID_CONTEXT"
    driver.cuCtxDestroy(made)
    assert driver.cuCtxGetCurrent() == primary == driver.cuDevicePrimaryCtxRetain(0)
    assert name(raw.cuMemGetAddressRange(pointer)) == "NOT_FOUND"


def test_copies_and_fills_move_the_right_bytes(memory):
    driver.cuMemcpyHtoD(memory, np.arange(4, dtype=np.int32), 16)
    driver.cuMemcpyDtoD(memory + 16, memory + 4, 8)
    driver.cuMemsetD16(memory + 24, 1, 2)
    driver.cuMemsetD2D32(memory + 28, 8, 9, 1, 2)
    assert read(memory, 10) == [0, 1, 2, 3, 1, 2, 0x10001, 9, 0, 9]


def test_a_two_dimensional_copy_follows_its_pitches(memory):
    source = np.arange(12, dtype=np.int32).reshape(3, 4)
    copy = driver.CUDA_MEMCPY2D()
    copy.srcMemoryType, copy.srcHost, copy.srcPitch, copy.srcXInBytes, copy.srcY = 1, source, 16, 4, 1
    copy.dstMemoryType, copy.dstDevice, copy.dstPitch = 2, memory, 8
    copy.WidthInBytes, copy.Height = 8, 2
    driver.cuMemcpy2DUnaligned(copy)
    assert read(memory, 4) == source[1:, 1:3].ravel().tolist()


def test_ranges_are_checked(memory):
    assert name(raw.cuMemcpyHtoD(memory + 128, bytes(256), 256)) == "INVALID_VALUE"
    assert name(raw.cuMemsetD32(memory + 1, 0, 1)) == "INVALID_VALUE"
    assert name(raw.cuMemFree(memory + 8)) == "INVALID_VALUE"
    assert driver.cuMemGetAddressRange(memory + 8) == (driver.CUdeviceptr(memory), 256)
    freed = driver.cuMemAlloc(8)
    driver.cuMemFree(freed)
    assert name(raw.cuMemFree(freed)) == "INVALID_VALUE"


def test_a_pointer_says_what_it_is(memory):
    keys = [POINTER[f"CU_POINTER_ATTRIBUTE_{key}"] for key in ("MEMORY_TYPE", "IS_MANAGED", "DEVICE_ORDINAL")]
    pinned, managed, pageable = driver.cuMemAllocHost(8), driver.cuMemAllocManaged(8, 1), np.zeros(1024)

    def facts(address):
        return driver.cuPointerGetAttributes(3, keys, address)

    assert [facts(memory), facts(pinned), facts(managed)] == [[2, False, 0], [1, False, 0], [2, True, 0]]
    assert facts(pageable.ctypes.data) == [0, False, -2]
    driver.cuMemHostRegister(pageable, pageable.nbytes, 0)
    assert facts(pageable.ctypes.data)[0] == 1
    assert name(raw.cuMemHostRegister(pageable, 8, 0)) == "HOST_MEMORY_ALREADY_REGISTERED"
    driver.cuMemHostUnregister(pageable)
    driver.cuMemFreeHost(pinned)
    driver.cuMemFree(managed)


def test_kernels_write_pinned_and_managed_memory(module):
    for pointer, free in (
        (driver.cuMemAllocHost(4), driver.cuMemFreeHost),
        (driver.cuMemAllocManaged(4, 1), driver.cuMemFree),
    ):
        cell = ctypes.c_int.from_address(int(pointer))
        cell.value = 100
        assert name(launch(driver.cuModuleGetFunction(module, b"add"), pointer, 1)) == "SUCCESS"
        driver.cuCtxSynchronize()
        assert cell.value == 111
        free(pointer)


def test_globals_can_be_read_and_written(module, memory):
    counter, size = driver.cuModuleGetGlobal(module, b"counter")
    assert (read(counter, 1), size) == ([5], 4)
    driver.cuMemcpyHtoD(driver.cuModuleGetGlobal(module, b"step")[0], np.array([3], np.int32), 4)
    launch(driver.cuModuleGetFunction(module, b"add"), memory, 1, block=2)
    assert read(memory, 3) == [16, 16, 0]
    assert (
        name(raw.cuModuleGetGlobal(module, b"other"))
        == name(raw.cuModuleGetFunction(module, b"other"))
        == "NOT_FOUND"
    )


def test_parameters_can_come_packed_in_one_buffer(module, memory):
    packed, size = np.array([memory, 7], np.uint64), np.array([12], np.uint64)
    extra = np.array([1, packed.ctypes.data, 2, size.ctypes.data, 0], np.uint64)
    driver.cuLaunchKernel(driver.cuModuleGetFunction(module, b"add"), 1, 1, 1, 1, 1, 1, 0, 0, 0, extra)
    assert read(memory, 1) == [17]


def test_a_launch_must_fit_the_kernel_and_the_device(module, memory):
    add, bounded = (driver.cuModuleGetFunction(module, kernel) for kernel in (b"add", b"bounded"))
    for shape in {"grid": 0}, {"block": 1025}, {"shared": 100_000}:
        assert name(launch(add, memory, 0, **shape)) == "INVALID_VALUE", shape
    assert name(launch(add)) == name(launch(bounded, block=128)) == "INVALID_VALUE"
    driver.cuFuncSetAttribute(
        add, driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60_000
    )
    assert name(launch(add, memory, 0, shared=60_000)) == "SUCCESS"
    too_large = raw.cuLaunchCooperativeKernel(bounded, 1 << 20, 1, 1, 64, 1, 1, 0, 0, 0)
    assert name(too_large) == "COOPERATIVE_LAUNCH_TOO_LARGE"


def test_a_library_lists_its_kernels_and_their_parameters(ptx):
    library = driver.cuLibraryLoadData(ptx, None, None, 0, None, None, 0)
    kernels = driver.cuLibraryEnumerateKernels(driver.cuLibraryGetKernelCount(library), library)
    assert sorted(map(driver.cuKernelGetName, kernels)) == [b"add", b"bounded"]
    add = driver.cuLibraryGetKernel(library, b"add")
    assert [driver.cuKernelGetParamInfo(add, i) for i in range(2)] == [(0, 8), (8, 4)]
    assert name(raw.cuKernelGetParamInfo(add, 2)) == "INVALID_VALUE"
    assert driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(driver.cuKernelGetFunction(add), 1024, 0) in (
        1,
        2,
    )
    driver.cuLibraryUnload(library)


def test_events_need_timing_and_a_record_to_give_a_time():
    first, second, untimed = (driver.cuEventCreate(flags) for flags in (0, 0, 2))
    assert name(raw.cuEventQuery(first)) == "SUCCESS"
    assert name(raw.cuEventElapsedTime(first, second)) == "INVALID_HANDLE"
    for event in first, second, untimed:
        driver.cuEventRecord(event, 0)
    driver.cuCtxSynchronize()
    assert driver.cuEventElapsedTime(first, second) >= 0
    assert name(raw.cuEventElapsedTime(first, untimed)) == "INVALID_HANDLE"


def test_a_stream_keeps_its_flags_and_clamps_its_priority():
    stream = driver.cuStreamCreateWithPriority(1, -1000)
    assert driver.cuStreamGetFlags(stream) == 1
    assert driver.cuStreamGetPriority(stream) == driver.cuCtxGetStreamPriorityRange()[1]
    driver.cuStreamDestroy(stream)


def test_a_host_callback_runs_in_stream_order(stream):
    pinned, seen = driver.cuMemAllocHost(4), []
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
        lambda at: seen.append(ctypes.c_int.from_address(at).value)
    )
    for value in 1, 2:
        driver.cuMemsetD32Async(pinned, value, 1, stream.handle)
        driver.cuLaunchHostFunc(stream.handle, callback, pinned)
    stream.sync()
    assert seen == [1, 2]
    driver.cuMemFreeHost(pinned)


def test_a_pool_counts_what_is_in_use(stream):
    properties = driver.CUmemPoolProps()
    properties.allocType = properties.location.type = 1
    pool = driver.cuMemPoolCreate(properties)
    pointer = driver.cuMemAllocFromPoolAsync(4096, pool, stream.handle)
    used = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_USED_MEM_CURRENT
    assert int(driver.cuMemPoolGetAttribute(pool, used)) == 4096
    assert driver.cuPointerGetAttribute(POINTER.CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, pointer) == pool
    driver.cuMemFreeAsync(pointer, stream.handle)
    stream.sync()
    assert int(driver.cuMemPoolGetAttribute(pool, used)) == 0
    driver.cuMemPoolDestroy(pool)
    assert name(raw.cuMemPoolDestroy(driver.cuDeviceGetDefaultMemPool(0))) == "INVALID_VALUE"


@pytest.mark.faults
@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("*(int *)8 = 1;", "ILLEGAL_ADDRESS"),
        ("*(int *)((char *)p + n) = 1;", "MISALIGNED_ADDRESS"),
        ("assert(n == 0);", "ASSERT"),
        ("__trap();", "LAUNCH_FAILED"),
    ],
)
def test_a_kernel_that_faults_gives_its_status(body, status):
    code = """
        import sys
        from cupola.core import *
        device = Device(); device.set_current(); stream = device.create_stream()
        kernel = Program("__global__ void k(int *p, int n) { %s }" % sys.argv[1], "c++").compile("cubin").get_kernel("k")
        try:
            launch(stream, LaunchConfig(grid=1, block=1), kernel, buffer := device.allocate(64, stream=stream), 1)
            stream.sync()
        except CUDAError as error:
            print(error.status.name)
    """
    assert run_python(code, body, check=False).stdout.strip() == f"CUDA_ERROR_{status}"
