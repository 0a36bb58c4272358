"""Both CUDA lines from one build: parity with upstream, and real compiles."""

import json
import pathlib
import re

import pytest
from support import ROOT, pass_on_line_12, run_python

HERE = pathlib.Path(__file__).parent


@pytest.mark.parametrize("line", [12, 13])
def test_nothing_of_upstream_is_missing_but_what_the_manual_lists(line, request):
    environment = request.getfixturevalue("line_12") if line == 12 else {"CUPOLA_CUDA": 13}
    found = json.loads(run_python((HERE / "parity.py").read_text(), **environment).stdout)
    listed = set(re.findall(r"`([^`]+)`", (ROOT / "docs" / "compatibility.md").read_text()))
    assert found["version"].startswith(f"{line}.") and found["compared"] > 9000
    assert [difference for difference in found["differences"] if difference not in listed] == []


def test_the_compilers_work_on_the_12_line(line_12):
    pass_on_line_12(line_12, "tests/bindings/test_compilers.py", "tests/bindings/test_nvrtc.py")
