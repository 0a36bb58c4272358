"""The same names as `cupola.bindings`, but each function returns its outputs alone and raises on failure."""

from .._errors import CUDAError, CUDAOutOfMemoryError, MissingFunctionError, NVRTCError

__all__ = ["CUDAError", "CUDAOutOfMemoryError", "MissingFunctionError", "NVRTCError"]
