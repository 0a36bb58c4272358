"""`make bench`."""

import argparse
import importlib
import json
import platform
from pathlib import Path

from cupola.bindings.checked import driver
from cupola.core import Device
from cupola.pathfinder._gpu import why_no_gpu

from . import chart
from .results import Figure, table

# Each is a module with `run`. Those that need a GPU are given the number of rounds.
ON_GPU = ("calls", "solver", "graphs", "bandwidth", "system", "compiling", "cython")
PARTS = (*ON_GPU, "imports", "pathfinder", "cpu-device")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; may be repeated")
    parser.add_argument("--rounds", type=int, default=300, help="batches for each call")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    parser.add_argument("--chart", type=Path, help="also draw the headline rows in this SVG file")
    options = parser.parse_args()
    parts = options.only or PARTS
    reason = why_no_gpu()
    if options.chart and (reason or "calls" not in parts):
        parser.error(f"--chart draws the part `calls`, but {reason or '--only leaves that out'}")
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
    saved = {"machine": machine, "figures": [{**each._asdict(), "ratio": each.ratio} for each in figures]}
    if options.json:
        options.json.write_text(json.dumps(saved, indent=1) + "\n")
    if options.chart:
        options.chart.write_text(chart.draw(saved), encoding="utf-8")


main()
