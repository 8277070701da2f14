"""Compiled (Numba) functions on NumPy arrays."""

from bvkit.kernels import cache

cache.ensure_cache_directory()  # Defining a kernel with cache=True requires a writable directory.
