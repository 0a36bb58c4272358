"""What a cached compile depends on. A constant in the PTX shows which headers were read."""

import io
import os
import re

import numpy as np
import pytest
from support import ONE_THREAD, download, run_python, upload

from cupola.core import Program, launch
from cupola.core._compile import cxx, listing
from cupola.core._compile.cache import headers, keys
from cupola.core.utils import FileStreamProgramCache, InMemoryProgramCache

TEMPLATES = """#include <cuda_fp16.h>
    template <class T> __global__ void put(T *out, T x) { *out = x; }
    extern "C" __global__ void half_of(const __half *x) { int unused; }"""


class Project:
    """Source in src/, with the search path first/ and second/."""

    def __init__(self, root, monkeypatch):
        self.root, self.cache, self.builds, make = root, InMemoryProgramCache(), 0, cxx.Build.make

        def counted(*args):
            self.builds += 1
            return make(*args)

        monkeypatch.setattr(cxx.Build, "make", counted)
        monkeypatch.chdir(root)
        self.write({"src/.keep": ""})

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if content is None else path.write_bytes(content.encode())

    def compile(self, source, **options):
        """The value of V, and whether it came from the cache."""
        options = {"arch": 90, "name": "src/k.cu", "include_path": ["first", self.root / "second"], **options}
        before, program = self.builds, Program(f"{source}\n__device__ int value = V;", "c++", options)
        ptx = program.compile("ptx", "&value", cache=self.cache).code
        return int(re.search(rb"value = (\d+);", ptx)[1]), self.builds == before


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "my héaders").mkdir()
    return Project(tmp_path / "my héaders", monkeypatch)


ONE, TWO = "#define V 1", "#define V 2"
EITHER = "\n#define V 2\n#else\n#define V 1\n#endif"
GUARDED = "#ifndef G\n#define G\n#define V 1\n#endif"
CHANGES = {
    "an edit three headers down": ('#include "a.h"', {"src/a.h": "#include <b.h>", "second/b.h": '#include "x/c.h"', "second/x/c.h": ONE}, {"second/x/c.h": TWO}),
    "a new header earlier on the path": ("#include <x/a.h>", {"second/x/a.h": ONE}, {"first/x/a.h": TWO}),
    "a new header beside the source": ('#include "a.h"', {"first/a.h": ONE}, {"src/a.h": TWO}),
    "a new header beside its includer": ("#include <x/a.h>", {"second/x/a.h": '#include "b.h"', "first/b.h": ONE}, {"second/x/b.h": TWO}),
    "a header that no longer shadows": ("#include <a.h>", {"first/a.h": ONE, "second/a.h": TWO}, {"first/a.h": None}),
    "a new header over the toolkit's": ("#include <vector_types.h>\n#ifdef MINE" + EITHER, {}, {"first/vector_types.h": "#define MINE"}),
    "a new header for an include that its guard skipped": (
        "#include <a.h>\n#include <x/b.h>", {"first/a.h": GUARDED, "first/x/b.h": '#include "a.h"'}, {"first/x/a.h": "#undef V\n" + TWO}),
    "a name made by macros": ("#define S(x) #x\n#define H(n) S(x/n.h)\n#include H(a)", {"second/x/a.h": ONE}, {"first/x/a.h": TWO}),
    "a directive in disguise": ('/*\n*/ %: /* "\n*/ inc\\\nlude /**/ <a.h> // "b.h"', {"second/a.h": ONE}, {"first/a.h": TWO}),
    "a comment's start in a string": ('#define A "/*"\n#if __has_include(<a.h>) // */' + EITHER, {}, {"first/a.h": ""}),
    "a header with CRLF, after #line": ("#include <x/a.h>", {"first/x/a.h": '#line 5 "far/z.h"\r\n#include "b.h"\r\n', "second/b.h": ONE}, {"first/x/b.h": TWO}),
    "include_next": ("#include <a.h>", {"first/a.h": "#include_next <a.h>", "second/a.h": ONE}, {"second/a.h": TWO}),
    "a tested header appears": ('#if 0\n#elif __has_include("a.h")' + EITHER, {}, {"src/a.h": ""}),
    "a tested header goes": ("#if !__has_include(<a.h>)" + EITHER, {"second/a.h": ""}, {"second/a.h": None}),
    "a test through a wrapper": ("#ifdef __has_include\n#define HAS(x) __has_include(x)\n#endif\n#if HAS(<a.h>)" + EITHER, {}, {"first/a.h": ""}),
}  # fmt: skip


@pytest.mark.parametrize(("source", "before", "after"), CHANGES.values(), ids=CHANGES)
def test_a_change_to_the_headers_is_recompiled(project, source, before, after):
    project.write(before)
    assert [project.compile(source) for _ in range(2)] == [(1, False), (1, True)]
    project.write(after)
    assert project.compile(source) == (2, False)


