"""CUDA C++ to PTX, for tests."""

import functools

from support import once_per_run

from cupola.core import Program, ProgramOptions

# The corpus names its options as NVRTC's flags.
_OPTIONS = {
    "--device-int128": {"device_int128": True},
    "--use_fast_math": {"use_fast_math": True},
    "-fmad=false": {"fma": False},
    "-ftz=true": {"ftz": True},
    "-G": {"debug": True},
    "-lineinfo": {"lineinfo": True},
    "-rdc=true": {"relocatable_device_code": True},
}


@functools.cache
def compile_code(source: str, options: tuple[str, ...], target: str, arch: str | None):
    chosen = {"name": "kernel.cu", "std": "c++17", "arch": arch}
    for flag in options:
        chosen |= {"arch": flag.removeprefix("-arch=")} if flag.startswith("-arch=") else _OPTIONS[flag]
    return Program(source, "c++", ProgramOptions(**chosen)).compile(target)


@once_per_run
def compile_case(source: str, options: tuple[str, ...], arch: str):
    """A cubin, which holds its PTX too: some take ten seconds, and the executor's tests need the same."""
    return compile_code(source, options, "cubin", arch)


def compile_ptx(source: str, options: tuple[str, ...] = ()) -> str:
    """Compile `source`, named kernel.cu, for compute_90 unless `options` names an architecture."""
    return compile_code(source, options, "ptx", "compute_90").code.decode().rstrip("\0")
