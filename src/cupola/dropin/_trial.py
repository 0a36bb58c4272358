"""Finds out whether the drop-in is in force in this environment, by starting its Python."""

import os
import subprocess
import sys

from ._environment import users_python_path

_PROGRAM = """
import sys
if "cupola.dropin" not in sys.modules:
    sys.exit("Python does not find Cupola as it starts; install it in this very environment")
if not sys.modules["cupola.dropin"].is_installed():
    sys.exit("another .pth file imports one of NVIDIA's modules first")
"""


def why_not_in_force() -> str | None:
    """None if it is in force. Otherwise what would stand in the way of our .pth file."""
    done = subprocess.run(
        [sys.executable, "-c", _PROGRAM],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(users_python_path())},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    return (done.stderr.strip() or "Python fails to start").splitlines()[-1] if done.returncode else None
