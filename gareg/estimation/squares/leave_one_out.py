"""Leave-one-out for least squares and ridge, from the hat matrix in place of n refits.

For least squares this is exact. Ridge's penalty depends on the columns' scales, which change
when a row leaves. The formula takes each to change by its average, so it is used only for rows
that change no column's variance by more than `_SCALE_SHIFT`; all other rows are refitted.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from gareg.estimation.fitter import Reported, RowLosses, Scoring
from gareg.estimation.setting import variance_of
from gareg.estimation.squares.final import FinalSet
from gareg.estimation.squares.measures import Measures, Rho, measure, summarize
from gareg.estimation.squares.paths import SquaresPaths, score_split
from gareg.estimation.squares.recipe import Recipe
from gareg.penalties.ridge import Ridge, spectrum
from gareg.penalties.unpenalized import OLS
from gareg.sample.problem import Problem
from gareg.sample.stores import RowStore, Store
from gareg.solvers.hat import left_out
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import each
from gareg.tuning.curves import BlockErrors

_SCALE_SHIFT = 0.003
_LEVERAGE = 0.9
_CHUNK_CELLS = 2**16


def has_shortcut(store: Store, recipe: Recipe) -> bool:
    return (
        store.in_one_chunk
        and store.layout.count == store.sample.n > 2 * store.sample.width > 4
        and recipe.penalty in (Ridge(), OLS())
        and not len(recipe.keep)
    )


@dataclass(frozen=True)
class _Smoother:
    """Ridge or least squares in a basis where the Gram matrix is the diagonal `values`."""

    basis: Floats
    values: Floats
    c: Floats
    inverse: Floats

    @staticmethod
    def least_squares(problem: Problem) -> _Smoother:
        columns = problem.factor.columns
        basis = np.zeros((problem.p, len(columns)))
        basis[columns] = np.linalg.inv(problem.factor.lower).T
        return _Smoother(
            basis, np.ones(len(columns)), problem.c @ basis, np.ones((1, len(columns)))
        )

    @staticmethod
    def ridge(problem: Problem, lams: Floats) -> _Smoother:
        values, basis = spectrum(problem.subgram(np.arange(problem.p)))
        shrunk = lams[:, None] * (1.0 - 1.0 / problem.n)
        return _Smoother(basis, values, problem.c @ basis, 1.0 / (values + shrunk))

    def fit(self, u: Floats, fitted: Floats, leverages: Floats) -> None:
        """Write the fitted values of rows `u` at each penalty, and their unweighted leverages."""
        np.matmul(u, (self.inverse * self.c).T, out=fitted)
        np.matmul(u * u, self.inverse.T, out=leverages)

    def models(self, u: Floats, moves: Floats, points: Ints, yy: float) -> tuple[Floats, Floats]:
        """Each row's left-out coefficients, and their error over all rows."""
        coefs = (self.c - u * moves[:, None]) * self.inverse[points]
        error = yy + np.einsum("ij,ij->i", coefs, coefs * self.values - 2.0 * self.c)
        return coefs @ self.basis.T, error


@dataclass(frozen=True)
class _RowRun:
    """A run of standardized rows. `lift` is how much a row's distance from the mean grows as
    the row leaves it, and `pull` is its share of the weight times that."""

    span: slice
    x: Floats
    share: Floats
    lift: Floats
    rotated: list[Floats]
    residuals: Floats
    refit: Ints

    @property
    def pull(self) -> Floats:
        return self.share * self.lift


