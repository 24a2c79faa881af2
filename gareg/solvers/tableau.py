"""The regressions of all columns on a selected few, updated as columns are added and dropped.

Columns are permuted so that the k selected ones come first. ``table[i, :k]`` is then a row of
their inverse Gram matrix, ``table[:k, j]`` holds the coefficients of any later column j on them,
and ``rows[i]`` is a row of G. `data` is G itself or, when `wide`, X'.
"""

from typing import NamedTuple

import numpy as np

from gareg.solvers.cholesky import dot, subtract
from gareg.solvers.compiled import allow_interrupt, lean_kernel
from gareg.support.arrays import Floats, Ints

SPANNED = 1e-11
"""A column cannot be added if the selected ones explain all but this share of its variance."""

COEFS, TARGET, DIAGONAL, UNEXPLAINED, SLACK, SLOPES, STEP, GRADIENT = range(8)
"""The rows of `Tableau.vectors`. The first four follow the permutation."""


class Tableau(NamedTuple):
    """The arrays, of which the caller keeps k."""

    data: Floats
    wide: bool
    table: Floats
    rows: Floats
    vectors: Floats
    order: Ints


def empty(data: Floats, wide: bool, c: Floats, diagonal: Floats, most: int) -> Tableau:
    """A tableau with nothing selected, and room for `most` columns."""
    p = len(c)
    vectors = np.zeros((8, p))
    vectors[TARGET], vectors[DIAGONAL], vectors[UNEXPLAINED] = c, diagonal, diagonal
    return Tableau(data, wide, np.empty((most, p)), np.empty((most, p)), vectors, np.arange(p))


@lean_kernel
def _exchange(t: Tableau, k: int, i: int, j: int) -> None:
    table, rows, vectors, order = t.table, t.rows, t.vectors, t.order
    for r in range(k):
        table[r, i], table[r, j] = table[r, j], table[r, i]
        rows[r, i], rows[r, j] = rows[r, j], rows[r, i]
    for r in range(UNEXPLAINED + 1):
        vectors[r, i], vectors[r, j] = vectors[r, j], vectors[r, i]
    order[i], order[j] = order[j], order[i]


@lean_kernel
def add(t: Tableau, k: int, place: int, value: float) -> int:
    """Select the column at `place` with coefficient `value`, which the others offset; return k."""
    data, table, order, b = t.data, t.table, t.order, t.vectors[COEFS]
    unexplained, p = t.vectors[UNEXPLAINED], len(order)
    if k == len(table):
        return k
    allow_interrupt(3 * k * p + (data.size if t.wide else p))
    _exchange(t, k, k, place)
    source, products, new = data[order[k]], t.rows[k], table[k]
    for j in range(p):
        products[j] = dot(data[order[j]], source, len(source)) if t.wide else source[order[j]]
        new[j] = products[j]
    for i in range(k):
        subtract(new, table[i, k], t.rows[i], p)
    # The first k entries should now be zero. Correcting for them keeps errors from compounding.
    error = t.vectors[SLACK]
    for i in range(k):
        error[i], new[i] = new[i], -table[i, k]
    for i in range(k):
        subtract(new, error[i], table[i], p)
    pivot = new[k]
    if not pivot > SPANNED * products[k]:
        unexplained[k] = 0.0
        return k
    new[k] = 1.0
    for j in range(p):
        unexplained[j] -= new[j] * new[j] / pivot
        new[j] /= pivot
    for i in range(k):
        loading, table[i, k] = -new[i] * pivot, 0.0
        subtract(table[i], loading, new, p)
        b[i] -= loading * value
    b[k] = value
    return k + 1


@lean_kernel
def drop(t: Tableau, k: int, place: int) -> int:
    """Set the coefficient at `place` to zero, which the others offset; return k."""
    table, rows, b, unexplained = t.table, t.rows, t.vectors[COEFS], t.vectors[UNEXPLAINED]
    p, last = len(b), k - 1
    allow_interrupt(k * p)
    _exchange(t, k, place, last)
    for j in range(p):
        table[place, j], table[last, j] = table[last, j], table[place, j]
        rows[place, j] = rows[last, j]
    old = table[last]
    pivot = 1.0 / old[last]
    for i in range(last):
        loading = -table[i, last] * pivot
        subtract(table[i], -loading, old, p)
        table[i, last] = loading
        b[i] += loading * b[last]
    for j in range(p):
        unexplained[j] += old[j] * old[j] * pivot
    b[last], unexplained[last] = 0.0, pivot
    if pivot > 1e-6 * t.vectors[DIAGONAL, last]:
        return last
    # Undoing a tiny pivot cancels most digits, so the tableau is built again.
    k -= k  # A literal 0 would make numba compile `add` a second time.
    for j in range(p):
        unexplained[j] = t.vectors[DIAGONAL, j]
    for j in range(last):
        value, b[j] = b[j], 0.0
        grown = add(t, k, j, 0.0)
        if grown > k:
            b[k], k = value, grown
    return k


@lean_kernel
def load(t: Tableau, k: int, coefs: Floats) -> int:
    """Move to `coefs`, which are in the columns' first order; return k."""
    order, b = t.order, t.vectors[COEFS]
    for place in range(k - 1, -1, -1):
        if place < k and coefs[order[place]] == 0.0:
            k = drop(t, k, place)
    for place in range(k, len(order)):
        if coefs[order[place]] != 0.0:
            k = add(t, k, place, 0.0)
    for place in range(k):
        b[place] = coefs[order[place]]
    return k


@lean_kernel
def store(t: Tableau, coefs: Floats) -> None:
    """Write the coefficients in the columns' first order."""
    order, b = t.order, t.vectors[COEFS]
    for place in range(len(order)):
        coefs[order[place]] = b[place]
