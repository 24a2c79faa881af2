"""A random permutation that can be evaluated at any position, without the others."""

import math

import numpy as np

from gareg.solvers.compiled import lean_kernel
from gareg.support.arrays import Ints

_ROUNDS = 8
_BATCH = 1024


@lean_kernel
def _feistel(values: Ints, n: int, tables: Ints, work: Ints) -> None:
    """Permute `values` in place. A batch takes each round together, so that look-ups overlap."""
    side, places, left, right = tables.shape[1], work[0], work[1], work[2]
    for first in range(0, len(values), len(places)):
        count = min(len(places), len(values) - first)
        for i in range(count):
            places[i] = first + i
            left[i] = values[first + i] // side
            right[i] = values[first + i] - left[i] * side
        while count:  # The square holds a few values past n: walk on until back inside.
            for table in tables:
                for i in range(count):
                    mixed = left[i] + table[np.uintp(right[i])]
                    left[i], right[i] = right[i], mixed - side * (mixed >= side)
            outside = 0
            for i in range(count):
                values[places[i]] = left[i] * side + right[i]
                if values[places[i]] >= n:
                    places[outside], left[outside], right[outside] = places[i], left[i], right[i]
                    outside += 1
            count = outside


class Permutation:
    """A seeded permutation of ``range(n)``. Call it with positions to learn where they go."""

    def __init__(self, n: int, seed: int, stream: int) -> None:
        side = max(math.isqrt(n - 1) + 1, 4)
        # Raw bits, because NumPy keeps those, unlike its distributions, the same in every release.
        bits = np.random.PCG64([seed, stream]).random_raw((_ROUNDS, side))
        self._n, self._tables = n, (bits % side).astype(np.intp)

    def __call__(self, positions: Ints) -> Ints:
        values = positions.astype(np.intp)
        _feistel(values, self._n, self._tables, np.empty((3, _BATCH), np.intp))
        return values