class LeftOutPaths(SquaresPaths):
    """The scores of every row."""

    converged = True

    def __init__(self, final: FinalSet, recipe: Recipe) -> None:
        super().__init__(final, recipe)
        store, problem, lams = self.store, final.problem, recipe.lams[recipe.lams > 0.0]
        assert isinstance(store, RowStore)
        self._rows, self._chunk = store.rows, store.chunk
        self._smoothers = [_Smoother.ridge(problem, lams)] if len(lams) else []
        self._smoothers.append(_Smoother.least_squares(problem))
        errors = np.empty((problem.n, len(recipe.lams)))
        size = max(_CHUNK_CELLS // max(problem.p, len(lams) // 4), 256)
        spans = [slice(i, i + size) for i in range(0, problem.n, size)]
        self._runs = list(
            each(partial(self._run, len(lams), errors), spans, threads=store.threaded)
        )
        rows = np.concatenate([run.refit for run in self._runs]).tolist()
        scores = each(partial(score_split, store, recipe), rows, threads=store.threaded)
        self._refitted = dict(zip(rows, scores, strict=True))
        for row, found in self._refitted.items():
            errors[row] = found.errors[0, :-1]
        self.blocks = BlockErrors(errors, self._rows.shares)

    def _run(self, penalties: int, errors: Floats, span: slice) -> _RowRun:
        """Leave out each row of `span`, and write its squared residuals to `errors`."""
        scaling = self.final.scaling
        z = (self._rows.z[span] - scaling.centre) * scaling.inverse
        x, share = z[:, :-1], self._rows.shares[span]
        lift = 1.0 / (1.0 - share) if self.recipe.intercept else np.ones(len(z))
        rotated = [x @ smoother.basis for smoother in self._smoothers]
        residuals, leverages = np.empty((2, len(z), penalties + 1))
        if penalties:
            self._smoothers[0].fit(rotated[0], residuals[:, :-1], leverages[:, :-1])
        self._smoothers[-1].fit(rotated[-1], residuals[:, -1:], leverages[:, -1:])
        left_out(z[:, -1].copy(), residuals, leverages, share * lift, lift, errors[span])
        refit = share * lift * leverages[:, -1] > _LEVERAGE
        if penalties:
            refit |= share * np.maximum(np.abs(x).max(axis=1) ** 2, 1.0) > _SCALE_SHIFT
        return _RowRun(span, x, share, lift, rotated, residuals, refit.nonzero()[0] + span.start)

    def scoring(self, choices: Ints, chosen: int, reported: Reported) -> Scoring:
        store, chunk, y_scale = self.store, self._chunk, self.recipe.y_scale
        found = list(each(partial(self._measure, choices), self._runs, threads=store.threaded))
        residuals = np.concatenate([each_run for each_run, _ in found], axis=1) * y_scale
        splits = [measures for _, measures in found]
        for row, scores in self._refitted.items():
            path, tests = self.fits_of(row, scores)
            splits.append(measure(path, tests, scores.errors, int(choices[row]), 0.0))
            residuals[:, row] = path.residuals.take([choices[row], -1]).at(self._rows.z[row])
        gap = self._rows.values(self.final.gap(reported))[:, 0]
        losses = np.square([*residuals, residuals[0] - residuals[1], gap])
        every = np.ones(len(gap), bool)
        rows = RowLosses(
            chunk.positions, chunk.keys, chunk.weights, every, chunk.outcomes, residuals, losses
        )
        return Scoring(
            scan=lambda tally, add: tally(rows),
            null=variance_of(store.held_out_response(), "held-out"),
            historical=math.nan,
            guess=np.append(losses @ self._rows.shares, chunk.weights.mean()),
            **summarize(splits, y_scale**2),
        )

    def _measure(self, every_choice: Ints, run: _RowRun) -> tuple[Floats, Measures]:
        """Both fits' residuals for each row, and the measures of those that are not refitted."""
        choices, share, lift = every_choice[run.span], run.share, run.lift
        residuals = np.array([run.residuals[np.arange(len(share)), choices], run.residuals[:, -1]])
        coefs, errors = self._models(run, choices, residuals)
        # Each split has its own scales.
        squares, rest = run.x**2, 1.0 - share
        variance = np.maximum((1.0 - run.pull[:, None] * squares) / rest[:, None], 1e-12)
        moment = np.sqrt((squares / variance).max(axis=1)) * lift * np.abs(residuals[1])
        kept = np.delete(np.arange(len(share)), run.refit - run.span.start)
        return residuals, Measures.of(
            ete=((errors - share / lift * residuals**2) / rest)[:, kept],
            ege=residuals[:, kept] ** 2,
            apart=(residuals[0] - residuals[1])[kept] ** 2,
            coefs=(coefs * np.sqrt(variance))[:, kept],
            moment=moment[kept],
            rho=Rho(0.0, 1, len(self._smoothers[-1].values)),
        )

    def _models(self, run: _RowRun, choices: Ints, residuals: Floats) -> tuple[Floats, Floats]:
        """Each row's two left-out models, and their errors over all rows."""
        yy, moves, ridge = self.final.problem.yy, run.share * residuals, self._smoothers[0]
        baseline, error = self._smoothers[-1].models(
            run.rotated[-1], moves[1], np.zeros(1, np.intp), yy
        )
        coefs, errors = np.array([baseline, baseline]), np.array([error, error])
        if len(self._smoothers) > 1:
            rows = choices < len(ridge.inverse)
            coefs[0, rows], errors[0, rows] = ridge.models(
                run.rotated[0][rows], moves[0, rows], choices[rows], yy
            )
        return coefs, errors
