"""The lasso, and the penalties that its solver also serves."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from gareg.errors import GaregError
from gareg.penalties.base import COMMON_RULES, Path, Penalty, Setting, log_grid
from gareg.penalties.warm import TrainingSets, WarmStart, Weighted
from gareg.penalties.working_set import solve_path
from gareg.sample.problem import Problem
from gareg.solvers.lasso import Solutions, implicit_path, lasso_path
from gareg.support.arrays import Floats, Ints
from gareg.support.checks import check_number


def weighted_path(
    problem: Problem, w: Floats, mus: Floats, ridges: Floats | None = None, refit: bool = False
) -> Path:
    """Minimize ``loss/2 + mu·Σ w_j·|b_j| + ridge·‖b‖²/2`` at each grid point."""
    shrink = np.zeros(len(mus)) if ridges is None else ridges

    def solve(columns: Ints, gram: Floats, points: slice, start: Floats) -> Solutions:
        c = problem.c[columns]
        return lasso_path(gram, c, w[columns], start, mus[points], shrink[points], refit)

    path = solve_path(problem, len(mus), solve, w)
    if refit:
        return path
    # At the optimum, b'Gb = b'c - mu·Σw|b| - ridge·b'b.
    b, columns = path.coefs, path.columns
    errors = problem.yy - b @ problem.c[columns] - mus * (np.abs(b) @ w[columns])
    if ridges is not None:
        errors -= ridges * np.einsum("ij,ij->i", b, b)
    return Path(columns, b, path.df, path.converged, np.maximum(errors, 0.0))


def _implicit(problem: Problem, w: Floats, multiples: Floats, budgets: Floats) -> Path:
    def solve(columns: Ints, gram: Floats, points: slice, start: Floats) -> Solutions:
        c, yy = problem.c[columns], problem.yy
        return implicit_path(gram, c, w[columns], start, yy, multiples[points], budgets[points])

    return solve_path(problem, len(budgets), solve, w)


def _largest(problem: Problem, w: Floats | float = 1.0) -> float:
    """The least λ at which the lasso selects nothing."""
    return 2.0 * float(np.max(np.abs(problem.c) / w, initial=0.0))


def lowest_gcv(ete: Floats, df: Floats, n: float) -> int:
    """The point with the lowest generalized cross-validation error, of those with df ≤ n/2."""
    return int(np.where(df <= n / 2, ete / np.maximum(n - df, 1) ** 2, np.inf).argmin())


@dataclass(frozen=True)
class Lasso(Penalty):
    """The lasso: ``(1/n)·‖y − Xb‖² + λ·Σ f_j·|b_j|`` on standardized data.

    Parameters
    ----------
    factors : mapping, optional
        The multiplier f for each named term; 1 for the others. 0 leaves a term unpenalized.
        Unlike glmnet's, the factors are not rescaled to sum to the number of columns.

    Examples
    --------
    >>> Lasso(factors={"educ": 0.5})
    Lasso(factors={'educ': 0.5})
    """

    factors: Mapping[str, float] | None = None
    _columns: Floats | None = field(default=None, repr=False, compare=False, kw_only=True)

    name = "Lasso"
    rules: ClassVar[tuple[str, ...]] = (*COMMON_RULES, "floor", "plugin")
    every_family: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.factors is None:
            return
        if not isinstance(self.factors, Mapping):
            raise GaregError('factors must map terms to numbers, as in factors={"educ": 0.5}.')
        factors = {
            term: check_number(f"The factor of {term!r}", value, 0, ends="[)")
            for term, value in self.factors.items()
        }
        object.__setattr__(self, "factors", factors)

    @property
    def description(self) -> str:
        return "lasso (L1), with factors" if self.factors else "lasso (L1)"

    @property
    def glmnet_share(self) -> float | None:
        return 0.5

    @property
    def unpenalized(self) -> tuple[str, ...]:
        return tuple(term for term, value in (self.factors or {}).items() if value == 0.0)

    def prepare(self, setting: Setting) -> Lasso:
        columns = np.ones(setting.p)
        for term, value in (self.factors or {}).items():
            columns[setting.find(term)] = value or 1.0
        return self.with_weights(columns)

    def with_weights(self, columns: Floats) -> Lasso:
        """This penalty with one multiplier per column."""
        return replace(self, _columns=columns)

    def weights(self, problem: Problem) -> Floats:
        """Each column's multiplier on this training set."""
        return self.multipliers(problem.p)

    def multipliers(self, p: int) -> Floats:
        return np.ones(p) if self._columns is None else self._columns

    def grid(self, problem: Problem, decades: int) -> Floats:
        return log_grid(_largest(problem, self.weights(problem)), decades)

    def path(self, problem: Problem, lams: Floats) -> Path:
        return self.weighted(problem, lams, self.weights(problem))

    def weighted(self, problem: Problem, lams: Floats, w: Floats) -> Path:
        """The path with the multipliers `w`."""
        return weighted_path(problem, w, lams / 2.0)

    def at_level(self, level: float, sd: float) -> float:
        """The λ that admits a column whose mean score exceeds `level` times the residuals' `sd`."""
        return 2.0 * level * sd

    def warm_start(self, sets: TrainingSets) -> WarmStart:
        return Weighted(np.array([each.multipliers(sets.p) for each in sets.penalties]))


class PostLasso(Lasso):
    """Least squares on the columns that the lasso selects."""

    name = "Post-lasso"
    refits = True
    rules = (*COMMON_RULES, "plugin")

    @property
    def description(self) -> str:
        return "post-lasso OLS"

    def weighted(self, problem: Problem, lams: Floats, w: Floats) -> Path:
        return weighted_path(problem, w, lams / 2.0, refit=True)


