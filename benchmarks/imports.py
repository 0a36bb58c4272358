"""The time and the memory that an import takes."""

import statistics
from collections.abc import Iterator

from .processes import measure
from .results import Figure

CODE = """
before, start = status("VmRSS"), time.perf_counter()
from {package}.{names}
print([1000 * (time.perf_counter() - start), status("VmRSS") - before])
"""

# What is imported, and the targets for its time and its memory.
IMPORTS = [
    ("bindings.driver import cuInit, CUresult", 1 / 8, None),
    ("bindings.runtime import cudaGetDevice", 1 / 8, None),
    ("bindings.nvrtc import nvrtcVersion", 1 / 8, None),
    ("bindings.nvjitlink import version", 1 / 8, None),
    ("bindings.nvvm import version", 1 / 8, None),
    ("bindings.nvfatbin import version", 1 / 8, None),
    ("bindings.cufile import get_version", 1 / 8, None),
    ("bindings.nvml import init_v2", 1 / 8, None),
    ("bindings.cudla import get_version", 1 / 8, None),
    ("core import Device, Program, launch", 1 / 5, 1 / 4),
]


def run(rounds: int = 7) -> Iterator[Figure]:
    for names, time_target, memory_target in IMPORTS:
        codes = [CODE.format(package=package, names=names) for package in ("cupola", "cuda")]
        runs = [list(map(measure, codes)) for _ in range(1 + rounds)][1:]  # the first writes the bytecode
        time, memory = ([statistics.median(run[side][i] for run in runs) for side in (0, 1)] for i in (0, 1))
        yield Figure(f"from {names}", "ms", time[0], time[1], target=time_target)
        if memory_target:
            yield Figure("resident memory added by it", "MiB", memory[0], memory[1], target=memory_target)
