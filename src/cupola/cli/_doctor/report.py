"""Gathers the report. It is the JSON that `--json` prints, and docs/toolkit.md describes it."""

import os
import platform
import sys

from ... import __version__
from . import child, problems, standing
from .probes import ALWAYS_LISTED, COMPONENTS, Facts

FORMAT = 1

_VARIABLES = (
    "CUPOLA_CUDA",
    "CUPOLA_DRIVER",
    "CUDA_PATH",
    "CUDA_HOME",
    "CUDNN_PATH",
    "NCCL_HOME",
    "CONDA_PREFIX",
    "CUDA_VISIBLE_DEVICES",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
)

# Every key is there, whatever failed.
_OUTCOME: Facts = {"error": None, "crashed": False}
_FILE: Facts = dict.fromkeys(("path", "version", "major", "found_via", "toolkit")) | {"passed_over": []}
_BLANK: dict[str, Facts] = {
    "driver": _FILE | dict.fromkeys(("cuda", "kernel_module", "stub")) | _OUTCOME,
    "gpus": {"status": None, "devices": []} | _OUTCOME,
    "line": {"major": None, "reason": None, "in_environment": []} | _OUTCOME,
    "kernel": {"ran": False} | _OUTCOME,
}


def gather() -> Facts:
    answers = child.ask(["line", "driver"])
    if answers["driver"].get("path"):
        answers |= child.ask(["gpus"])
    report: Facts = {
        "format": FORMAT,
        "cupola": __version__,
        "python": {"version": platform.python_version(), "executable": sys.executable},
        "platform": platform.platform(),
        "environment": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
        "cuda_names": standing.facts(),
        **{section: blank | answers.get(section, {}) for section, blank in _BLANK.items()},
        "components": _components() if answers["line"].get("major") else {},
    }
    if not any(problem.severity == "error" for problem in problems.find(report)):
        report["kernel"] |= child.ask(["kernel"])["kernel"]
    report["problems"] = [problem._asdict() for problem in problems.find(report)]
    report["ok"] = report["kernel"]["ran"]
    return report


def _components() -> dict[str, Facts]:
    answers = {name: _FILE | _OUTCOME | facts for name, facts in child.ask(COMPONENTS).items()}
    return {
        name: facts
        for name, facts in answers.items()
        if name in ALWAYS_LISTED or facts["path"] or facts["passed_over"]
    }
