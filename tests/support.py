"""Helpers that several test folders share."""

import functools
import os
import subprocess
import sys
import textwrap

import numpy as np

from cupola.core import LaunchConfig, Program

ONE_THREAD = LaunchConfig(grid=1, block=1)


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
    merged = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), **environment}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env={name: str(value) for name, value in merged.items() if value is not None},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
    )
    if check:
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done
