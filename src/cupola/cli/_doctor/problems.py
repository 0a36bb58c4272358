"""Turns the facts into problems, each with its cure. An error stops kernels from running on a GPU."""

import os
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...pathfinder._catalogue import COMPILER, LIBRARIES, MAJORS
from ...pathfinder._environment import TOOLKIT_VARIABLES, folder_in, what_is_wrong_with
from ...pathfinder._gpu import STUB_LIBRARY, cure_for_old_driver
from ...pathfinder._search import cure_for
from .probes import ALWAYS_LISTED, COMPONENTS, Facts


class Problem(NamedTuple):
    id: str
    severity: Literal["error", "warning"]
    message: str
    cure: str


_OLDEST_ARCH = {13: 75, 12: 50}
_NO_DEVICE = 100
_CURES_FOR_STATUS = {
    803: "libcuda and the kernel module are of different releases. Reboot if the driver was just updated; "
    "else take the other libcuda (often in a compat/ folder) off LD_LIBRARY_PATH.",
    804: "This GPU can't use the forward-compatibility libcuda. Take compat/ off the loader's path.",
    802: "Start nvidia-fabricmanager, and wait until it is ready.",
}
_CURE_FOR_STUB = (
    "Take its folder off LD_LIBRARY_PATH and out of /etc/ld.so.conf.d; stubs are only for linking."
)


def find(report: Facts) -> list[Problem]:
    """Errors first."""
    checks = (
        _driver,
        _line,
        _missing,
        _driver_too_old,
        _gpu_too_old,
        _mixed_toolkits,
        _mixed_majors,
        _kernel,
    )
    found = [problem for check in checks for problem in check(report)] + list(_variables())
    return sorted(found, key=lambda problem: problem.severity != "error")


def _driver(report: Facts) -> Iterator[Problem]:
    driver, gpus = report["driver"], report["gpus"]
    if driver["crashed"] or (driver["passed_over"] and not driver["path"]):
        cause = driver["error"] if driver["crashed"] else _passed_over(driver)
        yield Problem(
            "broken-driver", "error", f"libcuda.so.1 can't be loaded: {cause}.", "Reinstall the driver."
        )
    elif not driver["path"]:
        cure = cure_for(LIBRARIES["cuda"], 0) + " Without a GPU, CUPOLA_DRIVER=cpu runs kernels on the CPU."
        yield Problem("no-driver", "error", "No NVIDIA driver was found (libcuda.so.1).", cure)
    elif gpus["status"] == STUB_LIBRARY:
        cure = f"{_CURE_FOR_STUB} Install the driver if there is none."
        yield Problem("stub-driver", "error", f"{driver['path']} is a stub and not a driver.", cure)
    elif gpus["status"] in (0, _NO_DEVICE) and not gpus["devices"]:
        visible = report["environment"].get("CUDA_VISIBLE_DEVICES")
        cure = "Check that `nvidia-smi` lists a GPU; start a container with `--gpus all`."
        if visible is not None:
            cure = f"CUDA_VISIBLE_DEVICES is {visible!r}; unset it, or name a GPU that `nvidia-smi` lists."
        yield Problem("no-gpu", "error", "The driver sees no GPU.", cure)
    elif gpus["error"]:
        cure = _CURES_FOR_STATUS.get(
            gpus["status"], "See what `nvidia-smi` says; reboot, or reinstall the driver."
        )
        yield Problem("broken-driver", "error", f"The driver does not start: {gpus['error']}.", cure)
    if driver["stub"] and driver["stub"] != driver["path"]:
        message = (
            f"The system loader prefers the stub {driver['stub']}. Cupola skips it, but others will not."
        )
        yield Problem("stub-driver", "warning", message, _CURE_FOR_STUB)


def _line(report: Facts) -> Iterator[Problem]:
    if error := report["line"]["error"]:
        cure = f"Set CUPOLA_CUDA to {' or '.join(map(str, MAJORS))}."
        yield Problem("no-line", "error", f"The CUDA line could not be settled: {error}.", cure)


def _missing(report: Facts) -> Iterator[Problem]:
    major = report["line"]["major"]
    for name, facts in report["components"].items():
        if facts["path"] or name not in ALWAYS_LISTED:
            continue
        severity: Literal["error", "warning"] = "error" if name == "nvrtc" else "warning"
        if facts["crashed"]:
            message = f"{name} can't be loaded: {facts['error']}."
            yield Problem("broken-library", severity, message, "Reinstall the package that holds it.")
        elif name == "nvrtc":
            others = f": {_passed_over(facts)}" if facts["passed_over"] else ""
            message = f"There is no usable NVRTC for CUDA {major}, so kernels can't be compiled{others}."
            cure = f'Run `pip install "cupola[cu{major}]"`, or set CUDA_HOME to a toolkit that has it.'
            yield Problem("no-nvrtc", severity, message, cure)
        elif COMPONENTS[name].kind == "headers":
            message = f"The {name} for CUDA {major} were not found, so a kernel can't include them."
            yield Problem("no-headers", severity, message, cure_for(COMPONENTS[name], major))


