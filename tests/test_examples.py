"""Each example checks its own results. A line `# Needs: gpu, torch` says what it cannot run without."""

import importlib.util
import re
from pathlib import Path

import pytest
from support import run_python


def cases():
    for path in sorted((Path(__file__).parents[1] / "examples").glob("*.py")):
        needs = ",".join(re.findall(r"^# Needs: (.*)", path.read_text(), re.MULTILINE))
        needs = {name.strip() for name in needs.split(",")} - {""}
        yield pytest.param(path, needs - {"gpu"}, id=path.stem, marks=[pytest.mark.gpu] * ("gpu" in needs))


@pytest.mark.parametrize(("path", "modules"), list(cases()))
def test_an_example_runs(path, modules, tmp_path):
    if missing := [name for name in modules if not importlib.util.find_spec(name)]:
        pytest.skip(f"needs {', '.join(missing)}")
    assert "assert" in path.read_text()
    code = "import os, sys; os.execv(sys.executable, [sys.executable, sys.argv[1]])"
    done = run_python(code, path, check=False, cwd=tmp_path, XDG_CACHE_HOME=tmp_path)
    assert done.returncode == 0 and done.stdout.strip(), done.stdout + done.stderr
