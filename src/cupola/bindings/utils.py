"""Small helpers around the bindings: PTX versions, raw handles, and checks of the installed libraries."""

from __future__ import annotations

import os

from .._engine import Handle
from ._lazy import sibling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = [
    "check_nvvm_compiler_options",
    "envvar_bool",
    "get_cuda_native_handle",
    "get_minimal_required_cuda_ver_from_ptx_ver",
    "get_ptx_ver",
    "warn_if_cuda_major_version_mismatch",
]

# For each major version of PTX, the CUDA release that brought each of its minor versions.
_RELEASES = {
    1: "1.0 1.1 2.0 2.1 2.2",
    2: "3.0 3.1 3.2 4.0",
    3: "4.1 5.0 5.5",
    4: "6.0 6.5 7.0 7.5",
    5: "8.0",
    6: "9.0 9.1 9.2 10.0 10.1 10.2",
    7: "11.0 11.1 11.2 11.3 11.4 11.5 11.6 11.7 11.8",
    8: "12.0 12.1 12.2 12.3 12.4 12.5 12.7 12.8 12.9",
    9: "13.0 13.1 13.2 13.3 13.4 13.5",
}

_EMPTY_KERNEL = """target triple = "nvptx64-unknown-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-\
f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
define void @empty() {{
  ret void
}}
!nvvm.annotations = !{{!0}}
!0 = !{{void ()* @empty, !"kernel", i32 1}}
!nvvmir.version = !{{!1}}
!1 = !{{i32 {}, i32 {}, i32 {}, i32 {}}}
"""

_has_checked_versions = False


def get_ptx_ver(ptx: str | bytes) -> str:
    """The version, such as "8.8", that PTX text declares. Raises ValueError if it declares none."""
    import re  # alone, it takes longer to import than the bindings do

    text = ptx.decode(errors="replace") if isinstance(ptx, bytes | bytearray) else ptx
    for match in re.finditer(r"//[^\n]*|/\*.*?\*/|\.version\s+(\d+\.\d+)", text, re.DOTALL):
        if match[1]:
            return match[1]
    raise ValueError("No .version directive found, so this text is not PTX")


def get_minimal_required_cuda_ver_from_ptx_ver(ptx_version: str) -> int:
    """The oldest CUDA that can load PTX of this version: 12090 for "8.8". Raises ValueError if unknown."""
    for major, releases in _RELEASES.items():
        for minor, release in enumerate(releases.split()):
            if ptx_version == f"{major}.{minor}":
                first, second = release.split(".")
                return 1000 * int(first) + 10 * int(second)
    raise ValueError(f"Unknown or unsupported PTX ISA version: {ptx_version}")


def get_cuda_native_handle(obj: object) -> int:
    """The value of a handle, such as a CUstream, as an int. Raises TypeError for anything else."""
    if not isinstance(obj, Handle):
        raise TypeError(f"Unknown type: {type(obj)}; expected a handle such as CUstream")
    return int(obj)


def envvar_bool(name: str, default: bool = False) -> bool:
    """An environment variable as a switch. Zero, "false", "no" and "off" are False; blank is `default`."""
    text = os.environ.get(name, "").strip().lower()
    try:
        return int(text) != 0
    except ValueError:
        return text not in ("false", "no", "off") if text else default


def check_nvvm_compiler_options(options: Sequence[str]) -> bool:
    """Whether NVVM can compile an empty kernel with these options. False if NVVM is not installed."""
    from ..pathfinder import DynamicLibNotFoundError

    if isinstance(options, str | bytes):
        raise TypeError(f"expected a list of options, got the one text {options!r}")
    nvvm = sibling("nvvm")
    try:
        program = nvvm.create_program()
    except DynamicLibNotFoundError:
        return False
    try:
        source = _EMPTY_KERNEL.format(*nvvm.ir_version()).encode()
        nvvm.add_module_to_program(program, source, len(source), "empty")
        nvvm.compile_program(program, len(options), options)
    except nvvm.nvvmError:
        return False
    finally:
        nvvm.destroy_program(program)
    return True


def warn_if_cuda_major_version_mismatch() -> None:
    """Warns, once in a process, if the driver is too old for the CUDA line in use.

    CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING=1 turns it off.
    """
    import warnings

    global _has_checked_versions
    if _has_checked_versions:
        return
    _has_checked_versions = True
    if envvar_bool("CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING"):
        return
    line, driver = sibling("_loader").line(), sibling("checked.driver").cuDriverGetVersion() // 1000
    if driver < line:
        warnings.warn(
            f"this process uses CUDA {line}, but the driver only supports up to CUDA {driver}; "
            f"update the driver, or install CUDA {driver}'s libraries and set CUPOLA_CUDA={driver}",
            stacklevel=2,
        )
