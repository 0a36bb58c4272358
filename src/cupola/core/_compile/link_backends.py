"""One link, by nvJitLink or by the driver. Each is used once: neither library can link twice."""

import ctypes
import re
import warnings
import weakref
from functools import cache
from typing import Any, NamedTuple

from ...bindings import nvjitlink
from ...bindings._errors import MissingFunctionError, failed
from ...bindings.checked import CUDAError
from ...pathfinder import DynamicLibNotFoundError
from .._base import backrefs
from .._base.driver import current_context, driver, entered, primary_context
from .._base.ownership import release_with
from . import flags, ptx
from .linker_options import NVJITLINK, LinkerOptions, nvjitlink_flags

_LOG_BYTES = 1 << 16
_INCREMENTAL_SINCE = (13, 2)

# What the driver's linker calls an option, and its value for a switch that is on.
_DRIVER_OPTIONS = {
    "max_register_count": ("MAX_REGISTERS", None),
    "verbose": ("LOG_VERBOSE", 1),
    "link_time_optimization": ("LTO", 1),
    "optimization_level": ("OPTIMIZATION_LEVEL", None),
    "debug": ("GENERATE_DEBUG_INFO", 1),
    "lineinfo": ("GENERATE_LINE_INFO", 1),
    "no_cache": ("CACHE_MODE", 0),
}
# These shape only link-time optimization, which the driver no longer does.
_DRIVER_IGNORES = (
    "ftz",
    "prec_div",
    "prec_sqrt",
    "fma",
    "kernels_used",
    "variables_used",
    "optimize_unused_variables",
)


class Input(NamedTuple):
    code_type: str
    code: bytes
    name: str

    @property
    def data(self) -> bytes:
        return self.code + b"\0" if self.code_type == "ptx" else self.code


@cache
def nvjitlink_version() -> tuple[int, int] | None:
    """None if nvJitLink is absent, or older than 12.3, which could not tell its version."""
    try:
        major, minor = nvjitlink.version()
    except (DynamicLibNotFoundError, MissingFunctionError):
        return None
    return major, minor


def refusal(status: str, log: str, cure: str) -> CUDAError:
    """The error that nvJitLink should raise for an input that it must not be given."""
    error = nvjitlink.nvJitLinkError(f"{log}; {cure}")
    return failed(error, "add_data", nvjitlink.Result[status], log)


class JitLink:
    def __init__(self, options: LinkerOptions, inputs: list[Input]) -> None:
        version = nvjitlink.version()
        if options.incremental and version < _INCREMENTAL_SINCE:
            raise RuntimeError(
                f"an incremental link needs nvJitLink 13.2, and this is {version[0]}.{version[1]}"
            )
        # Once nvJitLink has refused PTX as too new, it overlooks undefined symbols on that thread for good.
        release = 1000 * version[0] + 10 * version[1]
        for each in inputs:
            if complaint := each.code_type == "ptx" and ptx.too_new(each.code, "nvJitLink", release):
                raise refusal("ERROR_PTX_COMPILE", f"{each.name!r}: {complaint}", "upgrade nvJitLink")
        made = nvjitlink_flags(options)
        self.handle = nvjitlink.create(len(made), made)
        weakref.finalize(self, nvjitlink.destroy, self.handle).atexit = False
        for each in inputs:
            data = each.data
            nvjitlink.add_data(
                self.handle, nvjitlink.InputType[each.code_type.upper()], data, len(data), each.name
            )

    def finish(self, target: str) -> bytes:
        nvjitlink.complete(self.handle)
        return self._get(f"linked_{target}")

    def log(self, kind: str) -> str:
        return self._get(f"{kind}_log", spare=1).rstrip(b"\0").decode(errors="replace")

    def _get(self, what: str, spare: int = 0) -> bytes:
        """nvJitLink leaves the NUL out of a log's size."""
        data = bytearray(getattr(nvjitlink, f"get_{what}_size")(self.handle) + spare)
        getattr(nvjitlink, f"get_{what}")(self.handle, data)
        return bytes(data)


class DriverLink:
    def __init__(self, options: LinkerOptions, inputs: list[Input]) -> None:
        self._logs = {"error": bytearray(_LOG_BYTES), "info": bytearray(_LOG_BYTES)}
        settings = _driver_settings(options)
        for kind, log in self._logs.items():
            settings |= {f"{kind.upper()}_LOG_BUFFER": log, f"{kind.upper()}_LOG_BUFFER_SIZE_BYTES": len(log)}
        keys = [driver.CUjit_option[f"CU_JIT_{key}"] for key in settings]
        self._context = current_context() or primary_context(backrefs.device().device_id)
        self.handle = self._call(driver.cuLinkCreate, len(keys), keys, tuple(settings.values()))
        release_with(self, "link", driver.cuLinkDestroy, self.handle)
        for each in inputs:
            if each.code_type == "ltoir":
                raise ValueError("linking LTO-IR needs nvJitLink; `cupola doctor` tells how to install it")
            kind = "FATBINARY" if each.code_type == "fatbin" else each.code_type.upper()
            data, input_type = each.data, driver.CUjitInputType[f"CU_JIT_INPUT_{kind}"]
            self._call(
                driver.cuLinkAddData, self.handle, input_type, data, len(data), each.name, 0, None, None
            )

    def finish(self, target: str) -> bytes:
        address, size = self._call(driver.cuLinkComplete, self.handle)
        return ctypes.string_at(address, size)

    def log(self, kind: str) -> str:
        return self._logs[kind].partition(b"\0")[0].decode(errors="replace")

    def _call(self, function: Any, *arguments: Any) -> Any:
        try:
            with entered(self._context):
                return function(*arguments)
        except CUDAError as error:
            error.log = self.log("error")
            if error.log not in str(error):
                error.args = (f"{error}\n{error.log}",)
            raise


def _driver_settings(options: LinkerOptions) -> dict[str, Any]:
    arch = flags.architecture(options.arch, "compute").upper()
    target = driver.CUjit_target.__members__.get("CU_TARGET_" + re.sub(r"[AF]$", r"_\g<0>", arch))
    if target is None:
        raise ValueError(f"arch is {options.arch!r}, which the driver's linker does not know")
    settings = {"TARGET": target}
    for name, (_, reader) in NVJITLINK.items():
        if not (values := flags.read(options, name, reader)):
            continue
        if name in _DRIVER_OPTIONS:
            key, value = _DRIVER_OPTIONS[name]
            settings[key] = int(values[0]) if value is None else value
        elif name in _DRIVER_IGNORES:
            warnings.warn(f"the driver's linker ignores {name}", DeprecationWarning, stacklevel=2)
        else:
            raise ValueError(f"the option {name} needs nvJitLink; `cupola doctor` tells how to install it")
    return settings


def assemble(units: list[bytes]) -> bytes:
    """A cubin for the current device, by nvJitLink."""
    return JitLink(*_for_this_device(units)).finish("cubin")


def join(units: list[bytes]) -> bytes:
    """An image that the driver can load, by its own linker."""
    return DriverLink(*_for_this_device(units)).finish("cubin")


def _for_this_device(units: list[bytes]) -> tuple[LinkerOptions, list[Input]]:
    arch = backrefs.device().arch
    # PTX for sm_90a can be assembled only for sm_90a.
    special = re.search(rb"\.target\s+sm_(?:%s(a)|\d+(f))\b" % arch.encode(), b"".join(units))
    suffix = (special[1] or special[2]).decode() if special else ""
    return LinkerOptions(arch=arch + suffix), [Input("ptx", unit, "ptx") for unit in units]
