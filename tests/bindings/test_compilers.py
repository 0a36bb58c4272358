"""Real compiles and links through NVRTC, NVVM, nvJitLink and nvFatbin."""

import pytest

from cupola.bindings import nvfatbin, nvjitlink, nvvm
from cupola.bindings.checked import CUDAError
from cupola.core import Program

CALLER = 'extern __device__ int answer(); extern "C" __global__ void k(int *p) { *p = answer(); }'
CALLEE = "__device__ int answer() { return 42; }"
IR = """target triple = "nvptx64-unknown-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
define void @from_ir(i32* %p) {{
  store i32 7, i32* %p
  ret void
}}
!nvvm.annotations = !{{!0}}
!0 = !{{void (i32*)* @from_ir, !"kernel", i32 1}}
!nvvmir.version = !{{!1}}
!1 = !{{i32 {}, i32 {}}}
"""


def code(source, target):
    return Program(source, "c++", {"arch": "sm_80", "relocatable_device_code": True}).compile(target).code


def linker(*sources):
    handle = nvjitlink.create(3, ["-arch=sm_80", "-lto", "-ptx"])
    for source in sources:
        data = code(source, "ltoir")
        nvjitlink.add_data(handle, nvjitlink.InputType.LTOIR, data, len(data), "part")
    return handle


def test_link_time_optimization_inlines_across_programs():
    handle = linker(CALLER, CALLEE)
    nvjitlink.complete(handle)
    ptx = bytearray(nvjitlink.get_linked_ptx_size(handle))
    assert nvjitlink.get_linked_ptx(handle, ptx) is None
    assert b"42" in ptx and b"call" not in ptx
    with pytest.raises(ValueError, match="the buffer has 8"):
        nvjitlink.get_linked_ptx(handle, bytearray(8))
    nvjitlink.destroy(handle)


def test_a_failed_link_raises_with_its_log():
    handle, cubin = nvjitlink.create(1, ["-arch=sm_80"]), code(CALLER, "cubin")
    nvjitlink.add_data(handle, nvjitlink.InputType.CUBIN, cubin, len(cubin), "caller")
    with pytest.raises(nvjitlink.nvJitLinkError, match="answer") as caught:
        nvjitlink.complete(handle)
    assert isinstance(caught.value, CUDAError) and caught.value.function == "complete" and caught.value.status


def test_nvvm_compiles_ir_to_ptx():
    program, ir = nvvm.create_program(), IR.format(*nvvm.ir_version()).encode()
    nvvm.add_module_to_program(program, ir, len(ir), "module")
    nvvm.compile_program(program, 1, ["-arch=compute_80"])
    ptx = bytearray(nvvm.get_compiled_result_size(program))
    nvvm.get_compiled_result(program, ptx)
    assert b".entry from_ir" in ptx
    nvvm.destroy_program(program)


def test_bad_ir_raises_with_its_log():
    program = nvvm.create_program()
    nvvm.add_module_to_program(program, b"nonsense", 8, "module")
    with pytest.raises(nvvm.nvvmError, match=r"(?s)ERROR_COMPILATION.*parse"):
        nvvm.compile_program(program, 0, [])
    assert nvvm.get_error_string(nvvm.Result.ERROR_COMPILATION) == "NVVM_ERROR_COMPILATION"


def test_a_fatbin_holds_what_was_added():
    handle, cubin = nvfatbin.create(["-compress=false"], 1), code(CALLEE, "cubin")
    nvfatbin.add_cubin(handle, cubin, len(cubin), "80", "callee")
    fatbin = bytearray(nvfatbin.size(handle))
    nvfatbin.get(handle, fatbin)
    assert cubin in fatbin
    with pytest.raises(ValueError, match="asks for"):
        nvfatbin.add_cubin(handle, cubin[:100], len(cubin), "80", "half")
    nvfatbin.destroy(handle)


@pytest.mark.parametrize(
    ("create", "use", "destroy"),
    [
        (lambda: nvjitlink.create(1, ["-arch=sm_80"]), nvjitlink.complete, nvjitlink.destroy),
        (nvvm.create_program, nvvm.get_program_log_size, nvvm.destroy_program),
        (lambda: nvfatbin.create([], 0), nvfatbin.size, nvfatbin.destroy),
    ],
)
def test_a_destroyed_handle_is_refused(create, use, destroy):
    for _ in range(3):  # the library hands the same address out again
        handle = create()
        destroy(handle)
        for again in use, destroy:
            with pytest.raises(ValueError, match="has been destroyed"):
                again(handle)
