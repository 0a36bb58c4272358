"""The caches as stores of bytes, alone and shared."""

import errno
import os
import pathlib
import shutil
import stat
import struct
import warnings

import pytest
from support import run_python

from cupola import _engine
from cupola.cli import main
from cupola.core import ObjectCode, Program, ProgramOptions
from cupola.core._compile.cache import formats, headers, resource
from cupola.core.utils import (
    FileStreamProgramCache,
    InMemoryProgramCache,
    ProgramCacheResource,
    make_program_cache_key,
)

SAMPLE = pathlib.Path(__file__).parent.parent / "samples" / "program_cache_v1"
SOURCE = 'extern "C" __global__ void set(int *out) { *out = 7; }'


def compile_in(cache, source=SOURCE):
    return Program(source, "c++", {"arch": 90}).compile("ptx", cache=cache).code


@pytest.fixture(params=["memory", "disk"])
def make(request, tmp_path):
    return (
        InMemoryProgramCache
        if request.param == "memory"
        else lambda **limit: FileStreamProgramCache(tmp_path, **limit)
    )


def test_a_cache_maps_keys_to_bytes(make, tmp_path):
    (tmp_path / "k.ptx").write_bytes(b"from a file")
    with make() as cache:
        cache.update({"é": bytearray(b"1"), b"../up": memoryview(b"22"), "": b""})
        cache.update([("code", ObjectCode.from_ptx(tmp_path / "k.ptx"))])
        assert [cache[key] for key in ("é".encode(), "../up", b"", "code")] == [
            b"1",
            b"22",
            b"",
            b"from a file",
        ]
        del cache["é"]
        assert (cache.get("é"), cache.get("é", b"d"), len(cache)) == (None, b"d", 3)
        for error, call in [
            (KeyError, lambda: cache["é"]),
            (KeyError, lambda: cache.__delitem__("é")),
            (TypeError, lambda: cache[3]),
            (TypeError, lambda: cache.update({"k": "text"})),
            (ValueError, lambda: make(max_size_bytes=0)),
        ]:
            with pytest.raises(error):
                call()
        cache.clear()
    assert len(cache) == 0 and os.listdir(tmp_path) == ["k.ptx"]


def test_the_entry_longest_unused_is_evicted(make):
    cache = make(max_size_bytes=3600)
    cache.update((key, bytes(1000)) for key in "abc")
    assert cache["a"]
    cache["d"] = bytes(1000)
    assert [key for key in "abcd" if cache.get(key)] == ["a", "c", "d"]
    cache["a"] = bytes(4000)  # too large to keep, which must cost no other entry, nor leave the old value
    assert [key for key in "abcd" if cache.get(key)] == ["c", "d"]


def test_a_value_past_the_limit_is_refused_without_being_read(make):
    huge = memoryview(bytes(resource.MAX_ENTRY_BYTES + 1))
    with pytest.raises(ValueError, match="at most 268435456 bytes"):
        make()["k"] = huge


