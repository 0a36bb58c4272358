"""How a statement is timed against the same calls from C."""

import ctypes
import random
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cupola.pathfinder import find_nvidia_header_directory, load_nvidia_dynamic_lib

BATCH = 200  # short enough that the GPU's queue never fills
WARM_UP = 20  # untimed calls before each batch, since the one before has filled the caches with other code

Loop = Callable[[int], float]  # makes that many calls, and gives the nanoseconds for each

_order = random.Random(0)


def build(source: str, *libraries: str) -> ctypes.CDLL:
    """Compiles a C file of this folder, which calls the given CUDA libraries."""
    for library in libraries:
        ctypes.CDLL(load_nvidia_dynamic_lib(library).abs_path, ctypes.RTLD_GLOBAL)
    include, path = find_nvidia_header_directory("cudart"), Path(__file__).with_name(source)
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/{path.stem}.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-I{include}", path, "-o", built], check=True)
        return ctypes.CDLL(built)


def c_loop(built: ctypes.CDLL, name: str, setup: Any) -> Loop:
    function = getattr(built, name)
    function.restype = ctypes.c_double

    def run(calls: int) -> float:
        if (nanoseconds := float(function(setup, calls))) < 0:
            raise RuntimeError(f"a call failed in the C loop {name}")
        return nanoseconds

    return run


def python_loop(statement: str, names: dict[str, Any]) -> Loop:
    if statement.startswith(("driver.", "runtime.")) and eval(statement, names)[0]:
        raise RuntimeError(f"{statement} failed")
    timer = timeit.Timer(statement, "import gc; gc.enable()", globals=names)
    return lambda calls: 1e9 * timer.timeit(calls) / calls


def one_round(loops: Sequence[Loop], after: Callable[[], object], batch: int = BATCH) -> list[float]:
    """The first loop's time, and what each other adds. The order is random, so drift touches all alike."""
    times = [0.0] * len(loops)
    for side in _order.sample(range(len(loops)), len(loops)):
        loops[side](min(WARM_UP, batch))
        times[side] = loops[side](batch)
        after()
    return [times[0], *(time - times[0] for time in times[1:])]


def medians(rounds: Sequence[Sequence[float]]) -> list[float]:
    return list(map(statistics.median, zip(*rounds, strict=True)))
