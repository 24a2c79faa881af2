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
from gareg.support.arrays import Floats, Ints, Mask, sums_by

_ROUNDING = 1e-6  # Two solvers of one model agree to this share of its losses.
# In theory 1. Tuning adds noise of its own, and this keeps the size under the one-s.e. rule.
_OVERSHOOT, _MOST_STRETCH = 1.75, 2.0
_FEW_HORIZONS = 12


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


@dataclass(frozen=True)
class Scored:
    """One model on the rows that it scored.

    Attributes
    ----------
    rows : ndarray
        Which rows of the data those are.
    unit, units
        What the losses are summed by, and each row's number among those.
    unshrunk : ndarray
        The residuals that the predictions would have without their shrinkage.
    """

    rows: Mask
    y: Floats
    weights: Floats
    unit: str
    units: Ints
    ordered: bool
    horizon: int
    losses: Floats
    residuals: Floats
    unshrunk: Floats

    @staticmethod
    def of(values: RowValues, which: int, fitted: Floats | None, within: bool = False) -> Scored:
        """`fitted` holds the predictions of the reported model, if that may be shrunk."""
        keys, y, layout = values.keys, values.held_out.y, values.layout
        losses, residuals = values.held_out.loss(which), values.held_out.residuals[which]
        weights = np.ones(len(y)) if keys.weights is None else keys.weights
        scored, rows = ~np.isnan(losses), values.used.copy()
        rows[values.used] = scored
        stretch = np.zeros(len(y))
        if fitted is not None:
            groups = keys.clusters if within else None
            # The last fit of a series may be quite unlike those that made the forecasts.
            fitted = np.where(scored, y - residuals, np.nan) if layout.ordered else fitted
            factor = np.clip(_OVERSHOOT * _shrinkage(y, fitted, weights, groups), 0, _MOST_STRETCH)
            stretch = factor * _centred(y - residuals, groups)
        return Scored(
            rows,
            y[scored],
            weights[scored] / weights[scored].mean(),
            *_units(values, scored),
            layout.ordered,
            layout.horizon,
            losses[scored],
            residuals[scored],
            (residuals - stretch)[scored],
        )


def _units(values: RowValues, scored: Mask) -> tuple[str, Ints]:
    """Random folds of a series leave its losses serially correlated, so those too go by period."""
    clusters, periods, ordered = values.keys.clusters, values.keys.periods, values.layout.ordered
    if clusters is not None and not ordered:
        return "cluster", pd.factorize(clusters[scored])[0]
    if periods is None and not ordered:
        return "row", np.arange(np.count_nonzero(scored))
    times = np.flatnonzero(scored) if periods is None else periods[scored]
    order, distinct = pd.factorize(times, sort=True)
    return "period", serial.period_bins(order, range(len(distinct)))


def _centred(values: Floats, groups: Ints | None) -> Floats:
    if groups is None:
        return values - np.nanmean(values)
    return values - pd.Series(values).groupby(groups).transform("mean").to_numpy()


def _shrinkage(y: Floats, fitted: Floats, weights: Floats, groups: Ints | None) -> float:
    """The slope of the residuals on the fitted values, which least squares brings to 0."""
    centred = _centred(fitted, groups)
    spread = np.nansum(weights * centred**2)
    pull = np.nansum(weights * centred * _centred(y - fitted, groups))
    return float(pull / spread) if spread else 0.0


def different_rows(one: Scored, other: Scored) -> str:
    """How two models' scored rows differ, and the remedy; or nothing if they are the same."""
    same_data = len(one.rows) == len(other.rows)
    if len(one.y) != len(other.y) or (same_data and np.any(one.rows != other.rows)):
        remedy = (
            "Give each the same first period, as in cv=gareg.Rolling(start=...)"
            if one.ordered and other.ordered
            else "Drop the rows that either leaves out, and give each the same cv, seed and absorb"
        )
        return f"they scored different rows ({len(one.y):,} and {len(other.y):,}). {remedy}"
    if not np.allclose(one.y, other.y, 0.0, 1e-12 * np.abs(one.y).max()):
        return "their responses differ. Use the same response, on the same rows in the same order"
    if not np.allclose(one.weights, other.weights, 1e-10, 0.0):
        return "their weights differ. Give each the same weights"
    if one.unit != other.unit or not np.array_equal(one.units, other.units):
        return (
            f"their clusters or periods differ (by {one.unit} and by {other.unit}). Give each the "
            "same cluster, panel and time"
        )
    return ""


def paired_difference(one: Scored, other: Scored) -> Difference:
    """The first model's mean loss less the second's.

    Over time this is the test of Diebold and Mariano, with the cosine estimator's variance.
    """
    gaps, horizon = one.losses - other.losses, max(one.horizon, other.horizon)
    if one.weights @ np.abs(gaps) <= _ROUNDING * (one.weights @ other.losses):
        return Difference(0.0, 0.0, 1)
    if not one.units.any():
        raise GaregError(f"Only one {one.unit} is held out, but a test needs two or more.")
    se, df = _mean_se(gaps, one, horizon)
    # A row also moves the difference through the fits that it trains, which the losses do not
    # show. That is negligible at an optimum of the loss; for a shrunk fit, the row's whole
    # influence is about its loss under the unshrunk predictions.
    plain = _mean_se(one.residuals**2 - other.residuals**2, one, horizon)[0]
    whole = _mean_se(one.unshrunk**2 - other.unshrunk**2, one, horizon)[0]
    widening = whole / plain if whole > plain > 0.0 else 1.0
    return Difference(float(np.average(gaps, weights=one.weights)), se * widening, df)


def _mean_se(values: Floats, rows: Scored, horizon: int) -> tuple[float, int]:
    """The standard error of the weighted mean, and its degrees of freedom."""
    totals, sizes = (sums_by(rows.units, rows.weights * each) for each in (values, 1.0))
    count, centred = len(totals), totals - sizes * (totals.sum() / sizes.sum())
    if rows.unit != "period":
        return math.sqrt(centred @ centred * count / (count - 1)) / sizes.sum(), count - 1
    terms = serial.cosine_count(count, horizon)
    if count < _FEW_HORIZONS * horizon:  # So few separate forecasts cannot support four terms.
        terms = min(terms, max(count // (4 * horizon), 1))
    return math.sqrt(serial.cosine_covariance(centred[:, None], terms)[0, 0]) / sizes.sum(), terms
