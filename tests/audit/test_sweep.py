"""Bad input to every function and field, with the engine as it was built and again under the sanitizers."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import cupola
from cupola import _engine
from generator import model, shapes, tables

from .entries import table_of, whole_table, with_argument
from .recorder import locked
from .sweep import SPARE_MEGABYTES

NATIVE = model.MODEL.parent / "native"


@pytest.fixture(scope="session")
def sanitized(built):
    """The settings for a process whose Cupola has an engine built with AddressSanitizer and UBSan."""
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    if not os.path.isabs(runtime):
        pytest.skip("gcc has no libasan")
    with locked(built / "sanitized") as folder:
        engine = folder / "cupola" / Path(_engine.__file__).name
        if not engine.exists():
            for package in {Path(cupola.__file__).parent, Path(_engine.__file__).parent}:
                shutil.copytree(
                    package, engine.parent, ignore=shutil.ignore_patterns("*.so"), dirs_exist_ok=True
                )
            used = [whole_table(library) for library in model.bound_libraries(model.MODEL)]
            (folder / "shapes.c").write_text(
                shapes.source(f[4] for table in used for f in tables.functions_of(table))
            )
            flags = [
                "-shared",
                "-fPIC",
                "-O0",
                "-g1",
                "-fsanitize=address,undefined",
                "-fno-sanitize-recover=all",
            ]
            includes = [f"-I{NATIVE}", f"-I{sysconfig.get_path('include')}"]
            subprocess.run(
                ["gcc", *flags, *includes, *NATIVE.glob("*.c"), folder / "shapes.c", "-o", engine], check=True
            )
    return {
        "first_on_path": [folder],
        "AUDIT_ENGINE": str(engine),
        "LD_PRELOAD": runtime,
        "PYTHONMALLOC": "malloc",  # so that each Python object has guarded edges
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=16"
        f":max_allocation_size_mb={SPARE_MEGABYTES}:hard_rss_limit_mb=2000",
    }


def test_bad_input_is_refused_or_arrives_whole(library, line, problems):
    assert problems("sweep", library, line) == []


def test_bad_input_is_harmless_under_the_sanitizers(library, line, problems, sanitized):
    assert problems("sweep", library, line, **sanitized) == []


def test_a_planted_truncation_is_found(problems):
    entry = table_of("nvjitlink", 13)["nvJitLinkAddFile"]
    planted = {"nvJitLinkAddFile": with_argument(entry, 1, 2, ("int", 8, True))}
    [problem] = problems("sweep", "nvjitlink", 13, planted)
    assert problem.startswith("add_file(input_type=-2147483649): Mismatch: input_type arrived as")


def test_a_planted_overrun_is_found_by_the_sanitizer(problems, sanitized):
    name = "cuDeviceGetHostAtomicCapabilities"
    planted = {
        name: with_argument(table_of("driver", 13)[name], 0, 2, ("int", 1, False))
    }  # too small an output
    [problem] = problems("sweep", "driver", 13, planted, **sanitized)
    assert problem.startswith(f"crashed in {name}(")
    assert "heap-buffer-overflow" in problem
