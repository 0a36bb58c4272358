"""The cost of a call above the same call from C. Needs a GPU."""

import ctypes
import importlib
import statistics
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from . import timing
from .results import Figure

POINTERS = ", ".join(f"float *p{i}" for i in range(16))
SOURCE = f"""
extern "C" __global__ void five(float a, const float *x, const float *y, float *out, int n) {{
    if (threadIdx.x < n) out[threadIdx.x] = a * x[threadIdx.x] + y[threadIdx.x];
}}
extern "C" __global__ void sixteen({POINTERS}) {{ *p15 = *p0; }}
"""


class Row(NamedTuple):
    """One statement for both packages, unless `theirs` is given. `loop` names a function of loops.c."""

    name: str
    loop: str
    ours: str
    theirs: str | None = None
    group: str = ""
    target: float | None = None
    needs: str = ""
    against: str = "upstream"


SIXTEEN = ", ".join(["x"] * 16)
FILL_CONFIG = (
    "made = driver.CUlaunchConfig(); made.gridDimX = 4; made.gridDimY = made.gridDimZ = 1; "
    "made.blockDimX = 256; made.blockDimY = made.blockDimZ = 1; made.hStream = custream"
)
ROWS = [
    Row("cuCtxGetCurrent", "get_current", "driver.cuCtxGetCurrent()", group="driver"),
    Row(
        "cuDeviceGetAttribute", "device_attribute", "driver.cuDeviceGetAttribute(WARP, cudev)", group="driver"
    ),
    Row(
        "cuPointerGetAttribute",
        "pointer_attribute",
        "driver.cuPointerGetAttribute(KIND, ptr)",
        group="driver",
    ),
    Row("cuEventRecord", "record", "driver.cuEventRecord(cuevent, custream)", group="driver"),
    Row(
        "cuEventCreate + Destroy",
        "event",
        "driver.cuEventDestroy(driver.cuEventCreate(2)[1])",
        group="driver",
    ),
    Row(
        "cuMemAllocAsync + FreeAsync",
        "allocate",
        "driver.cuMemFreeAsync(driver.cuMemAllocAsync(1024, custream)[1], custream)",
        group="driver",
    ),
    Row(
        "cuLaunchKernel, five (values, types)",
        "launch_plain",
        "driver.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, custream, "
        "((2.0, ptr, ptr, ptr, 32), TYPES), 0)",
        target=0.33,
    ),
    Row("cudaGetDevice", "runtime_device", "runtime.cudaGetDevice()", target=0.5),
    Row(
        "cudaMemcpyAsync",
        "runtime_copy",
        "runtime.cudaMemcpyAsync(address, other_address, 4, D2D, cudastream)",
        target=0.5,
    ),
    Row("make and fill a CUlaunchConfig", "fill_config", FILL_CONFIG, target=0.5),
    Row("NVML memory query", "nvml_memory", "nvml.device_get_memory_info_v2(gpu).used", target=0.5),
    Row(
        "NVML memory query",
        "nvml_memory",
        "nvml.device_get_memory_info_v2(gpu).used",
        "pynvml.nvmlDeviceGetMemoryInfo(pynvml_gpu, pynvml.nvmlMemory_v2).used",
        target=0.5,
        needs="pynvml",
        against="nvidia-ml-py",
    ),
    Row("Device()", "get_device", "Device()", group="core", target=1),
    Row("Stream.record", "record", "stream.record(event)", group="core", target=1),
    Row("create_event + close", "event", "device.create_event().close()", group="core", target=1),
    Row(
        "allocate + close",
        "allocate_from_pool",
        "device.allocate(1024, stream=stream).close()",
        group="core",
        target=1,
    ),
    # Upstream passes a Python float as a double, so it gets NumPy scalars, made beforehand.
    Row(
        "launch, 2 scalars and 3 Buffers",
        "launch_five",
        "launch(stream, config, five, 2.0, x, x, x, 32)",
        "launch(stream, config, five, A, x, x, x, N)",
        target=0.30,
    ),
    Row("launch, 16 Buffers", "launch_sixteen", f"launch(stream, config, sixteen, {SIXTEEN})", target=0.20),
    Row(
        "launch, 3 torch tensors",
        "launch_five",
        "launch(stream, config, five, 2.0, t, u, v, 32)",
        "launch(stream, config, five, A, t.data_ptr(), u.data_ptr(), v.data_ptr(), N)",
        target=0.30,
        needs="torch",
    ),
    Row(
        "the same, on another stream than torch's",
        "launch_five",
        "launch(other, config, five, 2.0, t, u, v, 32)",
        "other.wait(stream); launch(other, config, five, A, t.data_ptr(), u.data_ptr(), v.data_ptr(), N)",
        needs="torch",
    ),
    Row(
        "launch, 3 torch tensors",
        "launch_five",
        "launch(stream, config, five, 2.0, t, u, v, 32)",
        "triton_five[(1,)](2.0, t, u, v, 32)",
        needs="triton",
        against="Triton",
    ),
    Row(
        "launch, 3 CuPy arrays",
        "launch_five",
        "launch(stream, config, five, 2.0, c, c, c, 32)",
        "raw_kernel((1,), (32,), (A, c, c, c, N))",
        target=0.50,
        needs="cupy",
        against="RawKernel",
    ),
    *(
        Row(
            f"view of {what}{how}",
            "nothing",
            f"View.from_any_interface({name}, {stream})",
            None,
            "",
            most,
            needs,
        )
        for what, name, most, needs in [
            ("a torch tensor", "t", 1 / 3, "torch"),
            ("a CuPy array", "c", 1 / 2, "cupy"),
        ]
        for how, stream in [
            (", unordered", "-1"),
            (" for its own stream", "own"),
            (" for another stream", "not_own"),
        ]
    ),
]
GROUP_TARGETS = {"driver": 0.40, "core": 0.50}


