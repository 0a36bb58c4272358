"""The questions that doctor asks. They load libraries that may be broken, so they run in a child process."""

import ctypes
import os
from pathlib import Path
from typing import Any

from ...pathfinder import DynamicLibNotFoundError, _dlopen, _line, _system, load_nvidia_dynamic_lib
from ...pathfinder._catalogue import BITCODE_LIBRARIES, DRIVER, HEADERS, LIBRARIES, Entry
from ...pathfinder._copies import Copy
from ...pathfinder._defects import is_stub
from ...pathfinder._gpu import STUB_LIBRARY
from ...pathfinder._search import Search
from ...pathfinder._versions import version_of

Facts = dict[str, Any]

# These are loaded, to prove that they can be. Other libraries are large, and are only located.
LOADED = ("nvrtc", "nvJitLink", "nvvm", "nvfatbin", "cudart")

ALWAYS_LISTED = {
    **{name: LIBRARIES[name.lower()] for name in LOADED},
    "runtime headers": HEADERS["cudart"],
    "crt headers": HEADERS["nvcc"],
    "CCCL headers": HEADERS["cccl"],
    "libdevice": BITCODE_LIBRARIES["device"],
}
COMPONENTS: dict[str, Entry] = ALWAYS_LISTED | {
    entry.name: entry for entry in LIBRARIES.values() if entry.tie != DRIVER or entry.name == "nvml"
}

_COMPUTE_CAPABILITY = (75, 76)  # the attributes for its major and its minor


def ask(question: str) -> Facts:
    if question in COMPONENTS:
        return _component(COMPONENTS[question])
    return {"driver": _driver, "gpus": _gpus, "line": _line_in_use, "kernel": _kernel}[question]()


def _driver() -> Facts:
    facts = _component(LIBRARIES["cuda"])
    if facts["path"]:
        version = _dlopen.read_version(load_nvidia_dynamic_lib("cuda")._handle_uint, "cuDriverGetVersion", 1)
        facts["cuda"] = f"{version[0] // 1000}.{version[0] % 1000 // 10}" if version else None
        facts["stub"] = next(filter(is_stub, _system.files("libcuda.so.1")[:1]), None)
    module = Path("/sys/module/nvidia/version")
    facts["kernel_module"] = module.read_text().strip() if os.access(module, os.R_OK) else None
    return facts


def _gpus() -> Facts:
    handle = load_nvidia_dynamic_lib("cuda")._handle_uint
    status = _dlopen.call(handle, "cuInit", 0)
    if status is None:
        return {"error": "the library has no cuInit, so it is not NVIDIA's driver"}
    if status != 0:
        name = ctypes.c_char_p()
        if status != STUB_LIBRARY:
            _dlopen.call(handle, "cuGetErrorName", status, ctypes.byref(name))
        named = f" ({name.value.decode()})" if name.value else ""
        return {"status": status, "error": f"cuInit returned {status}{named}"}
    count = _dlopen.read_version(handle, "cuDeviceGetCount", 1) or [0]
    return {"status": 0, "devices": [_gpu(handle, ordinal) for ordinal in range(count[0])]}


def _gpu(handle: int, ordinal: int) -> Facts:
    device, name, memory = ctypes.c_int(), ctypes.create_string_buffer(256), ctypes.c_size_t()
    _dlopen.call(handle, "cuDeviceGet", ctypes.byref(device), ordinal)
    _dlopen.call(handle, "cuDeviceGetName", name, len(name), device)
    _dlopen.call(handle, "cuDeviceTotalMem_v2", ctypes.byref(memory), device)
    major, minor = ctypes.c_int(), ctypes.c_int()
    for number, attribute in zip((major, minor), _COMPUTE_CAPABILITY, strict=True):
        _dlopen.call(handle, "cuDeviceGetAttribute", ctypes.byref(number), attribute, device)
    return {
        "name": name.value.decode(errors="replace"),
        "arch": 10 * major.value + minor.value,
        "memory_bytes": memory.value,
    }


def _line_in_use() -> Facts:
    major, reason = _line.line_and_reason()
    return {"major": major, "reason": reason, "in_environment": _line.in_environment()}


def _component(entry: Entry) -> Facts:
    search = Search(entry)
    copy, passed_over, error = next(iter(search.ranked), None), search.passed_over(), None
    if entry.kind == "library" and entry.name in (*LOADED, "cuda"):
        try:
            loaded = load_nvidia_dynamic_lib(entry.name)
        except DynamicLibNotFoundError as failure:
            copy, error = None, str(failure)
            passed_over = failure._passed_over
        else:
            if not loaded._copy:
                return {"path": loaded.abs_path, "found_via": loaded.found_via}
            copy, passed_over = loaded._copy, loaded.passed_over
    others = [{"path": path, "reason": reason} for path, reason in passed_over]
    facts = _describe(copy) if copy else {"path": None, "error": error or search.failure()}
    return facts | {"passed_over": others}


def _describe(copy: Copy) -> Facts:
    return {
        "path": copy.path,
        "version": version_of(copy),
        "major": copy.major,
        "found_via": copy.found_via,
        "toolkit": os.path.realpath(copy.place.root),
    }


def _kernel() -> Facts:
    """Core is imported here, so that the rest works even when the engine or NumPy does not."""
    import numpy as np

    from ...core import Device, LaunchConfig, Program, launch

    device = Device(0)
    device.set_current()
    stream = device.create_stream()
    source = 'extern "C" __global__ void count(int *out) { out[threadIdx.x] = threadIdx.x + 1; }'
    kernel = Program(source, "c++").compile("cubin").get_kernel("count")
    expected = np.arange(1, 33, dtype=np.int32)
    buffer = device.allocate(expected.nbytes, stream=stream)
    launch(stream, LaunchConfig(grid=1, block=len(expected)), kernel, buffer)
    result = buffer.copy_to(np.zeros_like(expected), stream=stream)
    stream.sync()
    return {"ran": True} if np.array_equal(result, expected) else {"error": "it gave a wrong result"}
