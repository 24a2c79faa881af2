"""The reported model and its baseline, on the final training set."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gareg.estimation.solved import Recipe, Solved
from gareg.penalties.unpenalized import OLS
from gareg.sample.base import Chunk
from gareg.sample.moments import Forms
from gareg.sample.problem import Problem, standardize
from gareg.sample.sparse_rows import Sums
from gareg.sample.stores import Job, Store
from gareg.solvers.cholesky import Cholesky
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import lazy

_ILL_CONDITIONED = 1e-5  # Below this pivot, normal equations keep fewer than 10 digits.
_CANCELLING = 1e-6  # Below this share of its terms, an error from moments keeps fewer than 9.


@dataclass(frozen=True)
class Reported:
    """The final training set's path, with the chosen point and the baseline at full precision.

    Attributes
    ----------
    whole : Problem
        The final problem with no column partialled out.
    """

    solved: Solved
    chosen: int
    whole: Problem

    @lazy
    def pair(self) -> Forms:
        """The residuals of the chosen model and of the baseline."""
        return self.solved.residuals.take([self.chosen, -1])

    @lazy
    def standardized(self) -> Floats:
        return self.solved.scaling.standardized(self.pair.spread)

    def gaps(self) -> dict[str, float]:
        """The fields of `Gaps` that concern the reported models."""
        coefs = self.standardized
        union = np.flatnonzero(coefs.any(axis=0))
        change, curvature, rho = (coefs[1] - coefs[0])[union], 0.0, 0.0
        if len(union) <= self.whole.n:
            gram = self.whole.subgram(union)
            curvature, rho = max(float(change @ gram @ change), 0.0), self.whole.rho(union)
        norm, norms = float(np.linalg.norm(change)), float(np.linalg.norm(coefs, axis=1).sum())
        return {"norm": norm, "norms": norms, "curvature": curvature, "rho": rho}


def report(store: Store, recipe: Recipe, problem: Problem, solved: Solved, chosen: int) -> Reported:
    """Go back to the rows where the moments have lost digits."""
    whole, keep = problem, recipe.keep
    if len(keep):
        train = store.train(store.layout.final)
        whole = standardize(train, recipe.y_scale, recipe.intercept, keep[:0])[0]
    reported, ols = Reported(solved, chosen, whole), isinstance(recipe.baseline, OLS)
    if ols and (len(keep) or problem.factor.least_pivot < _ILL_CONDITIONED):
        columns = np.union1d(problem.factor.columns, solved.scaling.kept)
        factor = Cholesky(whole.subgram(columns))
        for _ in range(4 if factor.least_pivot < _ILL_CONDITIONED else 0):
            reported = _refine(store, recipe, reported, columns, factor)
    size = 1.0 + np.square(reported.standardized).sum(axis=1)
    if np.any(solved.ete[[chosen, -1]] < _CANCELLING * size):
        sums = _residual_sums(store, reported)
        ete = solved.ete.copy()
        ete[chosen], ete[-1 - recipe.ends_at_baseline :] = sums[:, -1] / recipe.y_scale**2
        reported = replace(reported, solved=replace(reported.solved, ete=ete))
    return reported


def _refine(
    store: Store, recipe: Recipe, reported: Reported, columns: Ints, factor: Cholesky
) -> Reported:
    """One step of iterative refinement of least squares, with residuals from the rows."""
    solved, sums = reported.solved, _residual_sums(store, reported)[1]
    slopes, inverse = solved.residuals.slopes.copy(), solved.scaling.inverse[columns]
    place = solved.residuals.columns.searchsorted(columns)
    slopes[-1 - recipe.ends_at_baseline :, place] -= factor.solve(sums[columns] * inverse) * inverse
    residuals = replace(solved.residuals, slopes=slopes)
    return replace(reported, solved=replace(solved, residuals=residuals))


def _residual_sums(store: Store, reported: Reported) -> Floats:
    """For both fits, the means of e·(z − centre) and of e²."""
    step = partial(_chunk_sums, reported.pair)
    sums = store.totals([Job(store.layout.final, step)])[0]
    return sums[:, :-1] / sums[:, -1:]


def _chunk_sums(pair: Forms, chunk: Chunk, weights: Floats, sums: Sums) -> Floats:
    residuals = chunk.rows.values(pair).T
    weighted = residuals * weights
    totals = (weighted * residuals).sum(axis=1), np.full(2, weights.sum())
    return np.column_stack([sums.linear(weighted, pair.centre), *totals])
