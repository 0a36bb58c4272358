"""What the CPU device does that a GPU does not. tests/contract has what they share."""

import _thread
import subprocess
import sys
import threading

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, run_python, upload

from cupola.bindings import driver
from cupola.bindings._library import library
from cupola.core import CUDAError, LaunchConfig, ObjectCode, Program, launch
from cupola.cpu._driver.dispatch import IMPLEMENTATIONS
from cupola.pathfinder._gpu import why_no_gpu

pytestmark = pytest.mark.cpu_device

WRITE = "__global__ void write(int *p) {\n    p[blockIdx.x * 4 + threadIdx.x] = 1;\n}"


def test_an_overrun_names_kernel_thread_allocation_and_line(stream):
    kernel = (
        Program(WRITE, "c++", {"name": "write.cu", "lineinfo": True}).compile("cubin").get_kernel("write")
    )
    buffer = upload(stream, np.zeros(7, np.int32))
    with pytest.raises(CUDAError, match="ILLEGAL_ADDRESS") as caught:
        launch(stream, LaunchConfig(grid=2, block=4), kernel, buffer)
    for part in "write", "block (1, 0, 0)", "thread (3, 0, 0)", "allocation of 28 bytes", "write.cu:2":
        assert part in str(caught.value)
    launch(stream, LaunchConfig(grid=1, block=4), kernel, buffer)  # the context is still usable
    assert download(stream, buffer, np.int32)[:4].tolist() == [1] * 4


def test_freed_memory_is_caught_in_kernels_and_in_copies(device, stream):
    buffer = device.allocate(16, stream=stream)
    address = buffer.handle
    buffer.close()
    with pytest.raises(CUDAError, match="freed device allocation of 16 bytes"):
        launch(stream, ONE_THREAD, compiled(WRITE).get_kernel("write"), address)
    with pytest.raises(CUDAError, match="freed device allocation of 16 bytes"):
        download(stream, buffer.from_handle(address, 16), np.int32)


def test_ctrl_c_stops_an_endless_kernel(stream):
    kernel = compiled("__global__ void spin(volatile int *p) { while (!*p); }").get_kernel("spin")
    flag, timer = upload(stream, np.zeros(1, np.int32)), threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        launch(stream, ONE_THREAD, kernel, flag)
    assert download(stream, flag, np.int32)[0] == 0


def test_what_it_lacks_is_refused_by_name(stream):
    assert driver.cuProfilerStart() == (driver.CUresult.CUDA_ERROR_NOT_SUPPORTED,)
    assert driver.cuGetErrorString(801)[1] == b"the CPU device does not have cuProfilerStart"
    kernel = compiled(
        "__global__ void k(cudaTextureObject_t t, float *p) { *p = tex1Dfetch<float>(t, 0); }"
    ).get_kernel("k")
    with pytest.raises(CUDAError, match=r"NOT_SUPPORTED: PTX line \d+: .*tex"):
        launch(stream, ONE_THREAD, kernel, 0, None)
    with pytest.raises(CUDAError, match="runs only PTX"):
        ObjectCode.from_cubin(compiled(WRITE).code).get_kernel("write")


def test_every_implementation_is_of_a_function_in_the_model():
    table = library("driver")
    versioned = {name for name in IMPLEMENTATIONS if name not in table.names()}
    assert versioned == {"cuCtxCreate_v2"}


def test_two_devices_keep_their_memory_apart():
    code = """
        import numpy as np, pytest
        from support import *
        from cupola.bindings.checked import driver
        from cupola.core import *
        first, second = Device.get_all_devices()
        second.set_current(); far = upload(second.create_stream(), np.zeros(1, np.int32))
        first.set_current(); stream = first.create_stream()
        kernel = compiled("__global__ void k(int *p) { *p = 9; }").get_kernel("k")
        with pytest.raises(ValueError, match="is on device 1, which a kernel on device 0 cannot reach"):
            launch(stream, ONE_THREAD, kernel, far)
        with pytest.raises(CUDAError, match="ILLEGAL_ADDRESS"):
            launch(stream, ONE_THREAD, kernel, far.handle)

        grant = driver.CUmemAccessDesc()
        grant.location.type, grant.location.id, grant.flags = 1, 0, 3
        driver.cuMemPoolSetAccess(second.memory_resource.handle, [grant], 1)
        launch(stream, ONE_THREAD, kernel, far)
        assert download(stream, far, np.int32)[0] == 9

        assert second.create_event().device is second and second.create_stream().device is second
        far.close()
        assert Device() is first and first.can_access_peer(second)
    """
    run_python(code, CUPOLA_CPU_DEVICES=2)


@pytest.mark.skipif(not why_no_gpu(), reason="there is a GPU")
def test_it_never_stands_in_unasked():
    done = run_python("from cupola.core import Device; Device()", check=False, CUPOLA_DRIVER=None)
    assert done.returncode == 1 and ("no NVIDIA driver" in done.stderr or "cuInit failed" in done.stderr)


def test_the_pytest_option_chooses_it_and_costs_nothing_otherwise(tmp_path, monkeypatch):
    (tmp_path / "conftest.py").write_text(
        "import sys; print('loaded:', sorted(m for m in sys.modules if 'cupola' in m))"
    )
    (tmp_path / "test_it.py").write_text(
        "from cupola.core import Device\ndef test(): assert 'CPU' in Device().name"
    )
    monkeypatch.delenv("CUPOLA_DRIVER")
    command = [sys.executable, "-m", "pytest", "-s", "--cuda-driver=cpu"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 passed" in output
    assert "loaded: ['cupola', 'cupola.cpu', 'cupola.cpu._pytest_plugin']" in output
