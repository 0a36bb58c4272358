import pytest

from cupola.bindings import nvrtc
from cupola.bindings.checked import NVRTCError
from cupola.bindings.checked import nvrtc as checked

OK = nvrtc.nvrtcResult.NVRTC_SUCCESS


@pytest.fixture
def program():
    source = b'#include "h.h"\ntemplate <class T> __global__ void k(T *p) { *p = N; }'
    program = checked.nvrtcCreateProgram(source, b"k.cu", 1, [b"#define N 3"], [b"h.h"])
    checked.nvrtcAddNameExpression(program, b"k<int>")
    assert nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=sm_80"]) == (OK,)
    yield program
    nvrtc.nvrtcDestroyProgram(program)


def test_a_program_compiles_to_ptx_and_a_cubin(program):
    ptx, cubin = b" " * checked.nvrtcGetPTXSize(program), bytearray(checked.nvrtcGetCUBINSize(program))
    assert nvrtc.nvrtcGetPTX(program, ptx) == nvrtc.nvrtcGetCUBIN(prog=program, cubin=cubin) == (OK,)
    assert b".entry _Z1kIiEvPT_" in ptx and cubin.startswith(b"\x7fELF")
    assert nvrtc.nvrtcGetLoweredName(program, b"k<int>") == (OK, b"_Z1kIiEvPT_")


def test_a_short_output_buffer_is_refused(program):
    with pytest.raises(ValueError, match="but the buffer has 8"):
        nvrtc.nvrtcGetPTX(program, bytearray(8))


def test_an_empty_log_leaves_the_shared_one_byte_object_alone(program):
    size = checked.nvrtcGetProgramLogSize(program)
    assert size == 1
    assert nvrtc.nvrtcGetProgramLog(program, b" " * size) == (OK,)
    assert bytes([32])[0] == 32


def test_a_destroyed_program_is_an_error_and_not_a_crash(program):
    assert nvrtc.nvrtcDestroyProgram(program) == (OK,)
    assert nvrtc.nvrtcGetPTXSize(program) == (nvrtc.nvrtcResult.NVRTC_ERROR_INVALID_PROGRAM, None)


def test_a_failed_compile_raises_with_its_log():
    program = checked.nvrtcCreateProgram("oops", "bad.cu", 0, None, None)
    with pytest.raises(NVRTCError, match=r"bad\.cu\(1\): error") as caught:
        checked.nvrtcCompileProgram(program, 0, [])
    assert caught.value.status is nvrtc.nvrtcResult.NVRTC_ERROR_COMPILATION and "oops" in caught.value.log
    checked.nvrtcDestroyProgram(program)


def test_queries_agree_with_upstream():
    upstream = pytest.importorskip("cuda.bindings.nvrtc")
    assert nvrtc.nvrtcVersion() == upstream.nvrtcVersion()
    assert nvrtc.nvrtcGetSupportedArchs() == upstream.nvrtcGetSupportedArchs()
    assert nvrtc.nvrtcGetErrorString(6) == upstream.nvrtcGetErrorString(upstream.nvrtcResult(6))
