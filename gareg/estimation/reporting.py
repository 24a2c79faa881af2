"""The parts of a reported model that every fitter builds alike."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gareg.penalties.base import Penalty
from gareg.results.records import Curve, Effects
from gareg.sample.base import Sample
from gareg.sample.fixed_effects import Dummies
from gareg.sample.problem import Problem
from gareg.support.arrays import Floats, Ints


def has_intercept(sample: Sample) -> bool:
    """Whether the coefficients start with an intercept. Fixed effects take its place."""
    return sample.design.intercept and not sample.roster.absorbed


def curve_of(
    sample: Sample,
    penalty: Penalty,
    table: tuple[Floats, Floats, Floats],
    chosen: int,
    columns: Ints,
    coefs: Floats,
    units: Floats,
) -> Curve:
    """The path, still without its held-out errors.

    `table` holds the grid, the degrees of freedom and the training errors. `coefs` holds the
    intercepts and then the slopes on `columns`. `units` are the slopes that standardize to 1.
    """
    scales = 1.0 / np.where(units[columns] > 0.0, units[columns], np.inf)
    if has_intercept(sample):
        columns, scales = np.append(0, columns + 1), np.append(0.0, scales)
    else:
        coefs = coefs[:, 1:]
    return Curve(
        penalty.parameter, *table, np.empty(0), np.empty(0), chosen, columns, coefs, scales
    )


def gram_of(problem: Problem) -> Callable[[Ints], tuple[Floats, float] | None]:
    """The Gram matrix on some columns and its least eigenvalue, unless they outnumber the rows."""

    def on(columns: Ints) -> tuple[Floats, float] | None:
        return (
            (problem.subgram(columns), problem.rho(columns)) if len(columns) <= problem.n else None
        )

    return on


def effects_of(sample: Sample, dummies: Dummies, values: list[Floats]) -> tuple[Effects, ...]:
    """The records of the groups that have training rows. `values` has three rows for each set."""
    squared, found = dummies.reweighted(np.square(dummies.weights)).totals, []
    for i, grouping in enumerate(sample.roster.absorbed):
        total = dummies.totals[i]
        seen = np.flatnonzero(total > 0.0)
        every = len(seen) == grouping.size
        effects = Effects(
            name=grouping.name,
            columns=sample.settled.sources.absorb[i],
            levels=tuple(grouping.levels if every else (grouping.levels[j] for j in seen)),
            values=values[i].T[seen],
            arbitrary=dummies.arbitrary[i].T[seen],
            leverage=squared[i][seen] / np.square(total[seen]),
        )
        found.append(effects)
    return tuple(found)
