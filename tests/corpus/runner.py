"""Launches a kernel straight on the PTX executor, with no driver in between."""

import ctypes

import numpy as np

from cupola.cpu._ptx import Memory, load

from .compiler import compile_case, compile_ptx


def launch(kernel, memory, arguments, grid=(1, 1, 1), block=(1, 1, 1), shared=0, cooperative=False):
    """Copy arrays in, run the kernel, and return the arguments as it left them."""
    params, buffers = bytearray(kernel.param_bytes), {}
    for position, (value, (offset, size)) in enumerate(zip(arguments, kernel.params, strict=True)):
        data = value.tobytes()
        if isinstance(value, np.ndarray):
            buffer = buffers[position] = memory.allocate(len(data), "device")
            ctypes.memmove(buffer.address, data, len(data))
            data = np.uint64(buffer.address).tobytes()
        assert len(data) == size, f"argument {position} has {len(data)} bytes, and its parameter {size}"
        params[offset : offset + size] = data
    kernel.launch(grid, block, shared, bytes(params), cooperative=cooperative)
    after = [value.copy() for value in arguments]
    for position, buffer in buffers.items():
        ctypes.memmove(after[position].ctypes.data, buffer.address, buffer.size)
        memory.free(buffer)
    return after


def run(source, *arguments, grid=1, block=1, shared=0, options=(), memory=None):
    """Compile and launch the kernel named k."""
    memory = memory or Memory()
    kernel = load(compile_ptx(source, options), memory).kernels["k"]
    return launch(kernel, memory, arguments, (grid, 1, 1), (block, 1, 1), shared)


def run_case(case, options=()):
    """The case's arguments before and after its launch."""
    memory, before = Memory(), case.arguments()
    if options:
        text = compile_ptx(case.source, case.options + options)
    else:
        text = compile_case(case.source, case.options, "sm_90")._assembly().decode().rstrip("\0")
    kernel = load(text, memory).kernels[case.kernel]
    return before, launch(kernel, memory, before, case.grid, case.block, case.shared, case.cooperative)
