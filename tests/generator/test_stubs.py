"""The stubs, as mypy sees them beside the package's source."""

import shutil
import subprocess
import sys

import pytest

from generator import model
from generator.__main__ import write_build

pytestmark = pytest.mark.line(12, 13)

GOOD = """
from typing import assert_type
from cupola.bindings import driver, nvjitlink, nvml, runtime
from cupola.bindings.checked import driver as checked

status, stream = driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
assert_type(status, driver.CUresult)
assert_type(checked.cuMemAllocAsync(8, hStream=stream), driver.CUdeviceptr)
config = driver.CUlaunchConfig()
config.hStream, config.attrs = 0, [driver.CUlaunchAttribute()]
assert_type(config.attrs[0].value.clusterDim.x, int)
assert_type(nvjitlink.create(1, ["-arch=sm_90"]), int)
runtime.cudaStreamSynchronize(stream)
assert_type(nvml.device_get_memory_info_v2(nvml.device_get_handle_by_index_v2(0)).used, int)
checked.cuModuleLoadDataEx(b"", 0, None, None)
"""
BAD = [
    "driver.cuInit('0')",
    "driver.cuStreamSynchronize(driver.CUevent())",
    "config.gridDimX = 1.5",
    "checked.cuMemAlloc(size=8)",
    "checked.cuModuleLoadDataEx(b'')",
    "nvjitlink.create(1, [2])",
    "driver.cuNothing",
]


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """The lines that strict mypy reports, by file."""
    folder = tmp_path_factory.mktemp("stubs")
    shutil.copytree(model.MODEL.parent / "src" / "cupola", folder / "cupola")
    write_build(model.MODEL, folder / "generated")
    shutil.copytree(folder / "generated" / "stubs", folder / "cupola" / "bindings", dirs_exist_ok=True)
    imports = "".join(f"import cupola.bindings.{name}\n" for name in model.bound_libraries(model.MODEL))
    (folder / "good.py").write_text(imports + GOOD)
    (folder / "bad.py").write_text("\n".join(["from good import config", *GOOD.splitlines()[2:4], *BAD]))
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file=", "good.py", "bad.py"]
    rows = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.splitlines()
    return [row for row in rows if ": error:" in row]


def test_a_sample_program_and_the_stubs_pass_strict_mypy(errors):
    wrong = [row for row in errors if row.startswith("good.py") or ".pyi:" in row]
    assert not wrong, "\n".join(wrong)


def test_each_wrong_use_fails_it(errors):
    assert {int(row.split(":")[1]) for row in errors if row.startswith("bad.py")} == set(
        range(4, 4 + len(BAD))
    )
