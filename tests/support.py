"""Helpers that several test folders share."""

import fcntl
import functools
import hashlib
import os
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

from cupola.core import LaunchConfig, Program

ROOT = Path(__file__).parents[1]
LINE_12 = Path(os.environ.get("CUPOLA_TEST_LINE_12") or ROOT / ".venv" / "line12")
ONE_THREAD = LaunchConfig(grid=1, block=1)
# Has glibc overwrite whatever is freed, so that a use after free, also the driver's, fails at once.
SCRIBBLING = {"MALLOC_PERTURB_": 165, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
# Starts a program that must wait for its callbacks at exit, however long other processes keep the GPU.
PATIENT = "from cupola.bindings import _callbacks; _callbacks._SECONDS_AT_EXIT = 20\n"


def once_per_run(function):
    """Caches a slow function for all the workers of a run. Its arguments are told apart by their repr."""

    @functools.cache
    def cached(*arguments):
        if not (folder := os.environ.get("CUPOLA_TEST_CACHE")):
            return function(*arguments)
        key = hashlib.sha256(repr((function.__module__, function.__name__, arguments)).encode()).hexdigest()
        with open(Path(folder, key), "a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if saved := file.read():
                return pickle.loads(saved)
            result = function(*arguments)
            file.write(pickle.dumps(result))
            return result

    return cached


@functools.cache
def compiled(source, *expressions):
    return Program(source, "c++").compile("cubin", expressions)


def upload(stream, array):
    buffer = stream.device.allocate(array.nbytes, stream=stream)
    buffer.copy_from(array, stream=stream)
    return buffer


def download(stream, buffer, dtype):
    return buffer.copy_to(np.empty(buffer.size // np.dtype(dtype).itemsize, dtype), stream=stream)


def run_python(code, *arguments, check=True, cwd=None, **environment):
    """Runs `code` in a new process. A variable set to None is unset there."""
    merged = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    merged |= {"PYTHONFAULTHANDLER": 1, **environment}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env={name: str(value) for name, value in merged.items() if value is not None},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
    )
    if check:
        assert (done.returncode, done.stderr) == (0, ""), f"{done.stdout}{done.stderr}exit {done.returncode}"
    return done


def pass_on_line_12(line_12, *arguments):
    """Runs tests, named from the root, in a process on CUDA 12. Returns pytest's summary."""
    code = """
        import sys, pytest
        status = pytest.main(["-q", "--tb=short", "-p", "no:cacheprovider", "--cuda-line=13", *sys.argv[1:]])
        from cupola.bindings import driver, nvjitlink, nvrtc
        assert driver.CUDA_VERSION // 1000 == nvrtc.nvrtcVersion()[1] == nvjitlink.version()[0] == 12
        sys.exit(status)
    """  # --cuda-line=13 leaves out the tests that start such a process themselves
    summary = run_python(code, *arguments, cwd=ROOT, PYTEST_XDIST_WORKER=None, **line_12).stdout.splitlines()[
        -1
    ]
    assert " passed" in summary
    return summary
