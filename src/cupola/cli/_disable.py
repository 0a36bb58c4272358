"""`cupola disable`."""

import os
import sys

from ..dropin._environment import enabled_by


def run() -> int:
    paths = enabled_by()
    for path in paths:
        try:
            os.remove(path)
        except OSError as error:
            print(f"cupola disable: {error}; run it as the user who ran `cupola enable`", file=sys.stderr)
            return 1
        print(f"Removed {path!r}. Cupola no longer stands in for cuda.* in this environment.")
    if not paths:
        print("Cupola was not enabled in this environment.")
    return 0
