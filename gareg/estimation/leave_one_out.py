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

from gareg.estimation.crossval import CrossValidation, Rho, Scored, distances
from gareg.estimation.held_out import Outcome, worth_threads
from gareg.generalization.losses import summarize
from gareg.penalties.ridge import Ridge, spectrum
from gareg.penalties.unpenalized import OLS
from gareg.sample.problem import Problem, Scaling
from gareg.sample.stores import RowStore
from gareg.solvers.hat import left_out
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import each
from gareg.tuning.curves import BlockErrors
from gareg.tuning.rules import HeldOutRule

_SCALE_SHIFT = 0.003
_LEVERAGE = 0.9
_CHUNK_CELLS = 2**16


def has_shortcut(validation: CrossValidation) -> bool:
    store, recipe = validation.store, validation.recipe
    return (
        isinstance(store, RowStore)
        and store.layout.kind == "folds"
        and store.layout.size == store.sample.n > 2 * store.sample.width > 4
        and isinstance(recipe.penalty, Ridge | OLS)
        and isinstance(validation.rule, HeldOutRule)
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
class _Piece:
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


@dataclass(frozen=True)
class LeftOut:
    """The scores of every row, in the role of a `Round`."""

    validation: CrossValidation
    blocks: BlockErrors
    smoothers: list[_Smoother]
    pieces: list[_Piece]
    refitted: dict[int, Scored]
    yy: float

    converged = True

    @staticmethod
    def of(validation: CrossValidation, problem: Problem, scaling: Scaling) -> LeftOut:
        store, recipe = validation.store, validation.recipe
        assert isinstance(store, RowStore)
        lams = recipe.lams[recipe.lams > 0.0]
        smoothers = [_Smoother.ridge(problem, lams)] if len(lams) else []
        smoothers.append(_Smoother.least_squares(problem))
        places = [slice(0, -1), slice(-1, None)][-len(smoothers) :]
        shares, errors = store.rows.shares, np.empty((problem.n, len(recipe.lams)))

        def piece(span: slice) -> _Piece:
            z = (store.rows.z[span] - scaling.centre) * scaling.inverse
            x, share = z[:, :-1], shares[span]
            lift = 1.0 / (1.0 - share) if recipe.intercept else np.ones(len(z))
            rotated = [x @ smoother.basis for smoother in smoothers]
            residuals, leverages = (np.empty((len(z), len(lams) + 1)) for _ in range(2))
            for smoother, u, at in zip(smoothers, rotated, places, strict=True):
                smoother.fit(u, residuals[:, at], leverages[:, at])
            left_out(z[:, -1].copy(), residuals, leverages, share * lift, lift, errors[span])
            refit = share * lift * leverages[:, -1] > _LEVERAGE
            if len(lams):
                refit |= share * np.maximum(np.abs(x).max(axis=1) ** 2, 1.0) > _SCALE_SHIFT
            return _Piece(span, x, share, lift, rotated, residuals, refit.nonzero()[0] + span.start)

        size = max(_CHUNK_CELLS // max(problem.p, len(lams) // 4), 256)
        spans = [slice(i, i + size) for i in range(0, problem.n, size)]
        threads = worth_threads(store)
        pieces = list(each(piece, spans, threads=threads))
        rows = np.concatenate([piece.refit for piece in pieces]).tolist()
        refitted = dict(zip(rows, each(validation.score, rows, threads=threads), strict=True))
        for row, scored in refitted.items():
            errors[row] = scored.errors[0, :-1]
        blocks = BlockErrors(errors, shares)
        return LeftOut(validation, blocks, smoothers, pieces, refitted, problem.yy)

    def finish(self, points: int, chosen: int, out: Floats | None) -> Outcome:
        store, recipe, rule = self.validation.store, self.validation.recipe, self.validation.rule
        assert isinstance(store, RowStore)
        assert isinstance(rule, HeldOutRule)
        choices = rule.choose_for_each(self.blocks, recipe.lams, *store.shape)
        measure = partial(self._measure, choices)
        found = np.concatenate(list(each(measure, self.pieces, threads=worth_threads(store))))
        for row, scored in self.refitted.items():
            own = choices[row : row + 1]
            split = self.validation.measure(row, scored, own, int(own[0]), 0.0)
            residuals = split.residuals[0].at(store.rows.z[row])
            found[row] = [*residuals / recipe.y_scale, *split.measures]
        residuals, weights = found[:, :2].T * recipe.y_scale, self.blocks.weights
        if out is not None:
            out[store.chunk.positions] = residuals[0]
        rho = Rho(0.0, 1, len(self.smoothers[-1].values))
        losses = summarize(residuals**2 * weights, weights)
        return Outcome(losses, found[:, 2:].mean(axis=0), rho, math.nan)

    def _measure(self, every_choice: Ints, piece: _Piece) -> Floats:
        """Both fits' residuals, then `MEASURES`, for each row."""
        choices = every_choice[piece.span]
        share, lift, rest = piece.share, piece.lift, 1.0 - piece.share
        residuals = np.array(
            [piece.residuals[np.arange(len(share)), choices], piece.residuals[:, -1]]
        )
        first = np.zeros(1, np.intp)
        baseline, error = self.smoothers[-1].models(
            piece.rotated[-1], share * residuals[1], first, self.yy
        )
        penalized, errors = baseline, np.array([error, error])
        if len(self.smoothers) > 1:
            ridge = self.smoothers[0]
            points = np.minimum(choices, len(ridge.inverse) - 1)
            penalized, errors[0] = ridge.models(
                piece.rotated[0], share * residuals[0], points, self.yy
            )
            at_zero = choices != points
            penalized[at_zero], errors[0, at_zero] = baseline[at_zero], error[at_zero]
        ete = (errors - share / lift * residuals**2) / rest
        # Each split has its own scales.
        squares = piece.x**2
        variance = np.maximum((1.0 - piece.pull[:, None] * squares) / rest[:, None], 1e-12)
        moment = np.sqrt((squares / variance).max(axis=1)) * lift * np.abs(residuals[1])
        scale = np.sqrt(variance)
        change = (residuals[0] - residuals[1]) ** 2
        spread = distances(penalized * scale, baseline * scale, moment)
        return np.column_stack([*residuals, *ete, *residuals**2, change, *spread])
