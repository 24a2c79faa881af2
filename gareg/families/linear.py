"""The families whose index is in the units of the response."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from gareg.families.base import Family
from gareg.support.arrays import Floats
from gareg.support.checks import check_number


@dataclass(frozen=True)
class SquaredError(Family):
    """Least squares."""

    key = "gaussian"
    name = "OLS"
    loss_name = "squared error"
    quadratic = True
    absorbs = True

    def loss(self, y: Floats, index: Floats) -> Floats:
        return np.square(y - index)

    def pull(self, y: Floats, index: Floats) -> Floats:
        return y - index

    def curvature(self, y: Floats, index: Floats) -> Floats:
        return np.ones_like(index)

    def unit(self, mean: float, variance: float) -> float:
        return variance


@dataclass(frozen=True)
class Quantile(Family):
    """Quantile regression, which minimizes the mean check loss.

    Parameters
    ----------
    tau : float
        The quantile, between 0 and 1.

    Examples
    --------
    >>> Quantile(0.9)
    Quantile(tau=0.9)
    """

    tau: float = 0.5

    key = "quantile"
    name = "QuantReg"
    loss_name = "check loss"
    smooth = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "tau", check_number("tau", self.tau, 0, 1))

    @property
    def description(self) -> str:
        return f"quantile, τ = {self.tau:g}"

    def loss(self, y: Floats, index: Floats) -> Floats:
        return (y - index) * (self.tau - (y < index))

    def pull(self, y: Floats, index: Floats) -> Floats:
        return (self.tau - (y < index)) / 2.0

    def curvature(self, y: Floats, index: Floats) -> Floats:
        """Its expected value under standard normal errors, since it is 0 or infinite by row."""
        return np.full_like(index, math.exp(-(ndtri(self.tau) ** 2) / 2) / math.sqrt(8 * math.pi))

    def unit(self, mean: float, variance: float) -> float:
        return math.sqrt(variance)

    def constant(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        order = np.argsort(y - offset)
        place = weights[order].cumsum().searchsorted(self.tau * weights.sum())
        return offset + (y - offset)[order[min(place, len(y) - 1)]]

    def misfit(self, ete: Floats) -> Floats:
        return np.maximum(ete, 1e-14) ** 2
