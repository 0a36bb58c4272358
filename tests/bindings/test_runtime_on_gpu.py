"""Each kind of argument against the real runtime, with upstream as the oracle for attributes."""

import gc
import pickle

import numpy as np
import pytest
from bindings.on_gpu import PTX, count_agreeing, parameters
from support import run_python

from cupola.bindings import runtime
from cupola.bindings.checked import driver as cu
from cupola.bindings.checked import runtime as rt

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("device")]

DEFAULT = runtime.cudaMemcpyKind.cudaMemcpyDefault
IS_13 = runtime.CUDART_VERSION >= 13000


@pytest.fixture
def upstream():
    return pytest.importorskip("cuda.bindings.runtime")


@pytest.fixture
def memory():
    pointer = rt.cudaMalloc(4096)
    rt.cudaMemset(pointer, 0, 4096)
    rt.cudaDeviceSynchronize()
    yield pointer
    rt.cudaFree(pointer)


@pytest.fixture
def add():
    library = rt.cudaLibraryLoadData(
        PTX, [runtime.cudaJitOption.cudaJitOptimizationLevel], [3], 1, None, None, 0
    )
    yield rt.cudaLibraryGetKernel(library, b"add")
    rt.cudaLibraryUnload(library)


def words(memory, count):
    rt.cudaDeviceSynchronize()
    out = np.zeros(count, np.uint32)
    rt.cudaMemcpy(out, memory, out.nbytes, DEFAULT)
    return out.tolist()


def fields_before(struct, end):
    return struct._fields[: struct._fields.index(end)]


# ---- attributes ----


def test_device_attributes_agree_with_upstream(upstream):
    assert (
        count_agreeing(runtime, upstream, "cudaDeviceGetAttribute", "cudaDeviceAttr", lambda a: (a, 0)) > 100
    )
    assert (
        count_agreeing(
            runtime, upstream, "cudaDeviceGetGraphMemAttribute", "cudaGraphMemAttributeType", lambda a: (0, a)
        )
        == 4
    )
    assert rt.cudaDeviceGetByPCIBusId(rt.cudaDeviceGetPCIBusId(32, 0).partition(b"\0")[0]) == 0


def test_device_properties_agree_with_upstream(upstream):
    ours, (_, theirs) = rt.cudaGetDeviceProperties(0), upstream.cudaGetDeviceProperties(0)
    assert ours.uuid.bytes == theirs.uuid.bytes
    assert ours.name == theirs.name.partition(b"\0")[0]
    for name in set(fields_before(ours, "reserved")) - {"name", "uuid", "luid", "luidDeviceNodeMask"}:
        assert getattr(ours, name) == getattr(theirs, name), name


def test_pointer_attributes_agree_with_upstream(upstream, memory):
    pinned, pageable, kinds = rt.cudaMallocHost(4096), np.zeros(4), []
    for at in memory, pinned, pageable.ctypes.data:
        ours, (_, theirs) = rt.cudaPointerGetAttributes(at), upstream.cudaPointerGetAttributes(at)
        for name in "type", "device", "devicePointer", "hostPointer":
            assert int(getattr(ours, name)) == int(getattr(theirs, name)), name
        kinds.append(ours.type.name)
    assert kinds == ["cudaMemoryTypeDevice", "cudaMemoryTypeHost", "cudaMemoryTypeUnregistered"]
    rt.cudaFreeHost(pinned)


def test_function_attributes_agree_with_upstream(upstream, add):
    ours, (_, theirs) = rt.cudaFuncGetAttributes(add), upstream.cudaFuncGetAttributes(int(add))
    assert ours.numRegs > 0
    for name in fields_before(ours, "nonPortableClusterSizeAllowed"):
        assert getattr(ours, name) == getattr(theirs, name), name


def test_pool_attributes_agree_with_upstream(upstream, stream):
    properties = runtime.cudaMemPoolProps()
    properties.allocType = runtime.cudaMemAllocationType.cudaMemAllocationTypePinned
    properties.location.type = runtime.cudaMemLocationType.cudaMemLocationTypeDevice
    pool, threshold = (
        rt.cudaMemPoolCreate(properties),
        runtime.cudaMemPoolAttr.cudaMemPoolAttrReleaseThreshold,
    )
    rt.cudaMemPoolSetAttribute(pool, threshold, 2**40)
    pointer = rt.cudaMallocFromPoolAsync(4096, pool, stream.handle)
    stream.sync()
    assert rt.cudaMemPoolGetAttribute(pool, threshold) == int(cu.cuMemPoolGetAttribute(pool, 4)) == 2**40
    assert (
        count_agreeing(
            runtime, upstream, "cudaMemPoolGetAttribute", "cudaMemPoolAttr", lambda a: (int(pool), a)
        )
        >= 8
    )
    rt.cudaFreeAsync(pointer, stream.handle)
    stream.sync()
    rt.cudaMemPoolDestroy(pool)


