"""Rows whose dummy columns stay sparse, and sums over rows of either kind."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from gareg.sample.moments import Forms, Moments, Rows
from gareg.solvers.powers import squares_about
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import lazy


@dataclass(frozen=True)
class SparseRows:
    """`Rows` on `dense_columns`, beside a CSR matrix on `sparse_columns`."""

    dense: Rows
    dummies: Any
    dense_columns: Ints
    sparse_columns: Ints

    @property
    def weights(self) -> Floats | None:
        return self.dense.weights

    @property
    def width(self) -> int:
        return len(self.dense_columns) + len(self.sparse_columns)

    @property
    def y(self) -> Floats:
        return self.dense.y

    def reweighted(self, weights: Floats) -> SparseRows:
        return replace(self, dense=self.dense.reweighted(weights))

    def take(self, index: Any) -> SparseRows:
        return SparseRows(
            self.dense.take(index), self.dummies[index], self.dense_columns, self.sparse_columns
        )

    def values(self, forms: Forms) -> Floats:
        slopes, dense, dummy = forms.spread.T, self.dense_columns, self.sparse_columns
        values = (self.dense.z - forms.centre[dense]) @ slopes[dense]
        return values + self.dummies @ slopes[dummy] - forms.centre[dummy] @ slopes[dummy]

    def moments(self, *, scratch: bool = False) -> Moments:
        dense, dummy = self.dense_columns, self.sparse_columns
        weight = self.dense.weight
        weights = np.ones(self.dense.count) if self.weights is None else self.weights
        weighted = self.dummies.multiply(weights[:, None]).tocsr().T
        mean, sums = np.zeros(self.width), np.zeros(self.width)
        sums[dummy] = weights @ self.dummies
        # Raw sums are safe here: a column that is mostly zero has a mean below its spread.
        cross = np.outer(sums, sums / -weight)
        products = (weighted @ self.dummies).tocoo()
        cross[dummy[products.row], dummy[products.col]] += products.data
        raw = np.zeros(self.width)
        raw[dummy] = products.diagonal()
        flat = np.flatnonzero(cross.diagonal() <= 1e-13 * raw)  # The exception: never zero.
        cross[flat], cross[:, flat] = 0.0, 0.0
        mean[dense], z = self.dense.centred(scratch=scratch)
        mean[dummy] = sums[dummy] / weight
        cross[np.ix_(dense, dense)] = z.T @ (z * weights[:, None])
        between = weighted @ z
        cross[np.ix_(dummy, dense)], cross[np.ix_(dense, dummy)] = between, between.T
        return Moments(self.dense.count, weight, mean, cross)


class ColumnSums:
    """Weighted column sums about any centre. Callers share whatever copies these need."""

    def __init__(self, rows: Rows | SparseRows) -> None:
        self._rows = rows
        self._dense = rows if isinstance(rows, Rows) else rows.dense
        self._places = slice(None) if isinstance(rows, Rows) else rows.dense_columns

    @lazy
    def _centred(self) -> tuple[Floats, Floats]:
        return self._dense.centred()

    @lazy
    def _columns(self) -> Floats:
        return np.ascontiguousarray(self._dense.z.T)

    @lazy
    def _squared_dummies(self) -> Any:
        assert isinstance(self._rows, SparseRows)
        return self._rows.dummies.power(2)

    def linear(self, v: Any, centre: Floats) -> Floats:
        """``v @ (z - centre)``, for a dense or sparse `v` with one column per row of z."""
        rows = self._rows
        out, shift = np.empty((v.shape[0], rows.width)), np.zeros(rows.width)
        shift[self._places], z = self._centred
        out[:, self._places] = v @ z
        if isinstance(rows, SparseRows):
            product = v @ rows.dummies
            out[:, rows.sparse_columns] = product.toarray() if sparse.issparse(product) else product
        return out + np.outer(v.sum(axis=1), shift - centre)

    def square(self, v: Floats, centre: Floats) -> Floats:
        """``v @ (z - centre)²``, for a vector `v`."""
        rows, out = self._rows, np.empty(len(centre))
        out[self._places] = squares_about(centre[self._places], self._columns, v)
        if isinstance(rows, SparseRows):
            c, raw = centre[rows.sparse_columns], v @ self._squared_dummies
            out[rows.sparse_columns] = raw + c * (c * v.sum() - 2 * v @ rows.dummies)
        return out
