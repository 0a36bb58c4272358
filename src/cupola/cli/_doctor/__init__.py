"""`cupola doctor`."""

import argparse
import json
import sys

from . import report, text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", dest="as_json", help="print the report as JSON")


def run(as_json: bool) -> int:
    found = report.gather()
    output = json.dumps(found, indent=2) if as_json else text.render(found)
    encoding = sys.stdout.encoding or "utf-8"
    print(output.encode(encoding, "backslashreplace").decode(encoding))  # a path can hold any bytes
    return 0 if found["ok"] else 1
