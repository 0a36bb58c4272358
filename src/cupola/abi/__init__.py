"""The Cython ABI checker behind `cupola abi`. It has no Python API, and imports nothing else of Cupola."""
