"""The CUDA driver API for Cython: `from cuda.bindings cimport cydriver`. Python cannot call it."""

from ._capsules import capsules as _capsules

__pyx_capi__ = _capsules("driver")
