"""What the compile cache saves, against a compile and CuPy's cache, and in a new process. Needs a GPU."""

import importlib
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any
from unittest import mock

from cupola.core import Device, Program
from cupola.core.utils import FileStreamProgramCache

from .processes import measure
from .results import Figure

KERNEL = 'extern "C" __global__ void k(float *out, float a) {{ out[threadIdx.x] = {}; }}'
# Each compile gets a number of its own for N, which keeps NVIDIA's caches out of it.
SOURCES = {
    "no header": KERNEL.format("a + N"),
    "cuda_fp16.h": "#include <cuda_fp16.h>\n" + KERNEL.format("__half(a) + __half(N)"),
    "CUB": "#include <cub/warp/warp_reduce.cuh>\n__shared__ cub::WarpReduce<float>::TempStorage room;\n"
    + KERNEL.format("cub::WarpReduce<float>(room).Sum(a + N)"),
}
COMPILES = {"no header": 12, "cuda_fp16.h": 6, "CUB": 1}

FIRST_RESULT = """
import numpy
from {package}.core import Device, LaunchConfig, LegacyPinnedMemoryResource, Program, launch
from {package}.core.utils import FileStreamProgramCache
device = Device()
device.set_current()
stream = device.default_stream
cache = FileStreamProgramCache({folder!r})
kernel = Program({source!r}, "c++").compile("cubin", cache=cache).get_kernel("k")
out = LegacyPinnedMemoryResource().allocate(4)
launch(stream, LaunchConfig(grid=1, block=1), kernel, out, numpy.float32(2))
stream.sync()
assert numpy.from_dlpack(out).view("float32")[0] == 3
print([time.monotonic()])
"""
FIRST_RESULT_IN_CUPY = """
import cupy, numpy
out = cupy.empty(1, "float32")
cupy.RawKernel({source!r}, "k")((1,), (1,), (out, numpy.float32(2)))
assert out.get()[0] == 3
print([time.monotonic()])
"""


def run(rounds: int) -> Iterator[Figure]:
    Device().set_current()
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, CUPY_CACHE_DIR=f"{folder}/cupy"),
    ):
        for name in SOURCES:
            yield from _hits(name, folder, min(rounds, 60))
        yield from _new_process(folder, 3 if rounds < 100 else 5)


def _microseconds(call: Callable[[str], Any], source: str) -> float:
    start = time.perf_counter()
    kept = call(source)  # so that unloading is not timed  # noqa: F841
    return 1e6 * (time.perf_counter() - start)


def _hits(name: str, folder: str, rounds: int) -> Iterator[Figure]:
    def compiled(source: str) -> Any:
        return Program(source, "c++").compile("cubin")

    def cached(source: str) -> Any:
        return Program(source, "c++").compile("cubin", cache=cache)

    def in_cupy(source: str) -> Any:
        return cupy.RawModule(code=source).get_function("k")

    def fresh() -> str:
        return f"{SOURCES[name].replace('N', f'{random.random()}f')}\n"

    cache, source = FileStreamProgramCache(f"{folder}/hits"), fresh()
    cached(source)
    compile_time = statistics.median(_microseconds(compiled, fresh()) for _ in range(COMPILES[name]))
    hit = statistics.median(_microseconds(cached, source) for _ in range(rounds))
    yield Figure(f"disk-cache hit, {name}", "µs", hit, compile_time, against="compiling", target=1 / 20)
    if find_spec("cupy"):
        cupy, ours, theirs = importlib.import_module("cupy"), [], []
        for _ in range(1 + rounds):
            ours.append(_microseconds(lambda source: cached(source).get_kernel("k"), source))
            cupy.clear_memo()
            theirs.append(_microseconds(in_cupy, source))
        medians = statistics.median(ours[1:]), statistics.median(theirs[1:])
        yield Figure(f"disk-cache hit to a loaded kernel, {name}", "µs", *medians, against="CuPy", target=1)


def _new_process(folder: str, rounds: int) -> Iterator[Figure]:
    source = KERNEL.format("a + 1")
    codes = {
        name: FIRST_RESULT.format(package=package, folder=f"{folder}/{package}", source=source)
        for name, package in (("Cupola", "cupola"), ("upstream", "cuda"))
    }
    if find_spec("cupy"):
        codes["CuPy"] = FIRST_RESULT_IN_CUPY.format(source=source)
    times: dict[str, list[float]] = {name: [] for name in codes}
    for _ in range(1 + rounds):  # the first fills the caches
        for name, code in codes.items():
            start = time.monotonic()
            times[name].append(1000 * (measure(code)[0] - start))
    ours, *others = (statistics.median(each[1:]) for each in times.values())
    for name, theirs in zip(list(codes)[1:], others, strict=True):
        yield Figure("new process to first result, warm cache", "ms", ours, theirs, against=name, target=1)
