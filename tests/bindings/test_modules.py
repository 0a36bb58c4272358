import inspect
import pickle
import pydoc
import types
from unittest import mock

import pytest
from support import run_python

from cupola.bindings import _front, driver
from cupola.bindings._library import library
from cupola.bindings.checked import MissingFunctionError
from cupola.pathfinder import _dlopen, load_nvidia_dynamic_lib


def test_importing_loads_no_library_and_no_heavy_module():
    code = """
        import sys
        from cupola.bindings.driver import cuInit, CUresult
        assert not {"ctypes", "cupola.pathfinder"} & set(sys.modules)
        from cupola.core import Device, Program, launch
        assert not {"numpy", "cuda.bindings", "cupola.cpu"} & set(sys.modules)
        assert not [row for row in open("/proc/self/maps") if "libcuda" in row or "libnvrtc" in row]
    """
    run_python(code)


@pytest.mark.parametrize("line", [12, 13])
def test_every_name_can_be_made_on_each_line(line):
    code = """
        from cupola.bindings.driver import *
        from cupola.bindings.nvrtc import *
        from cupola.bindings.checked.driver import *
        print(CUDA_VERSION // 1000, len(cuGraphAddNode.__signature__.parameters))
    """
    assert run_python(code, CUPOLA_CUDA=line).stdout.split() == [str(line), "4" if line == 12 else "5"]


def test_functions_describe_themselves():
    assert str(inspect.signature(driver.cuGraphGetNodes)) == "(hGraph, numNodes=0)"
    assert "cuMemAlloc(bytesize) -> status, dptr" in pydoc.render_doc(driver.cuMemAlloc)
    assert pickle.loads(pickle.dumps(driver.cuInit)) is driver.cuInit
    assert "cuStreamCreate" in dir(driver)
    assert not hasattr(driver, "cuNothing")


def test_a_function_that_the_library_lacks_names_both_versions(monkeypatch):
    from cupola.bindings import _loader

    old = _loader.SharedObject("nvrtc", "nvrtcVersion")  # any library that has no such symbol
    monkeypatch.setitem(_loader._providers, "driver", old)
    with pytest.raises(MissingFunctionError, match=r"cuMemAllocAsync needs CUDA 11\.2 .* is version 1\d\.\d"):
        library("driver").address("cuMemAllocAsync")


@pytest.mark.parametrize("variable", ["CUPOLA_CUDA", "CUPOLA_DRIVER"])
def test_a_bad_setting_is_named(variable):
    code = "from cupola.bindings import driver; driver.CUDA_VERSION; driver.cuInit(0)"
    assert f"{variable} is '11'" in run_python(code, check=False, **{variable: 11}).stderr


@pytest.mark.gpu
@pytest.mark.parametrize("per_thread", [False, True])
def test_each_symbol_is_what_cugetprocaddress_gives_for_its_own_version(device, per_thread):
    table, handle, compared = library("driver"), load_nvidia_dynamic_lib("cuda")._handle_uint, 0
    for name in table._table:
        if table.entry(name)[0] == "function" and table.entry(name)[3]:
            symbol, per_thread_symbol, since = table.entry(name)[1:4]
            address = _dlopen.symbol(
                handle, per_thread_symbol if per_thread and per_thread_symbol else symbol
            )
            if address and since <= driver.cuDriverGetVersion()[1]:
                base = symbol.partition("_v")[0]
                assert (
                    driver.cuGetProcAddress(base, max(since, 7000 * per_thread), 2 if per_thread else 1)[1]
                    == address
                ), name
                compared += 1
    assert compared > 400


def test_the_front_of_a_module_never_shows_a_stale_name():
    behind = types.ModuleType("behind", "Its text.")
    vars(behind)["__getattr__"] = lambda name: (
        vars(behind).setdefault(name, 1) if name == "x" else int.nothing
    )
    front = _front.in_front_of(behind, ["x"])
    assert (front.x, front.__name__, front.__doc__, inspect.ismodule(front)) == (
        1,
        "behind",
        "Its text.",
        True,
    )
    with mock.patch.object(front, "x", 2):
        assert front.x == behind.x == 2
    assert front.x == 1
    vars(front)["x"] = 3
    assert front.x == 3
    del front.x
    front.other = 4
    assert (front.x, front.other, "other" in dir(front), hasattr(front, "y")) == (1, 4, True, False)
