"""`cupola run`."""

import pathlib
import signal
import sys

import pytest
from dropin.running import cupola_run, python

import cupola
from cupola.cli import main

SHOW = """
import signal, sys
print(sys.argv, __name__, __spec__ and __spec__.name, sys.path[0], sys.flags.optimize, input())
print([signal.getsignal(number) for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGTERM)])
sys.exit(7)
"""
WHOSE = "import cuda.pathfinder; print(cuda.pathfinder.__name__)"


@pytest.mark.parametrize("program", [["a é $x.py"], ["-O", "-m", "show"]])
def test_the_program_sees_what_it_would_under_python(tmp_path, program):
    for name in ("a é $x.py", "show.py"):
        (tmp_path / name).write_text(SHOW)
    words = [*program, "-h", "--", "--version", "-I", "", "two words"]
    ours, plain = (run(*words, cwd=tmp_path, stdin="typed", check=False) for run in (cupola_run, python))
    assert (ours.returncode, ours.stdout, ours.stderr) == (7, plain.stdout, "")
    assert "typed" in ours.stdout


def test_a_signal_ends_the_command_as_it_ends_the_program():
    done = cupola_run("-c", "import signal; signal.raise_signal(signal.SIGTERM)", check=False)
    assert done.returncode == -signal.SIGTERM


def test_children_inherit_it_and_the_users_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mine = 'mine'")
    (tmp_path / "parent.py").write_text(f"""
import multiprocessing, os, subprocess, sys
CODE = "import sitecustomize; print(sitecustomize.mine, end=' '); {WHOSE}"
if __name__ == "__main__":
    subprocess.run([sys.executable, "-c", CODE], check=True)
    subprocess.run([sys.executable, "-c", CODE], check=True, env=os.environ | {{"PYTHONPATH": ":".join(sys.path[1:])}})
    subprocess.run([sys.executable, "-m", "cupola", "run", "-c", CODE], check=True)
    child = multiprocessing.get_context("spawn").Process(target=exec, args=(CODE,))
    child.start()
    child.join()
""")
    done = cupola_run(tmp_path / "parent.py", path=[tmp_path])
    assert (done.stdout.splitlines(), done.stderr) == (["mine cupola.pathfinder"] * 4, "")


def test_a_failing_sitecustomize_is_reported_as_python_reports_it(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import no_such_module")
    ours = cupola_run("-c", WHOSE, path=[tmp_path])
    assert ours.stdout == "cupola.pathfinder\n"
    assert ours.stderr == python("-c", "", path=[tmp_path]).stderr * 2 != ""  # the command, then the program


def test_a_program_that_never_imports_cuda_loads_next_to_nothing():
    code = "import sys; print(*sys.modules)"
    extra = set(cupola_run("-c", code).stdout.split()) - set(python("-c", code).stdout.split())
    assert extra <= {"__future__", "sitecustomize", "cupola", "cupola.dropin", "cupola.dropin._finder"}


@pytest.mark.parametrize(
    ("words", "flag"), [("-I x.py", "I"), ("-uE -m x", "E"), ("-W error -X dev -Wd -S x.py", "S")]
)
def test_an_option_that_would_leave_upstream_in_force_is_refused(words, flag, capsys, monkeypatch):
    monkeypatch.setattr("os.execve", None)
    assert main(["run", *words.split()]) == 2
    assert f"with -{flag}, Python would not load Cupola" in capsys.readouterr().err


def test_leaving_out_the_users_packages_is_refused_only_if_cupola_is_one_of_them(capsys, monkeypatch):
    monkeypatch.setattr("os.execve", lambda *_: sys.exit("started"))
    with pytest.raises(SystemExit, match="started"):
        main(["run", "-s", "x.py"])
    monkeypatch.setattr("site.USER_SITE", str(pathlib.Path(cupola.__file__).parents[1]))
    assert main(["run", "-s", "x.py"]) == 2
    assert "with -s, Python would not load Cupola" in capsys.readouterr().err


@pytest.mark.parametrize("words", ["-Werror::ImportWarning x.py -I", "-mSome -E", "-c -I", "- -S", "-- -I"])
def test_such_letters_elsewhere_are_left_alone(words, monkeypatch):
    monkeypatch.setattr("os.execve", lambda _, command, __: sys.exit(command[1:]))
    with pytest.raises(SystemExit) as started:
        main(["run", *words.split()])
    assert started.value.code == words.split()
