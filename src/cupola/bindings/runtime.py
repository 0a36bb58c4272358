"""The CUDA runtime API. Each function returns `(status, *outputs)`. Names are made on first use."""

from ._library import library as _library

__getattr__, __dir__ = _library("runtime").serve(globals(), checked=False)
