"""Runs audits in a process of their own, since a process has one CUDA line and a fault may crash it.

python -m audit FOLDER LIBRARY LINE JOB [NAME=ENTRY ...], where each NAME gets that entry in the table.
"""

import ast
import faulthandler
import json
import marshal
import mmap
import os
import random
import sys
from pathlib import Path

from cupola import _engine
from cupola.bindings import _loader
from cupola.bindings._library import library

from . import calls, classes, sweep
from .header import TARGETS
from .recorder import Recorder
from .values import Samples

SEED = 4


class _Neighbour:
    """A library that the audited one's hand-written functions may call. It succeeds, and writes nothing."""

    def __init__(self, *target):
        self._target, self._recorder = target, None

    def __getattr__(self, name):
        self._recorder = self._recorder or Recorder(*self._target)
        return getattr(self._recorder, name)


def main(folder, name, line, job, *planted):
    faulthandler.enable()
    os.environ.pop("LD_PRELOAD", None)
    assert _engine.__file__ == os.environ.get("AUDIT_ENGINE", _engine.__file__)
    root, line, owner = Path(folder), int(line), library(name)
    for other, on_line in sorted(TARGETS, key=lambda target: target[1] == line):
        _loader._providers[other] = _Neighbour(root, other, on_line)
    recorder = _loader._providers[name] = Recorder(root, name, line)
    for key, _, entry in (fault.partition("=") for fault in planted):
        owner._table[key] = marshal.dumps(ast.literal_eval(entry))
    steps = 0
    with open(os.environ["AUDIT_PROGRESS"], "r+b") as file, mmap.mmap(file.fileno(), 0) as progress:

        def note(step):
            """Leaves word of what is being tried, for the test to quote after a crash."""
            nonlocal steps
            steps += 1
            progress[:] = step.encode()[: len(progress)].ljust(len(progress))

        given = owner, recorder, Samples(owner, random.Random(SEED)), note
        jobs = {
            "calls": lambda: calls.audit(*given),
            "classes": lambda: classes.audit(*given, line),
            "sweep": lambda: sweep.audit(*given, line),
        }
        problems = list(dict.fromkeys(jobs[job]()))
    print(json.dumps({"steps": steps, "problems": problems}))


main(*sys.argv[1:])
