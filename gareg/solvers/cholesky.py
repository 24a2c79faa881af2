"""A Cholesky factor of ``gram[active][:, active]`` that grows and shrinks with `active`.

The factor is the leading k × k lower triangle of a larger C-ordered array.
"""

import math

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpotrf, dpotrs

from gareg.solvers.compiled import allow_interrupt, lean_kernel
from gareg.solvers.lapack import forward_rows
from gareg.support.arrays import Floats, Ints

_PANEL, _FEW = 32, 16
_SMALL = 64  # Columns up to which LAPACK, which holds the GIL, is too quick to stall a thread.
_TINY_PIVOT = 1e-13
ALIASED = 1e-12
"""A standardized column is aliased when those before it leave less variance than this."""


@lean_kernel
def dot(x: Floats, y: Floats, count: int) -> float:
    """The inner product of the first `count` entries."""
    total = 0.0
    for i in range(count):
        total += x[i] * y[i]
    return total


@lean_kernel
def subtract(y: Floats, scale: float, x: Floats, count: int) -> None:
    """``y -= scale * x`` on the first `count` entries."""
    for i in range(count):
        y[i] -= scale * x[i]


@lean_kernel
def subtract_four(
    y: Floats, count: int, scales: Floats, a: Floats, b: Floats, c: Floats, d: Floats
) -> None:
    """`subtract` for four vectors at once, which spares memory traffic."""
    sa, sb, sc, sd = scales[0], scales[1], scales[2], scales[3]
    for i in range(count):
        y[i] -= sa * a[i] + sb * b[i] + sc * c[i] + sd * d[i]


@lean_kernel
def _forward_panel(factor: Floats, k: int, rows: int) -> None:
    """`forward` on the `rows` rows that follow the factor. For a few, BLAS would take longer."""
    if rows > _FEW and k > 0:
        forward_rows(factor, k, rows)
        return
    if rows == 1:
        forward(factor, k, factor[k])
        return
    for first in range(k, k + rows, 4):
        last = k + rows - 1
        a, b = factor[first], factor[min(first + 1, last)]
        c, d = factor[min(first + 2, last)], factor[min(first + 3, last)]
        for i in range(k):
            row, sa, sb, sc, sd = factor[i], a[i], b[i], c[i], d[i]
            for j in range(i):
                sa, sb = sa - row[j] * a[j], sb - row[j] * b[j]
                sc, sd = sc - row[j] * c[j], sd - row[j] * d[j]
            inverse = 1.0 / row[i]
            a[i], b[i], c[i], d[i] = sa * inverse, sb * inverse, sc * inverse, sd * inverse


@lean_kernel
def extend(
    factor: Floats,
    active: Ints,
    k: int,
    stop: int,
    gram: Floats,
    ridge: float,
    forced: int,
    least: float,
) -> int:
    """Append the columns ``active[k:stop]`` of ``gram + ridge·I``; return the new size.

    A column whose pivot is under `least` is skipped, unless its place in
    `active` is below `forced`: then it enters with a tiny pivot.
    """
    for first in range(k, stop, _PANEL):
        rows = min(_PANEL, stop - first)
        base = k
        allow_interrupt(rows * k * k)
        for r in range(rows):
            source, row = gram[active[first + r]], factor[base + r]
            for i in range(base):
                row[i] = source[active[i]]
        _forward_panel(factor, base, rows)
        for r in range(rows):
            j = active[first + r]
            row = factor[k]
            if k < base + r:
                for i in range(base):
                    row[i] = factor[base + r, i]
            for i in range(base, k):
                row[i] = (gram[j, active[i]] - dot(factor[i], row, i)) / factor[i, i]
            diagonal = gram[j, j] + ridge
            pivot = diagonal - dot(row, row, k)
            if pivot > least or first + r < forced:
                tiny = _TINY_PIVOT * diagonal
                row[k] = math.sqrt(tiny if pivot < tiny else pivot)  # `max` is slow to compile.
                active[k] = j
                k += 1
    return k


@lean_kernel
def _copy(source: Floats, out: Floats, count: int) -> None:
    for i in range(count):
        out[i] = source[i]


