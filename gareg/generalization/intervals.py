"""Intervals for a new outcome, from the held-out errors of rows with a similar prediction.

An outcome that cannot be negative has its errors taken as shares of the prediction.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from gareg.results.records import Intervals
from gareg.support.arrays import Floats, Ints

HIGHEST_LEVEL = 0.999
_LEVELS = np.array([*range(0, 80, 5), *range(80, 100), 99.5, 99.75, 99.9]) / 100
_TRIED_LEVELS = np.union1d(np.arange(200) / 200, _LEVELS)
_ROWS_IN_A_BIN, _MOST_BINS, _MOST_TRIED_ROWS = 100, 10, 4000


def learn_intervals(
    predicted: Floats, residuals: Floats, weights: Floats | None, least: float, horizon: int = 1
) -> Intervals:
    """From held-out rows. `least` is the lowest possible outcome; errors overlap over `horizon`."""
    weights = np.ones(len(predicted)) if weights is None else weights
    outcomes, relative = predicted + residuals, least == 0.0
    whole = relative and bool(np.allclose(outcomes, np.rint(outcomes), rtol=0, atol=1e-6))
    if relative:
        predicted = np.maximum(predicted, 1e-12 * predicted.mean())
    centres, limits = [], []
    for rows in _bins(predicted, _effective_count(weights) / horizon):
        centres.append(np.median(predicted[rows]))
        if relative:
            limits.append(_shares(predicted[rows], outcomes[rows], weights[rows], horizon, whole))
        else:
            limits.append(_limits(residuals[rows], weights[rows], horizon, _LEVELS))
    at = np.minimum(np.arange(_MOST_BINS), len(centres) - 1)  # A saved fit has one size.
    lower, upper = np.stack(limits, axis=1)[:, at]
    return Intervals(np.array(centres)[at], _LEVELS, lower, upper, least, whole)


def interval_limits(
    intervals: Intervals, predicted: Floats, level: float, spread: Floats | float = 1.0
) -> tuple[Floats, Floats]:
    """The limits for new outcomes with these predictions and `spread` times the usual errors."""

    def limit(side: Floats) -> Floats:
        by_bin = [np.interp(level, intervals.levels, row) for row in side]
        errors = spread * np.interp(predicted, intervals.centres, by_bin)
        if intervals.least == 0.0:
            return _scaled(predicted, errors, intervals.whole)
        return predicted + errors

    return limit(intervals.lower), limit(intervals.upper)


def _effective_count(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _bins(predicted: Floats, independent: float) -> list[Ints]:
    """The rows of each bin. One that ties have left too small joins the bin before it."""
    wanted = min(max(5, math.sqrt(independent) / 10), _MOST_BINS)
    count = max(int(min(independent / _ROWS_IN_A_BIN, wanted)), 1)
    labels = np.unique(np.quantile(predicted, np.arange(1, count) / count)).searchsorted(predicted)
    bins: list[Ints] = []
    for rows in np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1]):
        if bins and min(len(rows), len(bins[-1])) < _ROWS_IN_A_BIN / 2:
            bins[-1] = np.append(bins[-1], rows)
        else:
            bins.append(rows)
    return bins


def _limits(errors: Floats, weights: Floats, horizon: int, levels: Floats) -> Floats:
    """The lower and the upper quantile for each level, such that a new error falls between."""
    order, n, tails = np.argsort(errors), _effective_count(weights), (1.0 - levels) / 2.0
    values, shares = errors[order], weights[order] / weights.sum()
    # The k-th of n errors exceeds a new one with chance k/(n + 1).
    below = ((shares.cumsum() - shares / 2.0) * n + 0.5) / (n + 1.0)
    lower, upper = _lower(values, below, tails), -_lower(-values[::-1], 1.0 - below[::-1], tails)
    if horizon == 1:
        return np.array([lower, upper])
    # Overlapping errors are fewer than they look, so the limits widen as a t law's would.
    few, tails = max(1.5 * n / horizon, 2.0), np.minimum(tails, 0.49)
    widening = stdtrit(few, tails) / ndtri(tails) * math.sqrt(1.0 + 1.0 / few)
    middle = np.interp(0.5, below, values)
    return middle + (np.array([lower, upper]) - middle) * widening


def _lower(values: Floats, below: Floats, tails: Floats) -> Floats:
    """Quantiles of sorted values. Beyond the lowest, the tail is taken to be exponential."""
    first = min(max(len(values) // 10, 2), len(values) - 1)
    scale = values[first] - values[: max(first, 1)].mean()
    return np.interp(tails, below, values) - scale * np.log(np.maximum(below[0] / tails, 1.0))


def _shares(predicted: Floats, y: Floats, weights: Floats, horizon: int, whole: bool) -> Floats:
    """`_limits` for errors as shares of the prediction.

    Limits that stop at 0, or at whole numbers, cover more than their quantiles say. So each level
    gets the narrowest that reach it on these rows.
    """
    limits = _limits(y / predicted - 1.0, weights, horizon, _TRIED_LEVELS)
    rows = slice(None, None, len(y) // _MOST_TRIED_ROWS + 1)
    low, high = _scaled(predicted[rows], limits[:, :, None], whole)
    y, n = np.rint(y[rows]) if whole else y[rows], _effective_count(weights) / horizon
    # A zero comes back from its residual with a rounding error.
    inside = (low <= y + 1e-9 * predicted[rows]) & (y <= high + 1e-9 * predicted[rows])
    covered = inside @ weights[rows] / weights[rows].sum() * n / (n + 1.0)
    reaching = covered.searchsorted(_LEVELS)
    places = np.where(reaching < len(covered), reaching, _TRIED_LEVELS.searchsorted(_LEVELS))
    return limits[:, np.maximum.accumulate(places)]


def _scaled(predicted: Floats, shares: Floats, whole: bool) -> Floats:
    limits = predicted * np.maximum(1.0 + shares, 0.0)
    return np.rint(limits) if whole else limits