def test_a_damaged_file_is_a_miss_and_is_replaced(tmp_path):
    cache = FileStreamProgramCache(tmp_path)
    cache["other"] = b"x"
    (other,) = tmp_path.iterdir()
    code = compile_in(cache)
    (path,) = set(tmp_path.iterdir()) - {other}
    whole = path.read_bytes()
    for damaged in (
        whole[: len(whole) // 2],
        bytes(len(whole)),
        b"",
        whole[:-9] + b"?" + whole[-8:],
        other.read_bytes(),
        whole.replace(b"file 1", b"file 2"),
    ):
        path.write_bytes(damaged)
        assert compile_in(cache) == code and path.read_bytes() == whole
    os.truncate(other, 1 << 40)
    assert cache.get("other") is None


def test_a_cache_of_your_own_serves_and_cannot_give_damaged_code():
    class Lossy(dict, ProgramCacheResource):
        def __setitem__(self, key, value):
            super().__setitem__(key, value[:-1])

    cache = Lossy()
    assert compile_in(cache) == compile_in(cache) == compile_in(None) and len(cache) == 1
    with pytest.raises(TypeError, match="must be a ProgramCacheResource"):
        compile_in({})


def test_the_default_cache_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    before = os.umask(0)
    try:
        FileStreamProgramCache()["k"] = b"v"
    finally:
        os.umask(before)
    assert [stat.S_IMODE(path.stat().st_mode) for path in sorted(tmp_path.rglob("*"))] == [0o700] * 3 + [
        0o600
    ]
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert FileStreamProgramCache().get("k") is None
    assert FileStreamProgramCache(tmp_path / "home/cupola/programs")["k"] == b"v"


def test_a_read_only_cache_serves_what_it_has_and_warns_once(tmp_path, monkeypatch):
    code, real_open = compile_in(FileStreamProgramCache(tmp_path)), os.open

    def refuse(*args, **keywords):
        raise PermissionError(errno.EACCES, "Permission denied")

    # Modes do not stop root, who may be running this.
    monkeypatch.setattr(
        os,
        "open",
        lambda path, flags, *mode: (refuse if flags & os.O_CREAT else real_open)(path, flags, *mode),
    )
    monkeypatch.setattr(os, "utime", refuse)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for number in "89":
            assert compile_in(FileStreamProgramCache(tmp_path), SOURCE.replace("7", number)) != code
    assert (
        len(caught) == 1
        and "Permission denied" in str(caught[0].message)
        and tmp_path.name in str(caught[0].message)
    )
    monkeypatch.setattr("cupola.core._compile.cxx.Build", None)
    assert compile_in(FileStreamProgramCache(tmp_path)) == code


def test_a_full_disk_or_a_kill_in_mid_write_loses_only_that_entry(tmp_path):
    code = """
        import os, resource, signal, sys, warnings
        from cupola.core import Program
        from cupola.core.utils import FileStreamProgramCache
        cache = FileStreamProgramCache(sys.argv[1])
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))  # the system takes 200 bytes of a file, then no more
        with warnings.catch_warnings(record=True) as caught:
            for source in "__global__ void k() {}", "#include <stdio.h>\\n__global__ void k() {}":
                assert b"_Z1kv" in Program(source, "c++", {"arch": 90}).compile("ptx", cache=cache).code
        print(len(caught), len(os.listdir(sys.argv[1])), flush=True)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # now that kills the process
        cache["kept"] = bytes(1000)
    """
    cache = FileStreamProgramCache(tmp_path)
    cache["kept"] = b"old"
    done = run_python(code, tmp_path, check=False, PYTHONDONTWRITEBYTECODE=1)
    assert (done.returncode, done.stdout) == (-25, "1 1\n"), done.stderr
    (part,) = tmp_path.glob("*.part")
    assert (part.stat().st_size, cache["kept"], len(cache)) == (200, b"old", 1)
    os.utime(part, (0, 0))
    FileStreamProgramCache(tmp_path)["later"] = b"x"
    assert not part.exists() and len(cache) == 2


def test_sixteen_processes_share_a_cache_and_keep_it_bounded(tmp_path):
    code = """
        import os, random, sys
        from cupola.core import Program
        from cupola.core.utils import FileStreamProgramCache

        def work(number):
            source = f"__global__ void k(int *p) {{ *p = {70 + number % 2}; }}"
            made = Program(source, "c++", {"arch": 90}).compile("ptx", cache=FileStreamProgramCache(sys.argv[1] + "/code"))
            assert b" %d;" % (70 + number % 2) in made.code
            cache, hits = FileStreamProgramCache(sys.argv[1] + "/small", max_size_bytes=200_000), 0
            for key in random.choices(range(60), k=150):
                value = cache.get(str(key))
                assert value in (None, bytes([key]) * 5000)
                hits += value is not None
                if value is None or key % 4 == 0:
                    cache[str(key)] = bytes([key]) * 5000
            assert hits

        Program("", "c++").handle  # loads the compiler once for all; a compile would start the driver's threads
        gate, opener = os.pipe()
        for number in range(16):
            if not os.fork():
                os.close(opener)
                os.read(gate, 1)
                work(number)
                os._exit(0)
        os.close(opener)
        assert [os.wait()[1] for _ in range(16)] == [0] * 16
    """
    run_python(code, tmp_path)
    assert len(os.listdir(tmp_path / "code")) == 2
    assert 0 < sum(path.stat().st_size for path in (tmp_path / "small").iterdir()) <= 200_000


def test_the_stored_sample_still_opens(tmp_path):
    cache = FileStreamProgramCache(shutil.copytree(SAMPLE, tmp_path / "copy"))
    record = formats.unpack(b"sample", cache["sample"])
    assert record.code.startswith(b"\x7fELF") and b".entry _Z3setIiEvPT_" in record.ptx
    assert record.symbols == {"set<int>": "_Z3setIiEvPT_"} and list(record.probes) == ["_Z3setIiEvPT_"]
    assert (record.absent, [path for path, _ in record.present]) == (["first/value.h"], ["second/value.h"])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("edited", ["own.h", "toolkit/a.h"])
def test_a_stored_sample_of_each_version_still_guards_its_headers(tmp_path, monkeypatch, version, edited):
    cache = FileStreamProgramCache(
        shutil.copytree(SAMPLE.with_name(f"program_cache_v{version}"), tmp_path / "c")
    )
    record = formats.unpack(b"stamped", cache["stamped"])
    assert cache["stamped"].startswith(b"cupola record %d\n" % version)
    assert record.code.startswith(b"\x7fELF") and b".entry _Z3setIiEvPT_" in record.ptx
    assert record.symbols == {"set<int>": "_Z3setIiEvPT_"} and list(record.probes) == ["_Z3setIiEvPT_"]
    assert struct.unpack("<4q", record.stamped.stamps)[2:] == (7, 4242)
    monkeypatch.chdir(tmp_path)
    os.mkdir("toolkit")
    pathlib.Path("own.h").write_text("own")
    pathlib.Path("toolkit/a.h").write_text("toolkit")
    assert headers.are_unchanged(record)
    pathlib.Path(edited).write_text("edited")
    assert not headers.are_unchanged(record)


def test_the_engine_stamps_files_as_python_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["a", "d/a", "d/b", "d/e/a", "dd/a", "d/ü c", f"{tmp_path}/d/a", "b"]
    for size, name in enumerate(names):
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        pathlib.Path(name).write_bytes(bytes(size))
    missing = ["gone/a", "d/gone", "a/a", "x/" * 3000 + "a"]
    paths = b"".join(os.fsencode(name) + b"\0" for name in missing + names)
    stamps = list(struct.iter_unpack("<qqqQ", _engine.file_stamps(paths)))
    assert [size for _, _, size, _ in stamps[:4]] == [-1] * 4
    assert stamps[4:] == [(s.st_ctime_ns, s.st_mtime_ns, s.st_size, s.st_ino) for s in map(os.stat, names)]


def test_a_key_by_hand_tells_every_input_apart():
    base = {"code": SOURCE, "code_type": "c++", "options": ProgramOptions(arch=90), "target_type": "cubin"}
    changes = [
        {},
        {"code": SOURCE + " "},
        {"code_type": "ptx"},
        {"code_type": "nvvm", "target_type": "ptx"},
        {"target_type": "ptx"},
        {"name_expressions": ["a", "b"]},
        {"name_expressions": ["ab"]},
        {"extra_digest": b""},
        {"options": ProgramOptions(arch=80)},
        {"options": ProgramOptions(arch=90, name="other")},
        {"options": ProgramOptions(arch=90, include_path="a"), "extra_digest": b""},
    ]
    keys = [make_program_cache_key(**base | change) for change in changes]
    assert (
        len(set(keys)) == len(changes)
        and make_program_cache_key(**base | {"name_expressions": ("b", "a")}) == keys[5]
    )
    for words, options in (
        ("extra_digest", {"include_path": "a"}),
        ("extra_digest", {"name": "a/b"}),
        ("writes a file", {"time": "t"}),
    ):
        with pytest.raises(ValueError, match=words):
            make_program_cache_key(**base | {"options": ProgramOptions(arch=90, **options)})


def test_the_command_shows_and_clears_the_cache(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    FileStreamProgramCache().update({"a": bytes(1 << 20), "b": b""})
    folder = tmp_path / "cupola" / "programs"
    (folder / "notes.txt").touch()
    commands = (
        ["info"],
        ["clear", "--path", str(folder)],
        ["info"],
        ["clear", "--path", str(tmp_path / "typo")],
    )
    assert [main(["cache", *words]) for words in commands] == [0, 0, 0, 1]
    lines = [
        f"'{folder}': {words}"
        for words in ("2 entries, 1.00 MiB", "removed 2 entries, 1.00 MiB", "0 entries, 0.00 MiB")
    ]
    assert capsys.readouterr().out.splitlines() == lines and os.listdir(folder) == ["notes.txt"]
