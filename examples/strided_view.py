"""A kernel that handles strides, given one column of a matrix that lives in a Buffer."""

import numpy as np

from cupola.core import Device, LaunchConfig, Program, launch
from cupola.core.utils import StridedMemoryView

SOURCE = "__global__ void negate(float *x, long stride) { x[threadIdx.x * stride] *= -1; }"

with Device(0) as device, device.create_stream() as stream:
    matrix = np.arange(12, dtype=np.float32).reshape(4, 3)
    buffer = device.allocate(matrix.nbytes, stream=stream)
    buffer.copy_from(matrix, stream=stream)

    column = StridedMemoryView.from_buffer(buffer[4:], shape=(4,), strides=(3,), dtype=np.float32)
    negate = Program(SOURCE, "c++").compile("cubin").get_kernel("negate")
    launch(stream, LaunchConfig(grid=1, block=column.size), negate, column, 3)

    result = buffer.copy_to(np.empty_like(matrix), stream=stream)
    assert np.array_equal(result, matrix * [1, -1, 1])
    print("the middle column is now", result[:, 1])
