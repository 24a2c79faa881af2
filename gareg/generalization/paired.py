"""Whether two models' held-out errors differ, from their losses on the same rows."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from gareg.errors import GaregError
from gareg.generalization import serial
from gareg.results.rows import RowValues
from gareg.sample.group_sums import GroupSums
from gareg.support.arrays import Floats, Ints

_ROUNDING = 1e-6  # Two solvers of one model agree to this share of its losses.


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


def unit_of(rows: RowValues) -> str:
    """What the losses are summed by. Random folds of a series leave them serially correlated."""
    clustered = rows.keys.clusters is not None
    timed = rows.layout.periods is not None or (rows.keys.periods is not None and not clustered)
    return "period" if timed else "cluster" if clustered else "row"


def different_rows(one: RowValues, other: RowValues) -> str:
    """How two fits' rows differ, and the remedy; or nothing if they are the same."""
    y, their_y = one.held_out.y, other.held_out.y
    if len(y) != len(their_y) or (
        len(one.used) == len(other.used) and np.any(one.used ^ other.used)
    ):
        return (
            f"they used different rows ({len(y):,} and {len(their_y):,}). Drop those that either "
            "leaves out, or give them a weight of 0 in both, which keeps them for lags"
        )
    if not np.allclose(y, their_y, 0.0, 1e-12 * np.abs(y).max()):
        return "their responses differ. Use the same response, on the same rows in the same order"
    own, theirs = (
        np.ones(len(y)) if r.keys.weights is None else r.keys.weights for r in (one, other)
    )
    if not np.allclose(own, theirs, 1e-12, 0.0):
        return "their weights differ. Give each the same weights"
    if unit_of(one) != unit_of(other) or not np.array_equal(_units(one), _units(other)):
        return (
            f"their clusters or periods differ (by {unit_of(one)} and by {unit_of(other)}). Give "
            "each the same cluster, panel and time"
        )
    return ""


def _units(rows: RowValues) -> Ints:
    """Each row's unit, numbered so that the labels of clusters do not matter."""
    if unit_of(rows) == "cluster":
        return pd.factorize(rows.keys.clusters)[0]
    return np.arange(len(rows.held_out.y)) if rows.keys.periods is None else rows.keys.periods


def paired_difference(losses: Floats, rows: RowValues) -> Difference:
    """The first row of `losses` less the second, tested on their sums by `unit_of`.

    Over time this is the test of Diebold and Mariano, with the cosine estimator's variance.
    """
    scored = np.flatnonzero(~np.isnan(losses).any(axis=0))
    losses, units = losses[:, scored], _units(rows)[scored]
    weights = np.ones(len(scored)) if rows.keys.weights is None else rows.keys.weights[scored]
    gaps = losses[0] - losses[1]
    if weights @ np.abs(gaps) <= _ROUNDING * (weights @ losses[1]):
        return Difference(0.0, 0.0, 1)
    value, timed = float(weights @ gaps / weights.sum()), unit_of(rows) == "period"
    if timed:
        units = serial.period_bins(units, range(units.min(), units.max() + 1))
    totals, sizes = GroupSums.of(units, np.column_stack([weights * gaps, weights])).sums.T
    if (count := len(totals)) < 2:
        raise GaregError(f"Only one {unit_of(rows)} is held out, but a test needs two or more.")
    if timed:
        return Difference(value, *serial.mean_se(totals, sizes, rows.layout.horizon))
    spread = float(np.linalg.norm(totals - value * sizes) / sizes.sum())
    return Difference(value, spread * math.sqrt(count / (count - 1)), count - 1)
