"""Array-only numerical solvers, compiled with numba."""
