"""Decorators, intrinsics and a disk cache for numba kernels."""
