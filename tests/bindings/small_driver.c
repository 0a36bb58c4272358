/* A few driver functions, compiled against the real header, that report what they were given. */
#include <cuda.h>
#include <stdio.h>
#include <string.h>

char seen[512];
int (*gil_is_held)(void);
#define SAY(...) (snprintf(seen, sizeof seen, __VA_ARGS__), CUDA_SUCCESS)

CUresult cuInit(unsigned flags) { return SAY("%d", gil_is_held()), (CUresult)flags; }
CUresult cuDriverGetVersion(int *version) { return *version = -7, SAY("%d", gil_is_held()); }
CUresult cuGetErrorString(CUresult status, const char **text) { return *text = "the library's words", status * 0; }
CUresult cuMemGetInfo(size_t *free, size_t *total) { return *free = 1, *total = ~0ul, 0; }
CUresult cuMemAlloc(CUdeviceptr *pointer, size_t size) { return *pointer = size + 1, size ? 0 : 2; }
CUresult cuParamSetf(CUfunction f, int offset, float value) { return SAY("%lu %d %g", (size_t)f, offset, value); }
CUresult cuMemsetD16(CUdeviceptr to, unsigned short value, size_t n) { return SAY("%llu %d %zu", to, value, n); }
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t n) { return memset(to, (int)from, n), 0; }
CUresult cuModuleLoad(CUmodule *module, const char *path) { return *module = (CUmodule)8, SAY("%s", path); }
CUresult cuDeviceGetName(char *name, int length, CUdevice device) { return snprintf(name, length, "gpu%d", device), 0; }
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) { return memset(uuid, device, 16), 0; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) { return *mode += 1, 0; }
CUresult cuIpcOpenMemHandle(CUdeviceptr *pointer, CUipcMemHandle handle, unsigned flags) {
    return *pointer = 0, SAY("%d %d %u", handle.reserved[0], handle.reserved[63], flags);
}
CUresult cuMemAdvise(CUdeviceptr pointer, size_t n, CUmem_advise advice, CUmemLocation where) {
    return SAY("%llu %zu %d %d %d", pointer, n, advice, where.type, where.id);
}
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = (CUgraphNode)((size_t)graph + i);
    return *count = 2, 0;
}
CUresult cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count) {
    return *node = count ? after[count - 1] : (CUgraphNode)graph, 0;
}
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute key, CUdeviceptr pointer) {
    if (key == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        return *(int *)value = -2, 0;
    return *(CUdeviceptr *)value = pointer, 0;
}
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute key, void *value) {
    return SAY("%lu %d %lu", (size_t)pool, key, *(cuuint64_t *)value);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **p, void **extra) {
    int priority = config->numAttrs ? config->attrs[0].value.priority : 0;
    if (!p)
        return SAY("%d", priority);
    return SAY("%d %g %g %llu %d %lu %lu", *(short *)p[0], *(float *)p[1], *(double *)p[2], *(CUdeviceptr *)p[3],
               ((int *)p[4])[1], (size_t)f, (size_t)extra);
}
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned n, CUjit_option *keys, void **values) {
    for (unsigned i = 0; i < n; i++)
        if (keys[i] == CU_JIT_WALL_TIME)
            *(float *)&values[i] = 1.5f;
        else if (keys[i] == CU_JIT_ERROR_LOG_BUFFER)
            strcpy(values[i], "log");
    return *module = 0, SAY("%s", (const char *)image);
}
