"""The instruction table. Each module registers the handlers for one family."""

from . import asynchronous, atomic, bits, compare, control, convert, data, floating, integer, warp
from .table import decode

__all__ = [
    "asynchronous",
    "atomic",
    "bits",
    "compare",
    "control",
    "convert",
    "data",
    "decode",
    "floating",
    "integer",
    "warp",
]
