"""`cupola enable`."""

import os
import sys

from ..dropin._environment import enable, enabled_by
from ..dropin._trial import why_not_in_force


def run() -> int:
    before = enabled_by()
    try:
        path = enable()
        if (why := why_not_in_force()) and path not in before:
            os.remove(path)
    except OSError as error:
        print(
            f"cupola enable: this environment cannot be changed ({error}); "
            "use `cupola run`, or a virtual environment of your own",
            file=sys.stderr,
        )
        return 1
    if why:
        print(f"cupola enable: it would have no effect, because {why}", file=sys.stderr)
        return 1
    print(f"Cupola now stands in for cuda.bindings, cuda.core and cuda.pathfinder, through {path!r}.")
    print("`cupola disable` undoes that.")
    return 0
