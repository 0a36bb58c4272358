"""Kernels run on the GPU if there is one, and else on the CPU device. `--cuda-driver` overrules that."""

import os

import pytest

from cupola.core import Device
from cupola.pathfinder._gpu import why_no_gpu


def pytest_configure():
    if not os.environ.get("CUPOLA_DRIVER") and why_no_gpu():
        os.environ["CUPOLA_DRIVER"] = "cpu"


def pytest_runtest_setup(item):
    on_cpu = os.environ.get("CUPOLA_DRIVER") == "cpu"
    if item.get_closest_marker("gpu") and (on_cpu or why_no_gpu()):
        pytest.skip(f"needs a GPU, and {why_no_gpu() or 'the CPU device was asked for'}")
    if item.get_closest_marker("cpu_device") and not on_cpu:
        pytest.skip("needs --cuda-driver=cpu")


@pytest.fixture
def device():
    device = Device(0)
    device.set_current()
    return device


@pytest.fixture
def stream(device):
    with device.create_stream() as stream:
        yield stream
        device.sync()
