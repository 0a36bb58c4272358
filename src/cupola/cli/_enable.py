"""`cupola enable`."""

import sys

from ..dropin._environment import enable


def run() -> int:
    try:
        path = enable()
    except OSError as error:
        print(
            f"cupola enable: this environment cannot be changed ({error}); "
            "use `cupola run`, or a virtual environment of your own",
            file=sys.stderr,
        )
        return 1
    print(f"Cupola now stands in for cuda.bindings, cuda.core and cuda.pathfinder, through {path!r}.")
    print("`cupola disable` undoes that.")
    return 0
