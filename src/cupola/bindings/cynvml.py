"""NVML for Cython: `from cuda.bindings cimport cynvml`. Python cannot call it."""

from ._capsules import capsules as _capsules

__pyx_capi__ = _capsules("nvml")
