"""The population that the studies draw from."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.support.arrays import Floats
from gareg.support.checks import check_count, check_number, lookup

Seed = int | np.random.Generator

# Each law has mean 0 and variance 1, and is uncorrelated with x1, its second argument.
_ERRORS: dict[str, Callable[[np.random.Generator, Floats], Floats]] = {
    "gaussian": lambda rng, x1: rng.standard_normal(x1.shape),
    "t5": lambda rng, x1: rng.standard_t(5, x1.shape) * math.sqrt(3 / 5),
    "t3": lambda rng, x1: rng.standard_t(3, x1.shape) * math.sqrt(1 / 3),
    "heteroskedastic": lambda rng, x1: rng.standard_normal(x1.shape) * np.sqrt((1 + x1**2) / 2),
    "lognormal": lambda rng, x1: (
        (rng.lognormal(size=x1.shape) - math.sqrt(math.e)) / math.sqrt(math.e * (math.e - 1))
    ),
}


@dataclass(frozen=True)
class Design:
    """``y = Xβ + u``, with standard normal columns x1, …, xp that share one correlation.

    The defaults are the first case of the paper.

    Parameters
    ----------
    n, p : int
        Rows and columns.
    sd : float
        The standard deviation of u.
    correlation : float
        Between any two columns: at least 0 and below 1.
    beta : sequence of float
        The first coefficients. The others are 0.
    errors : {"gaussian", "t5", "t3", "heteroskedastic", "lognormal"}
        The law of u. The heteroskedastic variance is proportional to 1 + x1².

    Examples
    --------
    >>> design = Design(n=100, p=8, sd=2.0)
    >>> design.sample(seed=1).shape
    (100, 9)
    >>> design.risk(design.params)
    4.0
    """

    n: int = 250
    p: int = 200
    sd: float = 1.0
    correlation: float = 0.9
    beta: Sequence[float] = (2.0, 4.0, 6.0, 8.0, 10.0, 12.0)
    errors: str = "gaussian"

    def __post_init__(self) -> None:
        check_count("n", self.n, 2)
        check_number("sd", self.sd, 0)
        check_number("correlation", self.correlation, 0, 1, ends="[)")
        lookup("errors", self.errors, _ERRORS)
        values = np.array(self.beta, object).ravel()
        beta = tuple(check_number("Each of beta", value, -math.inf) for value in values)
        object.__setattr__(self, "beta", beta)
        if len(beta) > check_count("p", self.p):
            raise GaregError(f"beta has {len(beta)} values for p={self.p}. Shorten it, or raise p.")

    @property
    def params(self) -> pd.Series:
        """The true coefficients, named and ordered as a fit of ``y ~ .`` has them."""
        return pd.Series(np.append(0.0, self._slopes), ["Intercept", *self._columns])

    def sample(self, n: int | None = None, seed: Seed = 0) -> pd.DataFrame:
        """Draw `n` rows, by default the design's own number, with the columns x1, …, xp and y."""
        n, rng = self.n if n is None else check_count("n", n), _generator(seed)
        x = math.sqrt(1.0 - self.correlation) * rng.standard_normal((n, self.p))
        x += math.sqrt(self.correlation) * rng.standard_normal((n, 1))
        y = x @ self._slopes + self.sd * _ERRORS[self.errors](rng, x[:, 0])
        return pd.DataFrame(np.column_stack([x, y]), columns=[*self._columns, "y"])

    def excess_risk(self, params: pd.Series) -> float:
        """How far the expected squared error of `params` on a new row exceeds var(u). Exact."""
        shift, variance, _ = self._error_of(params)
        return shift**2 + variance

    def risk(self, params: pd.Series) -> float:
        """The expected squared error of `params` on a new row. Exact."""
        return self.sd**2 + self.excess_risk(params)

    def residuals(self, params: pd.Series, size: int | tuple[int, ...], seed: Seed = 0) -> Floats:
        """Draw the residuals of `params` on new rows, at a cost that does not grow with p."""
        (shift, variance, along), rng = self._error_of(params), _generator(seed)
        x1 = rng.standard_normal(size)
        rest = math.sqrt(max(variance - along**2, 0.0)) * rng.standard_normal(size)
        return self.sd * _ERRORS[self.errors](rng, x1) - shift - along * x1 - rest

    @property
    def _columns(self) -> list[str]:
        return [f"x{j + 1}" for j in range(self.p)]

    @property
    def _slopes(self) -> Floats:
        return np.append(self.beta, np.zeros(self.p - len(self.beta)))

    def _error_of(self, params: pd.Series) -> tuple[float, float, float]:
        """The mean and variance of x'(b − β), and its covariance with x1."""
        truth = self.params
        if not (isinstance(params, pd.Series) and params.index.isin(truth.index).all()):
            raise GaregError(f"params must be a Series on the names Intercept, x1, …, x{self.p}.")
        error = (params.reindex(truth.index, fill_value=0.0) - truth).to_numpy()
        slopes, rho = error[1:], self.correlation
        variance = (1.0 - rho) * (slopes @ slopes) + rho * slopes.sum() ** 2
        return float(error[0]), float(variance), float((1 - rho) * slopes[0] + rho * slopes.sum())


def _generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(check_count("seed", seed, 0))


def resolve_design(design: object) -> Design:
    """The design that a study's argument names."""
    if design is None:
        return Design()
    if not isinstance(design, Design):
        raise GaregError(f"design must be a gareg.simulate.Design, not {design!r:.60}.")
    return design