def test_the_attributes_of_managed_memory_follow_advice():
    pointer, here = rt.cudaMallocManaged(4096, runtime.cudaMemAttachGlobal), runtime.cudaMemLocation()
    here.type = runtime.cudaMemLocationType.cudaMemLocationTypeDevice
    advise = rt.cudaMemAdvise if IS_13 else rt.cudaMemAdvise_v2
    advise(pointer, 4096, runtime.cudaMemoryAdvise.cudaMemAdviseSetAccessedBy, here)
    by = runtime.cudaMemRangeAttribute.cudaMemRangeAttributeAccessedBy
    assert rt.cudaMemRangeGetAttribute(8, by, pointer, 4096) == [0, runtime.cudaInvalidDeviceId]
    rt.cudaFree(pointer)


# ---- memory ----


def test_rows_go_through_an_array_that_the_driver_can_see_too():
    channels = rt.cudaCreateChannelDesc(32, 0, 0, 0, runtime.cudaChannelFormatKind.cudaChannelFormatKindFloat)
    array, rows = rt.cudaMallocArray(channels, 8, 4, 0), np.arange(32, dtype=np.float32).reshape(4, 8)
    out = np.zeros_like(rows)
    rt.cudaMemcpy2DToArray(array, 0, 0, rows, 32, 32, 4, DEFAULT)
    rt.cudaMemcpy2DFromArray(out, 32, array, 0, 0, 32, 4, DEFAULT)
    assert (out == rows).all()
    found, extent, _ = rt.cudaArrayGetInfo(array)
    assert (bytes(found), extent.width, cu.cuArrayGetDescriptor(array).Height) == (bytes(channels), 8, 4)
    resource = runtime.cudaResourceDesc()
    resource.resType, resource.res.array.array = runtime.cudaResourceType.cudaResourceTypeArray, array
    texture = rt.cudaCreateTextureObject(resource, runtime.cudaTextureDesc(), None)
    assert rt.cudaGetTextureObjectResourceDesc(texture).res.array.array == array
    rt.cudaDestroyTextureObject(texture)
    rt.cudaFreeArray(array)


def test_a_volume_is_filled_and_copied():
    extent, out = runtime.make_cudaExtent(8, 3, 2), np.zeros((2, 3, 8), np.uint8)
    volume, copy = rt.cudaMalloc3D(extent), runtime.cudaMemcpy3DParms()
    rt.cudaMemset3D(volume, 7, extent)
    copy.srcPtr, copy.dstPtr = volume, runtime.make_cudaPitchedPtr(out, 8, 8, 3)
    copy.extent, copy.kind = extent, runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
    rt.cudaMemcpy3D(copy)
    assert (out == 7).all()
    rt.cudaFree(volume.ptr)


@pytest.mark.skipif(not IS_13, reason="CUDA 12's form has another output")
def test_a_batch_of_copies_takes_lists(memory, stream):
    rt.cudaMemcpyAsync(memory, np.uint32([1, 2]), 8, DEFAULT, stream.handle)
    how = runtime.cudaMemcpyAttributes()
    how.srcAccessOrder = runtime.cudaMemcpySrcAccessOrder.cudaMemcpySrcAccessOrderStream
    rt.cudaMemcpyBatchAsync(
        [memory + 8, memory + 12], [memory + 4, memory], [4, 4], 2, [how], [0], 1, stream.handle
    )
    assert words(memory, 4) == [1, 2, 2, 1]


def test_another_process_writes_through_an_ipc_handle(memory):
    code = """
        import pickle, sys
        from cupola.bindings.checked import driver, runtime
        handle = pickle.loads(bytes.fromhex(sys.argv[1]))
        pointer = runtime.cudaIpcOpenMemHandle(handle, runtime.cudaIpcMemLazyEnablePeerAccess)
        runtime.cudaMemset(pointer, 1, 4)
        runtime.cudaDeviceSynchronize()
        runtime.cudaIpcCloseMemHandle(pointer)
        twin = driver.CUipcMemHandle()
        twin.reserved = handle.reserved
        pointer = driver.cuIpcOpenMemHandle(twin, 1)
        driver.cuMemsetD32(int(pointer) + 4, 2, 1)
        driver.cuCtxSynchronize()
        driver.cuIpcCloseMemHandle(pointer)
    """
    run_python(code, pickle.dumps(rt.cudaIpcGetMemHandle(memory)).hex())
    assert words(memory, 2) == [0x01010101, 2]


# ---- streams and graphs ----


