"""The places where a toolkit may be, in order of preference."""

import os
import sys
from collections.abc import Iterator

from ._catalogue import TOOLKIT_FOLDERS


def roots(major: int, wheel: str) -> Iterator[tuple[str, str]]:
    """Yields (how it was found, a folder that may hold lib/ and include/)."""
    for site in _site_folders():
        yield "site-packages", os.path.join(site, "nvidia", wheel if major == 12 else f"cu{major}")
    if prefix := os.environ.get("CONDA_PREFIX"):
        machine = os.uname().machine.replace("aarch64", "sbsa")
        yield "conda", os.path.join(prefix, "targets", f"{machine}-linux")
        yield "conda", prefix
    for variable in ("CUDA_PATH", "CUDA_HOME"):
        if folder := os.environ.get(variable):
            yield "CUDA_PATH", os.path.abspath(folder)
    for folder in TOOLKIT_FOLDERS:
        yield "system-search", folder.format(major=major)


def library_files(major: int, file_name: str, wheel: str) -> Iterator[tuple[str, str]]:
    """Yields (how it was found, a path where the library may be)."""
    for found_via, root in roots(major, wheel):
        for folder in ("lib",) if found_via == "site-packages" else ("lib64", "lib"):
            yield found_via, os.path.join(root, folder, file_name.format(major=major))
        if file_name.startswith("libnvvm"):
            for spelling in (file_name, "libnvvm.so"):
                yield found_via, os.path.join(root, "nvvm", "lib64", spelling)


def _site_folders() -> Iterator[str]:
    """Never the current directory: whoever can write there must not get to choose the code that is loaded."""
    for entry in sys.path:
        if os.path.isabs(entry) and os.path.isdir(os.path.join(entry, "nvidia")) and not _is_current(entry):
            yield entry


def _is_current(folder: str) -> bool:
    try:
        return os.path.samefile(folder, os.curdir)
    except OSError:
        return False
