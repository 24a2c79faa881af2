"""Proportional fitting: a factor for each group, so that its rows add up to a given total.

Groups are numbered through all sets: those of set s run from ``edges[s]`` to ``edges[s + 1]``, and
``codes[s]`` holds each row's.
"""

from typing import Any

from gareg.solvers.compiled import lean_kernel
from gareg.support.arrays import Floats, Ints


@lean_kernel
def match_totals(
    values: Floats, codes: Any, edges: Ints, totals: Floats, factors: Floats, sums: Floats
) -> None:
    """Give each set in turn the factors that match its totals. `sums` is scratch space."""
    count = len(codes)
    for s in range(count):
        own, second, third = codes[s], codes[(s + 1) % count], codes[(s + 2) % count]
        for group in range(edges[s], edges[s + 1]):
            sums[group], factors[group] = 0.0, 1.0
        if count == 2:  # The two usual cases are twice as fast without the inner loop.
            for i in range(len(values)):
                sums[own[i]] += values[i] * factors[second[i]]
        elif count == 3:
            for i in range(len(values)):
                sums[own[i]] += values[i] * factors[second[i]] * factors[third[i]]
        else:
            for i in range(len(values)):
                value = values[i]
                for other in range(count):
                    value *= factors[codes[other, i]]
                sums[own[i]] += value
        for group in range(edges[s], edges[s + 1]):
            if sums[group] > 0.0:
                factors[group] = totals[group] / sums[group]


@lean_kernel
def multiply_by_group(values: Floats, codes: Any, factors: Floats) -> None:
    """Multiply each value by the factors of its groups."""
    for s in range(len(codes)):
        own = codes[s]
        for i in range(len(values)):
            values[i] *= factors[own[i]]
