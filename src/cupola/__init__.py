"""Cupola: CUDA Python, written anew. Start with `cupola.core`."""

__version__ = "0.1.0"
