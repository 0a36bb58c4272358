"""What the tests of threads and faults share. Child processes import it too."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()
THREADS = 16
# With a GIL, threads meet at few points, so a short run finds what a long one would.
EFFORT = int(os.environ.get("CUPOLA_TEST_EFFORT", 1 if HAS_GIL else 10))


def race(work, threads=THREADS, switch_interval=1e-5):
    """Starts `work(index)` on every thread at once, and returns the results. Raises what one of them did."""
    start, interval = threading.Barrier(threads), sys.getswitchinterval()

    def run(index):
        start.wait()
        return work(index)

    sys.setswitchinterval(switch_interval)
    try:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(run, range(threads)))
    finally:
        sys.setswitchinterval(interval)


def in_step(rounds, work, threads=THREADS):
    """Races `work(round, index)`. The threads wait for each other before each round."""
    step = threading.Barrier(threads)

    def run(index):
        try:
            return [work(turn, index) for turn in range(rounds) if step.wait() >= 0]
        except threading.BrokenBarrierError:
            return None  # another thread has the cause
        except BaseException:
            step.abort()
            raise

    return list(zip(*race(run, threads), strict=True))


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
