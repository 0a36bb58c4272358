"""Kernels with known answers, for running on the CPU device and on a GPU.

Each subject has a .cu file of kernels, and a module of the same name with their inputs and references.
"""

from . import algorithms, atomics, cub, floats, groups, halves, integers, language, library, mathlib, warps
from .case import Case

_SUBJECTS = (algorithms, atomics, cub, floats, groups, halves, integers, language, library, mathlib, warps)

CASES: list[Case] = [case for subject in _SUBJECTS for case in subject.kernels.cases]

__all__ = ["CASES", "Case"]
