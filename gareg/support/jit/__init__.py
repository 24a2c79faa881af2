"""Everything that reaches past numba's public names, and so the reason that numba is pinned.

To raise the pin, run the tests in ``tests/support`` and ``tests/solvers`` on the new release.
"""
