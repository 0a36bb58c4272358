"""Where things are sought, and in which order."""

import os
import shutil
import subprocess

import pytest
from pathfinder.machines import CRASH, library, write

from cupola.pathfinder import _system

CUDART = "(r := load('cudart')).abs_path, r.found_via"
REAL_LOADER = "import importlib, cupola.pathfinder._system as s; importlib.reload(s)"


def test_places_are_tried_in_the_documented_order(machine):
    machine.wheels("13.0", ["cudart"])
    order = [
        ("conda", "conda"),
        ("loader", "system-search"),
        ("path", "CUDA_PATH"),
        ("home", "CUDA_PATH"),
        ("usr/local/cuda", "supported_install_dir"),
        ("usr/local/cuda-13.10", "supported_install_dir"),
        ("usr/local/cuda-13.2", "supported_install_dir"),
    ]
    conda, loader, path, home, *_ = roots = [machine.toolkit(name, "13.0", ["cudart"]) for name, _ in order]
    machine.variables.update(
        CONDA_PREFIX=conda, LD_LIBRARY_PATH=loader / "lib", CUDA_PATH=path, CUDA_HOME=home
    )
    assert machine.value(f"{CUDART}, r.passed_over") == [
        "site/nvidia/cu13/lib/libcudart.so.13",
        "site-packages",
        [[f"{name}/lib/libcudart.so.13", "later in the search order"] for name, _ in order],
    ]
    shutil.rmtree(machine.site / "nvidia")
    for root, (name, found_via) in zip(roots, order, strict=True):
        assert machine.value(CUDART) == [f"{name}/lib/libcudart.so.13", found_via]
        shutil.rmtree(root)


def test_a_loaded_library_comes_before_all_of_them(machine):
    machine.wheels("13.5")
    other = library(machine.root / "other/libcudart.so.13")
    found = machine.value(
        f"{CUDART}, r.was_already_loaded_from_elsewhere, r.passed_over[0][1]", f"ctypes.CDLL({str(other)!r})"
    )
    via, reason = "was-already-loaded-from-elsewhere", "another copy was already loaded"
    assert found == ["other/libcudart.so.13", via, True, reason]


def test_the_cuda_12_wheels_each_have_a_folder(machine):
    machine.wheels("12.9")
    assert machine.value(
        "load('nvvm').abs_path, headers('cccl'), headers('nvcc'), find_bitcode_lib('device')"
    ) == [
        "site/nvidia/cuda_nvcc/nvvm/lib64/libnvvm.so",
        "site/nvidia/cuda_cccl/include",
        "site/nvidia/cuda_nvcc/include",
        "site/nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc",
    ]


def test_wheels_are_found_in_any_folder_of_sys_path(machine):
    machine.toolkit("editable/nvidia/cu13", "13.0", ["cudart"])
    found = machine.value(CUDART, more_path=[machine.root / "editable"])
    assert found == ["editable/nvidia/cu13/lib/libcudart.so.13", "site-packages"]


def test_a_conda_environment_need_not_be_activated(machine):
    machine.toolkit(f"python/targets/{os.uname().machine}-linux", "13.0")
    (machine.root / "python/conda-meta").mkdir()
    assert (
        machine.value("load('nvrtc').found_via, locate_nvidia_header_directory('cccl').found_via")
        == ["conda"] * 2
    )


def test_a_library_that_the_loader_knows_leads_to_the_rest_of_its_toolkit(machine):
    toolkit = machine.toolkit("somewhere", "13.0")
    write(toolkit / "bin/nvcc", b"#!/bin/sh\n").chmod(0o755)
    write(toolkit / "lib/libcudadevrt.a")
    found = machine.value(
        "load('nvvm').found_via, find_nvidia_binary_utility('nvcc'), find_static_lib('cudadevrt')",
        LD_LIBRARY_PATH=toolkit / "lib",
    )
    assert found == ["system-ctk-root", "somewhere/bin/nvcc", "somewhere/lib/libcudadevrt.a"]


def test_a_product_has_a_variable_of_its_own(machine):
    library(machine.root / "nccl/build/lib/libnccl.so.2")
    write(machine.root / "nccl/build/include/nccl.h")
    found = machine.value("load('nccl').found_via, headers('nccl')", NCCL_HOME=machine.root / "nccl")
    assert found == ["NCCL_HOME", "nccl/build/include"]


def test_the_driver_comes_only_from_the_system_loader(machine):
    machine.driver(folder="usr/local/cuda/lib64")
    assert "no NVIDIA driver was found" in machine.value("failure(load, 'cuda')")


def test_the_loaders_cache_is_read_as_ldconfig_reads_it():
    ldconfig = shutil.which("ldconfig", path="/sbin:/usr/sbin")
    if not ldconfig or not os.path.exists(_system.CACHE):
        pytest.skip("this machine's loader has no cache")
    expected = {}
    for row in subprocess.check_output([ldconfig, "-p"], text=True).splitlines():
        if " => " in row:
            expected.setdefault(row.split()[0], []).append(row.partition(" => ")[2])
    assert {name: _system._cached(name) for name in expected} == expected


@pytest.mark.parametrize(
    "variables", [{"LD_LIBRARY_PATH": "/nowhere:"}, {"LD_LIBRARY_PATH": "lib"}, {"CUDA_HOME": "."}]
)
def test_the_current_directory_is_never_searched(machine, variables):
    here = machine.toolkit("here", "13.0", ["cudart"])
    machine.toolkit("here/nvidia/cu13", "13.0", ["cudart"])
    library(here / "libcudart.so.13")
    error = machine.value("failure(load, 'cudart')", cwd=here, more_path=[here], **variables)
    assert error.startswith("DynamicLibNotFoundError")


def test_a_driver_in_the_current_directory_is_not_left_to_the_loader(machine):
    here = library(machine.root / "here/libnvcudla.so").parent
    found = machine.value(
        "failure(load, 'nvcudla') or load('nvcudla').abs_path",
        REAL_LOADER,
        cwd=here,
        LD_LIBRARY_PATH="/nowhere:",
    )
    assert not found.startswith("here")


def test_a_run_path_like_nvrtc_12s_takes_no_part_of_glibc_from_the_current_directory(machine):
    planted = library(machine.root / "here/librt.so.1", CRASH)
    flags = ("-Wl,--no-as-needed,-rpath,$ORIGIN:", str(planted))
    library(machine.site / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12", flags=flags)
    found = machine.value("load('nvrtc').found_via", REAL_LOADER, cwd=planted.parent, CUPOLA_CUDA=12)
    assert found == "site-packages"
