"""The `cupola` command. Each command is a module with `run`, and with `add_arguments` if it takes any."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from .. import __version__

__all__ = ["main"]

_COMMANDS = {
    "demo": "compile and run three kernels, and check them against NumPy",
    "doctor": "show the driver, GPUs and toolkit in use, and what is wrong with them",
    "devices": "list the GPUs with their memory, load, temperature, power and processes",
    "cache": "show or clear the compile cache",
    "run": "run a Python program with Cupola standing in for cuda.bindings, cuda.core and cuda.pathfinder",
    "enable": "make Cupola stand in for the cuda.* packages in this whole environment",
    "disable": "undo `cupola enable`",
    "abi": "record the ABI of a Cython package, or check it against a record",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    words = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(prog="cupola", description="CUDA from Python.")
    parser.add_argument("--version", action="version", version=f"cupola {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = importlib.import_module(f"._{name}", __name__)
            if hasattr(module, "add_arguments"):
                module.add_arguments(command)
    options = vars(parser.parse_args(words))
    try:
        return int(importlib.import_module(f"._{options.pop('command')}", __name__).run(**options))
    except KeyboardInterrupt:
        return 130
