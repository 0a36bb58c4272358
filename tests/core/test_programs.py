"""Programs from files, in PTX and in NVVM IR; headers; precompiled headers; variables."""

import gc
import io
import re
from pathlib import Path

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, upload

from cupola.bindings import nvfatbin, nvjitlink, nvvm
from cupola.bindings.checked import driver, nvrtc
from cupola.core import CUDAError, Kernel, Linker, NVRTCError, ObjectCode, Program, launch
from cupola.core._compile import library, link_backends
from cupola.core.utils import InMemoryProgramCache
from cupola.pathfinder import find_bitcode_lib

SET = 'extern "C" __global__ void set(int *out) { *out = VALUE; }\n'
SEVEN = SET.replace("VALUE", "7")
VARIABLES = """
    namespace table { __constant__ float scale[3] = {1, 2, 3}; static __device__ int hidden = 5; }
    namespace a { __device__ int twin = 1; } namespace b { __device__ int twin = 2; }
    __device__ int calls; __managed__ int shared = 4;
    template <class T> __device__ T zero;
    extern "C" __global__ void set(int *out) {
        *out = table::scale[calls++] + table::hidden++ + a::twin + b::twin + zero<int> + shared;
    }"""


def result(stream, code, dtype=np.int32, *arguments):
    out = upload(stream, np.zeros(1, dtype))
    launch(stream, ONE_THREAD, code.get_kernel("set"), out, *arguments)
    return download(stream, out, dtype)[0]


def nvvm_module(body):
    major, minor, *_ = nvvm.ir_version()
    layout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
    return f'target triple = "nvptx64-unknown-cuda"\ntarget datalayout = "{layout}"\n{body}\n!nvvmir.version = !{{!9}}\n!9 = !{{i32 {major}, i32 {minor}}}\n'


ROOT_OF_TWICE = """
declare float @__nv_sqrtf(float)
declare float @twice(float)
define void @set(float* %out, float %x) {
  %a = call float @twice(float %x)
  %b = call float @__nv_sqrtf(float %a)
  store float %b, float* %out
  ret void
}
@llvm.used = appending global [1 x i8*] [i8* bitcast (void (float*, float)* @set to i8*)], section "llvm.metadata"
!nvvm.annotations = !{!0}
!0 = !{void (float*, float)* @set, !"kernel", i32 1}"""
TWICE = "define float @twice(float %x) {\n  %y = fadd float %x, %x\n  ret float %y\n}"


def test_the_usual_c_headers_compile_and_mix_with_the_toolkits():
    names = "stdint.h cstdint stddef.h cstddef limits.h climits float.h cfloat math.h stdio.h cstdio assert.h cassert stdlib.h string.h stdbool.h"
    ours, theirs = (
        [f"#include <{name}>\n" for name in each.split()]
        for each in (names, "cuda/std/cstdint cuda/std/cfloat cuda_fp16.h")
    )
    facts = [
        f"sizeof(std::{t}_t) == {np.dtype(t).itemsize} && {t.upper()}_MAX == {np.iinfo(t).max}ull && (({t}_t)-1 < 0) == {int(t[0] == 'i')}"
        for t in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
    ]
    facts += [
        f"{prefix}_{name} == {float(getattr(np.finfo(t), field))!r}"
        for prefix, t in (("FLT", "f4"), ("DBL", "f8"))
        for name, field in (("MAX", "max"), ("MIN", "tiny"), ("EPSILON", "eps"))
    ]
    facts += [f"M_PI == {np.pi!r}", "INFINITY > DBL_MAX", "NAN != NAN", "UINT64_C(1) << 40 == 1099511627776"]
    checks = "".join(f'static_assert({fact}, "");\n' for fact in facts)
    for includes, std in (ours, "c++11"), (ours + theirs, None):
        log = io.StringIO()
        assert (
            Program("".join(includes) + checks, "cuda", {"arch": 90, "std": std})
            .compile("ptx", logs=log)
            .code
        )
        assert log.getvalue() == ""


