"""Times a call through `cydriver`, and the same call through the address that dlsym gives."""

from posix.dlfcn cimport RTLD_NOW, dlopen, dlsym
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from cuda.bindings cimport cydriver
from cuda.bindings.cydriver cimport CUcontext, CUdevice, CUdevice_attribute, CUresult

ctypedef CUresult (*GetCurrent)(CUcontext *) noexcept nogil
ctypedef CUresult (*GetAttribute)(int *, CUdevice_attribute, CUdevice) noexcept nogil

cdef enum:
    BATCH = 5000

cdef CUcontext context
cdef void *library = dlopen("libcuda.so.1", RTLD_NOW)
cdef GetCurrent get_current = <GetCurrent>dlsym(library, "cuCtxGetCurrent")
cdef GetAttribute get_attribute = <GetAttribute>dlsym(library, "cuDeviceGetAttribute")

assert not (cydriver.cuInit(0) or cydriver.cuDevicePrimaryCtxRetain(&context, 0) or cydriver.cuCtxSetCurrent(context))


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec * 1e9 + time.tv_nsec


def one_round():
    """Nanoseconds a call: for each function, from C and then through the Cython layer."""
    cdef double[5] times
    cdef int size = 0, _
    cdef CUdevice_attribute warp = cydriver.CU_DEVICE_ATTRIBUTE_WARP_SIZE
    with nogil:
        times[0] = now()
        for _ in range(BATCH):
            get_current(&context)
        times[1] = now()
        for _ in range(BATCH):
            cydriver.cuCtxGetCurrent(&context)
        times[2] = now()
        for _ in range(BATCH):
            get_attribute(&size, warp, 0)
        times[3] = now()
        size = 0
        for _ in range(BATCH):
            cydriver.cuDeviceGetAttribute(&size, warp, 0)
        times[4] = now()
    assert size == 32
    return [(times[i + 1] - times[i]) / <double>BATCH for i in range(4)]
