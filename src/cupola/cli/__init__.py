"""The `cupola` command."""

import argparse
import importlib
from collections.abc import Sequence

from .. import __version__

__all__ = ["main"]

_COMMANDS = {
    "demo": "compile and run three kernels, and check them against NumPy",
    "doctor": "show the driver, GPUs and toolkit in use, and what is wrong with them",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="cupola", description="CUDA from Python.")
    parser.add_argument("--version", action="version", version=f"cupola {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary, description=summary)
    commands.choices["doctor"].add_argument(
        "--json", action="store_true", dest="as_json", help="print the report as JSON"
    )
    options = vars(parser.parse_args(argv))
    command = options.pop("command")
    try:
        return int(importlib.import_module(f"._{command}", __name__).run(**options))
    except KeyboardInterrupt:
        return 130
