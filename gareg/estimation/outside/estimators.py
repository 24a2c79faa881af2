"""The three kinds of estimator: how each is fitted, what it predicts, and its own loss."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gareg.errors import GaregError
from gareg.families import Quantile
from gareg.support.arrays import Floats, Mask

_QUANTILE_STEPS = 20_000  # statsmodels' 1,000 often fall short on discrete data.


class RefitError(Exception):
    """A fit that cannot be used. Its arguments are what happened and a remedy."""


@dataclass(frozen=True)
class Data:
    """Rows of a model. Weights have mean 1 over all rows; the offset includes any exposure."""

    y: Floats
    x: Floats
    weights: Floats
    offset: Floats

    def __getitem__(self, rows: Any) -> Data:
        return Data(self.y[rows], self.x[rows], self.weights[rows], self.offset[rows])


class Estimator(ABC):
    """An extremum estimator with a linear index."""

    loss_name: ClassVar[str]
    quadratic: ClassVar[bool] = False
    """Whether a fit follows from the cross-products of its rows."""

    @property
    def limits(self) -> tuple[float, float]:
        """The range of the predictions."""
        return -math.inf, math.inf

    @abstractmethod
    def fit(self, data: Data, near: Floats | None) -> Floats:
        """The coefficients. `near` lies close to them, and may serve as a start."""

    @abstractmethod
    def loss(self, y: Floats, predicted: Floats) -> Floats:
        """Each row's loss, whose weighted mean the fit minimizes."""

    def predict(self, index: Floats) -> Floats:
        return index

    def constant(self, data: Data, offset: Floats) -> Floats:
        """The predictions of the constant-only model of `data`, for rows with this `offset`."""
        return np.full(len(offset), np.average(data.y, weights=data.weights))

    def separates(self, data: Data, predicted: Floats) -> bool:
        """Whether the loss falls for ever along some direction. `data.x` is well conditioned."""
        return False


class LeastSquares(Estimator):
    """OLS and WLS."""

    loss_name = "squared error"
    quadratic = True

    def fit(self, data: Data, near: Floats | None) -> Floats:
        root = np.sqrt(data.weights)
        return np.linalg.lstsq(data.x * root[:, None], data.y * root, rcond=0.0)[0].astype(float)

    def loss(self, y: Floats, predicted: Floats) -> Floats:
        return np.square(y - predicted)


@dataclass(frozen=True)
class QuantileRegression(Estimator):
    """Quantile regression."""

    q: float

    loss_name = "check loss"

    def fit(self, data: Data, near: Floats | None) -> Floats:
        from statsmodels.regression.quantile_regression import QuantReg

        # statsmodels' tolerances are absolute, so it gets the same problem in standard units.
        basis, r = np.linalg.qr(data.x)
        start, root = basis.T @ data.y, math.sqrt(len(data.y))
        rest = data.y - basis @ start
        scale = float(np.median(np.abs(rest)) or np.abs(rest).max() or 1.0)
        model = QuantReg(rest / scale, basis * root, hasconst=False)
        results = model.fit(self.q, vcov="iid", max_iter=_QUANTILE_STEPS)
        if results.iterations == _QUANTILE_STEPS:
            raise RefitError("did not converge", "Try another seed or number of folds")
        return np.linalg.solve(r, start + results.params * scale * root)

    def loss(self, y: Floats, predicted: Floats) -> Floats:
        return Quantile(self.q).loss(y, predicted)

    def constant(self, data: Data, offset: Floats) -> Floats:
        return Quantile(self.q).constant(data.y, data.weights, data.offset)[0] + offset


@dataclass(frozen=True)
class Likelihood(Estimator):
    """Logit, Probit, Poisson and GLM: a statsmodels class, its family and its `fit` options."""

    model: type
    family: Any
    options: Mapping[str, Any]

    loss_name = "deviance"

    @property
    def limits(self) -> tuple[float, float]:
        from statsmodels.genmod import families

        family = self.family
        if isinstance(family, families.Gaussian) or getattr(family, "var_power", None) == 0:
            return -math.inf, math.inf
        return 0.0, 1.0 if isinstance(family, families.Binomial) else math.inf

    def fit(self, data: Data, near: Floats | None) -> Floats:
        options = dict(self.options)
        # Other optimizers stop early, and would keep some of what held-out rows put in `near`.
        if near is not None and options["method"].lower() in ("irls", "newton"):
            options["start_params"] = near
        elif len(options.get("start_params", ())) != data.x.shape[1]:
            options["start_params"] = None
        if self.model.__name__ == "GLM":
            model = self.model(
                data.y, data.x, self.family, data.offset, var_weights=data.weights, hasconst=False
            )
        else:
            model = self.model(data.y, data.x, offset=data.offset, check_rank=False)
            options.update(callback=lambda *_: None, skip_hessian=True)  # See `separates`.
        results = model.fit(disp=False, **options)
        retvals = getattr(results, "mle_retvals", None)
        if not (retvals["converged"] if retvals else results.converged):
            raise RefitError(
                "did not converge",
                "Look for a term that predicts the outcome perfectly on those rows, such as a rare "
                "level, and drop or pool it. Otherwise rescale very large columns, or pass results "
                "fitted with a larger maxiter",
            )
        return results.params

    def loss(self, y: Floats, predicted: Floats) -> Floats:
        low, high = self.limits
        if outside := np.count_nonzero((predicted < low) | (predicted > high)):
            raise GaregError(
                f"{outside:,} predictions lie outside [{low:g}, {high:g}], where the deviance does "
                'not exist. Use a link that keeps the mean in that range, or loss="squared".'
            )
        return np.square(self.family.resid_dev(y, predicted))

    def predict(self, index: Floats) -> Floats:
        return self.family.fitted(index)

    def constant(self, data: Data, offset: Floats) -> Floats:
        mean = super().constant(data, offset)
        if np.ptp(offset) == 0.0 or mean[0] in self.limits:
            return mean
        from statsmodels.genmod.generalized_linear_model import GLM

        alone = Data(data.y, np.ones((len(data.y), 1)), data.weights, data.offset)
        estimator = Likelihood(GLM, self.family, glm_options("IRLS"))
        return self.predict(estimator.fit(alone, None) + offset)

    def separates(self, data: Data, predicted: Floats) -> bool:
        """Stiemke's lemma: the optimum is finite if scores of the right signs sum to zero.

        Regress the signs of the scores r on X, with weights abs(r). The weighted residuals sum to
        zero against X, and keep r's sign wherever sign times fitted value is below 1. At a true
        optimum the fitted values are 0, whichever optimizer found it.
        """
        y, (low, high) = data.y, self.limits
        edge: Mask = (y == low) | (y == high)
        if not edge.any():
            return False
        slope = self.family.variance(predicted) * self.family.link.deriv(predicted)
        size = np.abs((y - predicted) / slope)
        side = np.where(edge, np.where(y == low, -1.0, 1.0), np.sign(y - predicted))
        sign = side * np.sign(slope)
        weighted = data.x.T * (np.maximum(size, 1e-6 * size.mean() + 1e-100) * data.weights)
        step = np.linalg.lstsq(weighted @ data.x, weighted @ sign, rcond=1e-14)[0]
        return bool(np.max((sign * (data.x @ step))[edge]) > 0.5)


def glm_options(method: str) -> dict[str, Any]:
    """GLM results record their method but not its limits, so these are generous."""
    relative = {"rtol": 1e-12} if method == "IRLS" else {}  # A large deviance rounds above 1e-8.
    return {"method": method, "maxiter": 1000, **relative}
