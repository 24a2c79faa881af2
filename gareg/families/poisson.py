"""The family of counts and other amounts that are never negative."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from gareg.errors import GaregError
from gareg.families.base import Family, Response
from gareg.solvers.newton import LARGEST_INDEX, exponentials
from gareg.support.arrays import Floats

_WIDEST_OFFSET = 30.0
_LARGEST_RESPONSE = 1e20  # Its log, and that of its inverse, leave room under `LARGEST_INDEX`.


@dataclass(frozen=True)
class Poisson(Family):
    """The log link. The response need not be whole, as in Poisson pseudo-maximum likelihood."""

    key = "poisson"
    name = "Poisson"
    ratio_name = "rate ratio"
    limits = (0.0, math.inf)
    absorbs = True

    def mean(self, index: Floats) -> Floats:
        return np.exp(np.minimum(index, LARGEST_INDEX))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def loss(self, y: Floats, index: Floats) -> Floats:
        half = exponentials(index)
        half -= y * np.minimum(index, LARGEST_INDEX)
        half += xlogy(y, y) - y
        return 2.0 * np.maximum(half, 0.0)

    def pull(self, y: Floats, index: Floats) -> Floats:
        mean = exponentials(index)
        return np.subtract(y, mean, out=mean)

    def curvature(self, y: Floats, index: Floats) -> Floats:
        return exponentials(index)

    def unit(self, mean: float, variance: float) -> float:
        return mean

    def check(self, response: Response) -> None:
        if response.low < 0.0:
            raise GaregError(
                f"A Poisson response cannot be negative, but {response.name!r} goes down to "
                f'{response.low:g}. Use it in levels, not logs, or use family="gaussian".'
            )
        if response.high and not 1.0 / _LARGEST_RESPONSE < response.high < _LARGEST_RESPONSE:
            raise GaregError(
                f"The largest value of {response.name!r} is {response.high:g}, too far from 1 for "
                "a Poisson fit. Change its units, which changes only the intercept."
            )
        low, high = response.offsets
        too_wide = high - low > _WIDEST_OFFSET or max(high, -low) > 2 * _WIDEST_OFFSET
        # Logarithms are not whole at both ends, but counts of months or of people are.
        counted = low.is_integer() and high.is_integer() and 0.0 <= low <= high - 3.0
        if too_wide or counted:
            raise GaregError(
                f"The offset runs from {low:g} to {high:g}, so it seems not to be logged: it is "
                "added to the log of the mean. Write offset(log(exposure))."
            )
