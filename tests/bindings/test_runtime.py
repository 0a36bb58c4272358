"""The runtime without a GPU: on the real libcudart, and on a small C library."""

import ctypes
import inspect
import pickle

import numpy as np
import pytest
from bindings.irregular import standing_in
from support import run_python

from cupola.bindings import driver, runtime
from cupola.bindings._by_hand.private_copy import load_private_copy
from cupola.bindings.checked import CUDAError
from cupola.bindings.checked import runtime as checked
from cupola.pathfinder._libraries import find_file
from generator import model

OK = runtime.cudaError_t.cudaSuccess
DEFAULT = runtime.cudaMemcpyKind.cudaMemcpyDefault


@pytest.fixture
def c():
    with standing_in() as stand_in:
        yield stand_in


# ---- the real library ----


def test_versions_and_error_text_need_no_driver():
    version = ctypes.c_int()
    ctypes.CDLL(find_file("cudart")).cudaRuntimeGetVersion(ctypes.byref(version))
    assert runtime.getLocalRuntimeVersion() == runtime.cudaRuntimeGetVersion() == (OK, version.value)
    assert runtime.cudaGetErrorName(runtime.cudaError_t.cudaErrorNotReady) == (OK, b"cudaErrorNotReady")
    assert checked.cudaGetErrorString(1) == b"invalid argument"


def test_the_library_of_the_headers_release_has_every_symbol():
    if checked.getLocalRuntimeVersion() != runtime.CUDART_VERSION:
        pytest.skip("libcudart is of another release")
    real, line = ctypes.CDLL(find_file("cudart")), runtime.CUDART_VERSION // 1000
    bound = [
        d
        for d in model.read_declarations(model.MODEL, "runtime")
        if line in d["lines"] and d["name"] in dir(runtime)
    ]
    symbols = [d[key] for d in bound for key in ("symbol", "per_thread_symbol") if key in d]
    assert len(symbols) > 300
    assert [symbol for symbol in symbols if not hasattr(real, symbol)] == []


# Without a driver, libcudart's last error never clears; so what is shown is that no function is shared.
@pytest.mark.parametrize("memfd", ["", "del os.memfd_create"])
@pytest.mark.parametrize("order", ["ours(), theirs()", "[theirs(), ours()][::-1]"])
def test_nothing_else_in_the_process_gets_our_libcudart(order, memfd):
    code = f"""
        import ctypes, os
        from cupola.bindings._library import library
        from cupola.pathfinder._libraries import find_file
        {memfd}
        path = find_file("cudart")
        name = os.path.basename(path).split(".so")[0] + ".so." + str(library("runtime").entry("CUDART_VERSION")[1] // 1000)
        def address(name):
            return ctypes.cast(ctypes.CDLL(name, os.RTLD_GLOBAL).cudaGetLastError, ctypes.c_void_p).value
        def ours():
            return library("runtime").address("cudaGetLastError")
        def theirs():
            return address(path)
        our, their = {order}
        assert our != their == address(name) == address(None)
    """
    assert run_python(code, CUPOLA_DRIVER=None).returncode == 0


def test_loading_our_libcudart_does_not_answer_for_its_name():
    code = """
        import os
        from cupola.bindings import runtime
        from cupola.pathfinder._dlopen import already_loaded
        print(already_loaded(f"libcudart.so.{runtime.getLocalRuntimeVersion()[1] // 1000}"))
    """
    assert run_python(code).stdout == "None\n"


def test_a_file_that_is_no_library_is_refused(tmp_path):
    for contents in b"INPUT(libcudart.so.13)", b"\x7fELF\x02\x01":
        (tmp_path / "libcudart.so").write_bytes(contents)
        with pytest.raises(OSError, match="is not a library for this machine"):
            load_private_copy(str(tmp_path / "libcudart.so"))


def test_a_failure_is_returned_or_raised_and_is_our_last_error():
    code = """
        from cupola.bindings import runtime
        from cupola.bindings.checked import CUDAError, runtime as checked
        (status,) = runtime.cudaSetDevice(99)
        assert status and runtime.cudaPeekAtLastError() == runtime.cudaGetLastError() == (status,)
        try:
            checked.cudaSetDevice(99)
        except CUDAError as error:
            assert (error.status, error.function) == (status, "cudaSetDevice")
            print(error)
    """
    message = run_python(code, CUPOLA_DRIVER=None).stdout
    assert "invalid device ordinal" in message or "no NVIDIA driver was found" in message


