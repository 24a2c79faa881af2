"""The families of a response in [0, 1]."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, expit, log_ndtr, logit, ndtr, ndtri, xlogy

from gareg.errors import GaregError
from gareg.families.base import Family, Response
from gareg.solvers.newton import exponentials
from gareg.support.arrays import Floats

_LARGEST_OFFSET = 50.0


class Binary(Family):
    """An event, or a share of events."""

    limits = (0.0, 1.0)

    def misfit(self, ete: Floats) -> Floats:
        return np.exp(ete)

    def check(self, response: Response) -> None:
        name, low, high = response.name, response.low, response.high
        if low < 0.0 or high > 1.0:
            raise GaregError(
                f"A {self.key} needs a response of 0 and 1, two labels, or shares between 0 and 1, "
                f"but {name!r} runs from {low:g} to {high:g}. Name the event, as in "
                f"I({name} == {high:g}), or divide percentages by 100."
            )
        if max(map(abs, response.offsets)) > _LARGEST_OFFSET:
            raise GaregError(
                f"The offset runs from {response.offsets[0]:g} to {response.offsets[1]:g}, but it "
                "is added to the index, where such a value is a probability of 0 or 1. Take its "
                "log, as in offset(log(x))."
            )


def _saturated(y: Floats) -> Floats | float:
    """The log-likelihood of a perfect fit, which is 0 unless the response holds shares."""
    return xlogy(y, y) + xlogy(1.0 - y, 1.0 - y) if np.any(y * (1.0 - y)) else 0.0


@dataclass(frozen=True)
class Logit(Binary):
    """The logistic link."""

    key = "logit"
    name = "Logit"
    ratio_name = "odds ratio"

    def mean(self, index: Floats) -> Floats:
        return expit(index)

    def link(self, mean: Floats) -> Floats:
        return logit(mean)

    def loss(self, y: Floats, index: Floats) -> Floats:
        half = np.log(1.0 + exponentials(np.abs(index), -1.0))
        half += np.maximum(index, 0.0) - y * index
        return 2.0 * np.maximum(half + _saturated(y), 0.0)

    def pull(self, y: Floats, index: Floats) -> Floats:
        # In place, since this is much of a logit's time.
        mean = exponentials(index, -1.0)
        mean += 1.0
        return np.subtract(y, np.reciprocal(mean, out=mean), out=mean)

    def curvature(self, y: Floats, index: Floats) -> Floats:
        small = exponentials(np.abs(index), -1.0)
        return small / np.square(1.0 + small)


@dataclass(frozen=True)
class Probit(Binary):
    """The normal link."""

    key = "probit"
    name = "Probit"

    def mean(self, index: Floats) -> Floats:
        return ndtr(index)

    def link(self, mean: Floats) -> Floats:
        return ndtri(mean)

    def loss(self, y: Floats, index: Floats) -> Floats:
        return 2.0 * np.maximum(_saturated(y) - _by_outcome(log_ndtr, y, index, 1.0), 0.0)

    def pull(self, y: Floats, index: Floats) -> Floats:
        return _by_outcome(_hazard, y, index, -1.0)

    def curvature(self, y: Floats, index: Floats) -> Floats:
        return _by_outcome(_bend, y, index, 1.0)


def _by_outcome(
    function: Callable[[Floats], Floats], y: Floats, index: Floats, sign: float
) -> Floats:
    """``y·f(index) + sign·(1 − y)·f(−index)``, with one evaluation where y is 0 or 1."""
    if np.any(y * (1.0 - y)):
        return y * function(index) + sign * (1.0 - y) * function(-index)
    return (y + sign * (1.0 - y)) * function((2.0 * y - 1.0) * index)


def _hazard(index: Floats) -> Floats:
    """φ/Φ, which stays finite in both tails."""
    return math.sqrt(2.0 / math.pi) / erfcx(np.maximum(-index, -13.0) / math.sqrt(2.0))


def _bend(index: Floats) -> Floats:
    hazard = _hazard(index)
    return np.clip(hazard * (hazard + index), 0.0, 1.0)
