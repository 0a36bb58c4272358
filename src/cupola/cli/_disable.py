"""`cupola disable`."""

import os
import sys

from ..dropin._environment import enabled_by
from ..dropin._trial import why_not_in_force


def run() -> int:
    paths = enabled_by()
    for path in paths:
        try:
            os.remove(path)
        except OSError as error:
            print(f"cupola disable: {error}; run it as the user who ran `cupola enable`", file=sys.stderr)
            return 1
        print(f"Removed {path!r}.")
    if not why_not_in_force():
        print(
            "cupola disable: Cupola still stands in for cuda.*; if this environment sees the packages "
            "of another, run `cupola disable` there",
            file=sys.stderr,
        )
        return 1
    state = "no longer stands in for cuda.*" if paths else "was not enabled"
    print(f"Cupola {state} in this environment.")
    return 0
