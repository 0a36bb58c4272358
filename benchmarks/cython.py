"""The cost of a call through the Cython layer, above the same call from C. Needs a GPU."""

import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from cupola import dropin
from cupola.pathfinder import find_nvidia_header_directory

from .processes import measure
from .results import Figure

FUNCTIONS = ("cuCtxGetCurrent", "cuDeviceGetAttribute")
ALLOWED = 5  # nanoseconds

_TIMING = """
import sys, statistics
sys.path.insert(0, {folder!r})
{start}
import cython_calls
rounds = [cython_calls.one_round() for _ in range({rounds})]
columns = list(zip(*rounds))
extra = [[b - a for a, b in zip(columns[i], columns[i + 1])] for i in (0, 2)]
print([statistics.median(values) for values in (columns[0], columns[2], *extra)])
"""


def run(rounds: int) -> Iterator[Figure]:
    """One binary serves for both, since the two layers have the same ABI."""
    with tempfile.TemporaryDirectory() as folder:
        source, made = Path(__file__).with_name("cython_calls.pyx"), f"{folder}/cython_calls"
        cython = [sys.executable, "-P", "-m", "cython", "-3", "-I", dropin.get_include()]
        subprocess.run([*cython, "--module-name", "cython_calls", source, "-o", f"{made}.c"], check=True)
        headers = [f"-I{sysconfig.get_path('include')}", f"-I{find_nvidia_header_directory('cudart')}"]
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", *headers, f"{made}.c", "-o", f"{made}.so"], check=True
        )
        ours, theirs = (
            measure(_TIMING.format(folder=folder, start=start, rounds=rounds))
            for start in ("import cupola.dropin; cupola.dropin.install()", "")
        )
    for index, name in enumerate(FUNCTIONS):
        yield Figure(f"{name} from Cython", "ns", ours[2 + index], theirs[2 + index], ours[index])
    yield Figure("the dearer of those", "ns", max(ours[2:]), ALLOWED, against="allowance", target=1)
