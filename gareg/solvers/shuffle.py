"""A random permutation that can be evaluated at any position, without the others."""

import math

import numpy as np

from gareg.arrays import Ints
from gareg.solvers.compiled import kernel

_ROUNDS = 8


@kernel
def _feistel(positions: Ints, n: int, side: int, tables: Ints, out: Ints) -> None:
    for i in range(len(positions)):
        left, right = positions[i] // side, positions[i] % side
        while True:  # The square holds a few values past n: walk on until back inside.
            for table in tables:
                mixed = left + table[right]
                left, right = right, mixed - side * (mixed >= side)
            if left * side + right < n:
                break
        out[i] = left * side + right


def shuffled(positions: Ints, n: int, seed: int, stream: int) -> Ints:
    """Where a seeded permutation of ``range(n)`` sends `positions`."""
    side = max(math.isqrt(n - 1) + 1, 4)
    # Raw bits, because NumPy keeps those, unlike its distributions, the same in every release.
    bits = np.random.PCG64([seed, stream]).random_raw((_ROUNDS, side))
    out = np.empty(len(positions), np.intp)
    _feistel(positions.astype(np.intp), n, side, (bits % side).astype(np.intp), out)
    return out
