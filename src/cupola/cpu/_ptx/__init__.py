"""Runs PTX with NumPy, one thread to an array element.

Text goes through `parser` to `syntax` trees. `linker` gathers what one kernel needs and has `decoder`
and the `instructions` table turn each instruction into a closure; `flow` orders the blocks. `kernel` cuts
a grid into batches, which `scheduler` runs. Every load and store is checked by `access`.
"""

from .errors import KernelFault, PTXError, UnsupportedError
from .kernel import Kernel
from .memory import Allocation, Memory
from .module import Module, load
from .services import CONDITION_KIND

__all__ = [
    "CONDITION_KIND",
    "Allocation",
    "Kernel",
    "KernelFault",
    "Memory",
    "Module",
    "PTXError",
    "UnsupportedError",
    "load",
]
