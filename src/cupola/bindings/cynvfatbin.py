"""nvFatbin for Cython: `from cuda.bindings cimport cynvfatbin`. Python cannot call it."""

from ._capsules import capsules as _capsules

__pyx_capi__ = _capsules("nvfatbin")
