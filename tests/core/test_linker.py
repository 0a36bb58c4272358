import functools
import pickle
import re
import shutil
import subprocess

import numpy as np
import pytest
from support import ONE_THREAD, download, upload

from cupola.bindings import nvjitlink
from cupola.core import CUDAError, Linker, LinkerOptions, ObjectCode, Program, launch
from cupola.core._compile import link_backends
from cupola.core.utils import InMemoryProgramCache

# Each has a private `bias` and `own`, and both have the template.
COMMON = """
    static __device__ float bias[2] = {BIAS, BIAS};
    static __device__ __noinline__ float own(int i) { return bias[i]++; }
    template <class T> __device__ __noinline__ T twice(T x) { return x + x; }"""
KERNELS = """
    __device__ float scaled(float); extern __device__ float offset;
    extern "C" __global__ void apply(float *out, float x) { *out = scaled(twice(x)) + offset + own(threadIdx.x); }
    template <class T> __global__ void fill(T *out, T x) { *out = x; }"""
FUNCTIONS = (
    "__device__ float offset = 0.5f; __device__ float scaled(float x) { return twice(x) + own(threadIdx.x); }"
)
SOURCES = COMMON.replace("BIAS", "100") + KERNELS, COMMON.replace("BIAS", "1000") + FUNCTIONS


@functools.cache
def parts(target, **options):
    kernels, functions = (
        Program(source, "c++", {"relocatable_device_code": True, **options}) for source in SOURCES
    )
    return kernels.compile(target, ["fill<short>"]), functions.compile(target)


def check(stream, code, signature="apply(float *, float)"):
    out, kernel = upload(stream, np.zeros(1, np.float32)), code.get_kernel("apply")
    launch(stream, ONE_THREAD, kernel, out, 3)
    assert (download(stream, out, np.float32)[0], str(kernel.signature)) == (
        4 * 3 + 0.5 + 100 + 1000,
        signature,
    )


@pytest.fixture
def without_nvjitlink(monkeypatch):
    monkeypatch.setattr(link_backends, "nvjitlink_version", lambda: None)


@pytest.mark.parametrize("target", ["cubin", "ptx", "ltoir"])
def test_linked_code_runs_and_keeps_its_signatures_through_cache_and_pickle(stream, target):
    cache = InMemoryProgramCache()
    linked, found = (
        Linker(*parts(target), options={"name": "both"}).link("cubin", cache=cache) for _ in range(2)
    )
    for code in pickle.loads(pickle.dumps(found)), linked:
        check(stream, code)
        assert (
            str(code.get_kernel("fill<short>").signature) == "fill<short>(short *, short)"
            and code.name == "both"
        )
    assert download(stream, linked.get_variable("offset"), np.float32)[0] == 0.5


def test_line_information_survives_a_link(stream):
    check(stream, Linker(*parts("ptx", lineinfo=True), options={"lineinfo": True}).link("cubin"))


def test_lto_ir_links_to_any_target_and_more_than_once_with_no_options(stream):
    with Linker(*parts("ltoir")) as linker:
        check(stream, linker.link("ptx"))
        assert linker.link("cubin").code.startswith(b"\x7fELF")
        if nvjitlink.version() >= (13, 3):
            check(stream, Linker(linker.link("ltoir")).link("ptx"))


def test_lto_costs_a_second_link_only_for_a_kernel_whose_types_are_unknown(stream):
    bare = [ObjectCode.from_ltoir(code.code) for code in parts("ltoir")]
    linked = Linker(*bare).link("cubin")
    assert b".entry" not in linked._ptx
    check(stream, linked, "apply(<pointer or 64-bit integer>, float)")


def test_options_are_taken_as_written(device):
    def link(**options):
        linker = Linker(*parts("ltoir"), options=LinkerOptions(**options))
        return linker.link("ptx").code, linker.get_info_log()

    code, log = link(time=False, optimize_unused_variables=False)
    assert b"fill" in code and "time" not in log.lower()
    code, log = link(time=True, kernels_used=("apply",))
    assert b"apply" in code and b"fill" not in code and "time" in log.lower()
    with pytest.raises(nvjitlink.nvJitLinkError):
        link(link_time_optimization=False)


def test_asking_for_lto_with_nothing_to_optimize_is_harmless(stream):
    check(stream, Linker(*parts("cubin"), options={"link_time_optimization": True}).link("cubin"))


def test_an_incremental_link_is_finished_by_another(stream):
    kernels, functions = parts("cubin")
    first = Linker(kernels, options={"incremental": True})
    if nvjitlink.version() < (13, 2):
        with pytest.raises(RuntimeError, match=r"needs nvJitLink 13\.2"):
            first.link("cubin")
    else:
        check(stream, Linker(first.link("cubin"), functions).link("cubin"))


def test_a_missing_definition_is_named_in_the_error_and_the_log(device):
    linker = Linker(parts("cubin")[0])
    with pytest.raises(nvjitlink.nvJitLinkError, match="Undefined reference"):
        linker.link("cubin")
    assert "Undefined reference" in linker.get_error_log()


def test_ptx_too_new_to_link_names_both_versions_and_spoils_no_later_link(device):
    kernels, functions = parts("ptx")
    future = ObjectCode.from_ptx(re.sub(rb"\.version \S+", b".version 9.99", functions.code))
    with pytest.raises(
        nvjitlink.nvJitLinkError,
        match=r"PTX 9\.99 .* nvJitLink is for CUDA {}\.{}".format(*nvjitlink.version()),
    ):
        Linker(kernels, future).link("cubin")
    with pytest.raises(nvjitlink.nvJitLinkError, match="Undefined reference"):
        Linker(parts("cubin")[0]).link("cubin")