class SqrtLasso(Lasso):
    """The square-root lasso: ``sqrt(‖y − Xb‖²/n) + λ·Σ|b_j|``."""

    name = "Sqrt lasso"
    rules = (*COMMON_RULES, "plugin")
    every_family = False
    glmnet_share = None

    @property
    def description(self) -> str:
        return "square-root lasso"

    def grid(self, problem: Problem, decades: int) -> Floats:
        return log_grid(_largest(problem) / 2.0 / math.sqrt(problem.yy or 1.0), decades)

    def at_level(self, level: float, sd: float) -> float:
        return level

    def weighted(self, problem: Problem, lams: Floats, w: Floats) -> Path:
        return _implicit(problem, w, lams.copy(), np.full(len(lams), np.inf))


@dataclass(frozen=True)
class AdaptiveLasso(Lasso):
    """The lasso with multipliers ``1/|pilot_j|``; the pilot sees only the training rows."""

    _has_ols: bool = field(default=True, repr=False, kw_only=True)

    name = "Adaptive"
    rules = COMMON_RULES
    glmnet_share = None
    piloted = True

    @property
    def description(self) -> str:
        return f"adaptive, {'OLS' if self._has_ols else 'lasso'} pilot"

    def prepare(self, setting: Setting) -> AdaptiveLasso:
        return replace(self, _has_ols=setting.has_ols)

    def weights(self, problem: Problem) -> Floats:
        if self._columns is not None:
            return self._columns
        if self._has_ols:
            pilot = problem.factor.solve(problem.c)
        else:
            path = Lasso().path(problem, log_grid(_largest(problem), 4, 10))
            pilot = np.zeros(problem.p)
            pilot[path.columns] = path.coefs[
                lowest_gcv(path.training_errors(problem), path.df, problem.n)
            ]
        return 1.0 / np.maximum(np.abs(pilot), 1e-100)

    def grid(self, problem: Problem, decades: int) -> Floats:
        # A column enters near λ = 2·b², not 2·|b|, so the same fits span twice the decades.
        return log_grid(_largest(problem, self.weights(problem)), 2 * decades, 12.5)

    def piloted_by(self, pilot: Floats) -> AdaptiveLasso:
        return replace(self, _columns=1.0 / np.maximum(np.abs(pilot), 1e-100))


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """The elastic net: ``(1/n)·‖y − Xb‖² + λ·(a·Σ|b_j| + (1 − a)·Σb_j²)``.

    Parameters
    ----------
    l1_ratio : float
        The share a, above 0 and at most 1. For a = 0 use ``penalty="ridge"``.

    Examples
    --------
    >>> ElasticNet(l1_ratio=0.9)
    ElasticNet(l1_ratio=0.9)
    """

    l1_ratio: float = 0.5

    name = "Elastic net"
    every_family = True

    def __post_init__(self) -> None:
        check_number('l1_ratio (for 0, use penalty="ridge")', self.l1_ratio, 0, 1, ends="(]")

    @property
    def description(self) -> str:
        return f"elastic net, L1 share {self.l1_ratio:.2g}"

    @property
    def glmnet_share(self) -> float:
        return 1.0 - self.l1_ratio / 2.0

    def warm_start(self, sets: TrainingSets) -> WarmStart:
        return Weighted(sets.ones * self.l1_ratio, ridge=1.0 - self.l1_ratio)

    def grid(self, problem: Problem, decades: int) -> Floats:
        return log_grid(_largest(problem) / self.l1_ratio, decades)

    def path(self, problem: Problem, lams: Floats) -> Path:
        share = self.l1_ratio
        return weighted_path(problem, np.ones(problem.p), lams * share / 2.0, lams * (1.0 - share))


@dataclass(frozen=True)
class ConstrainedLasso(Penalty):
    """Least squares subject to ``Σ|b_j| ≤ t`` on standardized data, tuned over [0, t_max].

    With this penalty `lam`, ``Results.lam`` and the index of ``Results.path`` hold t.

    Parameters
    ----------
    t_max : float, optional
        The end of the default grid. By default ``(b/ln p)^(1/4)``, where b is the smaller of
        the held-out and the training size.

    Examples
    --------
    >>> ConstrainedLasso(t_max=2.0)
    ConstrainedLasso(t_max=2.0)
    """

    t_max: float | None = None

    name = "Constrained"
    parameter = "t"

    def __post_init__(self) -> None:
        if self.t_max is not None:
            check_number("t_max", self.t_max, 0)

    @property
    def description(self) -> str:
        return f"constrained, t ≤ {self.t_max:.4g}"

    def prepare(self, setting: Setting) -> ConstrainedLasso:
        smaller = min(setting.held_out, setting.n - setting.held_out)
        return ConstrainedLasso(self.t_max or (smaller / math.log(max(setting.p, 2))) ** 0.25)

    def grid(self, problem: Problem, decades: int) -> Floats:
        # The norms along the lasso's path crowd where the error changes fastest in t.
        assert self.t_max is not None
        norms = np.abs(Lasso().path(problem, Lasso().grid(problem, decades)).coefs).sum(axis=1)
        return np.unique(np.append(np.minimum(norms, self.t_max), self.t_max))

    def path(self, problem: Problem, lams: Floats) -> Path:
        return _implicit(problem, np.ones(problem.p), np.zeros(len(lams)), lams.copy())

    def notes(self, problem: Problem, lam: float) -> list[str]:
        path = self.path(problem, np.array([lam]))
        if lam != self.t_max or np.abs(path.coefs).sum() < lam * (1.0 - 1e-6):
            return []
        return [
            f"The chosen t is the limit t_max = {lam:.4g}. A larger "
            "ConstrainedLasso(t_max=...) may predict better."
        ]