def test_a_pre_include_counts_by_content_and_not_by_time(project):
    project.write({"second/p.h": ONE})
    path = project.root / "second/p.h"
    assert project.compile("", pre_include="p.h") == (1, False)
    project.write({"second/p.h": ONE, "second/unrelated.h": ""})
    assert project.compile("", pre_include="p.h") == (1, True)
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    project.write({"second/p.h": TWO})
    os.utime(path, ns=times)
    assert project.compile("", pre_include="p.h") == (2, False)
    project.write({"p.h": "#define V 3"})
    assert project.compile("", pre_include="p.h") == (3, False)


def test_an_edit_to_the_toolkit_is_seen_despite_its_stamp(project, monkeypatch):
    monkeypatch.setattr(headers, "default_folders", lambda: ("first",))
    monkeypatch.setattr(headers, "_SETTLED_NS", 0)
    project.write({"first/a.h": ONE})
    assert project.compile("#include <a.h>") == (1, False)
    with monkeypatch.context() as patch:
        patch.setattr(headers, "_content", None)
        assert project.compile("#include <a.h>") == (1, True)
    project.write({"first/a.h": TWO})
    assert project.compile("#include <a.h>") == (2, False)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("#define H <a.h>\n#if __has_include(H)\n#endif", {}),
        ("#define HAS(n) __has_include(<n.h>)\n#if HAS(a)\n#endif", {}),
        ("#define HAS(x) __has_include(x)\n#if HAS(<NAME.h>)\n#endif", {"define_macro": "NAME=a"}),
        ("__device__ char built[] = __TIME__;", {}),
        ("", {"time": "times.csv"}),
    ],
)
def test_what_cannot_be_checked_is_compiled_but_not_stored(project, source, options):
    assert project.compile(f"{source}\n{ONE}", **options) == (1, False) and len(project.cache) == 0


@pytest.mark.parametrize("change", [{"second/a.h": TWO}, {"first/a.h": TWO}])
def test_a_header_that_changes_during_the_compile_is_not_stored(project, monkeypatch, change):
    project.write({"second/a.h": ONE})
    read = listing.read
    monkeypatch.setattr(listing, "read", lambda *args: project.write(change) or read(*args))
    assert project.compile("#include <a.h>") == (1, False) and len(project.cache) == 0


def test_without_a_listing_only_source_that_includes_nothing_is_stored(project, monkeypatch):
    # NVRTC refuses to write there. Not every Python has this function.
    monkeypatch.setattr(os, "memfd_create", lambda name: os.open(os.devnull, os.O_RDWR), raising=False)
    project.write({"first/a.h": ONE})
    assert project.compile("#include <a.h>") == (1, False) and len(project.cache) == 0
    assert project.compile(ONE) == (1, False) and len(project.cache) == 1


def test_options_names_folders_and_compilers_have_entries_of_their_own(project, monkeypatch):
    assert [project.compile("", define_macro={"V": value}) for value in (1, 2, 1)] == [
        (1, False),
        (2, False),
        (1, True),
    ]
    project.write({"first/a.h": ONE, "src/first/a.h": TWO})
    assert project.compile("#include <a.h>") == (1, False)
    monkeypatch.chdir("src")
    assert project.compile("#include <a.h>") == (2, False)
    monkeypatch.setattr(keys, "_first_identity", keys.cache(lambda name: "another build"))
    assert project.compile("#include <a.h>") == (2, False)
    assert len(project.cache) == 3  # the loaded compiler is not the one in the key, so nothing was stored


def test_a_hit_gives_the_same_code_with_its_names_and_signatures(stream, tmp_path):
    logs = [io.StringIO() for _ in range(3)]
    plain, stored, found = (
        Program(TEMPLATES, "c++").compile("cubin", ["put<short>"], log, cache=cache)
        for cache, log in zip([None, *[FileStreamProgramCache(tmp_path)] * 2], logs, strict=True)
    )
    assert plain.__reduce__() == stored.__reduce__() == found.__reduce__()
    assert logs[0].getvalue() == logs[1].getvalue() != logs[2].getvalue() == ""
    out = upload(stream, np.zeros(1, np.int16))
    launch(stream, ONE_THREAD, found.get_kernel("put<short>"), out, -5)
    assert download(stream, out, np.int16)[0] == -5
    assert str(found.get_kernel("half_of").signature) == "half_of(const __half *)"


def test_a_hit_in_a_new_process_does_not_load_the_compiler(tmp_path):
    code = """
        import sys
        from cupola.core import Program
        from cupola.core.utils import FileStreamProgramCache
        Program("#include <stdint.h>", "c++", {"arch": 90}).compile("cubin", cache=FileStreamProgramCache(sys.argv[1]))
        print("libnvrtc" in open("/proc/self/maps").read())
    """
    assert [run_python(code, tmp_path).stdout for _ in range(2)] == ["True\n", "False\n"]
