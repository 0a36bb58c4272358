"""NVML. A failure raises, and handles are plain ints. Names are made on first use."""

from ._library import library as _library

__getattr__, __dir__ = _library("nvml").serve(globals(), checked=True)
