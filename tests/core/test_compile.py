import dataclasses
import gc
import io
import pathlib
import pickle

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, run_python, upload

from cupola.bindings.checked import nvrtc
from cupola.core import CUDAError, Kernel, NVRTCError, ObjectCode, Program, ProgramOptions, launch
from cupola.core._compile import cxx

SM80 = ProgramOptions(arch="sm_80", name="k.cu")
SET = 'extern "C" __global__ void set(int *out) {\n    *out = __LINE__; // café\n}\n'
SAMPLES = pathlib.Path(__file__).parent.parent / "samples"


def result(stream, code, name="set"):
    out = upload(stream, np.zeros(1, np.int32))
    launch(stream, ONE_THREAD, code.get_kernel(name), out)
    return download(stream, out, np.int32)[0]


def plain_nvrtc(source, flags, what):
    program = nvrtc.nvrtcCreateProgram(source, "k.cu", 0, [], [])
    nvrtc.nvrtcCompileProgram(program, len(flags), flags)
    data = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(program))
    getattr(nvrtc, f"nvrtcGet{what}")(program, data)
    nvrtc.nvrtcDestroyProgram(program)
    return bytes(data)


def test_compiling_for_a_given_target_needs_no_driver():
    code = """
        from cupola.bindings import _loader
        from cupola.core import Linker, Program
        code = Program("#include <cuda_fp16.h>\\n#include <cuda/std/array>", "c++", {"arch": 90}).compile("ptx")
        assert b".target sm_90" in code.code and "ptx" in repr(code) and code == code and hash(code)
        other = Program("__device__ int f() { return 1; }", "c++", {"arch": 90}).compile("ltoir")
        assert other != code and Linker(code, other, options={"arch": 90}).link("cubin").code
        assert "driver" not in _loader._providers
    """
    run_python(code, CUPOLA_DRIVER=None, CUPOLA_CUDA=nvrtc.nvrtcVersion()[0])


def test_the_target_defaults_to_the_current_device(device):
    assert f".target sm_{device.arch}".encode() in Program("", "c++").compile("ptx").code


@pytest.mark.parametrize(
    "source",
    [
        SET,
        "\ufeff" + SET,
        SET.replace("\n", "\r\n"),
        SET.replace("\n", "\r"),
        SET.rstrip(),
        *(SET.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "latin-1")),
    ],
)
def test_source_as_people_save_it_gives_the_same_code(source):
    clean, other = (Program(text, "c++", SM80).compile("cubin") for text in (SET, source))
    assert (other.code, other._probes) == (clean.code, clean._probes)


@pytest.mark.parametrize("options", [{}, {"lineinfo": True}, {"relocatable_device_code": True}])
@pytest.mark.parametrize(
    "source",
    [
        'extern "C" __global__ void k(int *p) { int unused; *p = __LINE__; }',
        '#if 0\nextern "C" __global__ void gone() {}\n#endif\nextern "C" __global__ void k() {}',
        'extern "C" [[deprecated]] __global__ void k() {}',
        'extern "C" __global__ void k() {}\n#define k 3\n#define class struct // \\',
    ],
)
def test_the_probe_changes_neither_the_code_nor_the_log(source, options):
    options, log = dataclasses.replace(SM80, **options), io.StringIO()
    code, flags = Program(source, "c++", options).compile("cubin", logs=log), options.as_bytes("nvrtc")
    assert code.code == plain_nvrtc(source, flags, "CUBIN")
    assert log.getvalue().encode() + b"\0" == plain_nvrtc(source, flags, "ProgramLog")


@pytest.mark.parametrize(
    ("source", "compiles"),
    [
        ('extern "C" __global__ void k(const float *__restrict__ x, unsigned n) {}', 1),
        ('extern "C" { __global__ void __launch_bounds__(64, 1) k(const float *x, unsigned n) {} }', 1),
        ('namespace a::b { extern "C" __global__ void k(const float *x, unsigned n) {} }', 1),
        (
            '// extern "C" __global__ void old();\nusing F = float;\nextern "C" __global__ void k(const F x[], unsigned) {}',
            1,
        ),
        ("__global__ void k(const float *x, unsigned n) {}", 1),
        ('#define KERNEL(name) extern "C" __global__ void name(const float *x, unsigned n) {}\nKERNEL(k)', 2),
        (
            '#if 0\nextern "C" __global__ void gone();\n#endif\nextern "C" __global__ void k(const float *, unsigned) {}',
            3,
        ),
    ],
)
def test_a_kernel_knows_its_signature(device, monkeypatch, source, compiles):
    runs, run = [], cxx.Compilation.run
    monkeypatch.setattr(cxx.Compilation, "run", lambda *args: runs.append(1) or run(*args))
    kernel = Program(source, "c++").compile("cubin").get_kernel("k")
    assert str(kernel.signature) == "k(const float *, unsigned int)"
    assert (kernel.num_arguments, kernel.arguments_info, len(runs)) == (2, [(0, 8), (8, 4)], compiles)


def test_an_instance_has_its_dependent_types_resolved(device):
    source = "struct A { using V = short; }; template <class T, int N> __global__ void k(typename T::V *) {}"
    assert str(compiled(source, "k<A, 3>").get_kernel("k<A, 3>").signature.parameters[0].type) == "short *"


def test_a_dependent_type_with_no_probe_is_read_from_the_ptx(stream):
    source = """template <class T> struct Of { using value = T; using pointer = T *; };
        template <class T> __global__ void k(typename Of<T>::pointer out, typename Of<T>::value a) { *out = a; }
        template __global__ void k<float>(float *, float);"""
    out = upload(stream, np.zeros(1, np.float32))
    launch(stream, ONE_THREAD, compiled(source).get_kernel("k"), out, 2)
    assert download(stream, out, np.float32)[0] == 2


