"""Proves the bindings against the CUDA headers, for every bound library on every line.

Expectations come from the C compiler and from the headers. The tables only say how to call.
"""
