"""Fit a model on any subset of its rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gareg.errors import GaregError
from gareg.estimation.outside.estimators import Data, Estimator, RefitError
from gareg.estimation.outside.fitter import Refit
from gareg.support.arrays import Floats, Ints, Mask

_SPANNED = 1e-11  # The share of its length that a column must have outside the earlier ones.
_WELL_POSED = 1e-5  # The least share of any direction's sum of squares that training rows keep.


def independent(x: Floats) -> tuple[Ints, Floats]:
    """The columns that earlier ones do not span, and the R of their QR decomposition.

    The user's model is neither centred nor scaled, so cross-products would lose too much.
    """
    r: Any = np.linalg.qr(x, mode="r")
    lengths, columns = np.linalg.norm(r, axis=0), np.arange(x.shape[1])
    while (spanned := np.abs(r.diagonal()) <= _SPANNED * lengths[columns[: len(r)]]).any():
        first = spanned.argmax()
        columns, r = np.delete(columns, first), np.linalg.qr(np.delete(r, first, 1), mode="r")
    return columns[: len(r)], r[:, : len(r)]


@dataclass(frozen=True)
class Refitter:
    """A model without its aliased columns, and its fit on all rows.

    Attributes
    ----------
    basis : ndarray
        The same column space, orthonormal under the weights.
    gram, cross : ndarray
        The weighted cross-products of `basis` with itself (nearly the identity) and with y.
    """

    estimator: Estimator
    data: Data
    basis: Floats
    gram: Floats
    cross: Floats
    near: Floats | None

    @staticmethod
    def of(estimator: Estimator, data: Data, params: Floats | None) -> Refitter:
        root = np.sqrt(data.weights)
        columns, r = independent(data.x * root[:, None])
        if not len(columns):
            raise GaregError("Every column of the model is zero. Check the design.")
        if len(columns) < data.x.shape[1]:
            data, params = replace(data, x=data.x[:, columns]), None
        basis = data.x @ np.linalg.inv(r)
        scaled = basis * root[:, None]
        return Refitter(estimator, data, basis, scaled.T @ scaled, (data.y * root) @ scaled, params)

    def started(self) -> tuple[Refitter, Refit]:
        """The fit on all rows, and a refitter that starts from it."""
        params, refit = self._fit(np.ones(len(self.data.y), bool), "all rows")
        return replace(self, near=params), refit

    def fit(self, train: Mask, where: str) -> Refit:
        """The fit on the `train` rows, which `where` names in an error."""
        return self._fit(train, where)[1]

    def _fit(self, train: Mask, where: str) -> tuple[Floats | None, Refit]:
        data, estimator, out = self.data, self.estimator, np.flatnonzero(~train)
        rows, rank = len(train) - len(out), data.x.shape[1]
        if rows <= rank:
            raise GaregError(
                f"The fit on {where} has {rows:,} rows for {rank:,} parameters. Use more folds or "
                "fewer terms, or gareg.fit for a penalized fit."
            )
        weighted = self.basis[out].T * data.weights[out]
        gram = self.gram - weighted @ self.basis[out]
        full_rank = np.linalg.eigvalsh(gram)[0] > _WELL_POSED
        if full_rank and estimator.quadratic:
            coefs = np.linalg.solve(gram, self.cross - weighted @ data.y[out])
            return None, Refit(self.basis @ coefs, rank)
        near = self.near
        if not full_rank:
            columns = independent(data.x[train])[0]
            data, near = replace(data, x=data.x[:, columns]), None
        try:
            params = estimator.fit(data[train], near)
            predicted = estimator.predict(data.x @ params + data.offset)
            if not np.isfinite(predicted).all():
                raise RefitError("gave predictions that are not finite", "Check for extreme rows")
            if estimator.separates(replace(data, x=self.basis)[train], predicted[train]):
                raise RefitError(
                    "separates: some terms predict the outcome perfectly there",
                    "Drop or pool them (rare levels are the usual cause), or use more folds",
                )
        except RefitError as error:
            raise GaregError(f"The fit on {where} {error.args[0]}. {error.args[1]}.") from None
        except (ValueError, ArithmeticError) as error:
            raise GaregError(
                f"The fit on {where} failed in statsmodels ({error}). Drop terms that predict the "
                "outcome perfectly there, or pass results fitted with another method."
            ) from error
        return params, Refit(predicted, len(params))