def test_a_kernel_that_cannot_be_probed_costs_the_others_nothing(device):
    source = '__device__ float relu(float); extern "C" __global__ void relu(float *, float) {}\n' + SET
    assert str(compiled(source).get_kernel("set").signature) == "set(int *)"
    assert str(compiled(source).get_kernel("relu").signature) == "relu(<pointer or 64-bit integer>, float)"


def test_an_instance_is_found_by_its_plain_name(device):
    source = "template <int N> struct V {}; namespace n { template <int N> __global__ void k(V<N> *) {} }"
    code = compiled(source, b"n::k<2>")
    assert str(code.get_kernel("k").signature) == str(code.get_kernel("k<2>").signature) == "n::k<2>(V<2> *)"


def test_a_missing_or_ambiguous_name_lists_the_kernels(device):
    code = compiled(
        "__global__ void k(int) {} __global__ void k(float) {} namespace n { __global__ void m() {} }"
    )
    assert code.get_kernel("m") == code.get_kernel("n::m") == code.get_kernel(b"_ZN1n1mEv")
    with pytest.raises(CUDAError, match=r"several kernels .* _Z1k"):
        code.get_kernel("k")
    with pytest.raises(CUDAError, match=r"no kernel 'x'; this code has .*n::m"):
        code.get_kernel("x")


def test_a_failed_compile_gives_its_log_twice_over():
    log = io.StringIO()
    with pytest.raises(NVRTCError, match=r"k\.cu\(2\): error: identifier \"y\"") as caught:
        Program('extern "C" __global__ void k(int *x) {\n *x = y; }', "c++", SM80).compile("cubin", logs=log)
    assert log.getvalue() == caught.value.log and "probe" not in log.getvalue()


def test_a_nul_in_the_source_is_refused():
    with pytest.raises(ValueError, match="NUL at byte 2"):
        Program("//\0 more", "c++")


def test_options_reach_the_compiler(stream, tmp_path):
    folder = tmp_path / "my héaders"
    folder.mkdir()
    (folder / "a.h").write_text("#define A 40")
    options = ProgramOptions(include_path=folder, define_macro={"B": 2})
    assert (
        result(
            stream,
            Program('#include "a.h"\n__global__ void set(int *o) { *o = A + B; }', "c++", options).compile(
                "cubin"
            ),
        )
        == 42
    )


def test_no_target_gives_empty_code():
    program = Program(SET, "c++", {"arch": "compute_80"})
    assert program.compile("cubin").code.startswith(b"\x7fELF") and program.compile("ltoir").code
    with pytest.raises(ValueError, match="gives 'ltoir', not 'cubin'"):
        Program(SET, "c++", {"arch": 80, "link_time_optimization": True}).compile("cubin")


def test_a_closed_program_cannot_compile_but_its_code_lives(stream):
    with Program(SET, "c++") as program:
        code = program.compile("cubin")
    with pytest.raises(RuntimeError, match="closed"):
        program.compile("cubin")
    assert result(stream, code) == 2


def test_a_kernel_keeps_its_code_loaded(stream):
    kernel, out = (
        Program(SET, "c++").compile("cubin").get_kernel("set"),
        upload(stream, np.zeros(1, np.int32)),
    )
    gc.collect()
    launch(stream, ONE_THREAD, kernel, out)
    assert download(stream, out, np.int32)[0] == 2
    assert kernel.attributes.max_threads_per_block == kernel.attributes[0].max_threads_per_block == 1024


def test_a_foreign_kernel_takes_its_types_only_from_its_own_code(device):
    code, other = compiled(SET), compiled(SET.replace("int *", "float *"))
    handle = int(code.get_kernel("set").handle)
    assert str(Kernel.from_handle(handle, code).signature) == "set(int *)"
    with pytest.warns(UserWarning, match="not from"):
        assert str(Kernel.from_handle(handle, other).signature) == "set(<8 bytes>)"


def test_ptx_loads_from_a_file_as_people_save_it(stream, tmp_path):
    path = tmp_path / "my kérnel.ptx"
    path.write_bytes(compiled(SET)._ptx.rstrip(b"\0").decode().replace("\n", "\r\n").encode("utf-8-sig"))
    assert result(stream, ObjectCode.from_ptx(path, symbol_mapping={"alias": "set"}), "alias") == 2


def test_damaged_code_is_refused_with_its_cause(device):
    code = compiled(SET)
    with pytest.raises(ValueError, match="cut short"):
        ObjectCode.from_cubin(code.code[:1000]).get_kernel("set")
    with pytest.raises(ValueError, match="empty"):
        ObjectCode.from_cubin(b"").get_kernel("set")
    with pytest.raises(CUDAError, match=r"(?s)INVALID_PTX.*line \d+"):
        ObjectCode.from_ptx(code._ptx.replace(b"ret;", b"ret [;")).get_kernel("set")


@pytest.mark.gpu
def test_a_cubin_alone_runs(stream):
    assert result(stream, ObjectCode.from_cubin(compiled(SET).code)) == 2


def test_pickled_code_keeps_its_signatures(stream):
    stored = pickle.loads((SAMPLES / "object_code_v1.pickle").read_bytes())
    for code in stored, pickle.loads(pickle.dumps(compiled(SET))):
        assert str(code.get_kernel("set").signature) == "set(int *)"
        assert result(stream, code) == 2
