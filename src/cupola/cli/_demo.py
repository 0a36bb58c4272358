"""`cupola demo`."""

import os
import sys
import time
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from ..core import Buffer, CUDAError, Device, EventOptions, Kernel, LaunchConfig, Program, Stream, launch
from ..pathfinder import DynamicLibNotFoundError
from ..pathfinder._gpu import why_no_gpu


class Job(NamedTuple):
    """`arguments` has NumPy arrays for the kernel's inputs, and None where `expected` should appear."""

    kernel: str
    size: str
    config: LaunchConfig
    arguments: tuple[Any, ...]
    expected: Any


def _jobs() -> Iterator[Job]:
    rng = np.random.default_rng(0)
    n = 1_000_000
    x, y = rng.random((2, n), np.float32)
    yield Job(
        "saxpy", f"{n:,} floats", LaunchConfig(-(-n // 256), block=256), (2.0, x, y, None, n), 2 * x + y
    )
    counts = rng.integers(0, 1000, n, np.int32)
    total = counts.sum(dtype=np.uint64, keepdims=True)
    yield Job("sum", f"{n:,} ints", LaunchConfig(grid=256, block=256), (counts, None, n), total)
    n = 200
    a, b = rng.random((2, n, n), np.float32)
    tiles = -(-n // 16)
    yield Job(
        "matmul", f"{n} x {n}", LaunchConfig(grid=(tiles, tiles), block=(16, 16)), (a, b, None, n), a @ b
    )


def _upload(stream: Stream, array: Any) -> Buffer:
    buffer: Buffer = stream.device.allocate(array.nbytes, stream=stream)
    buffer.copy_from(array, stream=stream)
    return buffer


def _run(stream: Stream, kernel: Kernel, job: Job) -> tuple[float, bool]:
    """The time of one launch in milliseconds, and whether its result is NumPy's."""
    output = _upload(stream, np.zeros_like(job.expected))
    arguments = [
        output if a is None else _upload(stream, a) if isinstance(a, np.ndarray) else a for a in job.arguments
    ]
    launch(stream, job.config, kernel, *arguments)  # the first launch also loads the kernel
    output.fill(0, stream=stream)
    timed = EventOptions(timing_enabled=True)
    start = stream.record(options=timed)
    launch(stream, job.config, kernel, *arguments)
    end = stream.record(options=timed)
    result = output.copy_to(np.empty_like(job.expected), stream=stream)
    tolerance = 1e-5 if result.dtype.kind == "f" else 0
    return end - start, bool(np.allclose(result, job.expected, rtol=tolerance, atol=0))


def _demo() -> int:
    device = Device()
    device.set_current()
    stream = device.create_stream()
    print(f"Device: {device.name} (sm_{device.arch})")
    started = time.perf_counter()
    code = Program(files(__package__).joinpath("demo.cu").read_bytes(), "c++").compile("cubin")
    print(f"Compiled in {1000 * (time.perf_counter() - started):.0f} ms\n")
    failures = 0
    for job in _jobs():
        kernel = code.get_kernel(job.kernel)
        milliseconds, is_right = _run(stream, kernel, job)
        verdict = "matches NumPy" if is_right else "DIFFERS FROM NUMPY"
        print(f"{kernel.signature!s:<58}{job.size:>17}{milliseconds:>10.3f} ms  {verdict}")
        failures += not is_right
    return 1 if failures else 0


def run() -> int:
    if not os.environ.get("CUPOLA_DRIVER") and (reason := why_no_gpu()):
        print(f"Using the CPU device, because {reason}.")
        os.environ["CUPOLA_DRIVER"] = "cpu"
    try:
        return _demo()
    except (DynamicLibNotFoundError, CUDAError, ValueError) as error:
        print(f"cupola demo: {error}", file=sys.stderr)
        return 1
