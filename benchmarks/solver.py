"""A program that is bound by its launches, end to end: conjugate gradients on small vectors. Needs a GPU."""

import ctypes
import importlib
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from . import timing
from .results import Figure

N, ITERATIONS, MOST_ROUNDS = 256, 200, 60
KERNELS = ("multiply", "inner", "advance", "turn")
SOURCE = Path(__file__).with_suffix(".cu").read_text()
RIGHT_SIDE = np.random.default_rng(0).standard_normal(N)

Iterate = Callable[[], object]  # queues a whole solve


def _addresses(memory: int) -> list[int]:
    """Of the vectors x, r, p and q, and of three scalars."""
    return [memory + 8 * N * index for index in range(7)]


def _with_core(package: str, handle: int, memory: int) -> tuple[Iterate, list[Any]]:
    core = importlib.import_module(f"{package}.core")
    core.Device().set_current()
    launch, stream, config = core.launch, core.Stream.from_handle(handle), core.LaunchConfig(grid=1, block=N)
    code = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{core.Device().arch}")).compile("cubin")
    kernels = [code.get_kernel(name) for name in KERNELS]
    buffers = [core.Buffer.from_handle(address, 8 * N) for address in _addresses(memory)]
    n = np.int32(N)  # upstream would pass an int as 8 bytes

    def iterate() -> None:
        (multiply, inner, advance, turn), (x, r, p, q, rr, following, pq) = kernels, buffers
        launch(stream, config, inner, rr, r, r)
        for _ in range(ITERATIONS):
            launch(stream, config, multiply, q, p, n)
            launch(stream, config, inner, pq, p, q)
            launch(stream, config, advance, x, p, rr, pq, 1.0)
            launch(stream, config, advance, r, q, rr, pq, -1.0)
            launch(stream, config, inner, following, r, r)
            launch(stream, config, turn, p, r, following, rr)
            rr, following = following, rr

    return iterate, kernels


def _with_cupy(stream: Any, memory: int) -> Iterate:
    cupy = importlib.import_module("cupy")
    whole = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(memory, 7 * 8 * N, None), 0)
    arrays, current = list(cupy.ndarray((7, N), np.float64, whole)), cupy.cuda.Stream.from_external(stream)
    kernels, grid, block, n = [cupy.RawKernel(SOURCE, name) for name in KERNELS], (1,), (N,), np.int32(N)

    def iterate() -> None:
        (multiply, inner, advance, turn), (x, r, p, q, rr, following, pq) = kernels, arrays
        with current:
            inner(grid, block, (rr, r, r))
            for _ in range(ITERATIONS):
                multiply(grid, block, (q, p, n))
                inner(grid, block, (pq, p, q))
                advance(grid, block, (x, p, rr, pq, 1.0))
                advance(grid, block, (r, q, rr, pq, -1.0))
                inner(grid, block, (following, r, r))
                turn(grid, block, (p, r, following, rr))
                rr, following = following, rr

    return iterate


def _with_c(handle: int, kernels: list[Any], memory: int) -> Iterate:
    solve = timing.build("solver.c", "cuda").solve
    setup = (ctypes.c_uint64 * 12)(handle, *(int(kernel.handle) for kernel in kernels), *_addresses(memory))
    return lambda: solve(setup, N, ITERATIONS)


def run(rounds: int) -> Iterator[Figure]:
    """Every side sends the problem, solves it, and fetches the answer, which is checked against NumPy's."""
    device = importlib.import_module("cupola.core").Device()
    device.set_current()
    stream = device.create_stream()
    memory, start = device.allocate(7 * 8 * N, stream=stream), np.zeros((7, N))
    start[1] = start[2] = RIGHT_SIDE
    expected = np.linalg.solve(2.01 * np.eye(N) - np.eye(N, k=1) - np.eye(N, k=-1), RIGHT_SIDE)

    def timed(iterate: Iterate) -> timing.Loop:
        def solve(times: int) -> float:
            began = time.perf_counter()
            memory.copy_from(start, stream=stream)
            iterate()
            answer = memory.copy_to(np.empty_like(start), stream=stream)[0]
            taken = time.perf_counter() - began
            np.testing.assert_allclose(answer, expected, rtol=1e-5, atol=1e-6)
            return 1e3 * taken

        return solve

    handle = int(stream.handle)
    ours, kernels = _with_core("cupola", handle, memory.handle)
    others = {"upstream": _with_core("cuda", handle, memory.handle)[0]}
    if find_spec("cupy"):
        others["CuPy"] = _with_cupy(stream, memory.handle)
    loops = list(map(timed, [_with_c(handle, kernels, memory.handle), ours, *others.values()]))
    in_c, *extra = timing.medians(
        [timing.one_round(loops, device.sync, batch=1) for _ in range(min(rounds, MOST_ROUNDS))]
    )
    name = f"conjugate gradients, {6 * ITERATIONS + 1:,} launches"
    for other, more in zip(["C", *others], [0, *extra[1:]], strict=True):
        yield Figure(name, "ms", in_c + extra[0], in_c + more, against=other)
