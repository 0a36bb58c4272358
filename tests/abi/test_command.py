"""Modules that misbehave, the folder of snapshots, and misuse."""

import os
import subprocess
import sys

import pytest

from cupola.abi import _folder
from cupola.abi._package import Settings

from .tools import EXPORT, abi, compare, contents, write

SOUND = EXPORT + "export(f='int (int)')\n"


def test_a_module_that_fails_is_reported_and_the_rest_are_checked(tmp_path):
    after = {
        "a_noisy": "import os, sys; print('{'); os.write(2, b'\\xff'); sys.stdin.read()",
        "a_parses_its_arguments": "import argparse; argparse.ArgumentParser().parse_args()",
        "b_spoils_the_process": "ctypes.cast = None",
        "c_crashes": "ctypes.string_at(0)",
        "d_exits": "import os; print('no licence', flush=True); os._exit(3)",
        "e_hangs": "import time; time.sleep(600)",
        "f_raises": "import missing_dependency",
        "g_not_a_capsule": "__pyx_capi__['f'] = 5",
        "h_changes": "export(f='void\\x1b (int)')",
    }
    files = {f"pkg/{name}.py": f"{SOUND}<<|{code}>>" for name, code in after.items()}
    files |= {"pkg/gone.py": f"<<{SOUND}|ABSENT>>", "pkg/new.py": f"<<ABSENT|{SOUND}raise SystemExit(1)>>"}
    files |= {"pkg/__main__.py": SOUND + "1 / 0", "pkg/libother.so": "no module", "pkg/plain.py": "1 / 0"}
    result = compare(tmp_path, files, "--timeout", "2")
    assert (result.status, result.json["compatible"]) == (1, False)
    assert result.lines("breaks") == [
        "pkg.c_crashes: importing it crashed (Segmentation fault)",
        "pkg.d_exits: importing it exited with status 3 after printing 'no licence'",
        "pkg.e_hangs: importing it did not finish in 2 s (see --timeout)",
        "pkg.f_raises: importing it raised ModuleNotFoundError: No module named 'missing_dependency'",
        "pkg.g_not_a_capsule: importing it raised TypeError: __pyx_capi__['f'] is of type int, not a capsule",
        "pkg.gone: the module has gone",
        "pkg.h_changes.f: the signature was 'int (int)' and is now 'void\x1b (int)'",
    ]
    assert result.lines("notes") == ["pkg.new: importing it raised SystemExit: 1"]
    assert "pkg" not in sys.modules

    shown = abi(tmp_path / "1", "check", "pkg", tmp_path / "abi", "--exclude", "pkg.[a-gn]*")
    assert shown.out.splitlines()[0].endswith(r"is now 'void\x1b (int)'")


def test_a_namespace_package_is_recorded_from_all_its_folders_in_their_layout(tmp_path, monkeypatch):
    write(tmp_path / "one", {"ns/pkg/a.py": SOUND, "ns/pkg/sub/__init__.py": SOUND, "ns/other.py": SOUND})
    write(tmp_path / "two", {"ns/pkg/deep/er/b.py": SOUND})
    (tmp_path / "two/ns/pkg/deep/loop").symlink_to(tmp_path / "two/ns/pkg")
    monkeypatch.syspath_prepend(tmp_path / "two")
    folder = tmp_path / "a b" / "é"
    result = abi(tmp_path / "one", "generate", "ns.pkg", folder, "--json")
    assert result.json["modules"] == ["ns.pkg.a", "ns.pkg.deep.er.b", "ns.pkg.sub"]
    assert set(contents(folder)) == {"a.abi.json", "deep/er/b.abi.json", "sub.abi.json"}
    assert abi(tmp_path / "one", "check", "ns.pkg", folder).status == 0
    assert abi(tmp_path / "one", "check", "ns.pkg.a", folder).out.endswith("with 1 module checked.\n")


def test_snapshots_are_replaced_only_with_force_and_never_by_less(tmp_path):
    files = {
        "pkg/changed.py": EXPORT + "export(f='<<int|long>> (int)')",
        "pkg/fails.py": SOUND + "<<|1 / 0>>",
        "pkg/gone.py": f"<<{SOUND}|ABSENT>>",
        "pkg/garbled.pxd": "ctypedef <<int|nonsense>> T",
        "pkg/kept_elsewhere.py": SOUND,
        "pkg/kept_elsewhere.pxd": "ctypedef <<int|nonsense>> T",
        "pkg/never_sound.pxd": "<<ABSENT|cimport unshipped>>",
        "pkg/undeclared.py": SOUND,
        "pkg/undeclared.pxd": "<<ctypedef int T|ABSENT>>",
    }
    garbled = "pkg.garbled: Cython cannot read its .pxd file: garbled.pxd, line 1: 'nonsense' is not a type identifier"
    breaks = compare(tmp_path, files).lines("breaks")
    assert {garbled, "pkg.undeclared: its .pxd file has gone"} < set(breaks)
    folder = write(tmp_path / "abi", {"README": "mine", "foreign.abi.json": '{"functions": {}}'})
    (folder / "kept_elsewhere.abi.json").rename(folder / "kept_elsewhere.abi3.abi.json")
    before = contents(folder)

    refused = abi(tmp_path / "1", "generate", "pkg", folder)
    assert (refused.status, "pass --force" in refused.err, contents(folder)) == (2, True, before)

    forced = abi(tmp_path / "1", "generate", "pkg", folder, "--force", "--json")
    assert forced.status == 1
    assert forced.lines("errors") == [
        "pkg.fails: importing it raised ZeroDivisionError: division by zero",
        garbled,
        garbled.replace("garbled", "kept_elsewhere"),
    ]
    assert "pkg.never_sound: Cython cannot read" in forced.lines("notes")[0]
    after = contents(folder)
    assert before.keys() - after.keys() == {"gone.abi.json"}
    assert {name for name in after if after[name] != before[name]} == {
        "changed.abi.json",
        "undeclared.abi.json",
    }


