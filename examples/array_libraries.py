"""One piece of GPU memory, used by Cupola, PyTorch, CuPy and JAX in turn with no copy."""

# Needs: gpu, torch, cupy, jax

import os

import cupy
import jax
import torch

from cupola.core import Device, LaunchConfig, Program, launch
from cupola.core.utils import StridedMemoryView

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the GPU's memory
SOURCE = "__global__ void count(float *x) { x[threadIdx.x] = threadIdx.x; }"

with Device(0) as device, device.create_stream() as stream:
    view = StridedMemoryView.from_buffer(device.allocate(16, stream=stream), (4,), dtype="float32")
    count = Program(SOURCE, "c++").compile("cubin").get_kernel("count")
    launch(stream, LaunchConfig(grid=1, block=4), count, view)

    # Each consumer is ordered after the one before it, so nothing here waits.
    tensor = torch.from_dlpack(view).mul_(10)
    array = cupy.from_dlpack(tensor)
    array += 1
    result = jax.dlpack.from_dlpack(array)

    assert StridedMemoryView.from_any_interface(result, stream).ptr == view.ptr
    assert result.tolist() == [1, 11, 21, 31]
    print("all four share", hex(view.ptr))
