import os

import pytest
from support import run_python

from cupola import pathfinder


def test_it_finds_what_upstream_finds():
    code = "from {} import pathfinder as p; print(p.load_nvidia_dynamic_lib('nvrtc').abs_path, p.find_nvidia_header_directory('cccl'))"
    pytest.importorskip("cuda.pathfinder")
    ours, theirs = (run_python(code.format(package)).stdout.split() for package in ("cupola", "cuda"))
    assert list(map(os.path.realpath, ours)) == list(map(os.path.realpath, theirs))


def test_names_are_known_in_any_case_and_unknown_ones_are_refused():
    assert pathfinder.load_nvidia_dynamic_lib("NVRTC") is pathfinder.load_nvidia_dynamic_lib("nvrtc")
    with pytest.raises(pathfinder.DynamicLibUnknownError, match="nvrtc"):
        pathfinder.load_nvidia_dynamic_lib("nothing")
