"""Both CUDA lines from one build: parity with upstream, and real compiles."""

import json
import os
import pathlib
import re
import sys

import pytest
from support import run_python

HERE = pathlib.Path(__file__).parent
ROOT = HERE.parent.parent
LINE_12 = pathlib.Path(os.environ.get("CUPOLA_TEST_LINE_12") or ROOT / ".venv" / "line12")


def on_line(line):
    """The environment for a line. Upstream's two versions cannot share a folder, so 12 has its own."""
    if line == 13:
        return {"CUPOLA_CUDA": 13}
    if not LINE_12.is_dir():
        pytest.skip("needs the CUDA 12 wheels, which `make test` installs")
    return {"CUPOLA_CUDA": 12, "PYTHONPATH": os.pathsep.join([str(LINE_12), *filter(None, sys.path)])}


@pytest.mark.parametrize("line", [12, 13])
def test_nothing_of_upstream_is_missing_but_what_the_manual_lists(line):
    found = json.loads(run_python((HERE / "parity.py").read_text(), **on_line(line)).stdout)
    listed = set(re.findall(r"`([^`]+)`", (ROOT / "docs" / "compatibility.md").read_text()))
    assert found["version"].startswith(f"{line}.") and found["compared"] > 9000
    assert [difference for difference in found["differences"] if difference not in listed] == []


def test_the_compilers_and_a_launch_work_on_the_12_line():
    code = """
        import sys, pytest
        status = pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]])
        from cupola.bindings import driver, nvjitlink, nvrtc
        assert driver.CUDA_VERSION // 1000 == nvrtc.nvrtcVersion()[1] == nvjitlink.version()[0] == 12
        sys.exit(status)
    """
    tests = [HERE / "test_compilers.py", f"{ROOT}/tests/core/test_launch.py::test_saxpy_matches_numpy"]
    assert " passed" in run_python(code, *tests, cwd=ROOT, **on_line(12)).stdout
