"""What a covariance reads: every row's score, for a batch of estimating equations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gareg.sample.base import Sample
from gareg.sample.fixed_effects import Dummies
from gareg.sample.roster import Keys
from gareg.support.arrays import Floats, Ints

TINY = 1e-300
"""Added to a divisor that is 0 only with its numerator, as the variance of an exact fit is."""


@dataclass(frozen=True)
class RowScores:
    """Some rows. Arrays are indexed by row, by equation, and by the equation's own entries.

    Attributes
    ----------
    values : ndarray
        The scores, times the weights.
    levers : ndarray
        What multiplies the error in each score, such as the treatment's residual: one entry for
        each score, or one for all.
    variances : ndarray or float
        How the errors' variances are expected to differ between the rows.
    """

    keys: Keys
    positions: Ints
    weights: Floats
    values: Floats
    levers: Floats
    variances: Floats | float = 1.0


@dataclass(frozen=True)
class ScoreBatch:
    """A batch of equations.

    Attributes
    ----------
    total : callable
        ``total(step)`` is the sum of `step` over every `RowScores`.
    gram : ndarray
        For each equation, the weighted sum of the levers' products.
    bread : ndarray
        For each equation, what turns the scores' total into the error of the estimates.
    """

    total: Callable[[Callable[[RowScores], Any]], Any]
    gram: Floats
    bread: Floats

    def shaped(self, sums: Floats) -> Floats:
        return sums.reshape(len(sums), *self.bread.shape[::2])

    def sandwich(self, meat: Floats) -> Floats:
        return self.bread @ meat @ self.bread.transpose(0, 2, 1)


@dataclass(frozen=True)
class Uncertainty:
    """For each equation, a covariance, and the degrees of freedom of each estimate's t law."""

    cov: Floats
    df: Floats

    @staticmethod
    def on(cov: Floats, df: float) -> Uncertainty:
        return Uncertainty(cov, np.full(cov.shape[:2], float(df)))


@dataclass(frozen=True)
class Parameters:
    """What was fitted on the n rows.

    Attributes
    ----------
    effective_controls : float
        The controls, where one that varies between dependent rows alone counts for more.
    fixed, crossing : int
        The intercept or the fixed effects; and those not nested in the clusters, at least 1.
    """

    n: int
    treatments: int
    controls: int = 0
    effective_controls: float = 0.0
    fixed: int = 0
    crossing: int = 0


def crossing_effects(sample: Sample, fixed: int) -> int:
    """Effects nested in the clusters cost no degrees of freedom, as in reghdfe and fixest."""
    roster = sample.roster
    if not roster.absorbed:
        return fixed
    outer = [codes for codes in (roster.keys.clusters, roster.keys.crossed) if codes is not None]
    crossing = [g for g in roster.absorbed if not any(map(g.nested_in, outer))]
    if len(crossing) == len(roster.absorbed):
        return fixed
    return (
        Dummies([g.codes for g in crossing], [g.size for g in crossing], roster.weights).rank or 1
    )
