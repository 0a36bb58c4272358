"""Graphs: `work` is what nodes do, `structure` joins them, `executables` runs them, `capture` makes them."""

from . import allocations, capture, dot, executables, nodes, structure, work

__all__ = ["allocations", "capture", "dot", "executables", "nodes", "structure", "work"]
