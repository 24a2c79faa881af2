"""The reported least-squares model and its baseline, at full precision."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gareg.estimation import aliasing
from gareg.estimation.fitter import Reported
from gareg.estimation.reporting import curve_of, effects_of, gram_of
from gareg.estimation.setting import variance_of
from gareg.estimation.squares.recipe import Recipe, TrainedPath
from gareg.penalties.unpenalized import OLS
from gareg.results.records import Curve, Effects
from gareg.sample.layouts import Blocks
from gareg.sample.moments import Forms
from gareg.sample.problem import Problem, Scaling
from gareg.sample.stores import Store
from gareg.solvers.cholesky import Cholesky
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import lazy
from gareg.tuning.curves import InSample

_ILL_CONDITIONED = 1e-5  # Below this pivot, normal equations keep fewer than 10 digits.
_CANCELLING = 1e-6  # Below this share of its terms, an error from moments keeps fewer than 9.


@dataclass(frozen=True)
class FinalSet:
    """The reported model's training set. Later repeats of the folds have no `path` on it."""

    store: Store
    recipe: Recipe
    problem: Problem
    scaling: Scaling
    path: TrainedPath | None

    @property
    def has_ols(self) -> bool:
        return self.recipe.baseline == OLS()

    def fixed(self, blocks: Blocks) -> int:
        """Parameters that are not columns: the intercept, or the fixed effects."""
        return self.store.effects_rank(blocks) or int(self.recipe.intercept)

    def in_sample(self, blocks: Blocks, ete: Floats, df: Floats) -> InSample:
        sizes = self.store.rows_in(blocks), self.store.units_in(blocks), self.problem.p
        return InSample(ete[:-1], np.maximum(ete[:-1], 1e-14), df[:-1], *sizes, self.fixed(blocks))

    def end(self, ege: Floats) -> int | None:
        """Up to the first point at which the fit has as many parameters as rows, and fits them."""
        if self.has_ols or self.path is None:
            return None
        free = self.problem.n - self.fixed(self.store.layout.final)
        full = (self.path.df[:-1] >= free) & (self.path.ete[:-1] <= 1e-3 * ege.min())
        return int(full.argmax()) + 1 if full.any() else None

    def gap(self, reported: Reported) -> Forms:
        """The difference between the reported models' predictions."""
        change = np.append(reported.coefs[0, 1:] - reported.coefs[1, 1:], 0.0)
        centre = self.scaling.centre
        if 2 * np.count_nonzero(change) > len(change):  # Picking columns would cost more.
            return Forms(np.arange(len(change)), change[None], centre)
        return Forms(change.nonzero()[0], change[None, change != 0.0], centre)

    @lazy
    def _whole(self) -> Problem:
        """The problem with no column partialled out."""
        if not len(self.recipe.keep):
            return self.problem
        plain = replace(self.recipe, keep=self.recipe.keep[:0])
        return plain.standardize(self.store.train(self.store.layout.final))[0]

    def report(self, chosen: int, points: int) -> Reported:
        assert self.path is not None
        store, recipe, final = self.store, self.recipe, self.store.layout.final
        notes = self._column_notes(self.path)
        path, both = self._refined(self.path, chosen), [chosen, -1]
        pair, fixed = path.residuals.take(both), self.fixed(final)
        coefs = np.column_stack([pair.intercepts, -pair.spread[:, :-1]]) + 0.0  # Never -0.0.
        null = variance_of(store.response(final), "training")
        # Without slopes the two errors are one number, and R² must be 0, not rounding.
        constant = ~coefs[:, 1:].any(axis=1) & bool(fixed)
        return Reported(
            names=(recipe.penalty.name, recipe.baseline.name),
            coefs=coefs,
            std_coefs=np.column_stack([np.zeros(2), path.scaling.standardized(pair.spread)]),
            ete=np.where(constant, null, path.ete[both] * recipe.y_scale**2),
            df=path.df[both],
            null=null,
            fixed=fixed,
            notes=(*notes, *recipe.penalty.notes(self.problem, float(recipe.lams[chosen]))),
            curve=self._curve(path, chosen, points),
            gram=gram_of(self._whole),
            effects=self._effects(coefs[:, 1:]),
            penalty=recipe.penalty,
            keep=recipe.keep,
            glmnet_unit=None if recipe.own else recipe.y_scale,
        )

    def _column_notes(self, path: TrainedPath) -> list[str]:
        store, scaling, keep = self.store, path.scaling, self.recipe.keep
        notes = aliasing.column_notes(store, scaling, keep)
        if not self.has_ols:
            notes.append(
                f"With {self.problem.p:,} columns, OLS does not exist on every training set. The "
                "baseline is forward stagewise regression (FSR)."
            )
        name = "OLS" if self.has_ols else None
        return notes + aliasing.checked_aliases(
            store, self._whole, self.problem, scaling, keep, name
        )

    def _refined(self, path: TrainedPath, chosen: int) -> TrainedPath:
        """Go back to the rows where the moments have lost digits."""
        recipe, both = self.recipe, [chosen, -1]
        if self.has_ols and (
            len(recipe.keep) or self.problem.factor.least_pivot < _ILL_CONDITIONED
        ):
            columns = np.union1d(self.problem.factor.columns, path.scaling.kept)
            factor = Cholesky(self._whole.subgram(columns))
            for _ in range(4 if factor.least_pivot < _ILL_CONDITIONED else 0):
                path = self._refine(path, columns, factor)
        pair = path.residuals.take(both)
        size = 1.0 + np.square(path.scaling.standardized(pair.spread)).sum(axis=1)
        if np.all(path.ete[both] >= _CANCELLING * size):
            return path
        ete = path.ete.copy()
        exact = aliasing.residual_sums(self.store, pair)[:, -1] / recipe.y_scale**2
        ete[chosen], ete[recipe.baseline_rows] = exact
        return replace(path, ete=ete)

    def _refine(self, path: TrainedPath, columns: Ints, factor: Cholesky) -> TrainedPath:
        """One step of iterative refinement of least squares, with residuals from the rows."""
        sums = aliasing.residual_sums(self.store, path.residuals.take([-1]))[0]
        slopes, inverse = path.residuals.slopes.copy(), path.scaling.inverse[columns]
        place = path.residuals.columns.searchsorted(columns)
        slopes[self.recipe.baseline_rows, place] -= factor.solve(sums[columns] * inverse) * inverse
        return replace(path, residuals=replace(path.residuals, slopes=slopes))

    def _curve(self, path: TrainedPath, chosen: int, points: int) -> Curve:
        recipe, forms = self.recipe, path.residuals.take(slice(points))
        coefs = np.column_stack([forms.intercepts, -forms.slopes[:, :-1]]) + 0.0
        units = path.scaling.inverse[:-1] * recipe.y_scale
        table = recipe.lams[:points], path.df[:points], path.ete[:points] * recipe.y_scale**2
        return curve_of(
            self.store.sample, recipe.penalty, table, chosen, forms.columns[:-1], coefs, units
        )

    def _effects(self, slopes: Floats) -> tuple[Effects, ...]:
        """The fixed effects that go with both rows of `slopes`, and with none."""
        sample = self.store.sample
        if not sample.roster.absorbed:
            return ()
        assert sample.part is not None
        matrix, dummies = sample.part.matrix, self.store.dummies(self.store.layout.final)
        y = matrix.y if matrix.offset is None else matrix.y - matrix.offset
        residuals = np.array([*(y - matrix.dot(row) for row in slopes), y])
        mean = residuals @ dummies.weights / dummies.weights.sum()
        values = dummies.solve(dummies.sums(residuals - mean[:, None]))
        values[0] += mean[:, None]
        return effects_of(sample, dummies, values)
