"""Links a kernel with a function that is chosen at run time, and keeps every step in the cache on disk."""

import numpy as np

from cupola.core import Device, Linker, Program, launch
from cupola.core.utils import FileStreamProgramCache

KERNEL = """
#include <stdint.h>
__constant__ float weights[2];
__device__ float activate(float);

extern "C" __global__ void layer(float *x, uint32_t n) {
    uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = activate(weights[0] * x[i] + weights[1]);
}"""
RELU = "__device__ float activate(float x) { return fmaxf(x, 0); }"

with Device(0) as device, device.create_stream() as stream:
    cache = FileStreamProgramCache()
    parts = [Program(source, "c++").compile("ltoir", cache=cache) for source in (KERNEL, RELU)]
    code = Linker(*parts).link("cubin", cache=cache)
    code.get_variable("weights").copy_from(np.float32([2, -100]), stream=stream)

    x = np.arange(1000, dtype=np.float32)
    buffer = device.allocate(x.nbytes, stream=stream)
    buffer.copy_from(x, stream=stream)
    layer = code.get_kernel("layer")
    launch(stream, layer.config_for(x.size), layer, buffer, x.size)

    assert np.array_equal(buffer.copy_to(np.empty_like(x), stream=stream), np.maximum(2 * x - 100, 0))
    print("ran", layer.signature)
