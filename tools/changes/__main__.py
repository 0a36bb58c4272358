"""Shows, or runs, the tests that the changes since BASE can affect."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from . import lines
from .diff import Diff, GitError
from .selection import Selection, everything, select

_NO_TESTS = 5  # pytest's status when a group has none for a line


def _show(chosen: Selection) -> None:
    if chosen.reason:
        print(f"Everything, because {chosen.reason}.")
    for group, on_lines in sorted(chosen.tests.items()):
        print(f"{group if group.isprintable() else ascii(group):<28}CUDA", *sorted(on_lines))
    if chosen.docs or not chosen.tests:
        print("docs" if chosen.docs else "Nothing to run.")


def _run(chosen: Selection, root: Path, arguments: list[str]) -> int:
    """One pytest run for each set of lines, and then the manual."""
    failed = False
    for on_lines in sorted({tuple(sorted(each)) for each in chosen.tests.values()}):
        groups = sorted(group for group, each in chosen.tests.items() if each == set(on_lines))
        options = [f"--cuda-line={line}" for line in on_lines if set(on_lines) != lines.every_line(root)]
        status = subprocess.call([sys.executable, "-m", "pytest", *groups, *options, *arguments], cwd=root)
        failed |= status not in (0, _NO_TESTS)
    if chosen.docs:
        failed |= subprocess.call(["make", "docs"], cwd=root) != 0
    return int(failed)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.changes", description=__doc__)
    since = parser.add_mutually_exclusive_group(required=True)
    since.add_argument("base", metavar="BASE", nargs="?", help="the branch or commit where the work started")
    since.add_argument("--all", action="store_true", help="select everything")
    parser.add_argument("--line", type=int, help="keep only the tests of this CUDA line, and nothing else")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the selection as JSON")
    output.add_argument("--run", nargs=argparse.REMAINDER, help="run it; what follows goes to pytest")
    options, root = parser.parse_args(argv), Path.cwd()
    if not (root / lines.SOURCES).is_file():
        parser.error(f"there is no {lines.SOURCES} here; run this in the root of the repository")
    try:
        every_line = lines.every_line(root)
    except (ValueError, KeyError) as error:
        parser.error(f"{lines.SOURCES} does not list the CUDA lines: {error}")
    if options.line not in (None, *every_line):
        parser.error(f"--line is {options.line}; the lines are {sorted(every_line)}")
    try:
        chosen = everything(root, "of --all") if options.all else select(Diff(root, options.base))
    except GitError as error:
        parser.error(str(error))
    if options.line:
        tests = {group: {options.line} for group, each in chosen.tests.items() if options.line in each}
        chosen = Selection(tests, reason=chosen.reason)
    if options.json:
        needed = sorted(set[int]().union(*chosen.tests.values()))
        groups = {group: sorted(each) for group, each in sorted(chosen.tests.items())}
        print(
            json.dumps({"docs": chosen.docs, "packages": chosen.packages, "lines": needed, "tests": groups})
        )
        return 0
    _show(chosen)
    sys.stdout.flush()
    return 0 if options.run is None else _run(chosen, root, options.run)


if __name__ == "__main__":
    sys.exit(main())
