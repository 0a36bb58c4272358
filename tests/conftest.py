"""Kernels run on the GPU if there is one, and else on the CPU device. `--cuda-driver` overrules that."""

import os
import sys
import tempfile

import pytest
from support import LINE_12

from cupola.core import Device
from cupola.pathfinder._gpu import why_no_gpu


def pytest_addoption(parser):
    parser.addoption(
        "--cuda-line", type=int, choices=(12, 13), help="run only the tests that concern this CUDA line"
    )


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # xdist's workers inherit it
        folder = tempfile.TemporaryDirectory(prefix="cupola-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["CUPOLA_TEST_CACHE"] = folder.name
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or each child process starts a pool that spins
    if not os.environ.get("CUPOLA_DRIVER") and why_no_gpu():
        os.environ["CUPOLA_DRIVER"] = "cpu"


def lines_of(item):
    """Those of its `line` marker, else its parameter `line`, else 12 if it uses `line_12`, else 13."""
    if marker := item.get_closest_marker("line"):
        return marker.args
    given = item.callspec.params.get("line") if hasattr(item, "callspec") else None
    if isinstance(given, int) and given in (12, 13):
        return (given,)
    return (12,) if "line_12" in getattr(item, "fixturenames", ()) else (13,)


def pytest_collection_modifyitems(config, items):
    if line := config.getoption("cuda_line"):
        config.hook.pytest_deselected(items=[item for item in items if line not in lines_of(item)])
        items[:] = [item for item in items if line in lines_of(item)]


def pytest_runtest_setup(item):
    on_cpu = os.environ.get("CUPOLA_DRIVER") == "cpu"
    if item.get_closest_marker("gpu") and (on_cpu or why_no_gpu()):
        pytest.skip(f"needs a GPU, and {why_no_gpu() or 'the CPU device was asked for'}")
    if item.get_closest_marker("cpu_device") and not on_cpu:
        pytest.skip("needs --cuda-driver=cpu")


@pytest.fixture
def line_12():
    """The environment of a process on CUDA 12, whose libraries and upstream have a folder of their own."""
    if not LINE_12.is_dir():
        pytest.skip("needs the CUDA 12 wheels, which `make test` installs")
    return {"CUPOLA_CUDA": 12, "PYTHONPATH": os.pathsep.join([str(LINE_12), *filter(None, sys.path)])}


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
