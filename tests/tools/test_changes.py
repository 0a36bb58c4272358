"""The choice of tests, in small repositories made for the purpose, and in this one."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tools.changes.__main__ import main
from tools.changes.diff import Diff
from tools.changes.graph import Graph

ROOT = Path(__file__).parents[2]
BOTH, TWELVE = '{"name":"a","value":1,"lines":[12,13]}\n', '{"name":"b","value":2,"lines":[12]}\n'
THIRTEEN = '{"name":"b","value":3,"lines":[13]}\n'
SOURCES = '[lines]\n12 = ["old"]\n13 = ["new"]\n[libraries.driver]\n[libraries.nvml]\nlines = [13]\n'
TREE = {
    "pyproject.toml": '[project.entry-points.pytest11]\ncupola = "cupola.plugin"',
    ".gitignore": "/ignored",
    "native/call.c": "",
    "model/sources.toml": SOURCES,
    "model/driver.jsonl": BOTH + TWELVE + THIRTEEN,
    "model/nvml.jsonl": THIRTEEN,
    "model/overrides/driver.toml": "",
    "model/REPORT.md": "",
    "docs/page.md": "",
    "docs/read.md": "",
    "src/cupola/__init__.py": "",
    "src/cupola/__main__.py": "from . import cli",
    "src/cupola/plugin.py": "",
    "src/cupola/bindings/__init__.py": 'DRIVERS = {"cpu": "cupola.emulator"}\nHINT = "try cupola.core"',
    "src/cupola/emulator/__init__.py": 'load(f"{__package__}._late")',
    "src/cupola/emulator/_late.py": "from .. import needed",
    "src/cupola/emulator/_unseen.py": "",
    "src/cupola/needed/__init__.py": "",
    "src/cupola/core/__init__.py": 'from .. import bindings\ndef graph(): return module("parts.graph")',
    "src/cupola/core/parts/__init__.py": "",
    "src/cupola/core/parts/graph.py": "",
    "src/cupola/core/include/stdint.h": "",
    "src/cupola/cli/__init__.py": 'def run(name): import_module(f"._{name}", __name__)',
    "src/cupola/cli/_demo.py": "",
    "src/cupola/unused/__init__.py": "",
    "tests/conftest.py": "from cupola.core import Device\ndef device(): return Device()\ndef stream(device): ...",
    "tests/support.py": "from cupola import core\ndef upload(): core.copy()\ndef run_python(): ...",
    "tests/audit/test_a.py": "from support import run_python\nimport cupola.bindings",
    "tests/fixture/test_b.py": "def test(stream): ...",
    "tests/helper/test_c.py": "from support import upload",
    "tests/child/test_d.py": 'CODE = """\n    import sys\n    from cupola import core\n"""',
    "tests/command/test_e.py": 'run([python, "-m", "cupola", "demo"])',
    "tests/test_page.py": 'ROOT / "docs" / "read.md", ROOT.glob("examples/**/*.py")',
}
ON_CORE = {"fixture", "helper", "child"}
ON_BINDINGS = {"audit", *ON_CORE}
ALL = {*ON_BINDINGS, "command", "test_page.py"}


def git(*words):
    settings = {"GIT_CONFIG_GLOBAL": os.devnull, "PATH": os.environ["PATH"]}
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@t", *words], check=True, env=settings)


def write(path, text="# changed\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    if not shutil.which("git"):
        pytest.skip("needs git")
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("GIT_")]:  # as inside a hook
        monkeypatch.delenv(name)
    for path, text in TREE.items():
        write(path, text)
    git("init", "-q", "-b", "main")
    git("add", ".")
    git("commit", "-qm", "start")
    git("checkout", "-qb", "work")


@pytest.fixture
def chosen(capsys):
    def ask(base="main"):
        assert main(["--json", base]) == 0
        answer = json.loads(capsys.readouterr().out)
        return answer | {"groups": {group.removeprefix("tests/") for group in answer["tests"]}}

    return ask


@pytest.mark.parametrize(
    ("path", "groups", "docs"),
    [
        ("ignored", set(), False),
        ("docs/page.md", set(), True),
        ("docs/read.md", {"test_page.py"}, True),
        ("examples/first.py", {"test_page.py"}, True),
        ("examples/a/b/deep.py", {"test_page.py"}, True),
        ("src/cupola/core/__init__.py", ON_CORE, True),
        ("src/cupola/core/parts/graph.py", ON_CORE, True),
        ("src/cupola/core/include/stdint.h", ON_CORE, True),
        ("src/cupola/emulator/_unseen.py", ON_BINDINGS, True),
        ("src/cupola/needed/__init__.py", ON_BINDINGS, True),
        ("src/cupola/cli/_demo.py", {"command"}, True),
        ("src/cupola/plugin.py", ALL, True),
        ("src/cupola/unused/__init__.py", ALL, True),
        ("tests/audit/data.c", {"audit"}, False),
        ("tests/new/test_f.py", {"new"}, False),
        ("tests/support.py", {"audit", "helper"}, False),
        ("tests/conftest.py", ALL, False),
        ("native/call.c", ALL, True),
        ("generator/tables.py", ALL, True),
        ("unheard-of", ALL, True),
    ],
)
def test_a_change_runs_what_can_reach_it(chosen, path, groups, docs):
    write(path)
    answer = chosen()
    assert (answer["groups"], answer["docs"], answer["lines"]) == (groups, docs, [12, 13] * bool(groups))


@pytest.mark.parametrize(
    ("path", "text", "lines"),
    [
        ("driver.jsonl", BOTH + TWELVE.replace(":2", ":7") + THIRTEEN, [12]),
        ("driver.jsonl", BOTH + TWELVE, [13]),
        ("driver.jsonl", BOTH.replace("12,13", "13") + TWELVE + THIRTEEN, [12]),
        ("driver.jsonl", BOTH.replace(":1", ":7") + TWELVE + THIRTEEN, [12, 13]),
        ("driver.jsonl", "\ufeff" + (BOTH + THIRTEEN).replace("\n", "\r\n"), [12]),
        ("driver.jsonl", "<<<<<<< HEAD\n", [12, 13]),
        ("nvml.jsonl", "", [12, 13]),
        ("sources.toml", SOURCES.replace("old", "older"), [12]),
        ("sources.toml", SOURCES + 'prefix = "nvml"', [12, 13]),
        ("overrides/driver.toml", "[arguments]", [12, 13]),
    ],
)
def test_a_change_to_the_model_runs_the_lines_that_see_it(chosen, path, text, lines):
    write(f"model/{path}", text)
    write("model/REPORT.md")
    assert chosen()["tests"] == {f"tests/{group}": lines for group in ON_BINDINGS}


def test_the_lines_of_the_model_do_not_narrow_another_change(chosen):
    write("model/driver.jsonl", BOTH + THIRTEEN)
    write("tests/child/data.c")
    tests = chosen()["tests"]
    assert (tests["tests/audit"], tests["tests/child"]) == ([12], [12, 13])


def test_committed_staged_unstaged_and_untracked_changes_all_count():
    write("docs/committed.md")
    git("add", ".")
    git("commit", "-qm", "more")
    write("docs/page.md")
    git("add", ".")
    write("docs/page.md", "")  # only the index differs now
    write("docs/read.md")
    write("docs/new.md")
    assert Diff(Path.cwd(), "main").paths == {f"docs/{n}.md" for n in ("committed", "page", "read", "new")}


def test_what_the_base_gained_meanwhile_does_not_count(chosen):
    git("checkout", "-q", "main")
    write("native/call.c")
    git("commit", "-qam", "more")
    git("checkout", "-q", "work")
    assert chosen()["groups"] == set()


def test_a_rename_counts_on_both_sides(chosen):
    git("mv", "tests/child/test_d.py", "tests/audit/test_d.py")
    git("mv", "src/cupola/cli/_demo.py", "docs/demo.py")
    write("tests/child/test_rest.py")
    git("add", ".")
    git("commit", "-qm", "move")
    assert chosen()["groups"] == {"child", "audit", "command"}


def test_a_deleted_module_runs_what_still_imports_it(chosen):
    os.remove("src/cupola/core/parts/graph.py")
    assert chosen()["groups"] == ON_CORE


def test_any_deletion_builds_the_manual_which_may_link_to_the_file(chosen):
    os.remove("model/REPORT.md")
    assert chosen()["docs"]


def test_a_file_that_is_not_python_runs_everything(chosen):
    write("src/cupola/cli/_demo.py", "def (")
    assert chosen()["groups"] == ALL


@pytest.mark.parametrize(
    "name", ["a b", "é", 'new\nline"', "$(touch ran);`x`", "a::b", os.fsdecode(b"\xff")], ids=ascii
)
def test_an_odd_file_name_is_only_a_name(chosen, name):
    write(f"tests/audit/{name}.py")
    assert chosen()["groups"] == {"audit"}


@pytest.mark.parametrize("base", ["nowhere", "", "--output=ran"])
def test_a_base_that_is_no_commit_is_refused(base, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--", base])
    assert f"no commit that {base!r} and HEAD share" in capsys.readouterr().err and not os.path.exists("ran")


@pytest.mark.parametrize(("statuses", "status"), [((0, 0), 0), ((5, 0), 0), ((1, 0), 1), ((0, 2), 1)])
def test_running_gives_pytest_each_group_with_its_lines(monkeypatch, statuses, status):
    commands, left = [], iter(statuses)
    monkeypatch.setattr(subprocess, "call", lambda command, cwd: commands.append(command[3:]) or next(left))
    write("model/driver.jsonl", BOTH + THIRTEEN)
    write("tests/audit/data.c")
    assert main(["main", "--run", "-x"]) == status
    on_12 = ["tests/child", "tests/fixture", "tests/helper", "--cuda-line=12", "-x"]
    assert commands == [on_12, ["tests/audit", "-x"]]


def test_make_passes_a_branch_name_as_text():
    branch = "a$(b);`touch${IFS}ran`'\"$$x"
    git("branch", branch)
    write("bin/python", '#!/bin/sh\nprintf %s "$3"')
    os.chmod("bin/python", 0o755)
    command = ["make", "-sf", ROOT / "Makefile", "test-changed", f"BASE={branch}", "BIN=bin", "TESTABLE="]
    assert subprocess.check_output(command, text=True, env={"PATH": os.environ["PATH"]}) == branch
    assert not os.path.exists("ran")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_here_the_audit_needs_no_core_and_each_package_needs_all_that_it_loads_late():
    graph = Graph(ROOT, Diff(ROOT, "HEAD").files)
    audit = graph.reach("tests/audit")
    assert [path for path in audit if path.startswith("src/cupola/core/")] == []
    assert {"src/cupola/bindings/_by_hand/nvml/vgpu.py", "src/cupola/cpu/_ptx/parser.py"} <= audit
    for start in "src/cupola/core/__init__.py", "src/cupola/abi/_commands.py":
        modules = {str(path.relative_to(ROOT)) for path in (ROOT / start).parent.rglob("*.py")}
        assert modules - graph.reach(start) == set()
