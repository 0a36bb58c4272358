"""What the tests of graphs share."""

import gc
import time

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, upload

from cupola.core import DeviceMemoryResource, launch

SOURCE = """
typedef unsigned long long Condition;
extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(Condition, unsigned);

__global__ void nothing() {}
__global__ void add(int *cell, int n) { atomicAdd(cell, n); }
__global__ void digit(int *cell, int n) { *cell = 10 * *cell + n; }  // shows the order of nodes
__global__ void choose(Condition condition, const int *value) { cudaGraphSetConditional(condition, *value); }
__global__ void count_down(Condition condition, int *left) { cudaGraphSetConditional(condition, --*left > 0); }
__global__ void scale(float a, float *x) { x[threadIdx.x] *= a; }
__global__ void last_shared(int *cell, int words) {
    extern __shared__ int shared[];
    shared[words - 1] = words;
    __syncthreads();
    *cell = shared[words - 1];
}
"""


def kernel(name):
    return compiled(SOURCE).get_kernel(name)


def cell(stream, value=0):
    """One int on the device, ready for any stream."""
    made = upload(stream, np.array([value], np.int32))
    stream.sync()
    return made


def read(stream, buffer):
    return int(download(stream, buffer, np.int32)[0])


def queue(builder, name, *args):
    launch(builder, ONE_THREAD, kernel(name), *args)


def node(parent, name, *args):
    return parent.launch(ONE_THREAD, kernel(name), *args)


def run(graph, stream, buffer):
    graph.launch(stream)
    return read(stream, buffer)


def failure(error, function, *args):
    """The exception that the call must raise."""
    with pytest.raises(error) as caught:
        function(*args)
    return caught.value


class Ledger(DeviceMemoryResource):
    """Counts its buffers that have not been freed."""

    live = 0

    def cell(self, stream, value=0):
        made = self.allocate(4, stream=stream)
        self.live += 1
        made.copy_from(np.array([value], np.int32), stream=stream)
        stream.sync()
        return made

    def deallocate(self, ptr, size, *, stream):
        self.live -= 1
        super().deallocate(ptr, size, stream=stream)


def eventually(condition):
    """What a launched graph kept is let go of on the main thread, soon after the driver has said so."""
    deadline = time.monotonic() + 5
    while not condition() and time.monotonic() < deadline:
        gc.collect(0)
        time.sleep(0.002)
    return condition()