@pytest.mark.parametrize("other", ["cubin", "ptx"])
def test_a_second_definition_is_an_error(device, other):
    with pytest.raises(nvjitlink.nvJitLinkError, match=r"(offset|_Z6scaledf) is defined twice"):
        Linker(*parts("cubin"), parts(other)[1]).link("cubin")


def test_a_cubin_that_is_not_relocatable_is_never_dropped(stream):
    whole = Program("".join([SOURCES[0], FUNCTIONS.replace("own(threadIdx.x)", "1000")]), "c++").compile(
        "cubin"
    )
    linked = Linker(whole).link("cubin")
    assert b"apply" in linked.code
    check(stream, linked)
    with pytest.raises(ValueError, match="relocatable_device_code=True"):
        Linker(ObjectCode.from_cubin(whole.code))


def test_bad_input_is_refused_with_its_cause(device):
    kernels, functions = parts("cubin")
    for error, words, call in [
        (ValueError, "at least one", Linker),
        (TypeError, "not a list", lambda: Linker([kernels, functions])),
        (ValueError, "cut short", lambda: Linker(ObjectCode.from_cubin(kernels.code[:900]))),
        (FileNotFoundError, "absent.a", lambda: Linker(ObjectCode.from_library("absent.a"))),
        (ValueError, "one of cubin, ptx, ltoir", lambda: Linker(kernels).link("fatbin")),
        (ValueError, "would drop", lambda: Linker(kernels, parts("ltoir")[1]).link("ltoir")),
        (CUDAError, "LTOIR", lambda: Linker(kernels, functions).link("ptx")),
        (RuntimeError, "through a Linker", lambda: parts("ltoir")[0].get_kernel("apply")),
        (RuntimeError, "through a Linker", lambda: ObjectCode.from_object(b"x").get_kernel("apply")),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_a_closed_linker_cannot_link_but_its_code_lives(stream):
    with Linker(*parts("cubin")) as linker:
        assert linker.handle and linker.which_backend() == "nvJitLink"
        code = linker.link("cubin")
    linker.close()
    assert linker.is_closed and not linker.handle
    for call in linker.get_info_log, linker.get_error_log, lambda: linker.link("cubin"):
        with pytest.raises(RuntimeError, match="closed"):
            call()
    check(stream, code)


def test_a_cached_link_depends_on_its_inputs_options_and_target(device, tmp_path, monkeypatch):
    cache, (kernels, functions), path = InMemoryProgramCache(), parts("ptx"), tmp_path / "f.ptx"

    def link(**options):
        return Linker(kernels, ObjectCode.from_ptx(path), options=options).link("cubin", cache=cache).code

    path.write_bytes(functions.code)
    first = link()
    assert link(max_register_count=24) and len(cache) == 2
    with monkeypatch.context() as patch:
        patch.setattr(nvjitlink, "create", None)
        assert link() == first
    path.write_bytes(functions.code.replace(b"0f3F000000", b"0f40000000"))
    assert link() != first


def test_the_drivers_linker_stands_in_for_nvjitlink(stream, without_nvjitlink):
    options = LinkerOptions(
        max_register_count=64, optimization_level=3, lineinfo=True, no_cache=True, verbose=True
    )
    linker = Linker(*parts("ptx"), options=options)
    check(stream, linker.link("cubin", cache=InMemoryProgramCache()))
    assert linker.which_backend() == Program("", "ptx").backend == "driver" and int(linker.handle)
    with pytest.raises(CUDAError, match=r"scaled|offset"):
        Linker(parts("ptx")[0]).link("cubin")
    for inputs, target, options in (
        ("ltoir", "cubin", {}),
        ("ptx", "ptx", {}),
        ("ptx", "cubin", {"time": True}),
    ):
        with pytest.raises(ValueError, match="needs nvJitLink"):
            Linker(*parts(inputs), options=options).link(target)


@pytest.mark.gpu
def test_the_drivers_linker_makes_a_real_cubin_from_mixed_inputs(stream, without_nvjitlink):
    linker = Linker(parts("cubin")[0], parts("ptx")[1], options={"verbose": True})
    code = linker.link("cubin")
    assert code.code.startswith(b"\x7fELF") and "registers" in linker.get_info_log()
    check(stream, code)


@pytest.mark.gpu
def test_lto_ir_links_with_ptx_and_with_a_cubin(stream):
    for other in "ptx", "cubin":
        check(stream, Linker(parts(other)[0], parts("ltoir")[1]).link("cubin"))


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_host_object_and_a_library_link(stream, tmp_path):
    (tmp_path / "f.cu").write_text(SOURCES[1])
    subprocess.run(["nvcc", "-dc", f"-arch=sm_{stream.device.arch}", "f.cu"], cwd=tmp_path, check=True)
    subprocess.run(["ar", "rcs", "f.a", "f.o"], cwd=tmp_path, check=True)
    for code in (
        ObjectCode.from_object((tmp_path / "f.o").read_bytes()),
        ObjectCode.from_library(tmp_path / "f.a"),
    ):
        check(stream, Linker(parts("cubin")[0], code).link("cubin"))
