"""Compiled Cython clients."""

import json
import os
import pathlib
import shutil
import sysconfig

import cuda.bindings
import pytest
from dropin import everything
from dropin.running import cupola_run, python, start
from support import LINE_12

from cupola import dropin
from cupola.pathfinder import _line, find_nvidia_header_directory

HERE = pathlib.Path(__file__).parent
UPSTREAM = pathlib.Path(cuda.bindings.__file__).parents[2]
NEWEST_STRUCT = "CUDA_FABRIC_COPY_BATCH_OP_st"  # upstream's .pxd file needs it, even of an older cuda.h
needs_cxx = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")


def compile_c(source, output):
    folders = [sysconfig.get_path("include"), *map(find_nvidia_header_directory, ("cudart", "nvcc"))]
    compiler = "c++" if source.suffix == ".cpp" else "cc"
    flags = ["-shared", "-fPIC", "-w", *(f"-I{folder}" for folder in folders)]
    if NEWEST_STRUCT not in pathlib.Path(folders[1], "cuda.h").read_text():
        flags.append(f"-D{NEWEST_STRUCT}=int")
    start(compiler, *flags, source, "-o", output)


def build(folder, source, suffix, runner, *options):
    """Returns the .pxd files of `cuda` that Cython read."""
    made = folder / f"{source.stem}{suffix}"
    language = ["--cplus"] * (suffix == ".cpp")
    done = runner("-m", "cython", "-3", "--depfile", *language, *options, source, "-o", made, cwd="/")
    assert "warning" not in done.stderr
    compile_c(made, made.with_suffix(".so"))
    return [word for word in pathlib.Path(f"{made}.dep").read_text().split() if "cuda/bindings/cy" in word]


@pytest.fixture(scope="module")
def fake_driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    compile_c(HERE / "driver.c", folder / "libcuda.so.1")
    return {"CUPOLA_DRIVER": "gpu", "LD_LIBRARY_PATH": folder}


def check_a_launch(folder):
    code = """
        import client
        from cupola.bindings.checked import driver, runtime
        values, context = client.launch(client.ptx(), 3)
        assert values == [0, 3, 6, 9, 12, 15, 18, 21], values
        assert int(driver.cuCtxGetCurrent()) == context
        assert client.error_name(2) == b"cudaErrorMemoryAllocation"
        assert client.runtime_version() == runtime.getLocalRuntimeVersion()
        assert client.structs_by_value() == [
            {"width": 1, "height": 2, "depth": 3}, {"x": 4, "y": 5, "z": 6}, [7, 8, 9, 10], [8, 16, 32, 0, 2]
        ]
    """
    cupola_run("-c", code, cwd=folder)


def check_the_calls(folder, fake_driver):
    code = """
        import os, client, pytest
        from cupola.bindings.checked import MissingFunctionError

        def count_in_a_fork():
            if not (child := os.fork()):
                os._exit(client.device_count()[0])
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

        assert client.driver_version() == 12020
        assert client.count_on_a_thread_while_the_gil_is_held() == 42
        assert (client.prefetch(77), client.open_ipc(99)) == (77, 99)
        assert client.query_null_stream() == 500  # the status of a missing function, with no exception
        assert count_in_a_fork() == 0
        for _ in range(2):
            with pytest.raises(MissingFunctionError, match="cuDevicePrimaryCtxRetain needs CUDA 7.0.* is version 12.2"):
                client.launch(b"", 1)
        assert count_in_a_fork() == 3  # not initialised, since cuInit has been called in the parent
        assert client.device_count() == (0, 42)
    """
    cupola_run("-c", code, cwd=folder, **fake_driver)
    code = "import client; assert client.query_null_stream() == 600"
    cupola_run("-c", code, cwd=folder, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=1, **fake_driver)


def check_the_runtime(folder):
    code = """
        import client
        from cuda.bindings import runtime
        assert client.set_device(99) == (True, 101)
        assert [runtime.cudaGetLastError()[0] for _ in range(2)] == [101, 0]  # it is the same private runtime
    """
    if os.environ.get("CUPOLA_DRIVER") == "cpu":
        code = "import client, pytest; pytest.raises(RuntimeError, client.set_device, 0).match('only on a real GPU')"
    cupola_run("-c", code, cwd=folder)


