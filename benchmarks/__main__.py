"""`make bench`."""

import argparse
import importlib
import json
import platform
from pathlib import Path

from cupola.bindings.checked import driver
from cupola.core import Device
from cupola.pathfinder._gpu import why_no_gpu

from .results import Figure, table

# Each is a module with `run`. Those that need a GPU are given the number of rounds.
ON_GPU = ("calls", "solver", "graphs", "bandwidth", "system", "compiling", "cython")
PARTS = (*ON_GPU, "imports", "pathfinder", "cpu-device")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; may be repeated")
    parser.add_argument("--rounds", type=int, default=300, help="batches for each call")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args()
    parts = options.only or PARTS
    reason = why_no_gpu()
    gpu = (
        f"no calls are timed, because {reason}"
        if reason
        else f"{Device().name}, driver API {driver.cuDriverGetVersion()}"
    )
    machine = f"Python {platform.python_version()} on {platform.machine()}; {gpu}"
    figures: list[Figure] = []
    for part in parts:
        if not (reason and part in ON_GPU):
            run = importlib.import_module(f".{part.replace('-', '_')}", __package__).run
            figures += run(options.rounds) if part in ON_GPU else run()
    print(f"{machine}\n\n{table(figures)}")
    if options.json:
        rows = [{**figure._asdict(), "ratio": figure.ratio} for figure in figures]
        options.json.write_text(json.dumps({"machine": machine, "figures": rows}, indent=1) + "\n")


main()
