"""NVVM for Cython: `from cuda.bindings cimport cynvvm`. Python cannot call it."""

from ._capsules import capsules as _capsules

__pyx_capi__ = _capsules("nvvm")
