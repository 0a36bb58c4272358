/* Queues copies and waits for them, as a C program would. Returns 0, or the status of a call that failed. */
#include <cuda.h>

int copies(CUdeviceptr to, CUdeviceptr from, size_t size, int count, int is_upload, CUstream stream) {
    CUresult status = CUDA_SUCCESS;
    for (int i = 0; i < count && !status; i++)
        status = is_upload ? cuMemcpyHtoDAsync(to, (void *)from, size, stream)
                           : cuMemcpyDtoHAsync((void *)to, from, size, stream);
    return status ? status : cuStreamSynchronize(stream);
}
