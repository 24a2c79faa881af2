"""Tests and intervals from estimates, their covariance, and their degrees of freedom."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.special import chdtri, ndtri, stdtr, stdtrit

from gareg.effects.scores import TINY
from gareg.support.arrays import Floats

NORMAL = 1e15
"""SciPy's t law is the normal at this many degrees of freedom, and NaN at infinity."""
_DRAWS = 2**16


def two_sided(ratios: Floats, df: Any) -> Floats:
    return 2.0 * stdtr(np.minimum(df, NORMAL), -np.abs(ratios))


def critical_values(alpha: float, df: Any) -> Floats:
    return -stdtrit(np.minimum(df, NORMAL), alpha / 2.0)


def joint_critical_values(alpha: float, cov: Floats, df: Floats) -> Floats:
    """What no estimate's t ratio exceeds with chance 1 − `alpha`; never below the pointwise one.

    It is a quantile of the largest absolute value of a multivariate t with the most of the
    degrees of freedom, on a fixed low-discrepancy sample. An estimate with fewer gets the same
    tail of its own t law.
    """
    from scipy.stats import qmc

    known = ~np.isnan(cov.diagonal())
    if np.count_nonzero(known) < 2:
        return critical_values(alpha, df)
    errors = np.sqrt(cov.diagonal()[known]) + TINY
    values, vectors = np.linalg.eigh(cov[np.ix_(known, known)] / np.outer(errors, errors))
    most = min(float(df[known].max()), 1e7)
    uniform = qmc.Sobol(len(errors) + 1, seed=0).random(_DRAWS).clip(1e-12, 1.0 - 1e-12)
    normal = ndtri(uniform[:, 1:]) @ (vectors * np.sqrt(np.maximum(values, 0.0)))[:, ::-1].T
    largest = np.abs(normal).max(axis=1) / np.sqrt(chdtri(most, uniform[:, 0]) / most)
    tail = float(two_sided(np.quantile(largest, 1.0 - alpha), most))
    return critical_values(min(tail, alpha), df)


def wald(differences: Floats, cov: Floats, df: float, hotelling: bool) -> tuple[float, int, float]:
    """The F statistic for some restrictions, and its two degrees of freedom.

    With `hotelling`, a covariance that rests on `df` units is allowed for as in Hotelling's T².
    """
    if np.isnan(cov).any():
        return math.nan, len(cov), math.nan
    errors = np.sqrt(cov.diagonal()) + TINY
    correlation, ratios = cov / np.outer(errors, errors), differences / errors
    count = int(np.linalg.matrix_rank(correlation, 1e-10, hermitian=True))
    inverse = np.linalg.pinv(correlation, 1e-10, hermitian=True)
    statistic = float(ratios @ inverse @ ratios) / max(count, 1)
    if not hotelling:
        return statistic, count, df
    left = df - count + 1
    return (statistic * left / df, count, left) if left > 0.0 else (math.nan, count, math.nan)
