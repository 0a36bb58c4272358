"""The Cython layer keeps the ABI that was released. docs/cython.md says how to record additions."""

import json
import pathlib

import pytest
from dropin.running import cupola_run
from support import ROOT

from cupola import dropin

SNAPSHOTS = ROOT / "tests" / "samples" / "cython_abi"
INCLUDES = pathlib.Path(dropin.get_include()).parent


def pxd_files(line):
    return {path.stem: path.read_text() for path in (INCLUDES / str(line)).rglob("cy*.pxd")}


@pytest.mark.parametrize("line", [12, 13])
def test_the_cython_layer_is_compatible_with_its_snapshot(line):
    """A module that is the same on both lines is recorded only for the newer."""
    newer = pxd_files(13)
    own = {name for name, text in pxd_files(line).items() if line == 13 or text != newer[name]}
    folder = SNAPSHOTS / str(line)
    assert {path.name for path in folder.iterdir()} == {f"{name}.abi.json" for name in own}
    assert "cuInit" in json.loads((folder / "cydriver.abi.json").read_text())["functions"]
    options = ["-I", INCLUDES / str(line), *(f"--exclude=*.{name}" for name in newer.keys() - own)]
    done = cupola_run("-m", "cupola", "abi", "check", "cuda.bindings", folder, *options, CUPOLA_CUDA=line)
    assert f" {len(own)} modules" in done.stdout