@lean_kernel
def remove(factor: Floats, active: Ints, k: int, place: int, work: Floats) -> None:
    """Delete ``active[place]`` from a factor of size k, by Givens rotations.

    `work` gets their cosines and sines. Its third row holds the result of `forward`, and is
    rotated as a last row of the factor, so that it stays that.
    """
    cos, sin = work[0], work[1]
    for first in range(place, k, 4):
        # Along a row each step waits for the last, so four rows go together. Spare ones repeat.
        for i in range(first, first + 4):
            if i < k - 1:
                _copy(factor[i + 1], factor[i], place)
            if i < k:
                old = factor[i + 1] if i < k - 1 else work[2]
                _copy(old[place:], work[3 + i - first, place:], min(i + 2, k) - place)
        a, b, c, d = work[3], work[4], work[5], work[6]
        ca, cb, cc, cd = a[place], b[place], c[place], d[place]
        for j in range(place, first):
            a[j], ca = cos[j] * ca + sin[j] * a[j + 1], cos[j] * a[j + 1] - sin[j] * ca
            b[j], cb = cos[j] * cb + sin[j] * b[j + 1], cos[j] * b[j + 1] - sin[j] * cb
            c[j], cc = cos[j] * cc + sin[j] * c[j + 1], cos[j] * c[j + 1] - sin[j] * cc
            d[j], cd = cos[j] * cd + sin[j] * d[j + 1], cos[j] * d[j + 1] - sin[j] * cd
        a[first], b[first], c[first], d[first] = ca, cb, cc, cd
        for i in range(first, min(first + 4, k)):
            row, out = work[3 + i - first], factor[i] if i < k - 1 else work[2]
            for j in range(first, i):
                here, right = row[j], row[j + 1]
                row[j], row[j + 1] = cos[j] * here + sin[j] * right, cos[j] * right - sin[j] * here
            if i < k - 1:
                length = math.sqrt(row[i] * row[i] + row[i + 1] * row[i + 1])
                cos[i], sin[i], row[i] = row[i] / length, row[i + 1] / length, length
                active[i] = active[i + 1]
            _copy(row[place:], out[place:], i + 1 - place)


@lean_kernel
def forward(factor: Floats, k: int, x: Floats) -> None:
    """The first half of `solve`."""
    first = 0
    while first < k and x[first] == 0.0:  # Leading zeros stay zeros, at no cost.
        first += 1
    tail, last = x[first:], k - 1
    for base in range(first, k, 4):  # Four rows share each pass over x. Spare ones repeat.
        a, b = factor[base, first:], factor[min(base + 1, last), first:]
        c, d = factor[min(base + 2, last), first:], factor[min(base + 3, last), first:]
        sa = sb = sc = sd = 0.0
        for j in range(base - first):
            sa, sb = sa + a[j] * tail[j], sb + b[j] * tail[j]
            sc, sd = sc + c[j] * tail[j], sd + d[j] * tail[j]
        for i in range(base, min(base + 4, k)):
            for j in range(base, i):
                sa += factor[i, j] * x[j]
            x[i] = (x[i] - sa) / factor[i, i]
            sa, sb, sc = sb, sc, sd


@lean_kernel
def backward(factor: Floats, k: int, x: Floats) -> None:
    """The second half of `solve`."""
    allow_interrupt(2 * k * k)
    for stop in range(k, 0, -4):
        base = stop - min(stop, 4)  # `min` is compiled already, unlike `max`.
        for i in range(stop - 1, base - 1, -1):
            x[i] /= factor[i, i]
            for j in range(base, i):
                x[j] -= x[i] * factor[i, j]
        if base > 0:
            a, b, c, d = factor[base], factor[base + 1], factor[base + 2], factor[base + 3]
            subtract_four(x, base, x[base:], a, b, c, d)


@lean_kernel
def solve(factor: Floats, k: int, x: Floats) -> None:
    """Overwrite ``x[:k]`` with the solution of the factored system."""
    forward(factor, k, x)
    backward(factor, k, x)


class Cholesky:
    """Least squares on a Gram matrix, with aliased columns left out from left to right, as in R.

    Attributes
    ----------
    columns : ndarray
        The columns that are not aliased.
    """

    _lower: Floats

    def __init__(self, gram: Floats, floor: Floats | float = ALIASED) -> None:
        """`floor` is the variance that each column must have of its own."""
        if not isinstance(floor, np.ndarray):
            self._factor(gram, floor)
            return
        scales = np.sqrt(ALIASED / floor)
        self._factor(gram * scales * scales[:, None], ALIASED)
        self._lower = np.tril(self._lower) / scales[self.columns, None]

    def _factor(self, gram: Floats, floor: float) -> None:
        p = len(gram)
        self.columns = np.arange(p)
        if 0 < p <= _SMALL:  # With nothing aliased, a first fit need not wait for a kernel.
            upper, failed = dpotrf(gram.T)
            self._lower, roots = upper.T, upper.diagonal()
            if not failed and roots[roots.argmin()] ** 2 > floor:  # `min` is slower than dpotrf.
                return
        lower = np.empty((p, p))
        rank = extend(lower, self.columns, 0, p, np.ascontiguousarray(gram), 0.0, 0, floor)
        self.columns, self._lower = self.columns[:rank], np.ascontiguousarray(lower[:rank, :rank])

    @property
    def lower(self) -> Floats:
        """The Cholesky factor of the Gram matrix of `columns`."""
        return np.tril(self._lower)

    @property
    def least_pivot(self) -> float:
        """The least variance that any of `columns` adds to those before it."""
        return float(np.min(self._lower.diagonal(), initial=1.0)) ** 2

    def solve(self, right: Floats) -> Floats:
        """Coefficients for one vector of cross-products, or one per row; 0 where aliased."""
        if 0 < len(self.columns) == right.shape[-1] <= _SMALL:
            return dpotrs(self._lower.T, right.T)[0].T
        part = right.take(self.columns, axis=-1)
        if len(self.columns):
            upper = self._lower.T
            for row in part if part.ndim > 1 else [part]:
                row[:] = dtrsv(upper, dtrsv(upper, row, trans=1))
        solution = np.zeros(right.shape)
        solution[..., self.columns] = part
        return solution
