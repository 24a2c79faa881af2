"""Bridge regression: any positive power of the coefficients' sizes."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from gareg.penalties.base import Path, Penalty
from gareg.penalties.concave import concave_grid, concave_path
from gareg.penalties.continuation import refine
from gareg.penalties.lasso import Lasso
from gareg.penalties.ridge import Ridge
from gareg.sample.problem import Problem
from gareg.solvers.bridge import bridge_path
from gareg.support.arrays import Floats
from gareg.support.checks import check_number

_EQUIVALENT: dict[float, Penalty] = {1.0: Lasso(), 2.0: Ridge()}
_STEP = 0.35  # The longest move in ln λ between warm starts, per unit of γ − 1 above 1.
_UNRELATED = 1e-13  # A smaller correlation with the response is rounding.
_LOG_LIMIT = 600.0  # On |ln λ|: a large γ would take the grid beyond floating point.


@dataclass(frozen=True)
class Bridge(Penalty):
    """Bridge regression: ``(1/n)·‖y − Xb‖² + λ·Σ|b_j|^γ`` on standardized data.

    Parameters
    ----------
    gamma : float
        The power γ > 0: 1 is the lasso and 2 is ridge. Above 1 no column is left out. Below 1
        the objective is not convex, and the result is a local optimum.

    Examples
    --------
    >>> Bridge(1.5)
    Bridge(gamma=1.5)
    """

    gamma: float
    _all_df: bool = field(default=True, repr=False, compare=False, kw_only=True)

    name = "Bridge"
    laborious = True

    def __post_init__(self) -> None:
        gamma = check_number('gamma (for 0, use penalty="l0")', self.gamma, 0)
        object.__setattr__(self, "gamma", gamma)

    @property
    def description(self) -> str:
        return f"bridge, γ = {self.gamma:.6g}"

    def without_df(self) -> Penalty:
        return replace(self, _all_df=False)

    def grid(self, problem: Problem, decades: int) -> Floats:
        if self.gamma in _EQUIVALENT:
            return _EQUIVALENT[self.gamma].grid(problem, decades)
        if self.gamma < 1.0:
            return concave_grid(problem, self.gamma, decades, self.path)
        high = self._log_top(problem)
        size = np.abs(Ridge().path(problem, np.array([1e-4])).coefs).max(initial=_UNRELATED)
        # At the end of the usual range, the penalty's slope is 1e-4 of the loss's slope at zero.
        low = min(self._log_lambda(problem, size), high) - 4.0 * math.log(10.0)
        step = (high - low) / 100.0
        points = 101 + math.ceil((decades - 4) * math.log(10.0) / step)
        return np.exp(high - step * np.arange(points))

    def path(self, problem: Problem, lams: Floats) -> Path:
        if self.gamma in _EQUIVALENT:
            return _EQUIVALENT[self.gamma].path(problem, lams)
        if self.gamma < 1.0:
            return concave_path(problem, self.gamma, lams, min(problem.n, problem.p))
        if np.abs(problem.c).max(initial=0.0) <= _UNRELATED:
            return Path.of(np.zeros((len(lams), problem.p)))
        step = _STEP * max(self.gamma - 1.0, 1.0)
        fine, places = refine(lams, math.exp(self._log_top(problem)), step)
        z = problem.rows
        data, target = (problem.gram, problem.c) if z is None else (z.T[:-1], z.T[-1])
        assert data is not None
        coefs, df, converged = bridge_path(
            data, target, problem.diagonal, z is not None, self.gamma, fine / 2.0, self._all_df
        )
        return Path.of(coefs[places], df[places], converged)

    def notes(self, problem: Problem, lam: float) -> list[str]:
        if self.gamma >= 1.0 or lam == 0.0:
            return []
        return ["With γ < 1 the objective is not convex, and this fit is a local optimum."]

    def _log_lambda(self, problem: Problem, size: float) -> float:
        """The ln λ at which the penalty's slope at `size` is the loss's steepest at zero."""
        slope = 2.0 * np.abs(problem.c).max(initial=_UNRELATED)
        log = math.log(slope / self.gamma) - (self.gamma - 1.0) * math.log(size)
        return min(max(log, -_LOG_LIMIT), _LOG_LIMIT)

    def _log_top(self, problem: Problem) -> float:
        """The ln λ at which the path has gone 1% of the best distance in its first direction."""
        sizes = np.abs(problem.c)
        if sizes.max(initial=0.0) <= _UNRELATED:
            return 0.0
        direction = np.sign(problem.c) * (sizes / sizes.max()) ** (1.0 / (self.gamma - 1.0))
        fall = direction @ problem.c
        bend = fall - direction @ problem.gradient(np.arange(problem.p), direction)
        return self._log_lambda(problem, 0.01 * fall / max(bend, 1e-13 * fall))
