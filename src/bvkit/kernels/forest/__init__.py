"""Random forest kernels. Delete `__pycache__` after an edit: Numba's cache ignores helpers in other files."""
