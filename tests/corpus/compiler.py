"""CUDA C++ to PTX, for tests."""

import functools
import importlib.util
from pathlib import Path

from cuda.bindings import nvrtc


@functools.cache
def _include_flags() -> list[str]:
    wheels = importlib.util.find_spec("nvidia").submodule_search_locations
    patterns = ("*/include", "*/include/cccl")
    return [f"-I{path}" for root in wheels for pattern in patterns for path in Path(root).glob(pattern)]


@functools.cache
def compile_ptx(source: str, options: tuple[str, ...] = ()) -> str:
    """Compile `source`, named kernel.cu, for compute_90 unless `options` names an architecture."""
    flags = [*options, *_include_flags(), "-std=c++17"]
    if not any(flag.startswith("-arch") for flag in options):
        flags.append("-arch=compute_90")
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [flag.encode() for flag in flags])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            raise RuntimeError(log.decode().rstrip("\0"))
        ptx = bytes(nvrtc.nvrtcGetPTXSize(program)[1])
        nvrtc.nvrtcGetPTX(program, ptx)
        return ptx.decode().rstrip("\0")
    finally:
        nvrtc.nvrtcDestroyProgram(program)
