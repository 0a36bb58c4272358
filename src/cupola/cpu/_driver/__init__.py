"""A CUDA driver written in Python. Each module implements the functions of one subject.

All work is done when it is asked for, on the calling thread, so every stream is always idle.
"""
from . import green, linking

from . import contexts, copies, devices, graphs, launches, memory, modules, pools, streams
from .dispatch import Driver

__all__ = [
    "contexts",
    "copies",
    "devices",
    "graphs",
    "launches",
    "memory",
    "modules",
    "open_driver",
    "pools",
    "streams",
]


def open_driver() -> Driver:
    """What the bindings' loader calls."""
    return Driver(graphs.capture.intercept)
