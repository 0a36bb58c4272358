"""Starts Python and the command as a user's shell would."""

import os
import subprocess
import sys
import textwrap


def start(*command, check=True, cwd=None, path=(), stdin=None, **environment):
    """`path` goes ahead of the inherited PYTHONPATH."""
    inherited = [
        os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry
    ]
    merged = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [*path, *inherited])), **environment}
    done = subprocess.run(
        [textwrap.dedent(str(word)) for word in command],
        env={name: str(value) for name, value in merged.items() if value is not None},
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def python(*words, **options):
    return start(sys.executable, *words, **options)


def cupola_run(*words, **options):
    return python("-m", "cupola", "run", *words, **options)
