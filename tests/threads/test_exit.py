"""A program that ends while the device, or another thread, is still at work."""

import pytest
from support import PATIENT

from .children import child

# Big libraries take a while to tear down after the interpreter has gone, and the driver works on meanwhile.
SLOW_EXIT = """
import ctypes
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(int(float(sys.argv[1]) * 1e6)), None)
SECOND = 10**9
"""

DAEMONS = """
def repeat(use):
    Device(0).set_current()
    own = Device(0).create_stream()
    use(own)
    started.release()
    while True:
        use(own)
        own.sync()

started, graph, host = threading.Semaphore(0), graph_of(store, cell, 1, then=int), bytearray(4)
for use in (
    lambda own: launch(own, one, store, cell, 1),
    lambda own: Device(0).allocate(256, stream=own).fill(0, stream=own),
    lambda own: cell.copy_to(host, stream=own),
    lambda own: own.record().sync(),
    lambda own: host_launch(own, int),
    lambda own: driver.cuLaunchHostFunc(own.handle, int, 0),
    lambda own: graph.launch(own),
):
    threading.Thread(target=repeat, args=[use], daemon=True).start()
    started.acquire()
sys.exit(3)
"""


def test_daemon_threads_inside_calls_leave_the_exit_status_alone():
    done = child(SLOW_EXIT + DAEMONS, 0.1, check=False)
    assert (done.returncode, done.stderr) == (3, "")


@pytest.mark.gpu
def test_kernels_copies_and_graphs_in_flight_end_quietly_and_queued_callbacks_still_run():
    code = """
launch(stream, one, spin, SECOND // 4)
pinned, large = LegacyPinnedMemoryResource().allocate(1 << 24), device.allocate(1 << 24, stream=stream)
large.copy_to(pinned, stream=stream)
host_launch(stream, lambda: print("host function"))
driver.cuStreamAddCallback(stream.handle, lambda *_: print("stream callback"), 0, 0)
graph = graph_of(store, cell, 1, then=lambda: print("graph"))
graph.launch(stream)
graph_of(spin, SECOND // 4).launch(stream)
large.copy_from(pinned, stream=stream)
"""
    assert child(PATIENT + SLOW_EXIT + code, 0).stdout.splitlines() == [
        "host function",
        "stream callback",
        "graph",
    ]


@pytest.mark.gpu
def test_callbacks_that_come_after_the_interpreter_has_gone_are_skipped():
    code = """
from cupola.bindings import _callbacks
_callbacks._SECONDS_AT_EXIT = 0
graph = graph_of(store, cell, 1, then=print)
launch(stream, one, spin, SECOND // 2)
host_launch(stream, print)
driver.cuLaunchHostFunc(stream.handle, print, 0)
driver.cuStreamAddCallback(stream.handle, print, 0, 0)
graph.launch(stream)
"""
    assert child(SLOW_EXIT + code, 1.5).stdout == ""
