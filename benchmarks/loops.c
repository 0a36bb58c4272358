/* Each row's calls from a C loop. A function returns nanoseconds per round, or -1 if a call failed. */
#include <cuda.h>
#include <time.h>

typedef struct {
    CUstream stream;
    CUevent event;
    CUmemoryPool pool;
    CUfunction five, sixteen;
    CUdeviceptr pointer;
    void *gpu;
} Setup;

/* Declared here, so that the benchmark needs no more headers than Cupola does. */
typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} Memory;
unsigned nvmlDeviceGetMemoryInfo_v2(void *gpu, Memory *);
unsigned cudaGetDevice(int *);
unsigned cudaMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, int kind, CUstream);

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return 1e9 * t.tv_sec + t.tv_nsec;
}

#define LOOP(name, declarations, ...)                                                                        \
    double name(Setup *s, int rounds) {                                                                      \
        declarations;                                                                                        \
        unsigned failed = 0;                                                                                 \
        double start = now();                                                                                \
        for (int i = 0; i < rounds; i++)                                                                     \
            failed |= __VA_ARGS__;                                                                           \
        return failed ? -1 : (now() - start) / rounds;                                                       \
    }

static inline CUresult launch(Setup *s, CUfunction kernel, void **arguments, int extended) {
    CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, s->stream, 0, 0};
    return extended ? cuLaunchKernelEx(&config, kernel, arguments, 0)
                    : cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, s->stream, arguments, 0);
}

#define FIVE float a = 2; int n = 32; void *args[] = {&a, &s->pointer, &s->pointer, &s->pointer, &n}
#define SIXTEEN void *args[16]; for (int k = 0; k < 16; k++) args[k] = &s->pointer

LOOP(nothing, (void)s, 0)
LOOP(get_current, CUcontext c, cuCtxGetCurrent(&c))
LOOP(get_device, CUdevice d, cuCtxGetDevice(&d))
LOOP(device_attribute, int v, cuDeviceGetAttribute(&v, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0))
LOOP(pointer_attribute, int v, cuPointerGetAttribute(&v, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, s->pointer))
LOOP(record, , cuEventRecord(s->event, s->stream))
LOOP(event, CUevent e, cuEventCreate(&e, CU_EVENT_DISABLE_TIMING) || cuEventDestroy(e))
LOOP(allocate, CUdeviceptr p, cuMemAllocAsync(&p, 1024, s->stream) || cuMemFreeAsync(p, s->stream))
LOOP(allocate_from_pool, CUdeviceptr p,
     cuMemAllocFromPoolAsync(&p, 1024, s->pool, s->stream) || cuMemFreeAsync(p, s->stream))
LOOP(launch_plain, FIVE, launch(s, s->five, args, 0))
LOOP(launch_five, FIVE, launch(s, s->five, args, 1))
LOOP(launch_sixteen, SIXTEEN, launch(s, s->sixteen, args, 1))
LOOP(runtime_device, int d, cudaGetDevice(&d))
LOOP(runtime_copy, , cudaMemcpyAsync(s->pointer, s->pointer + 512, 4, 3, s->stream))
LOOP(fill_config, volatile CUlaunchConfig c, (c = (CUlaunchConfig){4, 1, 1, 256, 1, 1, 0, s->stream, 0, 0}, 0))
LOOP(nvml_memory, Memory m = {sizeof m | 2 << 24}, nvmlDeviceGetMemoryInfo_v2(s->gpu, &m))
