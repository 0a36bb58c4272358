"""The functions that keep the GIL must never wait for a thread that is waiting for it."""

import pytest
from support import run_python

# One thread blocks in each kind of call, behind a Python callback that needs the GIL, while another polls.
CODE = """
    import faulthandler, threading, time
    from cupola.bindings.checked import driver, runtime
    from cupola.core import Device, Program
    faulthandler.dump_traceback_later(60, exit=True)
    device = Device(); device.set_current(); stream = device.create_stream()
    code = Program("__global__ void k() {}", "c++").compile("cubin").code
    blockers = [
        runtime.cudaDeviceSynchronize,
        lambda: runtime.cudaFree(runtime.cudaMalloc(1 << 24)),
        lambda: runtime.cudaFreeHost(runtime.cudaMallocHost(1 << 20)),
        lambda: driver.cuModuleUnload(driver.cuModuleLoadData(code)),
    ]
    for blocker in blockers:
        driver.cuLaunchHostFunc(stream.handle, lambda _: [time.sleep(0.01) for _ in range(10)], 0)
        thread = threading.Thread(target=lambda: (runtime.cudaSetDevice(0), blocker()))
        thread.start()
        while thread.is_alive():
            runtime.cudaGetDevice(), driver.cuCtxGetCurrent(), driver.cuCtxGetDevice(), driver.cuDeviceGetCount()
            [driver.cuDeviceGetAttribute(key, 0) for key in (1, 13, 17, 20, 36)]
        stream.sync()
    print("done")
"""


@pytest.mark.gpu
def test_pure_getters_return_while_another_thread_waits_on_a_python_callback():
    assert run_python(CODE).stdout == "done\n"