def test_one_name_expression_may_be_a_plain_string():
    code = Program("template <class T> __global__ void k(T) {}", "c++", {"arch": 90}).compile("ptx", "k<int>")
    assert code.symbol_mapping == {"k<int>": "_Z1kIiEvT_"}


def test_a_file_finds_the_headers_beside_it_however_they_were_saved(stream, tmp_path, monkeypatch):
    folder = tmp_path / "my kérnels"
    (folder / "sub").mkdir(parents=True)
    (folder / "k.cu").write_text(
        '#include "sub/a.h"\n#include "sub/../sub/a.h"\n' + SET, "utf-16", newline="\r\n"
    )
    (folder / "sub" / "a.h").write_text(
        '#pragma once\n#include "b.h"\nconstexpr int VALUE = B + P;', "utf-8-sig", newline="\r\n"
    )
    (folder / "sub" / "b.h").write_text("#define B 40 // café", "utf-16")
    (tmp_path / "p.h").write_text("#define P 2")
    monkeypatch.chdir(tmp_path)
    program = Program.from_file("my kérnels/k.cu", options={"pre_include": tmp_path / "p.h"})
    monkeypatch.chdir(folder / "sub")
    cache = InMemoryProgramCache()
    code = program.compile("cubin", cache=cache)
    assert (result(stream, code), code.name, len(cache)) == (42, str(folder / "k.cu"), 1)
    (folder / "sub" / "b.h").write_text("#define B 50", "utf-8-sig")
    assert result(stream, program.compile("cubin", cache=cache)) == 52


def test_two_headers_of_one_name_are_never_confused_for_the_sake_of_a_mark(tmp_path):
    for folder, encoding in ("a", "utf-8-sig"), ("b", "utf-8"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "top.h").write_text('#include "same.h"')
        (tmp_path / folder / "same.h").write_text(f"struct {folder};", encoding)
    with pytest.raises(NVRTCError, match="byte-order mark"):
        Program(
            "#include <a/top.h>\n#include <b/top.h>", "c++", {"arch": 90, "include_path": tmp_path}
        ).compile("ptx")


def test_a_file_is_named_in_errors_and_keeps_its_folder_under_another_name(tmp_path):
    (tmp_path / "k.cu").write_text('#include "a.h"\nwrong')
    (tmp_path / "a.h").touch()
    for name, shown in (None, tmp_path / "k.cu"), ("other", "other"):
        with pytest.raises(NVRTCError, match=re.escape(f"{shown}(2): error")):
            Program.from_file(tmp_path / "k.cu", options={"arch": 90, "name": name}).compile("ptx")
    with pytest.raises(FileNotFoundError, match="absent"):
        Program.from_file(tmp_path / "absent.cu")


def test_a_precompiled_header_is_made_even_if_its_heap_is_too_small_and_then_used(stream, tmp_path):
    source, path, log = "#include <cuda_fp16.h>\n" + SEVEN, tmp_path / "h.pch", io.StringIO()
    before = nvrtc.nvrtcGetPCHHeapSize()
    nvrtc.nvrtcSetPCHHeapSize(4096)
    try:
        making = Program(source, "c++", {"create_pch": path})
        assert making.pch_status is None
        making.compile("cubin")
        using = Program(source, "c++", {"use_pch": path})
        code = using.compile("cubin", logs=log)
    finally:
        nvrtc.nvrtcSetPCHHeapSize(before)
    assert (making.pch_status, using.pch_status) == (
        "created",
        None,
    ) and "using precompiled header" in log.getvalue()
    assert result(stream, code) == 7 and str(code.get_kernel("set").signature) == "set(int *)"


def test_a_ptx_program_compiles_to_a_cubin(stream, tmp_path):
    (tmp_path / "k.ptx").write_bytes(compiled(SEVEN)._ptx.rstrip(b"\0"))
    log = io.StringIO()
    with Program.from_file(tmp_path / "k.ptx", options={"ptxas_options": "-v", "no_cache": True}) as program:
        code = program.compile("cubin", logs=log)
        assert program.backend == "nvJitLink" and program.handle
    assert code.code.startswith(b"\x7fELF") and "registers" in log.getvalue() and not program.handle
    assert result(stream, code) == 7


