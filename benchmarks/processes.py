"""Runs a measurement in a new process."""

import json
import os
import subprocess
import sys

PRELUDE = """
import time
def status(field):
    with open("/proc/self/status") as rows:
        return next(int(row.split()[1]) for row in rows if row.startswith(field)) / 1024
"""


def measure(code: str, **environment: str) -> list[float]:
    """`code` prints a list of numbers. It can call status("VmRSS") and its like, which give MiB."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    output = subprocess.check_output([sys.executable, "-c", PRELUDE + code], env=inherited | environment)
    return list(map(float, json.loads(output)))
