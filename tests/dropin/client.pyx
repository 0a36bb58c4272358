"""A client as RAPIDS would write it. The tests build it against upstream's .pxd files, and against ours."""

from libc.stdint cimport uintptr_t
from posix.unistd cimport usleep

from cuda.bindings cimport cydriver, cynvrtc, cyruntime
from cuda.bindings.cydriver cimport CUresult
from cuda.bindings.cyruntime cimport cudaError, cudaError_t

cdef const char *SOURCE = 'extern "C" __global__ void count(int *out, int step) { out[threadIdx.x] = step * threadIdx.x; }'


cdef int check(int status) except -1 nogil:
    if status != CUresult.CUDA_SUCCESS:
        with gil:
            raise RuntimeError(f"status {status}")
    return 0


def ptx():
    cdef cynvrtc.nvrtcProgram program
    cdef size_t size
    check(cynvrtc.nvrtcCreateProgram(&program, SOURCE, "count.cu", 0, NULL, NULL))
    check(cynvrtc.nvrtcCompileProgram(program, 0, NULL))
    check(cynvrtc.nvrtcGetPTXSize(program, &size))
    text = bytearray(size)
    check(cynvrtc.nvrtcGetPTX(program, text))
    check(cynvrtc.nvrtcDestroyProgram(&program))
    return bytes(text)


def launch(const char *image, int step):
    """Runs the kernel without the GIL, and returns what it wrote and the context that it ran in."""
    cdef cydriver.CUcontext context
    cdef cydriver.CUmodule module
    cdef cydriver.CUfunction kernel
    cdef cydriver.CUdeviceptr memory
    cdef int[8] out
    cdef void *arguments[2]
    arguments[0], arguments[1] = &memory, &step
    with nogil:
        check(cydriver.cuInit(0))
        check(cydriver.cuDevicePrimaryCtxRetain(&context, 0))
        check(cydriver.cuCtxSetCurrent(context))
        check(cydriver.cuModuleLoadData(&module, image))
        check(cydriver.cuModuleGetFunction(&kernel, module, "count"))
        check(cydriver.cuMemAlloc(&memory, sizeof(out)))
        check(cydriver.cuLaunchKernel(kernel, 1, 1, 1, 8, 1, 1, 0, NULL, arguments, NULL))
        check(cydriver.cuMemcpyDtoH(out, memory, sizeof(out)))
        check(cydriver.cuMemFree(memory))
        check(cydriver.cuModuleUnload(module))
    return list(out), <uintptr_t>context


def initialize():
    return <int>cydriver.cuInit(0)


def device_count():
    cdef int count = -1
    cdef CUresult status
    with nogil:
        status = cydriver.cuDeviceGetCount(&count)
    return <int>status, count


def driver_version():
    cdef int version
    check(cydriver.cuDriverGetVersion(&version))
    return version


def query_null_stream():
    return <int>cydriver.cuStreamQuery(NULL)


def set_device(int device):
    cdef cudaError_t status = cyruntime.cudaSetDevice(device)
    return status != cudaError.cudaSuccess, <int>status


def error_name(int status):
    return cyruntime.cudaGetErrorName(<cudaError_t>status)


def runtime_version():
    cdef int version
    check(cyruntime.getLocalRuntimeVersion(&version))
    return version


def structs_by_value():
    cdef cyruntime.cudaPitchedPtr pitched = cyruntime.make_cudaPitchedPtr(<void *>7, 8, 9, 10)
    cdef cyruntime.cudaChannelFormatDesc channel = cyruntime.cudaCreateChannelDesc(
        8, 16, 32, 0, cyruntime.cudaChannelFormatKindFloat
    )
    return [
        cyruntime.make_cudaExtent(1, 2, 3),
        cyruntime.make_cudaPos(4, 5, 6),
        [<uintptr_t>pitched.ptr, pitched.pitch, pitched.xsize, pitched.ysize],
        [channel.x, channel.y, channel.z, channel.w, <int>channel.f],
    ]


def prefetch(int location):
    """Passes a small struct by value, between other arguments."""
    cdef cydriver.CUmemLocation where
    where.type, where.id = cydriver.CU_MEM_LOCATION_TYPE_DEVICE, location
    return <int>cydriver.cuMemPrefetchAsync(1, 2, where, 3, <cydriver.CUstream>4)


def open_ipc(unsigned char last):
    """Passes a large struct by value."""
    cdef cydriver.CUipcMemHandle handle
    cdef cydriver.CUdeviceptr memory
    handle.reserved[63] = last
    return <int>cydriver.cuIpcOpenMemHandle(&memory, handle, 5)


cdef extern from "<pthread.h>" nogil:
    ctypedef unsigned long pthread_t
    int pthread_create(pthread_t *, void *, void *(*)(void *) noexcept nogil, void *)
    int pthread_join(pthread_t, void **)


cdef void *count_devices(void *count) noexcept nogil:
    cydriver.cuDeviceGetCount(<int *>count)
    return NULL


def count_on_a_thread_while_the_gil_is_held():
    """Gives -1 if the thread's call does not get through in two seconds."""
    cdef pthread_t thread
    cdef int count = -1, seen
    pthread_create(&thread, NULL, count_devices, &count)
    for _ in range(2000):
        usleep(1000)
        seen = count
        if seen != -1:
            break
    with nogil:
        pthread_join(thread, NULL)
    return seen
