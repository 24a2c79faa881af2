"""The regressions that effects are built from. A variable is its slopes on ``[X, y]``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gareg.penalties.lasso import Lasso
from gareg.sample.base import Chunk
from gareg.sample.moments import Forms
from gareg.sample.problem import Problem, Scaling
from gareg.sample.sparse_rows import ClusterSums, Sums
from gareg.sample.stores import Job, Store
from gareg.solvers.cholesky import Cholesky
from gareg.support.arrays import Floats, Ints
from gareg.tuning import plugin


@dataclass(frozen=True)
class Equation:
    """The moment condition ``E[instruments·(outcome − regressors'θ)] = 0``; variables are rows."""

    outcome: Floats
    regressors: Floats
    instruments: Floats


@dataclass(frozen=True)
class Regressions:
    """All the rows, standardized, with the controls in `keep` partialled out."""

    store: Store
    problem: Problem
    scaling: Scaling

    def variables(self, columns: Sequence[int] | Ints) -> Floats:
        unit = np.zeros((len(columns), self.problem.p + 1))
        unit[np.arange(len(columns)), columns] = 1.0
        return unit

    def products(self, variables: Floats) -> Floats:
        """Mean products of each variable with every column."""
        return np.array([self.problem.products(row) for row in variables])

    def post_lasso(self, *tasks: tuple[Floats, Ints]) -> list[plugin.Selection]:
        """The plug-in post-lasso of every variable of each task on the task's candidates."""
        train = self.store.layout.final
        targets = [
            plugin.Target(train, self.problem, self.scaling, variable, candidates)
            for variables, candidates in tasks
            for variable in variables
        ]
        return plugin.select(self.store, plugin.Plugin(), Lasso(), targets)

    def residuals(self, variables: Floats, columns: Ints) -> Floats:
        """What least squares on `columns` leaves of each variable."""
        left, factor = variables.copy(), Cholesky(self.problem.subgram(columns))
        left[:, columns] -= factor.solve(self.products(variables)[:, columns])
        return left

    def independent(self, columns: Ints) -> Ints:
        """Those of `columns`, in their order, that the ones before them do not span."""
        ordered = np.sort(columns)
        place = ordered.searchsorted(columns)
        return columns[Cholesky(self.problem.subgram(ordered)[np.ix_(place, place)]).columns]

    def solve(self, equations: Sequence[Equation]) -> list[tuple[Floats, Floats]]:
        """Each equation's θ and its sandwich covariance, before any small-sample factor."""
        estimates, jobs = [], []
        for equation in equations:
            products = self.products(equation.instruments)
            bread = np.linalg.inv(products @ equation.regressors.T)
            theta = bread @ products @ equation.outcome
            slopes = np.vstack(
                [equation.outcome - theta @ equation.regressors, equation.instruments]
            )
            forms = self.scaling.combinations(slopes * self.scaling.inverse[-1])
            estimates.append((theta, bread))
            jobs.append(Job(self.store.layout.final, partial(_scores, forms)))
        weight, found = self.store.response(self.store.layout.final).weight, []
        for (theta, bread), sums in zip(estimates, self.store.totals(jobs), strict=True):
            meat = sums.sums.T @ sums.sums if isinstance(sums, ClusterSums) else sums
            found.append((theta, bread @ meat @ bread.T / weight**2))
        return found


def _scores(forms: Forms, chunk: Chunk, weights: Floats, sums: Sums) -> Any:
    values = chunk.rows.values(forms)
    scores = values[:, 1:] * (weights * values[:, 0])[:, None]
    return scores.T @ scores if chunk.clusters is None else ClusterSums.of(chunk.clusters, scores)
