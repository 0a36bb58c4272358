"""Each kind of argument against the real driver, with upstream as the oracle for attributes."""

import ctypes
import gc

import numpy as np
import pytest
from bindings.on_gpu import PTX, count_agreeing, parameters

from cupola.bindings import driver
from cupola.bindings.checked import CUDAError
from cupola.bindings.checked import driver as cu

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("device")]

JIT = driver.CUjit_option
AS_PTX = driver.CUjitInputType.CU_JIT_INPUT_PTX
IS_13 = driver.CUDA_VERSION >= 13000


@pytest.fixture
def upstream():
    return pytest.importorskip("cuda.bindings.driver")


@pytest.fixture
def memory():
    pointer = cu.cuMemAlloc(65536)
    cu.cuMemsetD8(pointer, 0, 65536)
    cu.cuCtxSynchronize()
    yield pointer
    cu.cuMemFree(pointer)


@pytest.fixture
def add():
    module = cu.cuModuleLoadData(PTX)
    yield cu.cuModuleGetFunction(module, b"add")
    cu.cuModuleUnload(module)


def first_word(memory):
    cu.cuCtxSynchronize()
    out = np.zeros(1, np.uint32)
    cu.cuMemcpyDtoH(out, memory, 4)
    return out[0]


def launch(add, stream, memory, n):
    cu.cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, stream, parameters(memory, n), 0)


def logging_options(log):
    """The values are [the log, its size, the time taken]."""
    keys = [JIT.CU_JIT_ERROR_LOG_BUFFER, JIT.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, JIT.CU_JIT_WALL_TIME]
    return 3, keys, [log, len(log), -1.0]


# ---- attributes ----


def test_device_attributes_and_names_agree_with_upstream(upstream):
    assert (
        count_agreeing(driver, upstream, "cuDeviceGetAttribute", "CUdevice_attribute", lambda a: (a, 0)) > 120
    )
    assert cu.cuDeviceGetUuid(0).bytes == upstream.cuDeviceGetUuid(0)[1].bytes
    for function in "cuDeviceGetName", "cuDeviceGetPCIBusId":
        ours, theirs = (
            getattr(module, function)(64, 0)[1].partition(b"\0")[0] for module in (driver, upstream)
        )
        assert ours == theirs != b""


def test_pointer_attributes_agree_with_upstream(upstream, memory):
    pinned = cu.cuMemAllocHost(4096)
    for at in int(memory) + 8, pinned:
        asked = count_agreeing(
            driver, upstream, "cuPointerGetAttribute", "CUpointer_attribute", lambda a, at=at: (a, at)
        )
        assert asked > 8
    cu.cuMemFreeHost(pinned)


def test_pointer_attributes_are_set_and_read_together(memory):
    sync, ordinal, size = (
        driver.CUpointer_attribute[f"CU_POINTER_ATTRIBUTE_{name}"]
        for name in ("SYNC_MEMOPS", "DEVICE_ORDINAL", "RANGE_SIZE")
    )
    cu.cuPointerSetAttribute(True, sync, memory)
    assert cu.cuPointerGetAttributes(3, [sync, ordinal, size], memory) == [True, 0, 65536]


def test_function_attributes_agree_with_upstream(upstream, add):
    assert (
        count_agreeing(
            driver, upstream, "cuFuncGetAttribute", "CUfunction_attribute", lambda a: (a, int(add))
        )
        > 10
    )
    assert (cu.cuFuncGetName(add), cu.cuFuncGetParamInfo(add, 1)) == (b"add", (8, 4))


def test_pool_attributes_agree_with_upstream(upstream, stream):
    properties = driver.CUmemPoolProps()
    properties.allocType = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    pool, threshold = (
        cu.cuMemPoolCreate(properties),
        driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
    )
    cu.cuMemPoolSetAttribute(pool, threshold, 2**40)
    pointer = cu.cuMemAllocFromPoolAsync(4096, pool, stream.handle)
    stream.sync()
    assert int(cu.cuMemPoolGetAttribute(pool, threshold)) == 2**40
    assert (
        count_agreeing(
            driver, upstream, "cuMemPoolGetAttribute", "CUmemPool_attribute", lambda a: (int(pool), a)
        )
        >= 8
    )
    cu.cuMemFreeAsync(pointer, stream.handle)
    stream.sync()
    cu.cuMemPoolDestroy(pool)


