"""Finds and loads the CUDA driver, NVRTC and the toolkit's headers."""

from ._errors import DynamicLibNotFoundError, DynamicLibUnknownError
from ._headers import LocatedHeaderDir, find_nvidia_header_directory, locate_nvidia_header_directory
from ._libraries import LoadedDL, load_nvidia_dynamic_lib

__all__ = [
    "DynamicLibNotFoundError",
    "DynamicLibUnknownError",
    "LoadedDL",
    "LocatedHeaderDir",
    "find_nvidia_header_directory",
    "load_nvidia_dynamic_lib",
    "locate_nvidia_header_directory",
]
