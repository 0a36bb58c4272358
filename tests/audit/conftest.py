import json
import os
import subprocess
import sys
import tempfile

import pytest

from . import recorder
from .header import CROSS, TARGETS

PYTHON = os.environ["AUDIT_PYTHON"] if CROSS else sys.executable


def pytest_generate_tests(metafunc):
    if {"library", "line"} <= set(metafunc.fixturenames):
        metafunc.parametrize(("library", "line"), TARGETS)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder for what is compiled, which all the workers of one run share."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "audit"


@pytest.fixture(scope="session")
def header_of(built):
    return lambda library, line: recorder.build(built, library, line)[0]


@pytest.fixture
def problems(built, record_property):
    """Runs one job in a new process, with any `planted` table entries, and returns what it found."""

    def run(job, library, line, planted=None, first_on_path=(), **environment):
        for target in TARGETS if CROSS else [(library, line)]:  # the other Python cannot build what it lacks
            recorder.build(built, *target)
        faults = [f"{name}={entry!r}" for name, entry in (planted or {}).items()]
        with tempfile.NamedTemporaryFile(buffering=0) as progress:
            progress.write(b" " * 200)
            environment |= {
                "AUDIT_PROGRESS": progress.name,
                "CUPOLA_CUDA": str(line),
                "OPENBLAS_NUM_THREADS": "1",
                "PYTHONPATH": os.pathsep.join(filter(None, [*map(str, first_on_path), *sys.path])),
            }
            done = subprocess.run(
                [PYTHON, "-m", "audit", built, library, str(line), job, *faults],
                env=os.environ | environment,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=600,
            )
            if done.returncode:
                progress.seek(0)
                return [
                    f"crashed in {progress.read().decode(errors='replace').strip()}\n{done.stderr[:6000]}"
                ]
        report = json.loads(done.stdout)
        assert report["steps"]
        record_property("steps", report["steps"])
        return report["problems"]

    return run
