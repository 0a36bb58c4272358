"""One line, and one toolkit."""

import pytest
from pathfinder.machines import PARTS, library

SET = "headers('cudart'), find_bitcode_lib('device'), load('nvjitlink').abs_path, load('nvrtc').abs_path"


def tops(paths):
    return [path.split("/")[0] for path in paths]


def test_a_whole_toolkit_wins_over_part_of_one(machine):
    machine.wheels("13.5", ["nvrtc", "headers"])
    machine.toolkit("usr/local/cuda", "13.0")
    *paths, version, others = machine.value(f"{SET}, load('nvrtc').version, load('nvrtc').passed_over")
    assert (tops(paths), version) == (["usr"] * 4, "13.0")
    assert others == [["site/nvidia/cu13/lib/libnvrtc.so.13", "not from the toolkit in use"]]


def test_whole_wheels_win_over_a_whole_toolkit(machine):
    machine.wheels("13.5")
    machine.toolkit("usr/local/cuda", "13.0")
    assert tops(machine.value(SET)) == ["site"] * 4


def test_with_no_whole_toolkit_the_headers_follow_nvrtc(machine):
    machine.wheels("13.5", ["headers", "nvJitLink", "nvvm"])
    machine.toolkit("usr/local/cuda", "13.0", ["nvrtc", "headers"])
    assert tops(machine.value(SET)) == ["usr", "site", "site", "usr"]


@pytest.mark.parametrize(("folder", "name"), [("elsewhere", "nvrtc"), ("usr/local/cuda", "nvJitLink")])
def test_the_rest_follows_a_part_that_is_already_loaded(machine, folder, name):
    machine.wheels("13.5")
    path = machine.toolkit(folder, "13.0") / f"lib/lib{name}.so.13"
    assert tops(machine.value(SET, f"ctypes.CDLL({str(path)!r})")) == tops([folder]) * 4


def test_wheels_whose_cusparse_needs_their_nvjitlink_are_kept(machine):
    wheels = machine.wheels("13.5", [part for part in PARTS if part != "nvvm"])
    library(wheels / "lib/libcusparse.so.12")
    machine.toolkit("usr/local/cuda", "13.0")
    assert tops(machine.value(SET)) == ["site", "usr", "site", "site"]


def test_a_dependency_comes_from_the_toolkit_of_the_library_that_needs_it(machine):
    library(machine.wheels("13.5", ["nvJitLink"]) / "lib/libcusparse.so.12")
    machine.toolkit("usr/local/cuda", "13.0")
    assert tops(machine.value("load('cusparse').abs_path, load('nvjitlink').abs_path")) == ["site"] * 2


@pytest.mark.parametrize(
    ("driver", "pinned", "expected"),
    [(None, None, 13), (13000, None, 13), (12080, None, 12), (13000, 12, 12)],
)
def test_with_both_lines_the_driver_or_the_variable_decides(machine, driver, pinned, expected):
    machine.wheels("13.5")
    machine.wheels("12.9")
    if driver:
        machine.driver(driver)
    major, *paths = machine.value(f"line(), {SET}", CUPOLA_CUDA=pinned)
    assert (major, ["cu13" in path for path in paths]) == (expected, [expected == 13] * 4)


def test_the_line_that_is_loaded_comes_before_a_newer_one(machine):
    machine.wheels("13.5")
    path = machine.wheels("12.9") / "lib/libnvrtc.so.12"
    assert machine.value("line()", f"ctypes.CDLL({str(path)!r})") == 12


def test_the_environment_comes_before_the_machine_and_takes_nothing_of_the_other_line(machine):
    machine.wheels("12.9", ["nvrtc"])
    machine.toolkit("usr/local/cuda", "13.0")
    major, folder, error = machine.value("line(), headers('cudart'), failure(load, 'nvvm')")
    assert (major, folder) == (12, None)
    assert "libnvvm.so.4 (for CUDA 13, and CUDA 12 is in use)" in error


def test_a_caller_can_ask_for_the_other_line(machine):
    machine.wheels("13.5")
    machine.wheels("12.9")
    assert machine.value(
        "line(), load('nvrtc', major=12).version, load('nvrtc').version, headers('cudart', major=12)"
    ) == [13, "12.9", "13.5", "site/nvidia/cuda_runtime/include"]


def test_a_maths_library_may_be_of_the_other_line_unless_the_line_is_pinned(machine):
    machine.wheels("13.5")
    for name in ("cublas", "cublasLt"):
        library(machine.site / f"nvidia/cublas/lib/lib{name}.so.12")
    assert machine.value("load('cublas').abs_path") == "site/nvidia/cublas/lib/libcublas.so.12"
    assert "pip install nvidia-cublas`" in machine.value("failure(load, 'cublas')", CUPOLA_CUDA=13)
