"""The plug-in penalty of Belloni, Chen, Chernozhukov and Hansen: λ from theory, not from folds."""

from __future__ import annotations

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from gareg.families import Family
from gareg.penalties.lasso import Lasso
from gareg.sample.layouts import Blocks
from gareg.sample.problem import Problem, Scaling
from gareg.sample.stores import Job, Store
from gareg.solvers.cholesky import Cholesky
from gareg.support.arrays import Floats, Ints
from gareg.support.checks import check_number
from gareg.tuning.curves import Scores
from gareg.tuning.loadings import Groups, by_cluster, linear_residuals, score_job
from gareg.tuning.rules import F, Rule

MOST_ROUNDS = 15
EXCLUDED = 1e100


@dataclass(frozen=True)
class Plugin(Rule):
    """Choose λ by ``λ0 = 2c·sqrt(n)·Φ⁻¹(1 − γ/2p)``, with a loading for each column.

    Parameters
    ----------
    robust : bool
        Loadings that allow for heteroskedasticity. With `cluster` they are always clustered.
    c : float
        The margin by which the penalty exceeds the noise.
    gamma : float, optional
        The chance that it does not; by default 0.1/ln n, with n the rows or clusters. For a
        likelihood, n is the number of columns if that is larger.

    Examples
    --------
    >>> Plugin(robust=False)
    Plugin(robust=False, c=1.1, gamma=None)
    """

    robust: bool = True
    c: float = 1.1
    gamma: float | None = None

    key = "plugin"
    description = "plug-in"

    def __post_init__(self) -> None:
        check_number("c", self.c, 0)
        if self.gamma is not None:
            check_number("gamma", self.gamma, 0, 1)

    def suits(self, family: Family) -> bool:
        return family.smooth

    def fix(self, fitter: F) -> tuple[F, Floats]:
        return fitter.plugged_in(self)

    def choose(self, repeats: Sequence[Scores]) -> int:
        return 0

    def choose_for_each(self, scores: Scores) -> Ints:
        return np.zeros(len(scores.blocks.weights), np.intp)

    def level(self, n: int, units: int, p: int) -> float:
        """The multiple of a loading that no column's mean score is likely to exceed."""
        gamma = self.gamma or 0.1 / math.log(max(units, 2))
        return -self.c * float(ndtri(gamma / (2 * max(p, 1)))) / math.sqrt(n)


def most_correlated(problem: Problem, c: Floats, candidates: Ints, count: int = 5) -> Ints:
    """The candidates most correlated with a variable whose products are `c`."""
    correlation = np.abs(c[candidates]) / np.sqrt(problem.diagonal[candidates] + 1e-300)
    order = np.argsort(-correlation, kind="stable")
    return np.sort(candidates[order[: max(min(count, problem.n - 2), 0)]])


@dataclass(frozen=True)
class Target:
    """A regression of ``[X, y] @ response`` on the columns `candidates`, within `train`.

    The scores are summed within `groups`, of which there are `units`.
    """

    train: Blocks
    problem: Problem
    scaling: Scaling
    response: Floats
    candidates: Ints
    units: int
    groups: Groups = by_cluster


@dataclass(frozen=True)
class Selection:
    """The penalty that the recipe ends on, and least squares on what it selects.

    Attributes
    ----------
    residual : ndarray
        The post-lasso residual, as slopes on ``[X, y]``.
    """

    lam: float
    weights: Floats
    selected: Ints
    residual: Floats


def select(
    store: Store, rule: Plugin, penalty: Lasso, targets: Sequence[Target]
) -> list[Selection]:
    """Run the recipe for all targets in step, so that each round reads the rows once."""
    runs = dict(enumerate(_recipe(rule, penalty, target) for target in targets))
    answers: dict[int, Any] = dict.fromkeys(runs)
    found = {}
    while answers:
        jobs = {}
        for i, answer in answers.items():
            try:
                jobs[i] = runs[i].send(answer)
            except StopIteration as stop:
                found[i] = stop.value
        answers = dict(zip(jobs, store.totals(list(jobs.values())) if jobs else [], strict=True))
    return [found[i] for i in runs]


def _recipe(rule: Plugin, penalty: Lasso, target: Target) -> Generator[Job, Any, Selection]:
    problem, candidates = target.problem.explaining(target.response), target.candidates
    n, scaling = problem.n, target.scaling
    level = rule.level(n, target.units, len(candidates))
    spread = math.sqrt(problem.yy) or 1.0

    def refit(columns: Ints) -> tuple[Floats, float]:
        coefs = Cholesky(problem.subgram(columns)).solve(problem.c[columns])
        residual = target.response.copy()
        residual[columns] -= coefs
        return residual, max(math.sqrt(problem.error(columns, coefs[None])[0]), 1e-7 * spread)

    residual, sd = refit(most_correlated(problem, problem.c, candidates))
    for round_ in range(MOST_ROUNDS):
        loadings = np.sqrt(problem.diagonal)
        if rule.robust or target.units < n:
            residuals = linear_residuals(scaling.combinations(residual[None]))
            sums = yield score_job(target.train, residuals, scaling, target.groups)
            loadings = sums.loadings(scaling, n) * scaling.inverse[-1] / sd
        weights = np.full(problem.p, EXCLUDED)
        weights[candidates] = (np.maximum(loadings, 1e-8) * penalty.weights(problem))[candidates]
        lam = penalty.at_level(level, sd)
        path = penalty.weighted(problem, np.array([lam if round_ else lam / 2.0]), weights)
        before, (residual, sd) = sd, refit(path.columns)
        if abs(sd - before) < 1e-5 * spread and round_:
            break
    return Selection(lam, weights, path.columns, residual)