def test_graph_memory_and_core_dump_settings_agree_with_upstream(upstream):
    assert (
        count_agreeing(
            driver, upstream, "cuDeviceGetGraphMemAttribute", "CUgraphMem_attribute", lambda a: (0, a)
        )
        == 4
    )
    assert (
        count_agreeing(driver, upstream, "cuCoredumpGetAttributeGlobal", "CUcoredumpSettings", lambda a: (a,))
        >= 4
    )


def test_the_attributes_of_managed_memory_follow_advice(upstream):
    pointer = cu.cuMemAllocManaged(4096, driver.CUmemAttach_flags.CU_MEM_ATTACH_GLOBAL)
    here = driver.CUmemLocation()
    here.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    advise = cu.cuMemAdvise if IS_13 else cu.cuMemAdvise_v2
    advise(pointer, 4096, driver.CUmem_advise.CU_MEM_ADVISE_SET_READ_MOSTLY, here)
    advise(pointer, 4096, driver.CUmem_advise.CU_MEM_ADVISE_SET_ACCESSED_BY, here)
    wanted = [
        driver.CUmem_range_attribute[f"CU_MEM_RANGE_ATTRIBUTE_{name}"]
        for name in ("READ_MOSTLY", "ACCESSED_BY")
    ]
    assert cu.cuMemRangeGetAttributes([4, 8], wanted, 2, pointer, 4096) == [1, [0, driver.CU_DEVICE_INVALID]]
    assert (
        count_agreeing(
            driver,
            upstream,
            "cuMemRangeGetAttribute",
            "CUmem_range_attribute",
            lambda a: (4, a, int(pointer), 4096),
        )
        >= 4
    )
    cu.cuMemFree(pointer)


# ---- compiling and linking ----


def test_a_link_makes_a_kernel_and_writes_its_time_back(memory):
    count, keys, values = logging_options(bytearray(1024))
    link = cu.cuLinkCreate(count, keys, values)
    gc.collect()
    cu.cuLinkAddData(link, AS_PTX, PTX + b"\0", len(PTX) + 1, b"add.ptx", 1, [JIT.CU_JIT_MAX_REGISTERS], [32])
    cubin = ctypes.string_at(*cu.cuLinkComplete(link))
    cu.cuLinkDestroy(link)
    assert cubin.startswith(b"\x7fELF") and 0 <= values[2] < 60_000
    module = cu.cuModuleLoadData(cubin)
    launch(cu.cuModuleGetFunction(module, b"add"), 0, memory, 5)
    assert first_word(memory) == 5
    cu.cuModuleUnload(module)


def test_a_failed_step_of_a_link_fills_the_log_that_began_it(tmp_path):
    (tmp_path / "bad.ptx").write_bytes(PTX.replace(b"ret;", b"nonsense;"))
    log = bytearray(1024)
    count, keys, values = logging_options(log)
    link = cu.cuLinkCreate(count, keys, values)
    with pytest.raises(CUDAError):
        cu.cuLinkAddFile(link, AS_PTX, tmp_path / "bad.ptx", 0, None, None)
        cu.cuLinkComplete(link)
    cu.cuLinkDestroy(link)
    assert b"nonsense" in log


def test_a_failed_load_writes_back_its_log_and_the_logs_length():
    log = bytearray(4096)
    count, keys, values = logging_options(log)
    status, _ = driver.cuModuleLoadDataEx(PTX.replace(b"ret;", b"nonsense;"), count, keys, values)
    assert status == driver.CUresult.CUDA_ERROR_INVALID_PTX
    assert b"nonsense" in log and 0 < values[1] < len(log)


def test_a_librarys_kernel_launches_with_a_config(memory, stream):
    library = cu.cuLibraryLoadData(PTX, [JIT.CU_JIT_OPTIMIZATION_LEVEL], [3], 1, None, None, 0)
    (kernel,) = cu.cuLibraryEnumerateKernels(1, library)
    config, priority = driver.CUlaunchConfig(), driver.CUlaunchAttribute()
    priority.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PRIORITY
    config.gridDimX, config.gridDimY, config.gridDimZ = 2, 1, 1
    config.blockDimX, config.blockDimY, config.blockDimZ = 3, 1, 1
    config.hStream, config.attrs, config.numAttrs = stream.handle, [priority], 1
    cu.cuLaunchKernelEx(config, kernel, parameters(memory, 7), 0)
    assert first_word(memory) == 42
    cu.cuLibraryUnload(library)


def test_occupancy_asks_a_callable_for_shared_memory(add):
    asked = []

    def shared_bytes(threads):
        asked.append(threads)
        return 64 * threads

    grid, block = cu.cuOccupancyMaxPotentialBlockSize(add, shared_bytes, 0, 256)
    assert grid > 0 and block in asked and max(asked) <= 256