def test_force_replaces_the_other_tools_snapshots_wherever_they_are(tmp_path):
    old = '{"functions": {"f": "int (int)"}}'
    write(tmp_path, {"pkg/a.py": SOUND, "pkg/b.py": SOUND})
    folder = write(tmp_path / "abi", {"pkg/a.abi.json": old, "b.abi3.abi.json": old})
    assert abi(tmp_path, "generate", "pkg", folder, "--force").status == 0
    assert set(contents(folder)) == {"a.abi.json", "b.abi.json"}


def test_a_module_named_like_its_package_is_not_taken_for_the_package_once_it_has_gone(tmp_path):
    files = {"pkg/pkg.py": f"<<{SOUND}|ABSENT>>", "pkg/other.py": SOUND}
    assert compare(tmp_path, files).lines("breaks") == ["pkg.pkg: the module has gone"]
    assert abi(tmp_path / "1", "generate", "pkg", tmp_path / "abi", "--force").status == 0
    assert list(contents(tmp_path / "abi")) == ["other.abi.json"]


@pytest.mark.parametrize(
    ("pattern", "left_out"), [("pkg.m.f", ["f[0]", "f[1]"]), ("pkg.m.f[1]", ["f[1]"]), ("*.f?", [])]
)
def test_exclude_takes_a_fused_function_or_one_specialisation_as_it_is_printed(pattern, left_out):
    excludes = Settings(exclude=[pattern]).excludes
    assert [name for name in ("f[0]", "f[1]", "fast") if excludes(f"pkg.m.{name}")] == left_out


def test_the_pxd_files_of_an_editable_install_are_found_for_a_part_of_the_package(tmp_path, monkeypatch):
    """As with setuptools' hook, the package's folder is on no path."""
    hook = f"""
        import importlib.machinery, sys
        class Hook:
            def find_spec(name, path=None, target=None):
                if name == "pkg":
                    return importlib.machinery.PathFinder.find_spec(name, [{str(tmp_path / "source")!r}])
        sys.meta_path.append(Hook)
    """
    files = {
        "__init__.py": "",
        "m.py": SOUND,
        "m.pxd": "from pkg.t cimport T\nctypedef T U",
        "t.pxd": "ctypedef int T",
    }
    write(tmp_path / "source/pkg", files)
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "site", {"sitecustomize.py": hook})))
    assert abi(tmp_path, "generate", "pkg.m", tmp_path / "abi").status == 0
    assert b'"U": "int"' in contents(tmp_path / "abi")["m.abi.json"]


def test_a_reader_that_leaves_early_does_not_change_the_verdict(tmp_path):
    write(tmp_path, {"pkg/a.py": SOUND, "abi/a.abi.json": '{"functions": {"f": "int (int)"}}'})
    reading, writing = os.pipe()
    os.close(reading)
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    command = [sys.executable, "-m", "cupola", "abi", "check", "pkg", "abi"]
    with open(writing) as pipe:
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, stdout=pipe, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_failed_write_leaves_every_file_as_it_was(tmp_path):
    write(tmp_path, {"a.abi.json": "old", "stale.abi.json": "old", "z": "a file where a folder must go"})
    before = contents(tmp_path)
    new = {tmp_path / name: b"new" for name in ("a.abi.json", "made/b.abi.json", "z/c.abi.json")}
    with pytest.raises(_folder.Misuse, match=r"cannot write .*c\.abi\.json: Not a directory"):
        _folder.write(new, [tmp_path / "stale.abi.json"])
    assert (contents(tmp_path), len(os.listdir(tmp_path))) == (before, 3)


def test_a_package_that_cannot_be_imported_is_broken(tmp_path):
    result = compare(
        tmp_path, {"pkg/__init__.py": SOUND + "<<|raise OSError('no driver')>>", "pkg/a.py": SOUND}
    )
    assert set(contents(tmp_path / "abi")) == {"__init__.abi.json", "a.abi.json"}
    assert result.lines("breaks") == [
        f"{name}: importing pkg raised OSError: no driver" for name in ("pkg", "pkg.a")
    ]


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("generate not_installed new", "not_installed is not installed"),
        ("generate pkg new", "pkg has no ABI to record"),
        ("generate cuda-bindings new", "'cuda-bindings' is not a name that `import` takes"),
        ("generate pkg pkg/__init__.py", "Not a directory"),
        ("check pkg new", "there are no .abi.json files in new"),
        ("check pkg new --timeout nan", "'nan' is not a number of seconds"),
        ("check pkg new -I nowhere", "'nowhere' is not a folder"),
        ("check pkg new -E LINE", "'LINE' is not of the form NAME=VALUE"),
        ("check pkg", "required: DIR"),
        ("", "required: action"),
    ],
)
def test_misuse_exits_with_2_and_writes_nothing(tmp_path, monkeypatch, words, says):
    monkeypatch.chdir(write(tmp_path, {"pkg/__init__.py": ""}))
    result = abi(tmp_path, *words.split())
    assert (result.status, result.out, os.listdir()) == (2, "", ["pkg"])
    assert says in result.err


def test_without_cython_the_command_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "Cython", None)
    result = abi(tmp_path, "check", "pkg", tmp_path, "--json")
    assert result.status == 2
    assert "pip install 'cupola[abi]'" in result.err
    assert result.json["error"] in result.err
