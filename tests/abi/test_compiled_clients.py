"""Each verdict is held against a client that was compiled for the old package and runs with the new."""

import fcntl
import json
import os
import subprocess
import sysconfig

import pytest
from support import run_python

from .changes import ALONE, SHARED
from .tools import abi, write

CHANGES = {**SHARED, **ALONE}
TAGS = {name: f"k{index}_" for index, name in enumerate(CHANGES)}
MODULES = {"shared": list(SHARED)} | {f"{TAGS[name]}alone": [name] for name in ALONE}
PXD_HEAD = "cimport cython\nfrom libc.stdint cimport int32_t\n"
CLIENT_HEAD = """
import sys
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.string cimport memset
"""

# One process for each release, since Cython remembers where it found a package.
CYTHONIZE = """
import sys
from Cython.Compiler import Main, Options

small = dict(language_level=3, binding=False, auto_pickle=False, emit_code_comments=False, fast_getattr=True)
for path in sys.argv[1:]:
    options = Options.CompilationOptions(Options.default_options, include_path=["."], compiler_directives=small)
    result = Main.compile_single(path, options, path.removesuffix(".pyx").replace("/", "."))
    assert not result.num_errors
"""

# Each case runs in a process of its own, since a broken client may crash.
RUN = """
import importlib, json, os, resource, sys

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for case in sys.argv[1:]:
    if not os.fork():
        module, tag = case.split(":")
        try:
            result = getattr(importlib.import_module(module), tag + "run")()
        except BaseException as error:
            result = repr(error)
        print(json.dumps([tag, result]), flush=True)
        os._exit(0)
    os.wait()
"""


def joined(names, part):
    return "\n".join(getattr(CHANGES[name], part).replace("$", TAGS[name]) for name in names) + "\n"


def compile_all(root):
    sources = [path.relative_to(root) for path in root.rglob("*.pyx")]
    done = run_python(CYTHONIZE, *sources, cwd=root, check=False)
    assert done.returncode == 0, done.stderr
    for source in root.rglob("*.c"):
        output = source.with_suffix(sysconfig.get_config_var("EXT_SUFFIX"))
        flags = ["-O0", "-w", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}"]
        subprocess.run(["cc", *flags, source, "-o", output], check=True)


def build_and_run(folder):
    """`pkg` is a namespace package: it has no __init__.py."""
    files, clients = {}, {}
    for module, names in MODULES.items():
        files[f"pkg/{module}.pxd"] = PXD_HEAD + joined(names, "pxd")
        files[f"pkg/{module}{CHANGES[names[0]].suffix}"] = joined(names, "source").replace("MODULE", module)
        head = CLIENT_HEAD * (module == "shared")
        clients[f"clients/{module}.pyx"] = f"{head}from pkg.{module} cimport *\n{joined(names, 'client')}"
    old, new = write(folder / "old", files | clients, 0), write(folder / "new", files, 1)
    compile_all(old)
    compile_all(new)
    (old / "clients").rename(folder / "clients")

    cases = [f"clients.{module}:{TAGS[name]}" for module, names in MODULES.items() for name in names]
    outcome = {}
    for root in (old, new):
        done = run_python(RUN, *cases, check=False, cwd=folder, PYTHONPATH=root, PYTHONWARNINGS="ignore")
        outcome[root.name] = dict(map(json.loads, done.stdout.splitlines()))
    assert abi(old, "generate", "pkg", folder / "abi").status == 0
    checked = abi(new, "check", "pkg", folder / "abi", "--json")
    assert checked.status == 1
    return outcome | {"breaks": checked.lines("breaks"), "additions": checked.lines("additions")}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """Made once, by whichever of xdist's workers comes first."""
    shared = tmp_path_factory.getbasetemp()
    saved = (shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared) / "abi-outcome.json"
    with saved.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not saved.stat().st_size:
            json.dump(build_and_run(tmp_path_factory.mktemp("abi")), file)
        file.seek(0)
        return json.load(file)


@pytest.mark.parametrize("name", CHANGES)
def test_the_verdict_is_what_happens_to_a_compiled_client(outcome, name):
    change, tag = CHANGES[name], TAGS[name]
    assert outcome["old"][tag] == change.result
    breaks = [line for line in outcome["breaks"] if f".{tag}" in line.partition(":")[0]]
    if change.says is None:
        assert outcome["new"][tag] == change.result
        assert breaks == []
    else:
        assert outcome["new"].get(tag, "crashed") != change.result
        assert any(f".{tag}{change.says.replace('$', tag)}" in line for line in breaks), breaks


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("function added", "g: new export"),
        ("enum member appended", "Z: new enum member"),
        ("reserved bytes put to use", "S: new field 'z'"),
        ("method appended to a final class", "C: new method 'b'"),
        ("fused specialisation appended", "f[2]: new export"),
    ],
)
def test_harmless_additions_are_listed(outcome, name, line):
    assert f"pkg.shared.{TAGS[name]}{line}" in outcome["additions"]
