"""Intervals for a new outcome, from the held-out errors of rows with a similar prediction."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from gareg.results.records import Intervals
from gareg.support.arrays import Floats, Ints

HIGHEST_LEVEL = 0.999
_LEVELS = np.array([*range(0, 80, 5), *range(80, 100), 99.5, 99.75, 99.9]) / 100
_ROWS_IN_A_BIN, _MOST_BINS = 150, 10


def learn_intervals(
    predicted: Floats, residuals: Floats, weights: Floats | None, least: float, horizon: int = 1
) -> Intervals:
    """From held-out rows. `least` is the lowest possible outcome; errors overlap over `horizon`."""
    weights = np.ones(len(predicted)) if weights is None else weights
    independent = weights.sum() ** 2 / (weights @ weights) / horizon
    count = int(min(independent / _ROWS_IN_A_BIN, max(5, math.sqrt(independent) / 10), _MOST_BINS))
    edges = np.unique(np.quantile(predicted, np.arange(1, max(count, 1)) / max(count, 1)))
    members = _bins(edges.searchsorted(predicted), min(_ROWS_IN_A_BIN // 3, len(predicted)))
    limits = np.array([_limits(residuals[rows], weights[rows], horizon) for rows in members])
    centres = np.array([np.median(predicted[rows]) for rows in members])
    outcomes = predicted + residuals
    whole = least > -math.inf and bool(np.allclose(outcomes, np.rint(outcomes), rtol=0, atol=1e-6))
    at = np.minimum(np.arange(_MOST_BINS), len(members) - 1)  # A saved fit has one size.
    intervals = Intervals(centres[at], _LEVELS, limits[at, 0], limits[at, 1], least, whole)
    if least == -math.inf:
        return intervals
    # Limits that stop at 0, or at whole numbers, cover more than their quantiles say.
    rows = slice(None, None, len(predicted) // 20_000 + 1)
    y, shares = (
        np.rint(outcomes[rows]) if whole else outcomes[rows],
        weights[rows] / weights[rows].sum(),
    )
    ends = (interval_limits(intervals, predicted[rows], level) for level in _LEVELS)
    covered = np.array([shares @ ((low <= y + 1e-9) & (y <= high + 1e-9)) for low, high in ends])
    covered -= len(members) / independent  # These rows chose the limits, which flatters them.
    return replace(
        intervals, levels=np.maximum.accumulate(np.maximum(covered, _LEVELS)) + 1e-9 * _LEVELS
    )


def _bins(labels: Ints, fewest: int) -> list[Ints]:
    """The rows of each bin. One that ties have left too small joins the bin before it."""
    order, members = np.argsort(labels, kind="stable"), list[Ints]()
    for rows in np.split(order, np.bincount(labels).cumsum()[:-1]):
        if members and min(len(rows), len(members[-1])) < fewest:
            members[-1] = np.append(members[-1], rows)
        else:
            members.append(rows)
    return members


def _limits(residuals: Floats, weights: Floats, horizon: int) -> Floats:
    """The lower and the upper quantile for each level, such that a new error falls between."""
    order = np.argsort(residuals)
    values, shares = residuals[order], weights[order] / weights.sum()
    n, tails = 1.0 / (shares @ shares), (1.0 - _LEVELS) / 2.0
    # The k-th of n errors exceeds a new one with chance k/(n + 1).
    below = ((shares.cumsum() - shares / 2.0) * n + 0.5) / (n + 1.0)
    limits = np.array(
        [_lower(values, below, tails), -_lower(-values[::-1], 1.0 - below[::-1], tails)]
    )
    if horizon == 1:
        return limits
    # Overlapping errors are fewer than they look, so the limits widen as a t law's would.
    few, middle = max(1.5 * n / horizon, 2.0), float(np.interp(0.5, below, values))
    tails = np.minimum(tails, 0.49)
    return middle + (limits - middle) * stdtrit(few, tails) / ndtri(tails) * math.sqrt(
        1.0 + 1.0 / few
    )


def _lower(values: Floats, below: Floats, tails: Floats) -> Floats:
    """Quantiles of sorted values. Beyond the lowest, the tail is taken to be exponential."""
    first = min(max(len(values) // 10, 2), len(values) - 1)
    scale = values[first] - values[: max(first, 1)].mean()
    return np.interp(tails, below, values) - scale * np.log(np.maximum(below[0] / tails, 1.0))


def interval_limits(
    intervals: Intervals, predicted: Floats, level: float, spread: Floats | float = 1.0
) -> tuple[Floats, Floats]:
    """The limits for new outcomes with these predictions and `spread` times the usual errors."""
    low, high = (
        predicted
        + spread
        * np.interp(
            predicted, intervals.centres, [np.interp(level, intervals.levels, row) for row in side]
        )
        for side in (intervals.lower, intervals.upper)
    )
    if intervals.whole:
        low, high = np.rint(low), np.rint(high)
    return np.maximum(low, intervals.least) + 0.0, np.maximum(high, intervals.least) + 0.0
