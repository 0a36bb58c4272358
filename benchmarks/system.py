"""The cost of polling a GPU through NVML, above the same calls from C. The method is that of calls.py."""

import ctypes
import importlib
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from . import timing
from .calls import Row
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


def run(rounds: int) -> Iterator[Figure]:
    ours, theirs = _names("cupola"), _names("cuda")
    built = timing.build("system.c", "nvml")
    for row in ROWS:
        if row.needs and row.needs not in theirs:
            continue
        loops = [
            timing.c_loop(built, row.loop, ctypes.c_void_p(ours["handle"])),
            timing.python_loop(row.ours, ours),
            timing.python_loop(row.theirs or row.ours, theirs),
        ]
        base, mine, other = timing.medians([timing.one_round(loops, lambda: None) for _ in range(rounds)])
        yield Figure(row.name, "ns", mine, other, base, row.against, row.target)
