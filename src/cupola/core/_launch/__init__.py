"""Kernels, and launching them with checked arguments."""
