"""Whether two models' held-out errors differ, from their losses on the same rows."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from gareg.generalization import serial
from gareg.generalization.losses import LossSums
from gareg.results.rows import RowValues
from gareg.sample.group_sums import GroupSums
from gareg.support.arrays import Floats


@dataclass(frozen=True)
class Difference:
    """One eGE less another, its standard error, and the degrees of freedom of its t law."""

    value: float
    se: float
    df: int

    @property
    def pvalue(self) -> float:
        if not self.se:
            return math.nan if not self.value else 0.0
        return 2.0 * float(stdtr(self.df, -abs(self.value) / self.se))


def paired_difference(losses: Floats, rows: RowValues) -> Difference:
    """`losses` has a row for each model. The units are periods, clusters or rows, in that order.

    Over time this is the test of Diebold and Mariano, with the cosine estimator's variance.
    """
    scored = np.flatnonzero(~np.isnan(losses).any(axis=0))
    keys, layout = rows.keys.take(scored), rows.layout
    weights = np.ones(len(scored)) if keys.weights is None else keys.weights
    sums, codes = np.vstack([weights, losses[:, scored] * weights]).T, keys.clusters
    value = float((sums[:, 1] - sums[:, 2]).sum() / weights.sum())
    if layout.periods is not None:
        bins = serial.period_bins(scored if keys.periods is None else keys.periods, layout.periods)
        sums = GroupSums.of(bins, sums).sums
        return Difference(
            value, *serial.mean_se(sums[:, 1] - sums[:, 2], sums[:, 0], layout.horizon)
        )
    sums = sums if codes is None else GroupSums.of(codes, sums).sums
    units = LossSums.of(np.ascontiguousarray(sums[:, 1:].T), sums[:, 0])
    return Difference(value, units.difference_se, units.count - 1)