def test_nvvm_takes_bitcode(stream):
    if driver.CUDA_VERSION < 13000:
        pytest.skip("the only bitcode at hand is libdevice, and CUDA 12's does not pass its own verifier")
    bitcode = Path(find_bitcode_lib("device")).read_bytes()
    options = {"extra_sources": [("kernel", nvvm_module(ROOT_OF_TWICE)), ("twice", nvvm_module(TWICE))]}
    assert result(stream, Program(bitcode, "nvvm", options).compile("ptx"), np.float32, 8) == 4


def test_nvvm_ir_compiles_with_extra_modules_and_libdevice(stream):
    options = {"extra_sources": [("twice", nvvm_module(TWICE).encode())], "use_libdevice": True}
    program, cache = Program("\ufeff" + nvvm_module(ROOT_OF_TWICE), "nvvm", options), InMemoryProgramCache()
    assert program.backend == "NVVM" and program.handle
    assert result(stream, program.compile("ptx", cache=cache), np.float32, 8) == 4
    assert result(stream, Linker(program.compile("ltoir", cache=cache)).link("cubin"), np.float32, 8) == 4
    options["extra_sources"] = [("twice", nvvm_module(TWICE.replace("fadd", "fmul")))]
    other = Program(nvvm_module(ROOT_OF_TWICE), "nvvm", options).compile("ptx", cache=cache)
    assert result(stream, other, np.float32, 8) == 8 and len(cache) == 3


@pytest.mark.parametrize(
    ("language", "source", "target", "error", "words"),
    [
        ("nvvm", "junk", "ptx", nvvm.nvvmError, "expected top-level entity"),
        (
            "ptx",
            ".version 8.0\n.target sm_90\n.address_size 64\njunk",
            "cubin",
            nvjitlink.nvJitLinkError,
            "error",
        ),
    ],
)
def test_a_failure_in_any_language_gives_its_log(language, source, target, error, words):
    log = io.StringIO()
    with pytest.raises(error, match=words):
        Program(source, language, {"arch": 90}).compile(target, logs=log)
    assert words in log.getvalue()


def test_a_language_or_target_that_does_not_exist_is_refused():
    with pytest.raises(RuntimeError, match=r"c\+\+, ptx, nvvm"):
        Program("", "fortran")
    with pytest.raises(ValueError, match="nvvm compiles to ptx, ltoir"):
        Program("", "nvvm").compile("cubin")


@pytest.mark.gpu
def test_ptx_newer_than_the_driver_goes_through_nvjitlink(stream, monkeypatch):
    loaded, load = [], library._load
    monkeypatch.setattr(library, "_load", lambda image: loaded.append(image[:4]) or load(image))
    monkeypatch.setattr(driver, "cuDriverGetVersion", lambda: 12000)
    assert result(stream, ObjectCode.from_ptx(compiled(SEVEN)._ptx)) == 7 and loaded == [b"\x7fELF"]


@pytest.mark.gpu
def test_ptx_too_new_for_nvjitlink_too_names_both_versions(device):
    future = re.sub(rb"\.version \S+", b".version 9.99", compiled(SEVEN)._ptx)
    with pytest.raises(
        CUDAError,
        match=rf"PTX 9\.99 needs CUDA 13\.99, but the driver is for CUDA {driver.cuDriverGetVersion() // 1000}\.",
    ):
        ObjectCode.from_ptx(future).get_kernel("set")


def test_ptx_for_one_architecture_alone_is_assembled_for_it(device):
    ptx = (
        Program(SEVEN, "c++", {"arch": f"{device.arch}a"}).compile("ptx").code
        if int(device.arch) >= 90
        else pytest.skip()
    )
    assert b"set" in link_backends.assemble([ptx.rstrip(b"\0")])


