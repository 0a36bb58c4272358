"""Asks questions in a child process, so that a library that crashes or hangs costs only its own answer."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterable

from . import probes
from .probes import Facts

PATIENCE = 120  # seconds; a driver with many GPUs can take most of a minute to start

# The child must search the same folders as its parent.
_CODE = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import answer; answer(sys.argv[1])"


def ask(questions: Iterable[str], driver: str = "gpu") -> dict[str, Facts]:
    """An answer for each question. One that failed has an "error"."""
    answers: dict[str, Facts] = {}
    left = list(questions)
    while left:
        output, ending = _run(left, driver)
        for row in output.split(b"\n")[:-1]:
            answers[left.pop(0)] = json.loads(row)
        if left:
            answers[left.pop(0)] = {"error": ending, "crashed": True}
    return answers


def _run(questions: list[str], driver: str) -> tuple[bytes, str]:
    """What the child wrote, and how it ended."""
    command = [sys.executable, "-P", "-c", _CODE, ",".join(questions), *map(str, sys.path)]
    environment = os.environ | {"CUPOLA_DRIVER": driver}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired as expired:
        return expired.stdout or b"", f"it did not answer within {PATIENCE} seconds"
    except OSError as error:
        return b"", f"Python could not be started: {error}"
    if done.returncode < 0:
        return done.stdout, f"it killed the process ({signal.strsignal(-done.returncode)})"
    last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return done.stdout, f"it ended the process with status {done.returncode}: {last_words}".removesuffix(": ")


def answer(questions: str) -> None:
    """The child's side: one line of JSON for each question."""
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # whatever a library prints is no answer
        for question in questions.split(","):
            try:
                facts = probes.ask(question)
            except Exception as error:
                facts = {"error": str(error) or type(error).__name__}
            print(json.dumps(facts), file=answers, flush=True)
