"""`cupola cache info` and `cupola cache clear`."""

import argparse
import os
import sys

from ..core._compile.cache import FileStreamProgramCache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("info", "clear"))
    parser.add_argument("--path", help="a cache's folder, if not the default one")


def run(action: str, path: str | None) -> int:
    if path is not None and not os.path.isdir(os.path.expanduser(path)):
        print(f"cupola cache: {path!r} is not a folder", file=sys.stderr)
        return 1
    cache = FileStreamProgramCache(path)
    try:
        files = list(cache._files())
        if action == "clear":
            cache.clear()
    except OSError as error:
        print(f"cupola cache: {error}", file=sys.stderr)
        return 1
    count, size = sum(file.is_entry for file in files), sum(file.size for file in files)
    summary = f"{count} {'entry' if count == 1 else 'entries'}, {size / 2**20:.2f} MiB"
    print(f"{cache._folder!r}: {'removed ' * (action == 'clear')}{summary}")
    return 0
