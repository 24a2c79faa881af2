"""The second pass over the rows, for what moments cannot give: each held-out loss."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gareg.generalization import losses
from gareg.results.records import Losses
from gareg.sample.base import Chunk
from gareg.sample.moments import Forms
from gareg.sample.sparse_rows import ClusterSums
from gareg.sample.stores import Store
from gareg.support.arrays import Floats


@dataclass(frozen=True)
class _Pass:
    """Both fits' residuals for each block of `scored`, and a first guess at their mean losses."""

    scored: range
    forms: list[Forms]
    means: Floats
    unit_weight: float
    out: Floats | None

    def __call__(self, chunk: Chunk) -> Any:
        residuals, weights = np.zeros((2, len(chunk.blocks))), chunk.weights.copy()
        for block, rows in chunk.runs():
            if block in self.scored:
                forms = self.forms[block - self.scored.start]
                residuals[:, rows] = chunk.rows.take(rows).values(forms).T
            else:
                weights[rows] = 0.0
        if self.out is not None:
            self.out[chunk.positions] = np.where(weights > 0.0, residuals[0], np.nan)
        weighted = residuals * residuals * weights
        if chunk.clusters is not None:
            return ClusterSums.of(chunk.clusters, np.column_stack([weights, weighted.T]))
        sums = losses.power_sums(weights, weighted, self.means, self.unit_weight)
        return np.vstack([sums, weighted.sum(axis=1), [weights.sum(), np.count_nonzero(weights)]])


def held_out_losses(
    store: Store, forms: list[Forms], means: Floats, weight: float, out: Floats | None
) -> list[Losses]:
    """The losses of both fits. The penalized fit's residuals go to `out`, if it is given.

    `means` and `weight` come from the moments. z is centred on them as the rows go by, so that
    no loss need be kept; if the rows show other values, the pass is made again with those.
    """
    scored = store.layout.scored
    run = partial(_Pass, scored, forms, out=out)
    unit_weight = weight / store.rows_in((scored,))
    found = store.scan(run(means, unit_weight), operator.add)
    if isinstance(found, ClusterSums):
        return losses.summarize(found.sums[:, 1:].T, found.sums[:, 0])
    (weight, count), guess = found[-1], np.append(means, unit_weight)
    exact = np.append(found[-2] / weight, weight / count)
    if np.any(np.abs(exact - guess) > 1e-9 * exact):
        found = store.scan(run(exact[:2], exact[2]), operator.add)
    return losses.from_sums(found[:-2], exact[:2], int(count))
