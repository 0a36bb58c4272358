"""Each gives the clean result, or a message that names the cause."""

import os

import pytest
from pathfinder.machines import Machine, for_another_processor, library, write

from cupola import pathfinder


@pytest.mark.parametrize("name", ["with spaces", "déjà vu", "glob[a]*", os.fsdecode(b"latin\xe9")])
def test_odd_folder_names_and_trailing_slashes_make_no_difference(tmp_path, name):
    machine = Machine(tmp_path / name)
    toolkit = machine.toolkit("cuda", "13.0")
    found = machine.value("load('nvrtc').abs_path, headers('cudart')", CUDA_HOME=f"{toolkit}//")
    assert found == ["cuda/lib/libnvrtc.so.13", "cuda/include"]


DAMAGE = {
    "built for ppc64le": for_another_processor,
    "which does not exist": lambda path: path.unlink() or path.symlink_to("gone"),
    "cut short": lambda path: write(path, path.read_bytes()[:1000]),
    "not a shared library": lambda path: write(path, b"version https://git-lfs"),
    "not a file": lambda path: path.unlink() or path.mkdir(),
    "undefined symbol: absent": lambda path: library(
        path, "int absent(void); int f(void) { return absent(); }"
    ),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_library_is_named_and_passed_over(machine, cause):
    DAMAGE[cause](machine.wheels("13.5") / "lib/libnvrtc.so.13")
    assert cause in machine.value("failure(load, 'nvrtc')")
    machine.toolkit("usr/local/cuda", "13.0")
    version, [(path, reason)], folder = machine.value(
        "load('nvrtc').version, load('nvrtc').passed_over, headers('cudart')"
    )
    assert (version, path, folder) == (
        "13.0",
        "site/nvidia/cu13/lib/libnvrtc.so.13",
        "usr/local/cuda/include",
    )
    assert cause in reason


def test_a_tool_must_be_executable_and_for_this_processor(machine):
    write(machine.site / "nvidia/cu13/bin/ptxas")
    for_another_processor(library(machine.root / "usr/local/cuda/bin/ptxas")).chmod(0o755)
    assert machine.value("find_nvidia_binary_utility('ptxas')") is None


def test_a_missing_library_names_each_place_once_and_what_to_install(machine):
    machine.toolkit("usr/local/cuda", "13.0", ["cudart"])
    (machine.root / "dangling").symlink_to("gone")
    error = machine.value("failure(load, 'nvrtc')", CUDA_HOME=machine.root / "dangling", CUDA_PATH="cuda")
    for fact in (
        "libnvrtc.so.13",
        "site,",
        "usr/local/cuda",
        "CUDA_HOME is 'dangling', which is a link to nothing",
        "CUDA_PATH is 'cuda', which is relative",
        'pip install "nvidia-cuda-nvrtc==13.*"',
    ):
        assert error.count(fact) == 1, fact


def test_missing_files_raise_their_own_errors(machine):
    static, bitcode = machine.value(
        "failure(find_static_lib, 'cudadevrt'), failure(find_bitcode_lib, 'device')", CUPOLA_CUDA=12
    )
    assert static.startswith("StaticLibNotFoundError") and "nvidia-cuda-runtime-cu12" in static
    assert bitcode.startswith("BitcodeLibNotFoundError") and "nvidia-cuda-nvcc-cu12" in bitcode


@pytest.mark.parametrize("name", ["nothing", "", None])
@pytest.mark.parametrize(
    ("function", "error", "known"),
    [
        (pathfinder.load_nvidia_dynamic_lib, pathfinder.DynamicLibUnknownError, "nvJitLink"),
        (pathfinder.find_nvidia_header_directory, RuntimeError, "cccl"),
        (pathfinder.find_static_lib, ValueError, "cudadevrt"),
        (pathfinder.find_bitcode_lib, ValueError, "device"),
        (pathfinder.find_nvidia_binary_utility, ValueError, "ptxas"),
    ],
)
def test_an_unknown_name_is_answered_with_the_known_ones(function, error, known, name):
    with pytest.raises(error, match=f"{name!r}.*{known}"):
        function(name)


@pytest.mark.parametrize("major", [11, 0, "13"])
def test_an_unknown_line_is_refused(major):
    with pytest.raises(ValueError, match="13 or 12"):
        pathfinder.load_nvidia_dynamic_lib("nvrtc", major=major)


def test_two_variables_that_differ_give_one_warning(monkeypatch, request):
    function = pathfinder.get_cuda_path_or_home
    request.addfinalizer(function.cache_clear)
    function.cache_clear()
    monkeypatch.setenv("CUDA_PATH", "/first")
    monkeypatch.setenv("CUDA_HOME", "/second")
    with pytest.warns(UserWarning, match="/first.*/second") as caught:
        assert function() == function() == "/first"
    assert [warning.filename for warning in caught] == [__file__]
