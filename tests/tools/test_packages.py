"""A quick estimate of the packages' sizes, and the checks that `make dist` makes of the real ones."""

import random
import tarfile
import zipfile
from pathlib import Path

import pytest

import cupola
from tools import packages

pytestmark = pytest.mark.skipif(not (packages.ROOT / ".git").exists(), reason="needs a git checkout")


def test_the_installed_package_would_fit_in_a_wheel(tmp_path):
    folder = Path(cupola.__file__).parent
    with zipfile.ZipFile(tmp_path / "wheel.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for path in folder.rglob("*"):
            if path.is_file() and path.suffix != ".pyc":
                wheel.write(path, path.relative_to(folder.parent))
    assert 100_000 < (tmp_path / "wheel.zip").stat().st_size < packages.LIMIT


def test_the_tree_would_fit_in_an_sdist(tmp_path):
    with tarfile.open(tmp_path / "cupola.tar.gz", "w:gz", compresslevel=6) as sdist:
        for name in packages.tracked():
            sdist.add(packages.ROOT / name, f"cupola/{name}")
    assert list(packages.faults(tmp_path / "cupola.tar.gz")) == []


def test_each_fault_of_a_wheel_is_found(tmp_path):
    with zipfile.ZipFile(tmp_path / "bad.whl", "w") as wheel:
        wheel.writestr("cupola/__init__.py", random.randbytes(2 * 2**20))
        wheel.writestr("cupola/_engine.abi3.so", b"\x7fELF\0.symtab\0")
    size, stripped, *lacking = packages.faults(tmp_path / "bad.whl")
    assert size.endswith("must stay under 2,097,152") and stripped == "cupola/_engine.abi3.so is not stripped"
    assert {"lacks cupola/cli/demo.cu", "lacks cupola/_cython.*so"} <= set(lacking)
    assert not {"lacks cupola/__init__.py", "lacks cupola/_engine.*so"} & set(lacking)
