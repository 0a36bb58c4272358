"""`cupola enable` and `cupola disable`, in environments of their own that have no upstream."""

import json
import pathlib
import shutil
import venv

import pytest
from dropin.running import start
from support import ROOT

import cupola
from cupola.cli import main

WHOSE = "import cuda.pathfinder; print(cuda.pathfinder.__name__)"


class Environment:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder = folder
        (self.site,) = folder.glob("lib/python*/site-packages")
        (self.site / "cupola").symlink_to(pathlib.Path(cupola.__file__).parent)

    def python(self, *words, **options):
        return start(
            self.folder / "bin" / "python", *words, **{"cwd": self.folder, "PYTHONPATH": None} | options
        )

    def cupola(self, *words, **options):
        return self.python("-m", "cupola", *words, **options)

    def add(self, path, text=""):
        (self.site / path).parent.mkdir(parents=True, exist_ok=True)
        (self.site / path).write_text(text)

    def files(self):
        return sorted(path for path in self.site.rglob("*") if "__pycache__" not in path.parts)


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "my 'env' é")


def test_enable_adds_one_file_and_disable_takes_it_away(environment):
    environment.add("cuda/pathfinder/__init__.py")
    environment.add("cuda/tile/__init__.py", "from cuda import pathfinder")
    before = environment.files()
    for _ in range(2):
        assert "cupola disable" in environment.cupola("enable").stdout
    assert [path.name for path in set(environment.files()) - set(before)] == ["cupola-dropin.pth"]
    code = "import cuda.tile as tile; print(tile.__name__, tile.pathfinder.__name__)"
    assert environment.python("-I", "-c", code).stdout == "cuda.tile cupola.pathfinder\n"
    assert "Removed" in environment.cupola("disable").stdout
    assert "was not enabled" in environment.cupola("disable").stdout
    assert environment.files() == before
    assert environment.python("-c", WHOSE).stdout == "cuda.pathfinder\n"


def test_enable_fails_and_leaves_nothing_if_it_would_have_no_effect(environment, tmp_path):
    environment.add("cuda/pathfinder/__init__.py")
    environment.add("a.pth", "import cuda.pathfinder")
    done = environment.cupola("enable", check=False)
    assert (done.returncode, done.stdout) == (1, "") and "another .pth file imports" in done.stderr
    (environment.site / "cupola").rename(tmp_path / "cupola")
    done = environment.cupola("enable", check=False, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "") and "does not find Cupola as it starts" in done.stderr
    assert not (environment.site / "cupola-dropin.pth").exists()


def test_disable_says_so_if_an_environment_underneath_is_enabled(environment, tmp_path):
    shutil.copy(ROOT / "tests" / "samples" / "dropin_v1.pth", tmp_path / "cupola-dropin.pth")
    environment.add("base.pth", f"import site; site.addsitedir({str(tmp_path)!a})")
    done = environment.cupola("disable", check=False)
    assert (done.returncode, done.stdout) == (1, "") and "still stands in" in done.stderr


def test_the_first_format_of_the_file_works_and_is_harmless_once_cupola_is_gone(environment):
    shutil.copy(ROOT / "tests" / "samples" / "dropin_v1.pth", environment.site / "cupola-dropin.pth")
    code = "import json; from cupola.cli._doctor import standing; print(json.dumps(standing.facts()))"
    assert json.loads(environment.python("-c", code).stdout) == {
        "served_by": "cupola",
        "through": "cupola enable",
        "upstream": {},
    }
    (environment.site / "cupola").unlink()
    assert environment.python("-c", "").stderr == ""
    environment.add("cupola/dropin/__pycache__/left-behind.pyc")
    assert environment.python("-c", "").stderr == ""


def test_with_no_upstream_the_namespace_is_made_and_still_follows_the_path(environment, tmp_path):
    (tmp_path / "later/cuda/compute").mkdir(parents=True)
    (tmp_path / "later/cuda/compute/__init__.py").touch()
    code = """
        import importlib.metadata, importlib.util, sys
        assert importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.bindings")
        assert not importlib.util.find_spec("cuda.compute")
        import cuda.bindings, cupola.bindings
        assert cuda.bindings is cupola.bindings
        assert importlib.metadata.version("cuda_bindings") == cuda.bindings.__version__ == "12.9.11"
        assert not list(importlib.metadata.distributions())
        sys.path.append(sys.argv[1])
        import cuda.compute
    """
    environment.cupola("run", "-c", code, tmp_path / "later", CUPOLA_CUDA=12)


def test_run_stops_if_a_pth_file_has_imported_upstream(environment):
    environment.add("cuda/pathfinder/__init__.py")
    environment.add("eager.pth", "import cuda.pathfinder")
    done = environment.cupola("run", "-c", "print('ran')", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "cuda.pathfinder, which was already imported from" in done.stderr


def test_run_works_from_a_source_folder_and_spares_a_python_that_lacks_cupola(environment, tmp_path):
    (environment.site / "cupola").rename(tmp_path / "cupola")
    assert environment.cupola("run", "-c", WHOSE, cwd=tmp_path).stdout == "cupola.pathfinder\n"
    assert environment.python("-c", "", PYTHONPATH=tmp_path / "cupola/dropin/_startup").stderr == ""


def test_an_environment_that_cannot_be_written_gets_a_clear_error(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("cupola.dropin._environment._pth_paths", lambda: [str(tmp_path / "absent" / "x.pth")])
    assert main(["enable"]) == 1
    assert "this environment cannot be changed" in capsys.readouterr().err
