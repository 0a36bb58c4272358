"""A CUDA driver written in Python. Each module implements the functions of one subject.

All work is done when it is asked for, on the calling thread, so every stream is always idle.
"""

from . import (  # noqa: F401 (importing one registers its functions)
    contexts,
    copies,
    devices,
    graphs,
    green,
    launches,
    linking,
    managed,
    memory,
    modules,
    pools,
    streams,
    virtual,
)
from .dispatch import Driver


def open_driver() -> Driver:
    """What the bindings' loader calls."""
    return Driver(graphs.capture.intercept)
