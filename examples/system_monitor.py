"""Watches a GPU through NVML while CUDA allocates on it."""

# Needs: gpu

import os

from cupola.core import Device, system

SIZE = 256 * 2**20

device = Device()
device.set_current()

# NVML numbers the GPUs in its own way, so go from one view to the other by UUID.
gpu = device.to_system_device()
assert gpu.uuid_without_prefix == device.uuid
assert gpu.to_cuda_device() is device

with device.create_stream() as stream, device.allocate(SIZE, stream=stream):
    stream.sync()
    memory = gpu.memory_info
    processes = gpu.compute_running_processes
assert SIZE <= memory.used <= memory.total
for process in processes:
    if process.pid == os.getpid():  # in a container, NVML may give the host's ids
        assert process.used_gpu_memory >= SIZE

# What a device lacks raises NotSupportedError. In MIG mode, that includes its load.
try:
    load = f"{gpu.utilization.gpu}% busy"
except system.NotSupportedError:
    load = "load unknown"

print(f"{gpu.name}: {memory.used / 2**30:.1f} of {memory.total / 2**30:.1f} GiB in use, {load}")
