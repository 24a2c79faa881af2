"""Sums over time, whose terms may be serially correlated."""

import math

import numpy as np
from scipy.fft import dct

from gareg.support.arrays import Floats, Ints

MOST_BINS = 8192
"""Longer series are summed in this many bins, which keeps all the low frequencies."""


def period_bins(periods: Ints, span: range) -> Ints:
    """The bin of each period in `span`. Up to `MOST_BINS` periods, each is a bin."""
    return np.maximum(periods - span.start, 0) * min(len(span), MOST_BINS) // len(span)


def cosine_count(periods: int, horizon: int) -> int:
    """How many cosine terms estimate the variance; also the degrees of freedom of the t law."""
    count = math.floor(0.4 * periods ** (2 / 3))
    if horizon > 1:
        count = min(count, max(4, periods // (3 * horizon)))
    return max(min(count, MOST_BINS // 8), 1)


def cosine_covariance(sums: Floats, count: int) -> Floats:
    """The covariance of the total of `sums`, one row for each period in order.

    This is the equal-weighted cosine estimator of Lazarus, Lewis, Stock and Watson (2018).
    """
    terms = dct(sums, norm="ortho", axis=0)[1 : count + 1]
    return terms.T @ terms * (len(sums) / max(len(terms), 1))


def mean_se(sums: Floats, weights: Floats, horizon: int) -> tuple[float, int]:
    """A weighted mean's standard error, from each period's sums; and its degrees of freedom."""
    count = cosine_count(len(sums), horizon)
    centred = sums - weights * (sums.sum() / weights.sum())
    return math.sqrt(cosine_covariance(centred[:, None], count)[0, 0]) / float(weights.sum()), count