def test_the_runtimes_streams_events_and_kernels_work_in_the_driver(add, memory):
    stream, start, end = rt.cudaStreamCreate(), rt.cudaEventCreate(), cu.cuEventCreate(0)
    calls = []
    cu.cuEventRecord(start, stream)
    cu.cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, stream, parameters(memory, 3), 0)
    rt.cudaStreamAddCallback(stream, lambda *arguments: calls.append(arguments), 5, 0)
    rt.cudaEventRecord(end, stream)
    assert (words(memory, 1), calls) == ([3], [(stream, runtime.cudaError_t.cudaSuccess, 5)])
    assert rt.cudaEventElapsedTime(start, end) > 0
    for event in start, end:
        rt.cudaEventDestroy(event)
    cu.cuStreamDestroy(stream)


def test_a_captured_callable_runs_at_each_launch(memory, stream):
    calls, handle = [], stream.handle
    rt.cudaStreamBeginCapture(handle, runtime.cudaStreamCaptureMode.cudaStreamCaptureModeRelaxed)
    try:
        rt.cudaMemsetAsync(memory, 1, 4, handle)
        state, _, capturing, last, *_, count = rt.cudaStreamGetCaptureInfo(handle)
        rt.cudaLaunchHostFunc(handle, lambda data: calls.append(data), 9)
    finally:
        graph = rt.cudaStreamEndCapture(handle)
    assert (state.name, capturing, count) == ("cudaStreamCaptureStatusActive", graph, 1)
    assert rt.cudaGraphGetRootNodes(graph, 1) == (last, 1)
    assert rt.cudaGraphMemsetNodeGetParams(last[0]).dst == memory
    executable = rt.cudaGraphInstantiate(graph, 0)
    for _ in range(3):
        gc.collect()
        rt.cudaGraphLaunch(executable, handle)
        stream.sync()
    assert (words(memory, 1), calls) == ([0x01010101], [9] * 3)
    rt.cudaGraphExecDestroy(executable)
    rt.cudaGraphDestroy(graph)


def test_a_kernel_node_takes_its_parameters(add, memory, stream):
    graph, node = rt.cudaGraphCreate(0), runtime.cudaKernelNodeParams()
    node.func, node.kernelParams = add, parameters(memory, 4)
    for size in node.gridDim, node.blockDim:
        size.x, size.y, size.z = 2, 1, 1
    rt.cudaGraphAddKernelNode(graph, None, 0, node)
    executable = rt.cudaGraphInstantiate(graph, 0)
    rt.cudaGraphLaunch(executable, stream.handle)
    assert words(memory, 1) == [16]
    rt.cudaGraphExecDestroy(executable)
    rt.cudaGraphDestroy(graph)


def test_the_driver_entry_point_is_the_drivers_own():
    address, found = rt.cudaGetDriverEntryPointByVersion(b"cuInit", 12000, 0)
    assert (address, found.name) == (
        cu.cuGetProcAddress(b"cuInit", 12000, 0)[0],
        "cudaDriverEntryPointSuccess",
    )


@pytest.mark.parametrize("setting", ["0", "1"])
def test_stream_zero_is_the_threads_own_only_when_asked(setting):
    code = """
        from cupola.bindings.checked import driver, runtime
        runtime.cudaSetDevice(0)
        own = runtime.cudaStreamGetId(runtime.cudaStreamPerThread)
        print(int(runtime.cudaStreamGetId(0) == own), int(driver.cuStreamGetId(0) == own))
    """
    assert (
        run_python(code, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=setting).stdout.split() == [setting] * 2
    )


# ---- the last error ----


@pytest.mark.parametrize("first", ["import torch", "runtime.cudaGetDeviceCount()"])
def test_pytorch_works_after_a_failed_call_of_ours(first):
    pytest.importorskip("torch")
    code = f"""
        from cupola.bindings import runtime
        {first}
        import torch
        ones = torch.ones(4, device="cuda")
        (status,) = runtime.cudaSetDevice(99)
        assert status.name == "cudaErrorInvalidDevice"
        assert (ones + ones).sum().item() == 8
        assert runtime.cudaPeekAtLastError() == runtime.cudaGetLastError() == (status,)
        assert runtime.cudaGetLastError() == (0,)
        assert runtime.cudaPointerGetAttributes(ones.data_ptr())[1].type.name == "cudaMemoryTypeDevice"
    """
    done = run_python(code, check=False)  # PyTorch may warn
    assert done.returncode == 0, done.stderr


def test_the_shared_libcudart_keeps_its_own_last_error():
    code = """
        import ctypes
        from cupola.bindings import runtime
        from cupola.pathfinder._libraries import find_file
        shared = ctypes.CDLL(find_file("cudart"))
        print(int(runtime.cudaSetDevice(99)[0]), shared.cudaGetLastError(), int(runtime.cudaGetLastError()[0]))
        print(shared.cudaSetDevice(99), int(runtime.cudaGetLastError()[0]), shared.cudaGetLastError())
    """
    assert run_python(code).stdout.split() == ["101", "0", "101"] * 2
