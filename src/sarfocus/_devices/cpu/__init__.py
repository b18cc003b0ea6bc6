"""The CPU: SciPy transforms and Numba kernels on blocks that fit the cache."""
