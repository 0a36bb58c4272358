"""The time to import pathfinder and load NVRTC, less the time inside `dlopen`."""

import importlib
import statistics
import subprocess
import sysconfig
import tempfile
import venv
from collections.abc import Iterator
from pathlib import Path

from .results import Figure

# Both sides load through ctypes, which takes its dlopen from _ctypes as it is imported.
CODE = """
import time
start, inside = time.perf_counter(), 0
import _ctypes
def dlopen(name, mode=0, real=_ctypes.dlopen):
    global inside
    before = time.perf_counter()
    handle = real(name, mode)
    if "libnvrtc" in str(name):
        inside += time.perf_counter() - before
    return handle
_ctypes.dlopen = dlopen
from {package}.pathfinder import load_nvidia_dynamic_lib
load_nvidia_dynamic_lib("nvrtc")
assert inside
print(1000 * (time.perf_counter() - start - inside))
"""

CROWD = 2000


def _environment(root: Path, others: int) -> Path:
    """The Python of a new environment with the CUDA wheels, both pathfinders and `others` empty packages."""
    venv.create(root, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": root}))
    for name in ("cuda", "nvidia", "cupola"):
        (site / name).symlink_to(next(iter(importlib.import_module(name).__path__)))
    for number in range(others):
        (site / f"package{number}").mkdir()
        (site / f"package{number}-1.0.dist-info").mkdir()
    return root / "bin" / "python"


def _measure(python: Path, package: str) -> float:
    """-I also makes it write bytecode, whatever the environment says."""
    return float(subprocess.check_output([python, "-I", "-c", CODE.format(package=package)]))


def run(rounds: int = 21) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        pythons = [_environment(Path(folder, str(others)), others) for others in (0, CROWD)]
        sides = [(python, package) for python in pythons for package in ("cupola", "cuda")]
        runs = [[_measure(*side) for side in sides] for _ in range(1 + rounds)][1:]  # the first warms up
    ours, theirs, ours_crowded, theirs_crowded = map(statistics.median, zip(*runs, strict=True))
    yield Figure("import pathfinder and load NVRTC, less dlopen", "ms", ours, theirs, target=1 / 5)
    yield Figure(f"the same among {CROWD:,} packages", "ms", ours_crowded, theirs_crowded, target=1 / 5)
