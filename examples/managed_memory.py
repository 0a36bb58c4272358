"""NumPy and a kernel use the same managed memory, which is moved ahead of each. Needs a CUDA 13 driver."""

import numpy as np

from cupola.core import Device, Host, LaunchConfig, ManagedMemoryResource, Program, launch

SOURCE = "__global__ void twice(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }"
COUNT = 4096

device = Device()
device.set_current()
stream = device.create_stream()
kernel = Program(SOURCE, "c++").compile("cubin").get_kernel("twice")

buffer = ManagedMemoryResource().allocate(4 * COUNT, stream=stream)
array = np.from_dlpack(buffer).view(np.float32)
array[:] = np.arange(COUNT)

buffer.prefetch(device, stream=stream)
launch(stream, LaunchConfig(grid=COUNT // 256, block=256), kernel, buffer)
buffer.prefetch(Host(), stream=stream)
stream.sync()

assert (array == 2 * np.arange(COUNT)).all()
print(f"doubled {COUNT} numbers in place, which are now on {buffer.last_prefetch_location}")