# ---- graphs ----


def test_a_captured_kernel_and_callable_run_at_each_launch(add, memory, stream):
    calls, handle = [], stream.handle
    info = cu.cuStreamGetCaptureInfo if IS_13 else cu.cuStreamGetCaptureInfo_v3
    assert info(handle)[3:] == ([], [], 0)
    cu.cuStreamBeginCapture(handle, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
    try:
        launch(add, handle, memory, 2)
        state, _, capturing, last, edges, count = info(handle)
        cu.cuLaunchHostFunc(handle, lambda data: calls.append(data), 9)
    finally:
        graph = cu.cuStreamEndCapture(handle)
    assert (state.name, capturing, len(edges), count) == ("CU_STREAM_CAPTURE_STATUS_ACTIVE", graph, 1, 1)
    assert cu.cuGraphGetRootNodes(graph, 1) == (last, 1)
    assert cu.cuGraphGetNodes(graph) == ([], 2)
    assert cu.cuGraphGetEdges(graph, 1)[0] == last
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphDestroy(graph)
    for _ in range(3):
        gc.collect()
        cu.cuGraphLaunch(executable, handle)
        stream.sync()
    assert (first_word(memory), calls) == (6, [9] * 3)
    cu.cuGraphExecDestroy(executable)


def test_a_graph_is_built_from_structs(add, memory, stream):
    calls, graph = [], cu.cuGraphCreate(0)
    kernel, host = driver.CUDA_KERNEL_NODE_PARAMS(), driver.CUDA_HOST_NODE_PARAMS()
    kernel.func, kernel.kernelParams = add, parameters(memory, 4)
    kernel.gridDimX = kernel.gridDimY = kernel.gridDimZ = 1
    kernel.blockDimX = kernel.blockDimY = kernel.blockDimZ = 1
    host.fn, host.userData = calls.append, 3
    first = cu.cuGraphAddKernelNode(graph, None, 0, kernel)
    cu.cuGraphAddHostNode(graph, [first], 1, host)
    del kernel, host
    assert cu.cuGraphKernelNodeGetParams(first).func == add
    options = driver.CUDA_GRAPH_INSTANTIATE_PARAMS()
    options.result_out = driver.CUgraphInstantiateResult.CUDA_GRAPH_INSTANTIATE_ERROR
    executable = cu.cuGraphInstantiateWithParams(graph, options)
    assert options.result_out.name == "CUDA_GRAPH_INSTANTIATE_SUCCESS"
    cu.cuGraphLaunch(executable, stream.handle)
    assert (first_word(memory), calls) == (4, [3])
    cu.cuGraphExecDestroy(executable)
    cu.cuGraphDestroy(graph)


# ---- the rest ----


def test_a_tensor_map_is_encoded_and_changed_in_place(device, memory):
    if device.compute_capability < (9, 0):
        pytest.skip("tensor maps need compute capability 9.0")

    def encode(stride):
        float32 = driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT32
        return driver.cuTensorMapEncodeTiled(
            float32, 2, memory, [64, 64], [stride], [16, 16], [1, 1], 0, 0, 0, 0
        )

    status, made = encode(256)
    before = bytes(made)
    cu.cuTensorMapReplaceAddress(made, int(memory) + 256)
    assert status == 0 and any(before) and bytes(made) != before
    assert encode(257)[0] == driver.CUresult.CUDA_ERROR_INVALID_VALUE


def test_a_split_of_the_multiprocessors_adds_up():
    whole = cu.cuDeviceGetDevResource(0, driver.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM)
    parts, count, rest = cu.cuDevSmResourceSplitByCount(2, whole, 0, 8)
    assert count == 2
    assert sum(part.sm.smCount for part in [*parts, rest]) == whole.sm.smCount


def test_the_capture_mode_is_exchanged():
    relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    assert cu.cuThreadExchangeStreamCaptureMode(cu.cuThreadExchangeStreamCaptureMode(relaxed)) is relaxed


def test_the_log_reads_as_it_does_upstream(upstream):
    upstream.cuInit(0)  # its first call logs every symbol that it fails to find
    assert driver.cuStreamCreate(0xFFFF)[0] == driver.CUresult.CUDA_ERROR_INVALID_VALUE
    ours, theirs = bytearray(25600), bytes(25600)
    status, _, size = driver.cuLogsDumpToMemory(None, ours, len(ours), 0)
    expected, _, expected_size = upstream.cuLogsDumpToMemory(None, theirs, len(theirs), 0)
    assert (int(status), size, ours) == (int(expected), expected_size, theirs)
