"""The cost of polling a GPU through NVML, above the same calls from C. The method is that of calls.py."""

import ctypes
import importlib
import random
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cupola.pathfinder import load_nvidia_dynamic_lib

from .calls import BATCH, WARM_UP, Row, _python_loop
from .results import Figure

POLL = "device.memory_info.used; device.utilization.gpu; device.temperature.get_sensor()"
# nvidia-ml-py gets the older of its two temperature functions, which is its quicker one.
PYNVML_POLL = (
    "pynvml.nvmlDeviceGetMemoryInfo(gpu, pynvml.nvmlMemory_v2).used; "
    "pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu; pynvml.nvmlDeviceGetTemperature(gpu, 0)"
)
ROWS = [
    Row("poll memory, utilisation and temperature", "all_three", POLL, target=1),
    Row(
        "poll memory, utilisation and temperature",
        "all_three",
        POLL,
        PYNVML_POLL,
        target=1,
        needs="pynvml",
        against="nvidia-ml-py",
    ),
    Row("nvml.device_get_temperature_v", "temperature", "nvml.device_get_temperature_v(handle, 0)"),
]


def _names(package: str) -> dict[str, Any]:
    system, nvml = (importlib.import_module(f"{package}.{name}") for name in ("core.system", "bindings.nvml"))
    names = {"device": system.Device(index=0), "nvml": nvml, "handle": nvml.device_get_handle_by_index_v2(0)}
    if find_spec("pynvml"):
        pynvml = importlib.import_module("pynvml")
        pynvml.nvmlInit()
        names |= {"pynvml": pynvml, "gpu": pynvml.nvmlDeviceGetHandleByIndex(0)}
    return names


def _c_loops(handle: int) -> Callable[[str, int], float]:
    ctypes.CDLL(load_nvidia_dynamic_lib("nvml").abs_path, ctypes.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/system.so"
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", Path(__file__).with_suffix(".c"), "-o", built], check=True
        )
        loops = ctypes.CDLL(built)

    def run(name: str, calls: int) -> float:
        loop = getattr(loops, name)
        loop.restype = ctypes.c_double
        if (nanoseconds := float(loop(ctypes.c_void_p(handle), calls))) < 0:
            raise RuntimeError(f"a call failed in the C loop {name}")
        return nanoseconds

    return run


def run(rounds: int) -> Iterator[Figure]:
    ours, theirs = _names("cupola"), _names("cuda")
    c_loop, shuffle = _c_loops(ours["handle"]), random.Random(0)
    for row in ROWS:
        if row.needs and row.needs not in theirs:
            continue
        loops: list[Callable[[int], float]] = [
            partial(c_loop, row.loop),
            _python_loop(row.ours, ours),
            _python_loop(row.theirs or row.ours, theirs),
        ]
        samples = []
        for _ in range(rounds):
            times = [0.0] * 3
            for side in shuffle.sample(range(3), 3):
                loops[side](WARM_UP)
                times[side] = loops[side](BATCH)
            samples.append([times[0], times[1] - times[0], times[2] - times[0]])
        base, mine, other = map(statistics.median, zip(*samples, strict=True))
        yield Figure(row.name, "ns", mine, other, base, row.against, row.target)
