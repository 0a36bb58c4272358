"""Finds one coherent CUDA toolkit: its libraries, headers and tools. `cupola doctor` explains the result."""

from . import _catalogue
from ._environment import get_cuda_path_or_home
from ._errors import (
    BitcodeLibNotFoundError,
    DynamicLibNotAvailableError,
    DynamicLibNotFoundError,
    DynamicLibUnknownError,
    StaticLibNotFoundError,
    UnsupportedArchError,
)
from ._files import (
    find_bitcode_lib,
    find_nvidia_binary_utility,
    find_nvidia_header_directory,
    find_static_lib,
    locate_bitcode_lib,
    locate_nvidia_header_directory,
    locate_static_lib,
)
from ._libraries import load_nvidia_dynamic_lib
from ._results import LoadedDL, LocatedBitcodeLib, LocatedHeaderDir, LocatedStaticLib

__version__ = "1.10.2"  # of the API that this follows; ours is cupola.__version__

__all__ = [
    "SUPPORTED_BINARY_UTILITIES",
    "SUPPORTED_BITCODE_LIBS",
    "SUPPORTED_HEADERS_CTK",
    "SUPPORTED_NVIDIA_LIBNAMES",
    "SUPPORTED_STATIC_LIBS",
    "BitcodeLibNotFoundError",
    "DynamicLibNotAvailableError",
    "DynamicLibNotFoundError",
    "DynamicLibUnknownError",
    "LoadedDL",
    "LocatedBitcodeLib",
    "LocatedHeaderDir",
    "LocatedStaticLib",
    "StaticLibNotFoundError",
    "UnsupportedArchError",
    "find_bitcode_lib",
    "find_nvidia_binary_utility",
    "find_nvidia_header_directory",
    "find_static_lib",
    "get_cuda_path_or_home",
    "load_nvidia_dynamic_lib",
    "locate_bitcode_lib",
    "locate_nvidia_header_directory",
    "locate_static_lib",
]

# The first two list the toolkit's own parts. The functions also know products such as cuDNN and NCCL.
SUPPORTED_NVIDIA_LIBNAMES = tuple(e.name for e in _catalogue.LIBRARIES.values() if e.package.in_toolkit)
SUPPORTED_HEADERS_CTK = {
    e.name: next(iter(e.files)) for e in _catalogue.HEADERS.values() if e.package.in_toolkit
}
SUPPORTED_STATIC_LIBS = tuple(_catalogue.STATIC_LIBRARIES)
SUPPORTED_BITCODE_LIBS = tuple(_catalogue.BITCODE_LIBRARIES)
SUPPORTED_BINARY_UTILITIES = tuple(_catalogue.TOOLS)