def _names(package: str, stream: Any) -> dict[str, Any]:
    """What the statements use, from one package. Every row runs on the one stream."""
    core, driver = (importlib.import_module(f"{package}.{name}") for name in ("core", "bindings.driver"))
    runtime, nvml = (importlib.import_module(f"{package}.bindings.{name}") for name in ("runtime", "nvml"))
    nvml.init_v2()
    device = core.Device()
    device.set_current()
    stream = core.Stream.from_handle(int(stream.handle))
    code = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")
    five, event, x = code.get_kernel("five"), device.create_event(), device.allocate(1024, stream=stream)
    other = device.create_stream()
    return {
        **{name: getattr(core, name) for name in ("Device", "launch")},
        "driver": driver,
        "device": device,
        "stream": stream,
        "event": event,
        "x": x,
        "five": five,
        "runtime": runtime,
        "nvml": nvml,
        "gpu": nvml.device_get_handle_by_index_v2(0),
        "address": x.handle,
        "other_address": x.handle + 512,
        "cudastream": runtime.cudaStream_t(int(stream.handle)),
        "D2D": runtime.cudaMemcpyKind.cudaMemcpyDeviceToDevice,
        "other": other,
        "View": importlib.import_module(f"{package}.core.utils").StridedMemoryView,
        "own": int(stream.handle),
        "not_own": int(other.handle),
        "sixteen": code.get_kernel("sixteen"),
        "config": core.LaunchConfig(grid=1, block=32),
        "cudev": driver.CUdevice(0),
        "custream": stream.handle,
        "cuevent": event.handle,
        "function": driver.CUfunction(int(five.handle)),
        "ptr": driver.CUdeviceptr(x.handle),
        "WARP": driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE,
        "KIND": driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        "TYPES": (ctypes.c_float, None, None, None, ctypes.c_int),
        "A": np.float32(2),
        "N": np.int32(32),
    }


def _optional_names(stream: Any) -> dict[str, Any]:
    """From the libraries that may be missing. `stream` becomes the current one of each array library."""
    names: dict[str, Any] = {}
    if find_spec("torch") and (torch := importlib.import_module("torch")).cuda.is_available():
        torch.cuda.set_stream(torch.cuda.ExternalStream(int(stream.handle)))
        names |= {"torch": torch, **{name: torch.zeros(32, device="cuda") for name in "tuv"}}
        if find_spec("triton"):
            names |= {
                "triton": True,
                "triton_five": importlib.import_module(".triton_kernel", __package__).five,
            }
    if find_spec("pynvml"):
        pynvml = importlib.import_module("pynvml")
        pynvml.nvmlInit()
        names |= {"pynvml": pynvml, "pynvml_gpu": pynvml.nvmlDeviceGetHandleByIndex(0)}
    if find_spec("cupy"):
        cupy = importlib.import_module("cupy")
        current = cupy.cuda.Stream.from_external(stream).use()
        names |= {
            "cupy": current,
            "c": cupy.zeros(32, np.float32),
            "raw_kernel": cupy.RawKernel(SOURCE, "five"),
        }
    return names


def _c_setup(names: dict[str, Any]) -> Any:
    owners = [names["stream"], names["event"], names["device"].memory_resource]
    owners += (names[name] for name in ("five", "sixteen", "x"))
    return (ctypes.c_uint64 * (len(owners) + 1))(*(int(owner.handle) for owner in owners), names["gpu"])


def run(rounds: int) -> Iterator[Figure]:
    device = importlib.import_module("cupola.core").Device()
    device.set_current()
    stream = device.create_stream()
    optional = _optional_names(stream)
    ours, theirs = ({**_names(package, stream), **optional} for package in ("cupola", "cuda"))
    built, setup = timing.build("loops.c", "cuda", "cudart", "nvml"), _c_setup(ours)
    rows = [row for row in ROWS if not row.needs or row.needs in optional]
    loops = {
        row: [
            timing.c_loop(built, row.loop, setup),
            timing.python_loop(row.ours, ours),
            timing.python_loop(row.theirs or row.ours, theirs),
        ]
        for row in rows
    }
    samples: dict[Row, list[list[float]]] = {row: [] for row in rows}
    for _ in range(rounds):
        for row in rows:
            samples[row].append(timing.one_round(loops[row], device.sync))

    ratios: dict[str, list[float]] = {group: [] for group in GROUP_TARGETS}
    for row in rows:
        base, mine, other = timing.medians(samples[row])
        yield Figure(row.name, "ns", mine, other, base, row.against, row.target)
        if row.group:
            ratios[row.group].append(mine / other)
    for group, target in GROUP_TARGETS.items():
        name = f"geometric mean of the {len(ratios[group])} {group} rows"
        yield Figure(name, "", target=target, mean=statistics.geometric_mean(ratios[group]))
