"""Cupola against upstream and against C, in one run. docs/performance.md has the method."""
