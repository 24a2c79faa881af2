"""A training set as a standardized least-squares problem, and the way back to the data's units."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gareg.sample.moments import Forms, Training, Wide, submatrix
from gareg.solvers.cholesky import ALIASED, Cholesky
from gareg.solvers.scaling import CONSTANT, fill_panels, scale_columns
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.threads import lazy

_SINGULAR = 1e-10
_PANEL = 64  # A multiple of 4, which `fill_panels` copies at a time.
_GRAM_COLUMNS = 800  # Wide problems up to this size still get their whole Gram matrix.


@dataclass(frozen=True)
class Problem:
    """The loss ``yy - 2·c'b + b'Gb``, which is the mean squared error in standardized units.

    Unpenalized columns are already partialled out. They, and constant columns, stay in place as
    zeros, so a solver must leave a coefficient at 0 where `diagonal` is 0.

    Attributes
    ----------
    n : int
        Training rows.
    gram : ndarray or None
        G, C-ordered and not to be written to; None when it is too large to form.
    rows : ndarray or None
        On wide data only: an n × (p + 1) Fortran-ordered ``[X, y]`` with ``X'X = G``, ``X'y = c``.
    floor : float or ndarray
        The variance that a column must have of its own, or it is aliased.
    """

    n: int
    c: Floats
    yy: float
    diagonal: Floats
    gram: Floats | None
    rows: Floats | None = None
    floor: Any = ALIASED
    _rhos: dict[bytes, float] = field(default_factory=dict, init=False, repr=False)

    @property
    def p(self) -> int:
        return len(self.c)

    def subgram(self, columns: Ints) -> Floats:
        """G on `columns`, which are sorted and distinct."""
        if self.gram is not None:
            return submatrix(self.gram, columns)
        assert self.rows is not None
        x = self.rows[:, columns]
        return x.T @ x

    def gradient(self, columns: Ints, coefs: Floats) -> Floats:
        """``c - G·b`` on all columns, for each row of `coefs` on `columns`."""
        if self.gram is not None:
            return self.c - coefs @ self.gram[columns]
        assert self.rows is not None
        return (self.rows[:, -1] - coefs @ self.rows[:, columns].T) @ self.rows[:, :-1]

    def gradient_ceiling(self, columns: Ints, coefs: Floats) -> Any:
        """A tight upper bound on ``abs(gradient)``, in single precision where that serves."""
        assert self.rows is not None
        residuals = self.rows[:, -1] - coefs @ self.rows[:, columns].T
        sizes = np.linalg.norm(residuals, axis=1, keepdims=True)
        ceiling = self.rough_products(residuals)
        np.abs(ceiling, out=ceiling)
        margins = sizes * self.roughness + 1e-30
        if np.any(ceiling.max(axis=1, keepdims=True) < 100.0 * margins):
            return np.abs(residuals @ self.rows[:, :-1])
        ceiling += margins.astype(np.float32)
        return ceiling

    def rough_products(self, vectors: Floats) -> Any:
        """``vectors @ X`` in single precision, within `roughness` times each vector's length."""
        count, _, width = self._panels.shape
        out = np.empty((len(vectors), count, width), np.float32)
        np.matmul(vectors.astype(np.float32), self._panels, out=out.transpose(1, 0, 2))
        return out.reshape(len(vectors), -1)[:, : self.p]

    @property
    def roughness(self) -> float:
        # Rounding errors in a sum of n terms grow as its root; the factor leaves a wide margin.
        return 2.0 * float(np.finfo(np.float32).eps) * math.sqrt(self.n + 4)

    @lazy
    def _panels(self) -> Any:
        # With so few vectors, BLAS would spend most of its time rearranging X this way each call.
        assert self.rows is not None
        panels = np.empty((-(-self.p // _PANEL), len(self.rows), _PANEL), np.float32)
        fill_panels(self.rows.T[:-1], panels)
        return panels

    def rho(self, columns: Ints) -> float:
        """The `least_eigenvalue` of G on `columns`. It is remembered, so it can be found early."""
        if (key := columns.tobytes()) not in self._rhos:
            self._rhos[key] = least_eigenvalue(self.subgram(columns))
        return self._rhos[key]

    def error(self, columns: Ints, coefs: Floats) -> Floats:
        """The loss of each row of `coefs` on `columns`."""
        if self.rows is not None:
            residuals = self.rows[:, -1] - coefs @ self.rows[:, columns].T
            return np.einsum("ij,ij->i", residuals, residuals)
        slopes = coefs @ self.subgram(columns) - 2.0 * self.c[columns]
        return np.maximum(self.yy + np.einsum("ij,ij->i", slopes, coefs), 0.0)

    def products(self, slopes: Floats) -> Floats:
        """Mean products of ``[X, y] @ slopes`` with every column of ``[X, y]``."""
        columns = slopes[:-1].nonzero()[0]
        x, y = slopes[columns], slopes[-1]
        explained = self.c - self.gradient(columns, x)
        return np.append(y * self.c + explained, y * self.yy + x @ self.c[columns])

    def explaining(self, slopes: Floats) -> Problem:
        """The problem whose response is ``[X, y] @ slopes``."""
        products, rows = self.products(slopes), self.rows
        if rows is not None:
            rows = rows.copy(order="F")
            rows[:, -1] = rows @ slopes
        return replace(self, c=products[:-1], yy=max(float(products @ slopes), 0.0), rows=rows)

    @lazy
    def factor(self) -> Cholesky:
        """The factored Gram matrix, for least squares."""
        return Cholesky(self.subgram(np.arange(self.p)), self.floor)


@dataclass(frozen=True)
class Scaling:
    """How one training set was standardized. Arrays cover the columns, then the response.

    Attributes
    ----------
    inverse : ndarray
        One over each scale; 0 for a column that is constant on these rows.
    kept : ndarray
        The unpenalized columns that are not aliased.
    loadings : ndarray
        Standardized regressions of every column on `kept`, one column per row.
    """

    centre: Floats
    inverse: Floats
    kept: Ints
    loadings: Floats

    def residuals(self, columns: Ints, coefs: Floats) -> Forms:
        """Residuals, in the data's units, of solutions to the problem on `columns`."""
        slopes = np.empty((len(coefs), len(columns) + 1))
        slopes[:, :-1], slopes[:, -1] = -coefs, 1.0
        return self.forms(np.concatenate([columns, [len(self.centre) - 1]]), slopes)

    def combinations(self, slopes: Floats) -> Forms:
        """`forms`, for slopes on all the problem's columns."""
        columns = np.flatnonzero(slopes.any(axis=0))
        return self.forms(columns, slopes[:, columns])

    def forms(self, columns: Ints, slopes: Floats) -> Forms:
        """Combinations of the problem's columns, as functions of raw rows in the units of y."""
        if len(self.kept):
            every = np.union1d(columns, self.kept)
            whole = np.zeros((len(slopes), len(every)))
            whole[:, every.searchsorted(columns)] = slopes
            whole[:, every.searchsorted(self.kept)] = -slopes @ self.loadings[columns]
            columns, slopes = every, whole
        slopes = slopes * (self.inverse[columns] / self.inverse[-1])
        return Forms(columns, slopes, self.centre)

    def standardized(self, form: Floats) -> Floats:
        """The standardized coefficients of the model whose residual has slopes `form`."""
        slopes, inverse = form[..., :-1] * self.inverse[-1], self.inverse[:-1]
        return np.divide(slopes, -inverse, out=np.zeros_like(slopes), where=slopes != 0.0)


def least_eigenvalue(second: Floats, known: float = math.inf) -> float:
    """ρ of a matrix of mean cross-products: 0 if it is singular, inf if it is empty.

    It is also inf if a factorization, which costs far less, shows that it exceeds `known`.
    """
    if not len(second):
        return math.inf
    if known < math.inf:
        shifted = second.copy()
        shifted.flat[:: len(second) + 1] -= max(known, _SINGULAR * second.trace())
        if len(Cholesky(shifted).columns) == len(second):
            return math.inf
    values = np.linalg.eigvalsh(second)
    return float(values[0]) if values[0] > _SINGULAR * values[-1] else 0.0


def is_constant(variance: Floats, mean: Floats) -> Mask:
    """Whether a spread is only rounding, whatever the units."""
    return np.sqrt(variance) <= CONSTANT * np.abs(mean)


def standardize(
    train: Training, y_scale: float, intercept: bool, keep: Ints, rounding: Any = 0.0
) -> tuple[Problem, Scaling]:
    """Centre and scale on the training rows, and partial out the columns `keep`.

    `rounding` is the share of each column's size that is only rounding.
    """
    if isinstance(train, Wide):
        return _from_rows(train, y_scale, intercept, keep, rounding)
    centre = train.mean if intercept else np.zeros(len(train.mean))
    second = train.cross / train.weight
    if not intercept:
        second += np.outer(train.mean, train.mean)
    variance = second.diagonal()
    inverse = 1.0 / np.sqrt(np.where(is_constant(variance, centre), np.inf, variance))
    inverse[-1] = 1.0 / y_scale
    second *= inverse
    second *= inverse[:, None]
    kept, loadings, floor = keep, np.empty((len(centre), 0)), _floor(centre, inverse, rounding)
    if len(keep):
        kept, loadings = _regress(second[keep], keep, floor)
        second -= loadings @ second[kept]
        spanned = np.flatnonzero(second.diagonal()[:-1] <= floor)
        second[spanned], second[:, spanned] = 0.0, 0.0
    gram = np.ascontiguousarray(second[:-1, :-1])
    yy = max(float(second[-1, -1]), 0.0)
    problem = Problem(
        train.count, second[-1, :-1].copy(), yy, gram.diagonal().copy(), gram, None, floor
    )
    return problem, Scaling(centre, inverse, kept, loadings)


def _from_rows(
    train: Wide, y_scale: float, intercept: bool, keep: Ints, rounding: Any
) -> tuple[Problem, Scaling]:
    source, weights = train.rows.z, train.rows.weights
    runs = np.array([(span.start, span.stop) for span in train.spans])
    shares = np.concatenate(
        [(np.ones(len(source)) if weights is None else weights)[s] for s in train.spans]
    )
    z, stats = np.empty((len(shares), source.shape[1]), order="F"), np.empty((4, source.shape[1]))
    scale_columns(source.T, runs, shares / shares.sum(), intercept, y_scale, z.T, stats)
    centre, inverse, diagonal, c = stats
    kept, loadings, floor = keep, np.empty((len(centre), 0)), _floor(centre, inverse, rounding)
    if len(keep):
        kept, loadings = _regress(z[:, keep].T @ z, keep, floor)
        z -= (loadings @ z[:, kept].T).T
        diagonal = np.einsum("ij,ij->j", z, z)
        spanned = np.flatnonzero(diagonal[:-1] <= floor)
        z[:, spanned], diagonal[spanned] = 0.0, 0.0
        c = z[:, -1] @ z
    gram = z[:, :-1].T @ z[:, :-1] if len(c) <= _GRAM_COLUMNS else None
    problem = Problem(len(z), c[:-1], float(diagonal[-1]), diagonal[:-1], gram, z, floor)
    return problem, Scaling(centre, inverse, kept, loadings)


def _floor(centre: Floats, inverse: Floats, rounding: Any) -> Any:
    """The share of each column's variance under which other columns count as spanning it."""
    if not np.any(rounding):
        return ALIASED
    return np.clip(np.square(rounding * np.hypot(1.0, centre * inverse))[:-1], ALIASED, 1e-4)


def _regress(products: Floats, keep: Ints, floor: Any) -> tuple[Ints, Floats]:
    """Regress all columns on `keep`, given ``products = G[keep]``."""
    factor = Cholesky(products[:, keep], floor[keep] if np.ndim(floor) else floor)
    return keep[factor.columns], factor.solve(products.T)[:, factor.columns]
