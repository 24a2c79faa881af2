"""The regressions that effects are built from. A variable is its slopes on ``[X, y]``."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gareg.effects.scores import RowScores, ScoreBatch
from gareg.estimation.setting import final_problem, varying_response
from gareg.sample import open_store
from gareg.sample.base import Chunk, Sample
from gareg.sample.layouts import whole
from gareg.sample.moments import Forms
from gareg.sample.problem import Problem, Scaling
from gareg.sample.sparse_rows import ColumnSums
from gareg.sample.stores import Job, Store
from gareg.solvers.cholesky import Cholesky
from gareg.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Equation:
    """The moment condition ``E[instruments·(outcome − regressors'θ)] = 0``; variables are rows."""

    outcome: Floats
    regressors: Floats
    instruments: Floats


@dataclass(frozen=True)
class Regressions:
    """All the rows, standardized, with the controls in `keep` partialled out.

    `variances` are those expected of the rows' errors, if a likelihood says that they differ.
    """

    store: Store
    problem: Problem
    scaling: Scaling
    variances: Floats | None = None

    @staticmethod
    def of(sample: Sample, keep: Ints) -> Regressions:
        store = open_store(sample, whole(sample.roster.units.count))
        y = varying_response(store)
        return Regressions(store, *final_problem(store, math.sqrt(y.cross[0, 0] / y.weight), keep))

    @property
    def fixed(self) -> int:
        """The intercept, or the fixed effects."""
        return self.store.effects_rank(self.store.layout.final) or int(
            self.store.sample.design.intercept
        )

    @property
    def free(self) -> int:
        """The rows, less what is always fitted."""
        return self.problem.n - self.fixed - len(self.scaling.kept)

    def variables(self, columns: Sequence[int] | Ints) -> Floats:
        unit = np.zeros((len(columns), self.problem.p + 1))
        unit[np.arange(len(columns)), columns] = 1.0
        return unit

    def products(self, variables: Floats) -> Floats:
        """Mean products of each variable with every column."""
        return np.array([self.problem.products(row) for row in variables]).reshape(variables.shape)

    def residuals(self, variables: Floats, columns: Ints) -> Floats:
        """What least squares on the sorted `columns` leaves of each variable."""
        left = variables.copy()
        left[:, columns] -= self._factor(columns, slice(None)).solve(
            self.products(variables)[:, columns]
        )
        return left

    def independent(self, columns: Ints) -> Ints:
        """Those of `columns`, in their order, that the ones before them do not span."""
        ordered = np.sort(columns)
        return columns[self._factor(ordered, ordered.searchsorted(columns)).columns]

    def _factor(self, columns: Ints, order: Any) -> Cholesky:
        floor = np.broadcast_to(self.problem.floor, self.problem.p)[columns][order]
        return Cholesky(self.problem.subgram(columns)[order][:, order], floor)

    def estimate(self, equation: Equation) -> Floats:
        products = self.products(equation.instruments)
        slopes = products @ equation.regressors.T
        return np.asarray(np.linalg.solve(slopes, products @ equation.outcome), float)

    def scored(self, equations: Sequence[Equation]) -> ScoreBatch:
        """The scores of some equations of one size, each at its own estimate."""
        errors = [[each.outcome - self.estimate(each) @ each.regressors] for each in equations]
        slopes = [self.products(each.instruments) @ each.regressors.T for each in equations]
        levers = np.array([each.instruments for each in equations])
        return self.products_of(np.array(errors), levers, np.asarray(np.linalg.inv(slopes), float))

    def products_of(self, errors: Floats, levers: Floats, bread: Floats) -> ScoreBatch:
        """Scores that are errors times levers, whose mean `bread` turns into the estimates' error.

        Each equation has one error or one lever. `errors` may also be one set for all equations.
        """
        slopes = np.vstack([each.reshape(-1, levers.shape[2]) for each in (errors, levers)])
        forms = self.scaling.combinations(slopes * self.scaling.inverse[-1])
        final = self.store.layout.final
        weight = self.store.response(final).weight

        def total(step: Callable[[RowScores], Any]) -> Any:
            shapes = errors.shape[:2], levers.shape[:2]
            job = Job(final, partial(_row_scores, step, forms, *shapes, self.variances))
            return self.store.totals([job])[0]

        return ScoreBatch(
            total, np.array([self.products(own) @ own.T for own in levers]) * weight, bread / weight
        )


def _row_scores(
    step: Callable[[RowScores], Any],
    forms: Forms,
    of_errors: tuple[int, ...],
    of_levers: tuple[int, ...],
    variances: Floats | None,
    chunk: Chunk,
    weights: Floats,
    sums: ColumnSums,
) -> Any:
    errors, levers = np.split(chunk.rows.values(forms), [math.prod(of_errors)], axis=1)
    errors, levers = errors.reshape(-1, *of_errors), levers.reshape(-1, *of_levers)
    scores = errors * levers * weights[:, None, None]
    own = 1.0 if variances is None else variances[chunk.positions]
    return step(RowScores(chunk.keys, chunk.positions, weights, scores, levers, own))