@needs_cxx
def test_a_binary_built_against_upstream_launches_a_kernel(tmp_path, fake_driver):
    used = build(tmp_path, HERE / "client.pyx", ".cpp", python, "-I", UPSTREAM)
    assert used and not any("_pxd" in path for path in used)
    check_a_launch(tmp_path)
    check_the_calls(tmp_path, fake_driver)
    check_the_runtime(tmp_path)


def test_a_client_built_as_c_under_cupola_run_uses_our_pxd_files(tmp_path):
    used = build(tmp_path, HERE / "client.pyx", ".c", cupola_run)
    assert used and all("cupola/bindings/_pxd" in path for path in used)
    check_a_launch(tmp_path)
    code = "import client; assert client.ptx() and client.error_name(2) == b'cudaErrorMemoryAllocation'"
    python("-c", code, cwd=tmp_path)  # the binary suits upstream too


@needs_cxx
def test_every_declaration_compiles_and_has_the_value_and_layout_of_the_headers(tmp_path):
    """Importing it has Cython check each capsule's name against its own reading of the .pxd file."""
    headers = pathlib.Path(find_nvidia_header_directory("cudart"))
    source, expected = everything.source(_line.line())
    version = f"#define CUDA_VERSION {expected['driver']['cydriver.CUDA_VERSION']}"
    if version not in (headers / "cuda.h").read_text() or not (headers / "cufile.h").exists():
        pytest.skip("needs the very headers that the model was read from, in one folder")
    (tmp_path / "whole.pyx").write_text(source)
    build(tmp_path, tmp_path / "whole.pyx", ".cpp", python, "-I", dropin.get_include())
    code = (
        "import json, sys, whole; print(json.dumps({name: getattr(whole, name)() for name in sys.argv[1:]}))"
    )
    found = json.loads(cupola_run("-c", code, *expected, cwd=tmp_path).stdout)
    for library, numbers in expected.items():
        assert dict(zip(numbers, found[library], strict=True)) == numbers


CAPSULES = """
    import ctypes, importlib, importlib.util, json, sys
    name_of = ctypes.pythonapi.PyCapsule_GetName
    name_of.restype, name_of.argtypes = ctypes.c_char_p, [ctypes.py_object]
    def read(package):
        modules = {name: f"{package}.bindings.cy{name}" for name in sys.argv[1:]}
        return {
            f"{name}.{function}": name_of(capsule).decode()
            for name, module in modules.items() if importlib.util.find_spec(module)
            for function, capsule in importlib.import_module(module).__pyx_capi__.items()
        }
    ours = read("cupola")
    assert not sys.modules["cupola.bindings._loader"]._providers, "importing loaded a library"
    print(json.dumps([ours, read("cuda")]))
"""


@pytest.mark.parametrize("line", [12, 13])
def test_every_capsule_of_upstream_is_there_under_the_same_name(line, request):
    if line == 12:
        request.getfixturevalue("line_12")
    done = python("-c", CAPSULES, *everything.LIBRARIES, path=[LINE_12] * (line == 12), CUPOLA_CUDA=line)
    ours, theirs = json.loads(done.stdout)
    assert len(theirs) > 1200 and ("CUctxCreateParams" in theirs["driver.cuCtxCreate"]) == (line == 13)
    assert {name: ours.get(name) for name in theirs} == theirs


@pytest.mark.cpu_device
def test_an_older_prototype_that_the_cpu_device_lacks_raises_and_is_not_taken_for_the_newer():
    code = """
        import ctypes, pytest
        from cupola.bindings import checked, cydriver
        read = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
        address = read(cydriver.__pyx_capi__["cuCtxCreate_v2"], b"CUresult (CUcontext *, unsigned int, CUdevice)")
        with pytest.raises(checked.MissingFunctionError, match="cuCtxCreate_v2"):
            ctypes.PYFUNCTYPE(ctypes.c_int)(address)()
    """
    python("-c", code, CUPOLA_CUDA=13)


def test_python_programs_do_not_load_the_cython_layer():
    code = """
        import sys, cuda.core
        from cuda.bindings import driver, nvrtc, runtime
        assert not [name for name in sys.modules if name.endswith(("._cython", "._capsules", ".cydriver"))]
    """
    cupola_run("-c", code)
