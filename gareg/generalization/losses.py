"""The shape of the held-out losses, kept as a few sums that add across chunks of rows."""

from collections.abc import Sequence

import numpy as np

from gareg.results.records import Losses
from gareg.solvers.powers import STEPS, add_powers
from gareg.support.arrays import Floats


def power_sums(weights: Floats, weighted: Floats, means: Floats, unit_weight: float) -> Floats:
    """Sums of powers of z, one column per model.

    `weighted` holds each unit's weight times its loss, one row per model. With unequal weights
    the error is a ratio of sums, and ``z = (w/w̄)·(L/L̄ − 1)`` is its linearization.
    """
    sums, work = np.zeros((len(means), STEPS + 3)), np.empty((2, 1024))
    for mean, losses, out in zip(means.tolist(), weighted, sums, strict=True):
        if mean > 0.0:
            add_powers((losses - mean * weights) / (mean * unit_weight), out, work)
    return sums.T


def from_sums(sums: Floats, means: Floats, count: int) -> list[Losses]:
    """One `Losses` for each column of `sums`."""
    return [
        Losses(float(mean), count, m2, m3, m4, np.array([*absolute, m2]))
        for mean, (*absolute, m2, m3, m4) in zip(means, (sums.T / count).tolist(), strict=True)
    ]


def summarize(weighted: Floats, weights: Floats | None = None) -> list[Losses]:
    """`Losses` of units at hand, as in `power_sums`. Without weights, `weighted` is the losses."""
    weights = np.ones(weighted.shape[1]) if weights is None else weights
    means, count = weighted.sum(axis=1) / weights.sum(), int(np.count_nonzero(weights))
    return from_sums(power_sums(weights, weighted, means, weights.sum() / count), means, count)


def pooled(repeats: Sequence[Losses]) -> Losses:
    """The average over repeated splits of the same units, which are no more for it."""
    if len(repeats) == 1:
        return repeats[0]
    mean, m2, m3, m4 = np.mean([(r.mean, r.m2, r.m3, r.m4) for r in repeats], axis=0).tolist()
    absolute = np.mean([r.absolute for r in repeats], axis=0)
    return Losses(mean, min(r.count for r in repeats), m2, m3, m4, absolute)


def absolute_moment(losses: Losses, nu: float) -> float:
    """The mean of ``|z|^ν`` for 1 ≤ ν ≤ 2, by polynomial interpolation."""
    known = losses.absolute
    if known[0] == 0.0:
        return 0.0
    # A sum of exponentials in ν, flat enough to interpolate once its geometric trend is out.
    nodes, growth = np.linspace(0.0, 1.0, len(known)), known[-1] / known[0]
    curve = np.polynomial.Chebyshev.fit(nodes, known / growth**nodes, len(known) - 1)
    return float(curve(nu - 1.0) * growth ** (nu - 1.0))
