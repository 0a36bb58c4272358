/* A driver whose statuses tell what it was given. It lacks every other function. */
#include <cuda.h>

CUresult cuInit(unsigned flags) { return 0; }
CUresult cuDriverGetVersion(int *version) { return *version = 12020, 0; }
CUresult cuDeviceGetCount(int *count) { return *count = 42, 0; }
CUresult cuStreamQuery(CUstream stream) { return CUDA_ERROR_NOT_FOUND; }
CUresult cuStreamQuery_ptsz(CUstream stream) { return CUDA_ERROR_NOT_READY; }
CUresult cuMemPrefetchAsync(CUdeviceptr pointer, size_t n, CUmemLocation where, unsigned flags, CUstream stream) {
    return pointer == 1 && n == 2 && where.type == 1 && flags == 3 && stream == (CUstream)4 ? where.id : 0;
}
CUresult cuIpcOpenMemHandle(CUdeviceptr *pointer, CUipcMemHandle handle, unsigned flags) {
    return flags == 5 ? handle.reserved[63] : 0;
}
