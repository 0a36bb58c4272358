"""A kernel is compiled once, and runs on Dask's workers. Its signature travels with it."""

# Needs: distributed

import numpy as np
from distributed import Client

from cupola.core import Device, ObjectCode, Program, launch

SOURCE = """
extern "C" __global__ void scale(float *x, float factor, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= factor;
}"""


def scaled(chunk: np.ndarray, code: ObjectCode) -> np.ndarray:
    with Device(0) as device, device.create_stream() as stream:
        kernel, buffer = code.get_kernel("scale"), device.allocate(chunk.nbytes, stream=stream)
        buffer.copy_from(chunk, stream=stream)
        launch(stream, kernel.config_for(chunk.size), kernel, buffer, 3, chunk.size)  # 3 becomes a float
        return buffer.copy_to(np.empty_like(chunk), stream=stream)


if __name__ == "__main__":
    code = Program(SOURCE, "c++").compile("cubin")
    data = np.arange(4000, dtype=np.float32)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        everywhere = client.scatter(code, broadcast=True)  # so each worker loads it once
        results = client.gather(client.map(scaled, np.split(data, 4), code=everywhere))
    assert np.array_equal(np.concatenate(results), 3 * data)
    print("two workers scaled", data.size, "numbers")
