"""Doubles a matrix tile by tile, moving each through shared memory with Hopper's copy engine (TMA)."""

# Needs: gpu

import numpy as np

from cupola.core import Device, LaunchConfig, Program, launch
from cupola.core.utils import StridedMemoryView

SOURCE = r"""
struct alignas(128) TensorMap { unsigned long long opaque[16]; };  // CUtensorMap, without including cuda.h

extern "C" __global__ void twice(const __grid_constant__ TensorMap from,
                                 const __grid_constant__ TensorMap to) {
    __shared__ alignas(128) float tile[16][32];
    __shared__ unsigned long long barrier;
    unsigned at = __cvta_generic_to_shared(tile), arrived = __cvta_generic_to_shared(&barrier);
    int x = 32 * blockIdx.x, y = 16 * blockIdx.y;
    bool leads = threadIdx.x == 0 && threadIdx.y == 0;
    if (leads) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" :: "r"(arrived) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" :: "r"(arrived), "n"(sizeof tile));
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3}], [%4];" :: "r"(at), "l"(&from), "r"(x), "r"(y), "r"(arrived));
    }
    __syncthreads();
    asm volatile("{ .reg .pred p; WAIT: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra WAIT; }"
                 :: "r"(arrived) : "memory");
    tile[threadIdx.y][threadIdx.x] *= 2;
    asm volatile("fence.proxy.async;" ::: "memory");  // so that the copy engine sees that store
    __syncthreads();
    if (leads)
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                     "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
                     :: "l"(&to), "r"(x), "r"(y), "r"(at) : "memory");
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
twice = Program(SOURCE, "c++").compile("cubin").get_kernel("twice")

# The tiles at the edges hang over. The copy engine clips them, so the kernel needs no bounds check.
matrix = np.random.default_rng(0).random((100, 200), np.float32)
source, target = (device.allocate(matrix.nbytes, stream=stream) for _ in range(2))
source.copy_from(matrix, stream=stream)
maps = [
    StridedMemoryView.from_buffer(buffer, matrix.shape, dtype=matrix.dtype).as_tensor_map(box_dim=(16, 32))
    for buffer in (source, target)
]
launch(stream, LaunchConfig(grid=(7, 7), block=(32, 16)), twice, *maps)

assert np.array_equal(target.copy_to(np.empty_like(matrix), stream=stream), 2 * matrix)
print("copied a 100 x 200 matrix in 49 tiles of 16 x 32")
