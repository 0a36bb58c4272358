"""`cupola abi generate` and `cupola abi check`."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from ..abi._commands import check, generate
from ..abi._package import Settings
from ..abi._report import Misuse, Report, one_line

_ACTIONS = {
    "generate": "write a snapshot of each module; exits 1 if a module could not be read",
    "check": "compare the package with its snapshots; exits 0 if compatible, and 1 if broken",
}


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) <= 86400:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0 and up to 86400")


def _folder(text: str) -> str:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a folder")
    return os.path.abspath(text)


def _definition(text: str) -> str:
    if not all("=" in item for item in text.split(",")):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in _ACTIONS.items():
        add = actions.add_parser(name, help=summary, description=summary).add_argument
        add("package", metavar="PACKAGE", help="an installed package, as `import` names it")
        add("folder", metavar="DIR", type=Path, help="the folder of its .abi.json files")
        if name == "generate":
            add("--force", action="store_true", help="replace the snapshots that DIR holds")
        add("--json", dest="as_json", action="store_true", help="print the result as JSON")
        repeated: dict[str, Any] = {"action": "append", "default": []}
        add("--exclude", metavar="PATTERN", help="leave out modules or names, as in '*._*'", **repeated)
        add("-I", "--include", metavar="FOLDER", type=_folder, help="look for .pxd files here", **repeated)
        add("-E", "--define", metavar="NAME=VALUE", type=_definition, help="for IF in .pxd files", **repeated)
        add("--timeout", metavar="SECONDS", type=_seconds, default=60, help="for each import (default: 60)")


def _count(items: list[Any], noun: str) -> str:
    return f"{len(items)} {noun}{'s' * (len(items) != 1)}"


def _print_text(action: str, package: str, folder: Path, report: Report) -> None:
    for problem in report.problems:
        print(problem)
    for note in report.notes:
        print(f"note: {note}")
    modules = _count(report.modules, "module")
    if action == "generate":
        failed = f"; {_count(report.problems, 'error')}" if report.problems else ""
        print(one_line(f"Recorded {modules} of {package} in {folder}{failed}."))
    else:
        verdict = f"broken: {_count(report.problems, 'break')} and" if report.problems else "compatible:"
        print(f"{package} is {verdict} {_count(report.additions, 'addition')}, with {modules} checked.")


def _print_json(action: str, package: str, report: Report) -> None:
    result: dict[str, Any] = {"package": package, "modules": report.modules}
    findings = {"errors": report.problems}
    if action == "check":
        result["compatible"] = not report.problems
        findings = {"breaks": report.problems, "additions": report.additions}
    for key, items in {**findings, "notes": report.notes}.items():
        result[key] = [item._asdict() for item in items]
    print(json.dumps(result, indent=2))


def run(action: str, package: str, folder: Path, as_json: bool, force: bool = False, **options: Any) -> int:
    settings = Settings(**options)
    try:
        if action == "generate":
            report = generate(package, folder, settings, force)
        else:
            report = check(package, folder, settings)
    except Misuse as error:
        print(one_line(f"cupola abi {action}: {error}"), file=sys.stderr)
        if as_json:
            print(json.dumps({"package": package, "error": str(error)}, indent=2))
        return 2
    try:
        if as_json:
            _print_json(action, package, report)
        else:
            _print_text(action, package, folder, report)
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`, which must not change the verdict
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
    return 1 if report.problems else 0
