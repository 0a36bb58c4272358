"""Two processes work on the same device memory, which `multiprocessing` shares and does not copy."""

import multiprocessing

import numpy as np

from cupola.core import (
    Device,
    DeviceMemoryResource,
    DeviceMemoryResourceOptions,
    LaunchConfig,
    Program,
    launch,
)

SOURCE = "__global__ void square(int *values) { values[threadIdx.x] *= values[threadIdx.x]; }"
COUNT = 64


def worker(pipe):
    device = Device()
    device.set_current()
    stream = device.create_stream()
    kernel = Program(SOURCE, "c++").compile("cubin").get_kernel("square")
    with pipe.recv() as buffer:  # the parent's memory, mapped into this process
        launch(stream, LaunchConfig(grid=1, block=COUNT), kernel, buffer)
        stream.sync()


def main():
    spawn = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    here, there = spawn.Pipe()
    process = spawn.Process(target=worker, args=(there,))
    process.start()

    device = Device()
    device.set_current()
    stream = device.create_stream()
    values = np.arange(COUNT, dtype=np.int32)
    pool = DeviceMemoryResource(device, DeviceMemoryResourceOptions(ipc_enabled=True))
    with pool.allocate(values.nbytes, stream=stream) as buffer:
        buffer.copy_from(values, stream=stream)
        stream.sync()  # streams order nothing between processes
        here.send(buffer)
        process.join()  # the buffer must outlive the worker's use of it
        result = buffer.copy_to(np.empty_like(values), stream=stream)

    assert process.exitcode == 0 and (result == values**2).all()
    print(f"process {process.pid} squared {COUNT} numbers in this one's memory")


if __name__ == "__main__":
    main()
