"""The split that minimizes the VC-type bound: XHF's Corollary 1."""

import math

import numpy as np

from gareg.generalization.bounds import ETA_SHARE, Terms, inflation
from gareg.generalization.tails import Variance
from gareg.results.records import Losses
from gareg.sample.schemes import Holdout, KFold, Scheme
from gareg.support.arrays import Floats

DEFAULT = Terms(0.95, Variance(), as_published=False)
_GAUSSIAN = Losses(1.0, 1, 2.0, 8.0, 60.0, np.empty(0))


def bound_curve(
    n: int, h: float, held: Floats, terms: Terms = DEFAULT, variance: float = 1.0
) -> Floats:
    """The bound, per unit of training error, when `held` of n units are held out.

    As published, it is in units of the standardized response, whose noise has `variance`.
    """
    train, alpha = n - held, 1.0 - terms.level
    if terms.as_published:
        slack = 4.0 * variance**2 / (math.sqrt(alpha) * held**2)
        return variance * inflation(h, train, 1.0 / train) + slack
    delta = (1.0 - ETA_SHARE) * alpha
    slack = np.array([terms.tail.slack(1.0, _GAUSSIAN, m, delta) for m in held.tolist()])
    return (1.0 + slack) * inflation(h, train, ETA_SHARE * alpha)


def candidates(low: int, high: int) -> Floats:
    """Whole numbers from `low` to `high`: all of the first thousand, then 0.2% apart."""
    dense = np.arange(low, min(high, 1000) + 1)
    steps = math.ceil(500 * math.log(high / 1000)) if high > 1000 else 0
    return np.union1d(dense, np.round(np.geomspace(1000, max(high, 1000), steps)))


def best_folds(n: int, h: float) -> int | None:
    """The best K for n units, or None if no K has a bound."""
    ks = candidates(2, n)
    curve = bound_curve(n, h, n / ks)
    return int(ks[curve.argmin()]) if np.isfinite(curve).any() else None


def best_share(n: int, h: float) -> float | None:
    """The best share of n units to hold out, or None if no share has a bound."""
    held = candidates(2, n - 2)
    curve = bound_curve(n, h, held)
    return float(held[curve.argmin()]) / n if np.isfinite(curve).any() else None


def usual_folds(n: int) -> KFold:
    return KFold(max(min(10, n), 2))


def best_scheme(scheme: Scheme, n: int, h: float, model: str) -> tuple[Scheme, list[str]]:
    """The definite form of an "auto" scheme for the `model` named, and a note on it."""
    basis = f"the VC-type bound for {model}"
    if isinstance(scheme, KFold):
        if k := best_folds(n, h):
            return KFold(k), [f"{k} folds minimize {basis}."]
        usual = usual_folds(n)
        return usual, [f"No split gives {basis}, so {usual.k} folds are used."]
    if share := best_share(n, h):
        return Holdout(share), [f"Holding out {share:.1%} minimizes {basis}."]
    return Holdout(), [f"No split gives {basis}, so 20% is held out."]
