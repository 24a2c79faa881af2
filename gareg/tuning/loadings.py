"""The plug-in's loadings: how much each column's score varies, by row or by group of rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gareg.sample.base import Chunk
from gareg.sample.group_sums import GroupSums, adder, renumber
from gareg.sample.layouts import Blocks
from gareg.sample.moments import Forms
from gareg.sample.problem import Scaling
from gareg.sample.roster import Keys
from gareg.sample.sparse_rows import ColumnSums
from gareg.sample.stores import Job
from gareg.support.arrays import Floats, Ints

Residuals = Callable[[Chunk], Floats]
Groups = Callable[[Keys], Ints | None]
"""Which rows depend on each other; None if none do."""


def by_cluster(keys: Keys) -> Ints | None:
    return keys.clusters


def linear_residuals(form: Forms) -> Residuals:
    return partial(_values, form)


def _values(form: Forms, chunk: Chunk) -> Floats:
    return chunk.rows.values(form)[:, 0]


@dataclass(frozen=True)
class ScoreSums:
    """Sums of the scores w·e·(z − centre), and the weight of their rows.

    By row, `sums` holds the squared scores, and then their products with each unpenalized
    column's. By group, it holds each group's sum.
    """

    weight: float
    sums: Any

    def __add__(self, other: ScoreSums) -> ScoreSums:
        return ScoreSums(self.weight + other.weight, self.sums + other.sums)

    def loadings(self, scaling: Scaling, n: int) -> Floats:
        """ψ, in the units of e, for standardized columns less the unpenalized ones."""
        inverse, kept, partial_out = scaling.inverse, scaling.kept, scaling.loadings
        if isinstance(self.sums, GroupSums):
            sums = self.sums.sums * inverse
            squares = np.square(sums - sums[:, kept] @ partial_out.T).sum(axis=0)
        else:
            products = self.sums[1:] * inverse * inverse[kept, None]
            correction = (partial_out @ products[:, kept] - 2.0 * products.T) * partial_out
            squares = np.maximum(self.sums[0] * inverse**2 + correction.sum(axis=1), 0.0)
        return np.sqrt(squares[:-1] * n) / self.weight


def score_job(train: Blocks, residuals: Residuals, scaling: Scaling, groups: Groups) -> Job:
    """The job whose total is the `ScoreSums` of these residuals."""
    return Job(train, partial(_score_sums, residuals, scaling, groups))


def _score_sums(
    residuals: Residuals,
    scaling: Scaling,
    groups: Groups,
    chunk: Chunk,
    w: Floats,
    sums: ColumnSums,
) -> ScoreSums:
    scores, centre, kept = w * residuals(chunk), scaling.centre, scaling.kept
    if (codes := groups(chunk.keys)) is not None:
        distinct, place = renumber(codes)
        totals = sums.linear(adder(place, len(distinct), scores), centre)
        return ScoreSums(w.sum(), GroupSums(distinct, totals))
    squares = np.square(scores)
    own = sums.square(squares, centre)[None]
    if len(kept):
        columns = chunk.rows.values(Forms(kept, np.eye(len(kept)), centre))
        own = np.concatenate([own, sums.linear(columns.T * squares, centre)])
    return ScoreSums(w.sum(), own)
