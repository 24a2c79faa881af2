"""A random permutation that can be evaluated at any position, without the others."""

import math
from collections.abc import Callable

import numpy as np

from gareg.support.arrays import Ints

_ROUNDS = 8
_BATCH = 32_768  # Positions that take the rounds together, and stay in the cache meanwhile.


class Permutation:
    """A seeded permutation of ``range(n)``. Call it with positions to learn where they go."""

    def __init__(self, n: int, seed: int, stream: int) -> None:
        side = max(math.isqrt(n - 1) + 1, 4)
        # Raw bits, because NumPy keeps those, unlike its distributions, the same in every release.
        bits = np.random.PCG64([seed, stream]).random_raw((_ROUNDS, side))
        self._n, self._side = n, side
        # Each table is repeated, so that the rounds can put off reducing their sums modulo `side`.
        self._tables = np.concatenate([(bits % side).astype(np.intp)] * (_ROUNDS // 2 + 1), axis=1)

    def __call__(self, positions: Ints) -> Ints:
        step: Callable[[Ints], Ints] = self._feistel
        cells = self._side**2
        if cells <= _BATCH:  # Here the calls cost more than the arithmetic, so make them once.
            step = step(np.arange(cells)).take
        values = np.empty(len(positions), np.intp)
        for first in range(0, len(values), _BATCH):
            values[first : first + _BATCH] = step(positions[first : first + _BATCH])
        # The square holds a few values past n: walk on until back inside.
        outside = (values >= self._n).nonzero()[0]
        while len(outside):
            values[outside] = moved = step(values[outside])
            outside = outside[moved >= self._n]
        return values

    def _feistel(self, cells: Ints) -> Ints:
        """Where a permutation of the whole square takes some of its cells."""
        side, cells = self._side, cells.astype(np.intp, copy=False)
        left = cells // side
        right = cells - left * side  # NumPy's % is several times slower.
        for table in self._tables:
            left += table[right]
            left, right = right, left
        return (left - left // side * side) * side + right - right // side * side