def test_half_a_cubin_is_not_packed_into_a_fatbin(device):
    cubin, handle = compiled(SEVEN).code, nvfatbin.create([], 0)
    array = np.frombuffer(cubin, np.uint8)
    for code in cubin[: len(cubin) // 2], cubin, array.ctypes.data:
        with pytest.raises(ValueError, match="cut short"):
            nvfatbin.add_cubin(handle, code, len(cubin) // 2, device.arch, "half")
    nvfatbin.add_cubin(handle, cubin, len(cubin), device.arch, "whole")
    assert nvfatbin.size(handle) > 0
    nvfatbin.destroy(handle)


def test_variables_are_read_and_written_by_any_of_their_names(stream):
    code = Program(VARIABLES, "c++").compile("cubin", ["&zero<int>"])
    scale = code.get_variable("table::scale")
    assert download(stream, scale, np.float32).tolist() == [1, 2, 3]
    assert {code.get_variable(name).handle for name in ("scale", b"_ZN5table5scaleE")} == {scale.handle}
    assert code.get_variable("&zero<int>").handle == code.get_variable("zero<int>").handle
    scale.copy_from(np.float32([100, 0, 0]), stream=stream)
    code.get_variable("zero<int>").fill(np.int32(1000), stream=stream)
    assert result(stream, code) == 100 + 5 + 1 + 2 + 1000 + 4
    values = [
        download(stream, code.get_variable(name), np.int32)[0]
        for name in ("calls", "hidden", "b::twin", "shared")
    ]
    assert values == [1, 6, 2, 4]
    with pytest.raises(ValueError, match="12"):
        scale.copy_from(np.float64([1, 2, 3]), stream=stream)


def test_a_variable_keeps_its_code_loaded_and_closing_it_frees_nothing(stream):
    code = ObjectCode.from_ptx(compiled(VARIABLES)._ptx)
    code.get_variable("scale").close()
    scale = code.get_variable("scale")
    del code
    gc.collect()
    assert download(stream, scale, np.float32).tolist() == [1, 2, 3]


def test_a_missing_or_ambiguous_variable_lists_the_choices(device):
    with pytest.raises(CUDAError, match=r"several variables .*a::twin"):
        compiled(VARIABLES).get_variable("twin")
    for name in "nothing", "set":
        with pytest.raises(CUDAError, match=f"no variable '{name}'; this code has .*table::scale"):
            compiled(VARIABLES).get_variable(name)


@pytest.mark.gpu
def test_a_fatbin_gives_its_kernels_and_variables(stream):
    cubin, handle = compiled(VARIABLES).code, nvfatbin.create([], 0)
    nvfatbin.add_cubin(handle, cubin, len(cubin), stream.device.arch, "k")
    fatbin = bytearray(nvfatbin.size(handle))
    nvfatbin.get(handle, fatbin)
    nvfatbin.destroy(handle)
    code = ObjectCode.from_fatbin(fatbin)
    assert result(stream, code) == 13
    assert download(stream, code.get_variable("table::scale"), np.float32).tolist() == [1, 2, 3]


@pytest.mark.gpu
def test_a_cubin_for_another_gpu_runs_by_the_ptx_that_it_carries(stream):
    if int(stream.device.arch) < 80:
        pytest.skip("needs a GPU that cannot run code for sm_75")
    code = Program(VARIABLES, "c++", {"arch": 75}).compile("cubin")
    assert result(stream, code) == 13
    assert download(stream, code.get_variable("calls"), np.int32)[0] == 1
    options = {"arch": 75, "relocatable_device_code": True}
    sources = "__device__ int f();" + SET.replace("VALUE", "f()"), "__device__ int f() { return 9; }"
    for target in "cubin", "ltoir":
        parts = [Program(source, "c++", options).compile(target) for source in sources]
        assert result(stream, Linker(*parts, options={"arch": 75}).link("cubin")) == 9


def test_a_kernel_from_a_handle_names_a_wrong_owner(device):
    kernel = compiled("__global__ void nothing() {}").get_kernel("nothing")
    with pytest.raises(TypeError, match="ObjectCode or None, not str"):
        Kernel.from_handle(kernel.handle, "nothing")
