"""`cupola run`."""

import argparse
import os
import re
import sys

from ..dropin._environment import is_user_install, python_path_for_run

_USAGE = """usage: cupola run [Python's options] (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]

Runs Python with Cupola standing in for cuda.bindings, cuda.core and cuda.pathfinder, in child processes too.
All that follows `run` goes to Python as it is."""

_CURES = dict.fromkeys("EI", "leave it out, or use `cupola enable`") | dict.fromkeys("Ss", "leave it out")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.prefix_chars = "\0"  # no word is an option of ours
    parser.add_argument("words", nargs=argparse.REMAINDER)


def run(words: list[str]) -> int:
    """Becomes that Python, so the exit status, the signals and the terminal are the program's own."""
    if words[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    try:
        if flag := _flag_that_skips_startup(words):
            raise ValueError(f"with -{flag}, Python would not load Cupola; {_CURES[flag]}")
        environment = os.environ | {"PYTHONPATH": python_path_for_run()}
        os.execve(sys.executable, [sys.executable, *words], environment)
    except (OSError, ValueError) as error:
        print(f"cupola run: {error}", file=sys.stderr)
        return 2


def _flag_that_skips_startup(words: list[str]) -> str | None:
    skipping = _CURES.keys() - (set() if is_user_install() else {"s"})
    remaining = iter(words)
    for word in remaining:
        if word == "--check-hash-based-pycs":
            next(remaining, None)
            continue
        if not (match := re.fullmatch(r"-(?=\w)([^cmWX]*)(.?)(.*)", word, re.DOTALL)):
            break
        flags, option, value = match.groups()
        if found := skipping & set(flags):
            return min(found)
        if option in ("c", "m"):
            break
        if option and not value:
            next(remaining, None)
    return None
