/* The irregular functions of the driver and the runtime, compiled against the real headers. */
#include <cuda.h>
#include <stdio.h>
#include <string.h>

char seen[512];
#define SAY(...) (snprintf(seen, sizeof seen, __VA_ARGS__), 0)

/* ---- linking: the arrays given to cuLinkCreate are used by every later step ---- */

static unsigned link_count;
static CUjit_option *link_keys;
static void **link_values;

static void **option(unsigned count, CUjit_option *keys, void **values, CUjit_option key) {
    for (unsigned i = 0; i < count; i++)
        if (keys[i] == key)
            return &values[i];
    return NULL;
}
#define LINK_OPTION(key) option(link_count, link_keys, link_values, key)

CUresult cuLinkCreate(unsigned count, CUjit_option *keys, void **values, CUlinkState *state) {
    return link_count = count, link_keys = keys, link_values = values, *state = (CUlinkState)64, 0;
}
CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size, const char *name,
                       unsigned count, CUjit_option *keys, void **values) {
    if (LINK_OPTION(CU_JIT_INFO_LOG_BUFFER)) {
        strcpy(*LINK_OPTION(CU_JIT_INFO_LOG_BUFFER), name);
        *LINK_OPTION(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES) = (void *)strlen(name);
    }
    return SAY("%d %.*s %zu", type, (int)size, (char *)data, count ? (size_t)values[0] : 0);
}
CUresult cuLinkAddFile(CUlinkState state, CUjitInputType type, const char *path, unsigned count,
                       CUjit_option *keys, void **values) {
    return SAY("%s", path);
}
CUresult cuLinkComplete(CUlinkState state, void **cubin, size_t *size) {
    if (LINK_OPTION(CU_JIT_WALL_TIME))
        *(float *)LINK_OPTION(CU_JIT_WALL_TIME) = 2.5f;
    return *cubin = "cubin", *size = 5, 0;
}
CUresult cuLinkDestroy(CUlinkState state) { return state == (CUlinkState)64 ? 0 : CUDA_ERROR_INVALID_HANDLE; }

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned n, CUjit_option *keys, void **values) {
    char **names = *option(n, keys, values, CU_JIT_GLOBAL_SYMBOL_NAMES);
    size_t *addresses = *option(n, keys, values, CU_JIT_GLOBAL_SYMBOL_ADDRESSES);
    return *module = 0, SAY("%s=%zu %s=%zu", names[0], addresses[0], names[1], addresses[1]);
}

/* ---- attributes with a size ---- */

static char settings[CU_COREDUMP_MAX][1024];
CUresult cuCoredumpSetAttributeGlobal(CUcoredumpSettings key, void *value, size_t *size) {
    return memcpy(settings[key], value, *size), SAY("%zu", *size);
}
CUresult cuCoredumpGetAttributeGlobal(CUcoredumpSettings key, void *value, size_t *size) {
    return memcpy(value, settings[key], *size), SAY("%zu", *size);
}
CUresult cuMemRangeGetAttribute(void *data, size_t size, CUmem_range_attribute key, CUdeviceptr at, size_t n) {
    for (size_t i = 0; i < size / 4; i++)
        ((int *)data)[i] = 1 - (int)i;
    return n ? 0 : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemRangeGetAttributes(void **data, size_t *sizes, CUmem_range_attribute *keys, size_t count,
                                 CUdeviceptr at, size_t n) {
    for (size_t i = 0; i < count; i++)
        cuMemRangeGetAttribute(data[i], sizes[i], keys[i], at, n);
    return 0;
}

/* ---- capture: stream 8 is capturing, 16 is broken, and host functions wait for run_queued() ---- */

#undef cuStreamGetCaptureInfo
static CUgraphNode nodes[] = {(CUgraphNode)32, (CUgraphNode)48};
static CUgraphEdgeData edges[] = {{.from_port = 1}, {.from_port = 2}};
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                   const CUgraphNode **after, const CUgraphEdgeData **data, size_t *count) {
    if ((*status = stream == (CUstream)8))
        *id = 7, *graph = (CUgraph)24, *after = nodes, *data = edges, *count = 2;
    return stream == (CUstream)16 ? CUDA_ERROR_INVALID_VALUE : 0;
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return *status = stream == (CUstream)8, 0;
}

static CUhostFn queued;
static void *queued_data;
void run_queued(void) { queued(queued_data); }
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
    return queued = function, queued_data = data, stream == (CUstream)16 ? CUDA_ERROR_INVALID_VALUE : 0;
}
CUresult cuUserObjectCreate(CUuserObject *made, void *data, CUhostFn destroy, unsigned count, unsigned flags) {
    return *made = (CUuserObject)8, cuLaunchHostFunc(0, destroy, data);
}
CUresult cuGraphAddHostNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                            const CUDA_HOST_NODE_PARAMS *host) {
    return *node = 0, cuLaunchHostFunc(0, host->fn, host->userData);
}

/* ---- other callbacks ---- */

CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction f, CUoccupancyB2DSize sizer,
                                          size_t bytes, int limit) {
    return *grid = (int)(sizer ? sizer(limit) : bytes), *block = limit, 0;
}
CUresult cuDeviceRegisterAsyncNotification(CUdevice device, CUasyncCallback callback, void *data,
                                           CUasyncCallbackHandle *handle) {
    CUasyncNotificationInfo info = {CU_ASYNC_NOTIFICATION_TYPE_OVER_BUDGET, {.overBudget = {1ull << 40}}};
    return callback(&info, data, *handle = (CUasyncCallbackHandle)56), 0;
}
CUresult cuLogsRegisterCallback(CUlogsCallback callback, void *data, CUlogsCallbackHandle *handle) {
    return callback(data, CU_LOG_LEVEL_WARNING, "words", 5), *handle = 0, 0;
}

/* ---- the rest ---- */

CUresult cuLogsDumpToMemory(CUlogIterator *iterator, char *buffer, size_t *size, unsigned flags) {
    *size = snprintf(buffer, *size, "from %d", iterator ? (int)(*iterator)++ : -1);
    return 0;
}
CUresult cuGraphicsMapResources(unsigned count, CUgraphicsResource *resources, CUstream stream) {
    return SAY("%u %zu", count, (size_t)resources[count - 1]);
}
CUresult cuEGLStreamConsumerAcquireFrame(void **connection, CUgraphicsResource *resource, CUstream *stream,
                                         unsigned timeout) {
    return *resource = (CUgraphicsResource)40, SAY("%zu %d %u", (size_t)*connection, stream != NULL, timeout);
}

#if CUDA_VERSION >= 13050
CUresult cuDevSmResourceSplit(CUdevResource *result, unsigned count, const CUdevResource *input,
                              CUdevResource *remainder, unsigned flags, CU_DEV_SM_RESOURCE_GROUP_PARAMS *groups) {
    remainder->sm.smCount = input->sm.smCount;
    for (unsigned i = 0; i < count; i++)
        remainder->sm.smCount -= result[i].sm.smCount = groups[i].smCount = groups[i].smCount ?: 8;
    return 0;
}
CUresult cuMemGetLocationInfo(CUdeviceptr at, size_t size, size_t summary, size_t sampling, CUmemLocation *out) {
    for (size_t i = 0; i * summary < size; i++)
        out[i].id = (int)i + 1;
    return 0;
}
#endif

/* CUDA 12's wheel keeps the headers that the runtime's own include in another package. */
#if __has_include(<crt/host_defines.h>)
#include <cuda_runtime_api.h>

/* As a newer release might, these write past the end of the struct. */
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    memset(properties + 1, 0xff, sizeof *properties);
    return strcpy(properties->name, "a GPU"), properties->major = device, device < 0 ? cudaErrorInvalidDevice : 0;
}
cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer) {
    return memset(attributes + 1, 0xff, sizeof *attributes), attributes->devicePointer = (void *)pointer, 0;
}
const char *cudaGetErrorString(cudaError_t status) { return "words"; }
cudaError_t cudaMalloc(void **pointer, size_t size) { return *pointer = (void *)size, size ? 0 : 2; }
cudaError_t cudaMemcpy(void *to, const void *from, size_t n, enum cudaMemcpyKind kind) {
    return memcpy(to, from, n), 0;
}
cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                         size_t height, enum cudaMemcpyKind kind) {
    for (size_t row = 0; row < height; row++)
        memcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width);
    return 0;
}
cudaError_t cudaMalloc3D(struct cudaPitchedPtr *made, struct cudaExtent extent) {
    return made->pitch = 512, SAY("%zu %zu %zu", extent.width, extent.height, extent.depth);
}
cudaError_t cudaIpcOpenMemHandle(void **pointer, cudaIpcMemHandle_t handle, unsigned flags) {
    return *pointer = 0, SAY("%d %d %u", handle.reserved[0], handle.reserved[63], flags);
}
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr key, void *value) {
    return key == cudaMemPoolAttrReleaseThreshold ? *(cuuint64_t *)value = ~0ull : (*(int *)value = -1), 0;
}
cudaError_t cudaArrayGetPlane(cudaArray_t *plane, cudaArray_t array, unsigned index) { return *plane = array, 0; }
cudaError_t cudaGetChannelDesc(struct cudaChannelFormatDesc *format, cudaArray_const_t array) {
    return format->x = (int)(size_t)array, 0;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return SAY("legacy %zu", (size_t)stream); }
cudaError_t cudaStreamSynchronize_ptsz(cudaStream_t stream) { return SAY("per thread %zu", (size_t)stream); }
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    return (cudaError_t)cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status);
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    return (cudaError_t)cuLaunchHostFunc(stream, function, data);
}
cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code, enum cudaJitOption *keys, void **values,
                                unsigned count, enum cudaLibraryOption *own, void **own_values, unsigned own_count) {
    *(float *)option(count, (CUjit_option *)keys, values, CU_JIT_WALL_TIME) = 1.5f;
    return *library = 0, SAY("%s %d=%zu", (const char *)code, own[0], (size_t)own_values[0]);
}
#endif
