"""Exact best subsets, ``min RSS + λ·size`` for every λ of a grid at once, by branch and bound.

A node has some columns selected and some still free, and holds the cross-products of the free
ones and the response with the selected ones partialled out. Its i-th child selects the i-th free
column and gives up those before it. No subset under that child fits better than all its columns
together, so the child is skipped if even that fit, at the child's own size, wins at no λ.
"""

import math

import numpy as np

from gareg.solvers.cholesky import ALIASED, dot, subtract
from gareg.solvers.compiled import allow_interrupt, lean_kernel
from gareg.support.arrays import Floats, Ints

_GAIN = 1e-14  # A smaller fall of the objective is rounding.


@lean_kernel
def _importance(cross: Floats, m: int, work: Floats, costs: Floats) -> None:
    """What dropping each of m columns from the fit on all of them costs; 0 if it is aliased."""
    for i in range(m):
        for j in range(m + 1):
            work[i, j] = cross[i, j]
    for i in range(m):  # Gauss-Jordan inversion in place.
        row = work[i]
        scale = 1.0 / row[i] if row[i] > ALIASED else 0.0
        row[i] = 1.0
        for j in range(m + 1):
            row[j] *= scale
        for other in range(m):
            if other != i:
                loading, work[other, i] = work[other, i], 0.0
                subtract(work[other], loading, row, m + 1)
    for i in range(m):
        costs[i] = work[i, m] ** 2 / work[i, i] if work[i, i] > 0.0 else 0.0


@lean_kernel
def _rank(cross: Floats, m: int, work: Floats, order: Ints, bounds: Floats) -> None:
    """Sort the free columns, least important first, and bound the error of each leading set."""
    allow_interrupt(2 * m * m * m)
    _importance(cross, m, work, bounds)
    for j in range(m):
        i = j
        while i > 0 and bounds[order[i - 1]] > bounds[j]:
            order[i] = order[i - 1]
            i -= 1
        order[i] = j
    order[m] = m
    error, response = cross[m, m], work[m]
    for i in range(m):  # Cholesky; an aliased column gets a zero in place of its inverse pivot.
        row, source = work[i], cross[order[i]]
        for j in range(i):
            row[j] = (source[order[j]] - dot(work[j], row, j)) * work[j, j]
        pivot = source[order[i]] - dot(row, row, i)
        row[i] = 1.0 / math.sqrt(pivot) if pivot > ALIASED else 0.0
        response[i] = (source[m] - dot(row, response, i)) * row[i]
        error -= response[i] ** 2
        bounds[i] = error


@lean_kernel
def _set_bars(lams: Floats, values: Floats, bars: Floats) -> None:
    """The error under which a subset of each size wins at some λ."""
    for size in range(len(bars)):
        bars[size] = -math.inf
        for point in range(len(lams)):
            bars[size] = max(bars[size], values[point] - lams[point] * size - _GAIN)


@lean_kernel
def _search(
    cross: Floats,
    lams: Floats,
    most: int,
    values: Floats,
    winners: Ints,
    indices: Ints,
    bounds: Floats,
    work: Floats,
    bars: Floats,
) -> None:
    # One entry per depth, which is also the number of selected columns.
    columns, orders, left, selected = indices[0], indices[1], indices[2, 0], indices[2, 1]
    _set_bars(lams, values, bars)
    depth, m = 0, left[0]
    free = indices[2, 2]
    free[0] = m
    _rank(cross[0], m, work, orders[0], bounds[0])
    while depth >= 0:
        i = left[depth] - 1
        if i < 0 or bounds[depth, i] >= bars[depth + 1]:
            depth -= 1
            continue
        left[depth] = i
        parent, child, order, m = cross[depth], cross[depth + 1], orders[depth], free[depth]
        row = parent[order[i]]
        if not row[order[i]] > ALIASED:
            continue
        scale = 1.0 / row[order[i]]
        error = parent[m, m] - row[m] * row[m] * scale
        selected[depth + 1] = selected[depth] | (1 << columns[depth, order[i]])
        if error < bars[depth + 1]:
            for point in range(len(lams)):
                if error + lams[point] * (depth + 1) < values[point]:
                    values[point] = error + lams[point] * (depth + 1)
                    winners[point] = selected[depth + 1]
            _set_bars(lams, values, bars)
        if i == 0 or depth + 1 == most or bounds[depth, i] >= bars[depth + 2]:
            continue
        order[i] = m  # The response follows the child's free columns.
        for r in range(i + 1):
            source, loading = parent[order[r]], row[order[r]] * scale
            columns[depth + 1, r] = columns[depth, order[r]]
            for j in range(i + 1):
                child[r, j] = source[order[j]] - loading * row[order[j]]
        depth += 1
        left[depth], free[depth] = i, i
        _rank(child, i, work, orders[depth], bounds[depth])


def best_subsets(gram: Floats, c: Floats, yy: float, lams: Floats, most: int) -> Ints:
    """The best subset of at most `most` ≥ 1 columns at each λ, with bit j set for column j."""
    p = len(c)
    cross, indices = np.empty((p + 1, p + 1, p + 1)), np.zeros((3, p + 3, p + 1), np.int64)
    cross[0, :p, :p], cross[0, p, :p], cross[0, :p, p], cross[0, p, p] = gram, c, c, yy
    indices[0, 0], indices[2, 0, 0] = np.arange(p + 1), p
    values, winners = np.full(len(lams), yy), np.zeros(len(lams), np.int64)
    bounds, work = np.empty((2, p + 1, p + 1))
    _search(cross, lams, most, values, winners, indices, bounds, work, np.empty(p + 2))
    return winners
