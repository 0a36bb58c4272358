"""saxpy on the CPU device, against Numba's simulator."""

from collections.abc import Iterator
from importlib.util import find_spec

from .processes import measure
from .results import Figure

THREADS = 1_000_000
SIMULATED_THREADS = 16_384  # a million would take the simulator minutes

OURS = """
import numpy as np
from cupola.core import *
n = {n}
device = Device(); device.set_current(); stream = device.create_stream()
source = '''__global__ void saxpy(float a, const float *x, float *y, int n) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}}'''
saxpy = Program(source, "c++").compile("cubin").get_kernel("saxpy")
x, y = (device.allocate(4 * n, stream=stream) for _ in range(2))
x.fill(np.float32(1), stream=stream); y.fill(np.float32(1), stream=stream)
with open("/proc/self/clear_refs", "w") as file:
    file.write("5")  # restarts the peak
before, times = status("VmRSS"), []
for _ in range(3):
    start = time.perf_counter()
    launch(stream, LaunchConfig(grid=-(-n // 256), block=256), saxpy, 2, x, y, n)
    times.append(time.perf_counter() - start)
working = status("VmHWM") - before
assert (y.copy_to(np.empty(n, np.float32), stream=stream) == 7).all()
print([1e9 * sorted(times)[1] / n, working])
"""

NUMBA = """
import numpy as np
from numba import cuda
@cuda.jit
def saxpy(a, x, y, n):
    i = cuda.grid(1)
    if i < n:
        y[i] += a * x[i]
n = {n}
x, y = np.ones((2, n), np.float32)
start = time.perf_counter()
saxpy[n // 256, 256](2, x, y, n)
elapsed = time.perf_counter() - start
assert (y == 3).all()
print([1e9 * elapsed / n])
"""


def run() -> Iterator[Figure]:
    small, large = (measure(OURS.format(n=n), CUPOLA_DRIVER="cpu") for n in (THREADS, 10 * THREADS))
    numba = (
        measure(NUMBA.format(n=SIMULATED_THREADS), NUMBA_ENABLE_CUDASIM="1")[0]
        if find_spec("numba")
        else None
    )
    for name, (time, _) in ("1M", small), ("10M", large):
        yield Figure(
            f"CPU device: saxpy, {name} threads", "ns a thread", time, numba, against="Numba", target=1 / 300
        )
    for name, (_, memory) in ("1M", small), ("10M", large):
        yield Figure(f"CPU device: working memory, {name} threads", "MiB", memory)
