"""The CUDA runtime API. Each function returns its outputs, and raises CUDAError on failure."""

from .._library import library as _library

__getattr__, __dir__ = _library("runtime").serve(globals(), checked=True)
