"""Tests and confidence sets that hold however weak the instruments are.

With one instrument this is the test of Anderson and Rubin. With more it is the sup-score test of
Belloni, Chen, Chernozhukov and Hansen: that test for each instrument, with Bonferroni's level.
"""

import math

import numpy as np

from gareg.effects.inference import critical_values, two_sided
from gareg.effects.scores import TINY
from gareg.results.effect_records import NullScores

Intervals = list[tuple[float, float]]


def null_pvalue(scores: NullScores, effect: float) -> float:
    """The p-value against this value of the effect."""
    contrast = np.array([1.0, -effect])
    ratios = scores.sums @ contrast / np.sqrt(scores.cov @ contrast @ contrast + TINY)
    return min(float(np.min(two_sided(ratios, np.maximum(scores.df, 1.0)))) * len(ratios), 1.0)


def accepted(scores: NullScores, alpha: float) -> Intervals:
    """The effects not rejected: an interval, two rays, the line, or for many instruments none."""
    squares = critical_values(alpha / len(scores.df), np.maximum(scores.df, 1.0)) ** 2
    found = [(-math.inf, math.inf)]
    for (b, a), cov, q in zip(
        scores.sums.tolist(), scores.cov.tolist(), squares.tolist(), strict=True
    ):
        own = _below_zero(a * a - q * cov[1][1], a * b - q * cov[0][1], b * b - q * cov[0][0])
        overlaps = (
            (max(low, start), min(high, stop)) for low, high in found for start, stop in own
        )
        found = [(low, high) for low, high in overlaps if low <= high]
    return found


def _below_zero(a: float, b: float, c: float) -> Intervals:
    """Where ``a·θ² − 2·b·θ + c ≤ 0``."""
    discriminant = b * b - a * c
    if a == 0.0 or (a < 0.0 and discriminant <= 0.0):
        return [(-math.inf, math.inf)]
    low, high = sorted((b + sign * math.sqrt(max(discriminant, 0.0))) / a for sign in (-1.0, 1.0))
    return [(low, high)] if a > 0.0 else [(-math.inf, low), (high, math.inf)]
