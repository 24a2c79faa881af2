"""Sums within groups, and the graph that two groupings make."""

import numpy as np

from gareg.solvers.compiled import lean_kernel
from gareg.support.arrays import Floats, Ints


@lean_kernel
def add_by_group(columns: Floats, codes: Ints, weights: Floats, sums: Floats) -> None:
    """``sums[j, codes[i]] += weights[i] * columns[j, i]``."""
    for j in range(len(columns)):
        values, out = columns[j], sums[j]
        for i in range(len(codes)):
            out[np.uintp(codes[i])] += weights[i] * values[i]


@lean_kernel
def subtract_by_group(columns: Floats, codes: Ints, effects: Floats) -> None:
    """``columns[j, i] -= effects[j, codes[i]]``."""
    for j in range(len(columns)):
        values, table = columns[j], effects[j]
        for i in range(len(codes)):
            values[i] -= table[np.uintp(codes[i])]


@lean_kernel
def join_groups(first: Ints, second: Ints, offset: int, weights: Floats, roots: Ints) -> None:
    """Label connected groups alike. `roots` starts as 0, 1, ...; `second` counts from `offset`."""
    for i in range(len(first)):
        if weights[i] > 0.0:
            a, b = first[i], second[i] + offset
            while roots[a] != roots[b]:  # Rem's algorithm: splice the two paths as they are walked.
                if roots[a] > roots[b]:
                    a, b = b, a
                parent, roots[a] = roots[a], roots[b]
                a = parent
    for back in range(len(roots)):  # A parent has a higher number, so it is settled first.
        node = len(roots) - 1 - back
        roots[node] = roots[roots[node]]
