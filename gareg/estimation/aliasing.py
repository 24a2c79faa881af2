"""Columns that cannot be estimated: which they are, and that they really are redundant."""

from __future__ import annotations

from functools import partial

import numpy as np

from gareg.errors import GaregError
from gareg.sample.base import Chunk
from gareg.sample.moments import Forms
from gareg.sample.problem import Problem, Scaling
from gareg.sample.sparse_rows import ColumnSums
from gareg.sample.stores import Job, Store
from gareg.solvers.cholesky import Cholesky
from gareg.support.arrays import Floats, Ints
from gareg.support.text import listing

_EXACT = 1e-12  # What arithmetic may leave of a redundant column, as a share of its size.
_TYPED = 1e-6  # The same for data that were written down with seven digits.
_MOST_CHECKED = 64


def column_notes(store: Store, scaling: Scaling, keep: Ints) -> list[str]:
    """Notes on the columns that do not vary, and on kept columns that others span."""
    design, notes = store.sample.design, []
    names = [design.columns[j] for j in np.flatnonzero(scaling.inverse[:-1] == 0.0)]
    names += [term for term, columns in design.terms.items() if not columns and term != "Intercept"]
    if names:
        why = (
            "Spanned by the fixed effects" if store.sample.roster.absorbed else "Constant or empty"
        )
        notes.append(f"{why}, so set to 0: {listing(names)}.")
    if len(spanned := redundant_kept(scaling, keep)):
        names = [design.columns[j] for j in spanned]
        notes.append(f"Kept, but spanned by other kept columns, so set to 0: {listing(names)}.")
    return notes


def redundant_kept(scaling: Scaling, keep: Ints) -> Ints:
    """The unpenalized columns that vary, but that those before them span."""
    if len(keep) == len(scaling.kept):
        return keep[:0]
    return np.setdiff1d(keep[scaling.inverse[keep] > 0.0], scaling.kept)


def aliased_columns(problem: Problem, scaling: Scaling, keep: Ints) -> Ints:
    """The penalized columns that vary, but that an unpenalized fit must leave at 0."""
    live = scaling.inverse[:-1] > 0.0
    live[problem.factor.columns] = live[keep] = False
    return live.nonzero()[0]


def checked_aliases(
    store: Store,
    whole: Problem,
    problem: Problem,
    scaling: Scaling,
    keep: Ints,
    baseline: str | None,
) -> list[str]:
    """A note on what the unpenalized fit `baseline` leaves out, once that is known to be right."""
    used, left, notes = scaling.kept, redundant_kept(scaling, keep), []
    if baseline and len(aliased := aliased_columns(problem, scaling, keep)):
        names = listing(store.sample.design.columns[j] for j in aliased)
        notes.append(f"Aliased (spanned by other columns), so set to 0 in {baseline}: {names}.")
        used, left = np.union1d(used, problem.factor.columns), np.union1d(left, aliased)
    if len(left):
        check_redundant(store, whole, scaling, used, left)
    return notes


def check_redundant(store: Store, whole: Problem, scaling: Scaling, used: Ints, left: Ints) -> None:
    """Refuse to set a column to 0 that is only too nearly spanned for cross-products to tell.

    The rows show what `used` really leaves of each column of `left`. `whole` is the final
    training set's problem, with nothing partialled out.
    """
    design = store.sample.design
    left = left[~np.isin(left, design.dummies)][-_MOST_CHECKED:]
    if not len(left):
        return
    sizes = np.hypot(1.0, scaling.centre * scaling.inverse)
    typed = np.where(np.isin(left, design.plain), _TYPED, _EXACT) * sizes[left]
    rounding = np.outer(~np.isin(left, design.powers), store.sample.rounding * sizes)
    # Whole numbers are exact, so more than one unit of them is no rounding.
    unit = np.maximum(scaling.inverse[left], 1e3 * _EXACT * sizes[left])
    ceiling = np.where(_whole(store, left), unit, np.inf)
    slopes, factor = np.zeros((len(left), whole.p + 1)), Cholesky(whole.subgram(used))
    slopes[np.arange(len(left)), left] = 1.0
    products = np.array([whole.products(row) for row in slopes])
    for _ in range(4):  # Iterative refinement, until rounding is all that is left.
        slopes[:, used] -= factor.solve(products[:, used])
        forms = Forms(np.arange(whole.p + 1), slopes * scaling.inverse, scaling.centre)
        sums = residual_sums(store, forms)
        products, remainder = sums[:, :-1] * scaling.inverse, np.sqrt(sums[:, -1])
        allowed = typed + np.sum(np.abs(slopes) * (_EXACT + 2.0 * rounding), axis=1)
        real = remainder > np.minimum(allowed, ceiling)
        if not real.any():
            return
    raise GaregError(
        f"{design.columns[left[real.argmax()]]!r} is not redundant, but the other columns explain "
        f"all but {remainder[real.argmax()] ** 2:.0e} of its variance, which is too little to "
        "estimate it. Centre the variable before you raise it to a power or cross it, as with "
        "center(year) or poly(year, 2), or drop the term."
    )


def _whole(store: Store, columns: Ints) -> np.ndarray:
    """Which columns hold only whole numbers, as far as some rows in memory show."""
    if (part := store.sample.part) is None:
        return np.zeros(len(columns), bool)
    rows = part.matrix.dense(np.arange(0, part.matrix.n, part.matrix.n // 256 + 1))
    return np.all(rows[:, columns] % 1.0 == 0.0, axis=0)


def residual_sums(store: Store, forms: Forms) -> Floats:
    """For each form e, the means of e·(z − centre) and then of e², on the final training rows."""
    sums = store.totals([Job(store.layout.final, partial(_chunk_sums, forms))])[0]
    return sums[:, :-1] / sums[:, -1:]


def _chunk_sums(forms: Forms, chunk: Chunk, weights: Floats, sums: ColumnSums) -> Floats:
    residuals = chunk.rows.values(forms).T
    weighted = residuals * weights
    totals = (weighted * residuals).sum(axis=1), np.full(len(residuals), weights.sum())
    return np.column_stack([sums.linear(weighted, forms.centre), *totals])
