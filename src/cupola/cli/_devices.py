"""`cupola devices`. docs/system.md describes what `--json` prints."""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ..bindings import nvml
from ..core import system
from ..core.system._processes import processes
from ..pathfinder import DynamicLibNotFoundError

T = TypeVar("T")
Facts = dict[str, Any]

FORMAT = 1
_LONGEST_INTERVAL = 86400
_CLEAR_SCREEN = "\x1b[H\x1b[2J"
# What a healthy GPU may answer. Any other failure is shown.
_UNAVAILABLE = (
    system.NotSupportedError,
    system.NoPermissionError,
    system.NotFoundError,
    system.NoDataError,  # for the name of a process that is ending
    system.FunctionNotFoundError,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", dest="as_json", help="print JSON instead of a table")
    parser.add_argument(
        "--watch",
        nargs="?",
        const=1.0,
        type=_interval,
        metavar="SECONDS",
        help="repeat until Ctrl-C, every second unless told otherwise; JSON then has one line a reading",
    )


def _interval(text: str) -> float:
    try:
        if 0 < float(text) <= _LONGEST_INTERVAL:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a number of seconds above 0 and up to {_LONGEST_INTERVAL}"
    )


def run(as_json: bool, watch: float | None) -> int:
    try:
        while True:
            report = _gather()
            if as_json:
                print(json.dumps(report, indent=None if watch else 2), flush=True)
            elif watch and sys.stdout.isatty():
                print(_CLEAR_SCREEN + _render(report), flush=True)
            else:
                print(_render(report) + "\n" * bool(watch), flush=True)
            if not watch:
                return int(any(device["error"] for device in report["devices"]))
            time.sleep(watch)
    except DynamicLibNotFoundError as error:
        print(f"cupola devices: {error}", file=sys.stderr)
    except system.NvmlError as error:
        print(f"cupola devices: NVML failed ({error}); `cupola doctor` may find the cause", file=sys.stderr)
    except KeyboardInterrupt:
        return 0 if watch else 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        return 0
    return 1


def _gather() -> Facts:
    devices = [_describe(index) for index in range(system.get_num_devices())]
    return {
        "format": FORMAT,
        "time": time.time(),
        "driver": nvml.system_get_driver_version(),
        "devices": devices,
    }


def _describe(index: int) -> Facts:
    """Every key is there, whatever failed."""
    errors: list[str] = []
    try:
        device = system.Device(index=index)
    except system.NvmlError as error:
        device = None
        errors.append(str(error))

    def ask(question: Callable[[system.Device], T]) -> T | None:
        try:
            return None if device is None else question(device)
        except _UNAVAILABLE:
            pass
        except system.NvmlError as error:
            errors.append(str(error))
        return None

    memory = ask(lambda gpu: gpu.memory_info)
    computing = ask(lambda gpu: gpu.compute_running_processes)
    drawing = ask(lambda gpu: processes(nvml.device_get_graphics_running_processes_v3(gpu._handle)))
    users = {process.pid: process for process in (*(drawing or ()), *(computing or ()))}

    def describe_process(pid: int) -> Facts:
        return {
            "pid": pid,
            "name": ask(lambda _: system.get_process_name(pid)),
            "memory_bytes": ask(lambda _: users[pid].used_gpu_memory),
        }

    return {
        "index": index,
        "name": ask(lambda gpu: gpu.name),
        "uuid": ask(lambda gpu: gpu.uuid),
        "memory_used_bytes": memory and memory.used,
        "memory_total_bytes": memory and memory.total,
        "load_percent": ask(lambda gpu: gpu.utilization.gpu),
        "temperature_celsius": ask(lambda gpu: gpu.temperature.get_sensor()),
        "power_watts": ask(lambda gpu: nvml.device_get_power_usage(gpu._handle) / 1000),
        "power_limit_watts": ask(lambda gpu: nvml.device_get_enforced_power_limit(gpu._handle) / 1000),
        "processes": None if computing is drawing is None else list(map(describe_process, sorted(users))),
        "error": errors[0] if errors else None,
    }


def _render(report: Facts) -> str:
    devices = report["devices"]
    if not devices:
        return f"The driver ({report['driver']}) has no GPUs."
    gpus = [
        [
            str(gpu["index"]),
            _harmless(gpu["name"]),
            _share(gpu["memory_used_bytes"], gpu["memory_total_bytes"], " MiB", 2**20),
            _number(gpu["load_percent"], "%"),
            _number(gpu["temperature_celsius"], " C"),
            _share(gpu["power_watts"], gpu["power_limit_watts"], " W"),
            _number(None if gpu["processes"] is None else len(gpu["processes"])),
        ]
        for gpu in devices
    ]
    users = [
        [
            str(gpu["index"]),
            str(user["pid"]),
            _number(user["memory_bytes"], " MiB", 2**20),
            _harmless(user["name"]),
        ]
        for gpu in devices
        for user in gpu["processes"] or ()
    ]
    sections = (
        _table("<<>>>>>", ["GPU", "Name", "Memory", "Load", "Temp", "Power", "Processes"], gpus),
        _table("<>><", ["GPU", "PID", "Memory", "Process"], users) if users else (),
        (f"GPU {gpu['index']} failed: {gpu['error']}" for gpu in devices if gpu["error"]),
    )
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _table(alignments: str, head: list[str], rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    for row in head, *rows:
        cells = zip(row, alignments, widths, strict=True)
        yield "  ".join(f"{cell:{alignment}{width}}" for cell, alignment, width in cells).rstrip()


def _number(value: float | None, unit: str = "", step: int = 1) -> str:
    return "-" if value is None else f"{value / step:,.0f}{unit}"


def _share(part: float | None, whole: float | None, unit: str, step: int = 1) -> str:
    return "-" if part is whole is None else f"{_number(part, '', step)} / {_number(whole, unit, step)}"


def _harmless(name: str | None) -> str:
    """Any user chooses the names of their processes, so what a terminal would obey is spelled out."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in name or "-")
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)
