"""cuDLA. A failure raises, and handles are plain ints. Names are made on first use."""

from ._library import library as _library

__getattr__, __dir__ = _library("cudla").serve(globals(), checked=True)
