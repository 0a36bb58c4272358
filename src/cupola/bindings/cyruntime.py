"""The CUDA runtime API for Cython: `from cuda.bindings cimport cyruntime`. Python cannot call it."""

from ._capsules import capsules as _capsules

__pyx_capi__ = _capsules("runtime")