def _driver_too_old(report: Facts) -> Iterator[Problem]:
    supported, major = _release(report["driver"]["cuda"]), report["line"]["major"]
    if not supported or not major:
        return
    compiler = _release_of(report, "nvrtc")
    used = _dotted(compiler) if compiler else major
    message = f"The toolkit is CUDA {used}, but the driver supports CUDA {_dotted(supported)}."
    if major > supported[0]:
        yield Problem("toolkit-newer-than-driver", "error", message, cure_for_old_driver(major, supported[0]))
    elif compiler and compiler > supported:
        message += " Cubins will run, but the driver will refuse PTX from this NVRTC."
        cure = f"Compile to cubin, update the driver, or run {_install(['nvrtc'], supported)}."
        yield Problem("toolkit-newer-than-driver", "warning", message, cure)


def _gpu_too_old(report: Facts) -> Iterator[Problem]:
    major = report["line"]["major"]
    for ordinal, gpu in enumerate(report["gpus"]["devices"] if major else ()):
        if gpu["arch"] < _OLDEST_ARCH[major]:
            needs = f"CUDA {major} needs sm_{_OLDEST_ARCH[major]} or newer"
            message = f"GPU {ordinal} is sm_{gpu['arch']}, and {needs}."
            older = next((m for m in MAJORS if gpu["arch"] >= _OLDEST_ARCH[m]), None)
            cure = f'Run `pip install "cupola[cu{older}]"` and set CUPOLA_CUDA={older}.'
            severity: Literal["error", "warning"] = "warning" if ordinal else "error"
            yield Problem("gpu-too-old", severity, message, cure if older else "Use a newer GPU.")


def _mixed_toolkits(report: Facts) -> Iterator[Problem]:
    compiler, linker = _release_of(report, "nvrtc"), _release_of(report, "nvJitLink")
    if not compiler:
        return
    if linker and linker < compiler:
        message = (
            f"nvJitLink {_dotted(linker)} is older than NVRTC {_dotted(compiler)}, and can't link its output."
        )
        cure = f"Run {_install(['nvJitLink'], compiler)}."
        yield Problem("nvjitlink-older-than-nvrtc", "warning", message, cure)
    # A newer nvJitLink is fine, and CCCL has a numbering of its own.
    parts = [
        n for n, e in ALWAYS_LISTED.items() if e.tie == COMPILER and n not in ("nvJitLink", "CCCL headers")
    ]
    others = {n: release for n in parts if (release := _release_of(report, n)) and release != compiler}
    if others:
        listed = ", ".join(f"{name} {_dotted(release)}" for name, release in others.items())
        message = f"NVRTC is {_dotted(compiler)}, but these are of another release: {listed}."
        yield Problem("mixed-toolkits", "warning", message, f"Run {_install(list(others), compiler)}.")


def _mixed_majors(report: Facts) -> Iterator[Problem]:
    major, installed = report["line"]["major"], report["line"]["in_environment"]
    if len(installed) > 1 and not report["environment"].get("CUPOLA_CUDA", "").strip():
        message = (
            "This environment has libraries for both CUDA 12 and CUDA 13. "
            "Cupola follows whichever is loaded first, so the order of imports can change the line."
        )
        yield Problem("mixed-majors", "warning", message, "Set CUPOLA_CUDA, or uninstall one of the two.")
    if strays := [
        name for name, facts in report["components"].items() if facts["major"] not in (major, None)
    ]:
        message = (
            f"CUDA {major} is in use, but these were found only for the other line: {', '.join(strays)}."
        )
        wheels = dict.fromkeys(COMPONENTS[name].package.wheels[major] for name in strays)
        yield Problem("mixed-majors", "warning", message, f"Run `pip install {' '.join(wheels)}`.")


def _kernel(report: Facts) -> Iterator[Problem]:
    if error := report["kernel"]["error"]:
        cure = "Check that the GPU is free (`nvidia-smi`). If it is, report a bug with this output."
        yield Problem("kernel-failed", "error", f"A test kernel failed on GPU 0: {error}", cure)


def _variables() -> Iterator[Problem]:
    for variable in (*TOOLKIT_VARIABLES, "CUDNN_PATH", "NCCL_HOME"):
        fault, folder = what_is_wrong_with(variable), folder_in(variable)
        parts = ("include", "lib", "lib64", "targets", "build", "nvvm")
        if folder and not any(os.path.isdir(os.path.join(folder, part)) for part in parts):
            fault = f"{variable} is {folder!r}, which has neither include/ nor lib/"
        if fault:
            cure = f"Unset {variable}, or set it to the absolute path of the folder that holds include/."
            yield Problem("bad-variable", "warning", f"{fault}.", cure)
    path, home = map(folder_in, TOOLKIT_VARIABLES)
    if path and home and not os.path.samefile(path, home):
        message = f"CUDA_PATH ({path}) and CUDA_HOME ({home}) differ. CUDA_PATH is searched first."
        yield Problem("bad-variable", "warning", message, "Unset one of the two.")


def _passed_over(facts: Facts) -> str:
    return "; ".join(f"{other['path']} ({other['reason']})" for other in facts["passed_over"])


def _install(names: list[str], release: tuple[int, ...]) -> str:
    wheels = dict.fromkeys(COMPONENTS[name].package.wheels.get(release[0]) for name in names)
    pins = " ".join(f'"{wheel}=={_dotted(release)}.*"' for wheel in wheels)
    return f"`pip install {pins}`"


def _release_of(report: Facts, name: str) -> tuple[int, ...] | None:
    return _release(report["components"].get(name, {}).get("version"))


def _release(version: str | None) -> tuple[int, ...] | None:
    parts = (version or "").split(".")[:2]
    return tuple(map(int, parts)) if len(parts) == 2 and all(map(str.isdecimal, parts)) else None


def _dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))
