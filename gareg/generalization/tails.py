"""The slack ς between the population error and the error on m new units, for each tail."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from scipy.special import chdtri

from gareg.generalization.losses import absolute_moment
from gareg.results.records import Losses
from gareg.support.checks import check_number, lookup


@dataclass(frozen=True)
class Printed:
    """What Xu, Hong and Fisher's printed ς needs. `unit` is the variance that standardizes y."""

    m: float
    miss: float
    unit: float
    folds: bool

    @property
    def rate(self) -> float:
        """The divisor of the light-tailed forms: n_s in Theorem 1, n_s² in Theorem 2."""
        return self.m**2 if self.folds else self.m


class Tail(ABC):
    """An assumption on the distribution of the losses."""

    @abstractmethod
    def slack(self, population: float, losses: Losses, m: float, delta: float) -> float:
        """ς, exceeded with probability at most `delta`."""

    @abstractmethod
    def printed(self, losses: Losses, paper: Printed) -> float:
        """ς as printed, computed on standardized data and returned in the loss's units."""


@dataclass(frozen=True)
class Variance(Tail):
    """Finite variance: Cantelli's inequality."""

    def slack(self, population: float, losses: Losses, m: float, delta: float) -> float:
        return population * math.sqrt(max(2.0, losses.m2) * (1.0 - delta) / (delta * m))

    def printed(self, losses: Losses, paper: Printed) -> float:
        return losses.m2 * losses.mean * (losses.mean / paper.unit) / (paper.rate * paper.miss)


@dataclass(frozen=True)
class Gaussian(Tail):
    """Gaussian residuals: the mean loss is chi-squared."""

    def slack(self, population: float, losses: Losses, m: float, delta: float) -> float:
        return population * max(float(chdtri(m, delta)) / m - 1.0, 0.0)

    def printed(self, losses: Losses, paper: Printed) -> float:
        return 2.0 * losses.mean * (losses.mean / paper.unit) / (paper.rate * math.sqrt(paper.miss))


@dataclass(frozen=True)
class Bounded(Tail):
    """Every loss lies in [0, B]: Hoeffding's inequality.

    Parameters
    ----------
    B : float
        The largest possible loss; for squared error, in the units of y squared.

    Examples
    --------
    >>> Bounded(4.0)
    Bounded(B=4.0)
    """

    B: float

    def __post_init__(self) -> None:
        check_number("B", self.B, 0)

    def slack(self, population: float, losses: Losses, m: float, delta: float) -> float:
        return self._limit(losses) * math.sqrt(math.log(1.0 / delta) / (2.0 * m))

    def printed(self, losses: Losses, paper: Printed) -> float:
        return self._limit(losses) / paper.m * math.log(math.sqrt(2.0 / paper.miss))

    def _limit(self, losses: Losses) -> float:
        return check_number("B, which no loss may exceed,", self.B, losses.mean, ends="[)")


@dataclass(frozen=True)
class Heavy(Tail):
    """Losses with finite moments only up to order ν: the von Bahr–Esseen inequality.

    Parameters
    ----------
    nu : float
        Above 1 and at most 2.

    Examples
    --------
    >>> Heavy(1.5)
    Heavy(nu=1.5)
    """

    nu: float

    def __post_init__(self) -> None:
        check_number("nu", self.nu, 1, 2, ends="(]")

    def slack(self, population: float, losses: Losses, m: float, delta: float) -> float:
        root = 1.0 / self.nu
        return (
            population * (2.0 * absolute_moment(losses, self.nu) / delta) ** root / m ** (1 - root)
        )

    def printed(self, losses: Losses, paper: Printed) -> float:
        return self.slack(losses.mean, losses, paper.m, paper.miss)


def resolve_tail(tail: object) -> Tail:
    """The tail that the `tail` argument names."""
    if isinstance(tail, Tail):
        return tail
    names: dict[str, Tail] = {"variance": Variance(), "gaussian": Gaussian()}
    return lookup("tail", tail, names, "gareg.Bounded(B) or gareg.Heavy(nu)")