def test_the_runtime_refuses_to_run_beside_the_cpu_device():
    done = run_python(
        "from cupola.bindings import runtime; runtime.cudaMalloc(8)", check=False, CUPOLA_DRIVER="cpu"
    )
    assert "cudaMalloc works only on a real GPU, but CUPOLA_DRIVER is 'cpu'" in done.stderr


def test_a_child_forked_after_the_runtime_began_is_told_so():
    code = """
        import os, warnings
        from cupola.bindings import runtime
        from cupola.bindings.checked import CUDAError, runtime as checked
        runtime.cudaGetDeviceCount()
        warnings.simplefilter("ignore")
        if os.fork() == 0:
            try:
                checked.cudaGetDeviceCount()
            except CUDAError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert (
        "; CUDA does not survive a fork, so start child processes with 'spawn'"
        in run_python(code, CUPOLA_DRIVER=None).stdout
    )


@pytest.mark.parametrize(("line", "size", "last"), [(12, 1032, "device"), (13, 1008, "location")])
def test_structs_and_signatures_follow_the_line(line, size, last):
    code = """
        import inspect
        from cupola.bindings import runtime
        print(runtime.sizeof(runtime.cudaDeviceProp), [*inspect.signature(runtime.cudaMemAdvise).parameters][-1])
    """
    assert run_python(code, CUPOLA_CUDA=line).stdout.split() == [str(size), last]


# ---- types ----


@pytest.mark.parametrize("face", [runtime, checked])
def test_structs_are_made_from_their_members_without_a_status(face):
    assert (
        bytes(face.make_cudaExtent(1, 2, d=3))
        == bytes(face.make_cudaPos(1, 2, 3))
        == np.uint64([1, 2, 3]).tobytes()
    )
    assert bytes(face.make_cudaPitchedPtr(1, 2, 3, 4)) == np.uint64([1, 2, 3, 4]).tobytes()
    with pytest.raises(OverflowError, match=r"cudaExtent\.width"):
        face.make_cudaExtent(-1, 1, 1)


def test_a_channel_format_is_what_the_library_would_make():
    class Format(ctypes.Structure):
        _fields_ = (("members", ctypes.c_int * 5),)

    real = ctypes.CDLL(find_file("cudart")).cudaCreateChannelDesc
    real.restype = Format
    status, made = runtime.cudaCreateChannelDesc(
        8, 16, 32, 0, runtime.cudaChannelFormatKind.cudaChannelFormatKindFloat
    )
    assert (status, bytes(made)) == (OK, bytes(real(8, 16, 32, 0, 2)))


def test_the_runtimes_handles_are_the_drivers():
    assert isinstance(runtime.cudaStream_t(8), driver.CUstream)
    assert runtime.cudaEvent_t(8) == driver.CUevent(8)
    assert runtime.cudaKernel_t(8) == driver.CUkernel(8)
    copy = driver.CUDA_MEMCPY2D()
    copy.srcArray = runtime.cudaArray_t(8)
    assert int(copy.srcArray) == 8
    with pytest.raises(TypeError, match="expected CUarray"):
        copy.srcArray = runtime.cudaStream_t(8)


def test_the_macros_that_name_types_are_there():
    assert runtime.cudaStreamAttrID is runtime.cudaKernelNodeAttrID is runtime.cudaLaunchAttributeID
    assert issubclass(runtime.cudaStreamAttrValue, runtime.cudaLaunchAttributeValue)


# ---- calls ----


def test_outputs_follow_the_status_and_the_checked_face_raises(c):
    assert runtime.cudaMalloc(2**63) == (OK, 2**63)
    assert runtime.cudaMalloc(0) == (runtime.cudaError_t.cudaErrorMemoryAllocation, None)
    with pytest.raises(
        MemoryError, match="cudaMalloc failed with cudaErrorMemoryAllocation: words"
    ) as caught:
        checked.cudaMalloc(0)
    assert isinstance(caught.value, CUDAError)


def test_a_library_that_writes_more_or_less_than_a_struct_does_no_harm(c):
    properties = checked.cudaGetDeviceProperties(9)
    assert (properties.name, properties.major, properties.minor) == (b"a GPU", 9, 0)
    assert len(bytes(properties)) == runtime.sizeof(runtime.cudaDeviceProp)
    assert pickle.loads(pickle.dumps(properties)).name == b"a GPU"
    assert runtime.cudaGetDeviceProperties(-1) == (runtime.cudaError_t.cudaErrorInvalidDevice, None)
    assert checked.cudaPointerGetAttributes(driver.CUdeviceptr(24)).devicePointer == 24


def test_a_copy_checks_both_buffers(c):
    out = bytearray(4)
    checked.cudaMemcpy(out, b"abcd", 4, DEFAULT)
    assert out == b"abcd"
    with pytest.raises(ValueError, match="'dst': it has 4 bytes, but count asks for 5"):
        runtime.cudaMemcpy(out, b"abcde", 5, DEFAULT)
    with pytest.raises(ValueError, match="'src': it has 3 bytes"):
        runtime.cudaMemcpy(out, b"abc", 4, DEFAULT)
    with pytest.raises(TypeError, match="read-only"):
        runtime.cudaMemcpy(memoryview(out).toreadonly(), out, 4, DEFAULT)


def test_a_copy_of_rows_checks_that_the_last_one_fits(c):
    out = bytearray(b"." * 10)
    checked.cudaMemcpy2D(out, 4, b"abcdef", 2, 2, 3, DEFAULT)
    assert out == b"ab..cd..ef"
    with pytest.raises(ValueError, match="'dst': it has 9 bytes, but 3 rows of 2 at a pitch of 4 need 10"):
        checked.cudaMemcpy2D(out[:9], 4, b"abcdef", 2, width=2, height=3, kind=DEFAULT)
    with pytest.raises(ValueError, match="'src': it has 5 bytes"):
        runtime.cudaMemcpy2D(out, 4, b"abcde", 2, 2, 3, DEFAULT)
    with pytest.raises(TypeError, match="'height'"):
        runtime.cudaMemcpy2D(out, 4, out, 2, 2, 2.5, DEFAULT)
    assert list(inspect.signature(checked.cudaMemset2D).parameters) == [
        "devPtr",
        "pitch",
        "value",
        "width",
        "height",
    ]


def test_structs_travel_by_value(c):
    assert checked.cudaMalloc3D(runtime.make_cudaExtent(1, 2, 3)).pitch == 512
    assert c.seen() == "1 2 3"


def test_an_ipc_handle_survives_bytes_and_pickle(c):
    handle = runtime.cudaIpcMemHandle_t()
    handle.reserved = bytes(range(64))
    arrived = pickle.loads(pickle.dumps(handle))
    assert arrived.reserved == bytes(arrived) == bytes(range(64))
    checked.cudaIpcOpenMemHandle(arrived, runtime.cudaIpcMemLazyEnablePeerAccess)
    assert c.seen() == "0 63 1"


def test_an_attribute_decides_the_type_of_its_value(c):
    attribute = runtime.cudaMemPoolAttr
    assert checked.cudaMemPoolGetAttribute(8, attribute.cudaMemPoolAttrReleaseThreshold) == 2**64 - 1
    assert checked.cudaMemPoolGetAttribute(8, attribute.cudaMemPoolReuseAllowOpportunistic) == -1


def test_an_array_goes_where_a_constant_one_or_the_drivers_does(c):
    array = checked.cudaArrayGetPlane(driver.CUarray(24), 0)
    assert checked.cudaGetChannelDesc(array).x == 24


def test_options_are_packed_and_written_back(c):
    values = [32, None]
    keys = [runtime.cudaJitOption.cudaJitMaxRegisters, runtime.cudaJitOption.cudaJitWallTime]
    checked.cudaLibraryLoadData(
        b"code", keys, values, 2, [runtime.cudaLibraryOption.cudaLibraryBinaryIsPreserved], [1], 1
    )
    assert (c.seen(), values) == ("code 1=1", [32, 1.5])
    keys = [runtime.cudaJitOption.cudaJitErrorLogBuffer, runtime.cudaJitOption.cudaJitErrorLogBufferSizeBytes]
    with pytest.raises(ValueError, match="cudaJitErrorLogBuffer has 8 bytes, but its size is given as 9"):
        runtime.cudaLibraryLoadData(b"code", keys, [bytearray(8), 9], 2, None, None, 0)


@pytest.mark.parametrize(("setting", "used"), [("0", "legacy 8"), ("1", "per thread 8")])
def test_the_per_thread_default_stream_picks_other_symbols(c, monkeypatch, setting, used):
    monkeypatch.setenv("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", setting)
    checked.cudaStreamSynchronize(driver.CUstream(8))
    assert c.seen() == used
