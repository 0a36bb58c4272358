"""Reads the version of a copy. Only a caller who asks pays for it."""

import os

from . import _dlopen
from ._copies import Copy
from ._places import WHEELS, release_of_headers

# Not cudaRuntimeGetVersion: it loads the driver, and may leave an error for another user of libcudart.
_FUNCTIONS = {"nvrtc": "nvrtcVersion", "nvJitLink": "nvJitLinkVersion", "nvfatbin": "nvFatbinVersion"}


def version_of(copy: Copy) -> str | None:
    """The most exact version that does not contradict what the library or the header itself says."""
    label = _of_wheel(copy) if copy.place.found_via == WHEELS else _in_file_name(copy)
    stated = _stated(copy)
    if label and (not stated or label.startswith(f"{stated}.")):
        return label
    return stated or (copy.place.release() if copy.entry.package.in_toolkit else None)


def _stated(copy: Copy) -> str | None:
    if copy.entry.kind == "headers":
        return release_of_headers(copy.path) if copy.entry.name == "cudart" else None
    function = _FUNCTIONS.get(copy.entry.name)
    # The handle is asked for again, because the copy may have been unpickled in another process.
    if function and copy.handle and (handle := _dlopen.already_loaded(copy.path)):
        return ".".join(map(str, _dlopen.read_version(handle, function, 2) or ())) or None
    return None


def _of_wheel(copy: Copy) -> str | None:
    wheels = copy.entry.package.wheels
    names = [wheel.replace("-", "_") for major, wheel in wheels.items() if copy.major in (major, None)]
    try:
        installed = [name for name in os.listdir(copy.place.root) if name.endswith(".dist-info")]
    except OSError:
        return None
    records = (name.removesuffix(".dist-info").partition("-") for name in installed)
    versions = {version for name, _, version in records if name.lower() in names}
    return versions.pop() if len(versions) == 1 else None


def _in_file_name(copy: Copy) -> str | None:
    """As in libnvrtc.so.13.0.88. NVVM's file is numbered 4.0.0 in every release."""
    ending = os.path.basename(os.path.realpath(copy.path)).partition(".so.")[2]
    return ending if "." in ending and copy.entry.name != "nvvm" else None
