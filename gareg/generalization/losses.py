"""The shape of some losses, kept as a few sums that add across chunks of rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gareg.results.records import Evidence, Losses
from gareg.solvers.powers import STEPS, add_powers
from gareg.support.arrays import Floats
from gareg.support.threads import lazy


@dataclass(frozen=True)
class LossSums:
    """Sums over independent units, for each of several losses.

    With unequal weights an error is a ratio of sums, and ``z = (w/w̄)·(L/L̄ − 1)`` is its
    linearization. The units go by only once, so z is centred on a guess at each L̄ and at w̄.

    Attributes
    ----------
    totals : ndarray
        The weighted sum of each loss, then the sum of the weights, then the count of units.
    powers : ndarray
        For each loss, the sums of |z|^ν for ν from 1 to 2, and of z³ and z⁴.
    apart : float
        The sum of squares of the difference between the first two losses, each about its mean.
    """

    totals: Floats
    powers: Floats
    apart: float

    @staticmethod
    def of(weighted: Floats, weights: Floats, guess: Floats | None = None) -> LossSums:
        """`weighted` holds weight times loss, one row for each loss. `guess` is as `means`."""
        totals = np.append(weighted.sum(axis=1), [weights.sum(), np.count_nonzero(weights)])
        *means, unit = (_means(totals) if guess is None else guess).tolist()
        centred = weighted - np.multiply.outer(means, weights)
        difference = (centred[0] - centred[min(1, len(means) - 1)]) / unit / (means[0] or 1.0)
        powers, work = np.zeros((len(means), STEPS + 3)), np.empty((2, 1024))
        for mean, z, out in zip(means, centred, powers, strict=True):
            if mean > 0.0:
                z /= mean * unit
                add_powers(z, out, work)
        return LossSums(totals, powers, float(difference @ difference))

    def __add__(self, other: LossSums) -> LossSums:
        return LossSums(
            self.totals + other.totals, self.powers + other.powers, self.apart + other.apart
        )

    @property
    def means(self) -> Floats:
        """The mean of each loss, and then the mean weight of a unit."""
        return _means(self.totals)

    @property
    def count(self) -> int:
        return int(self.totals[-1])

    @lazy
    def losses(self) -> list[Losses]:
        moments = (self.powers / max(self.count, 1)).tolist()
        return [
            Losses(mean, self.count, m2, m3, m4, np.array([*absolute, m2]))
            for mean, (*absolute, m2, m3, m4) in zip(self.means.tolist(), moments, strict=False)
        ]

    @property
    def difference_se(self) -> float:
        """The standard error of the difference between the first two means."""
        pairs = max(self.count * (self.count - 1), 1)
        return math.sqrt(self.apart / pairs) * float(self.means[0] or 1.0)


def _means(totals: Floats) -> Floats:
    weight, count = totals[-2:].tolist()
    return np.append(totals[:-2] / (weight or 1.0), weight / count if count else 1.0)


def evidence_of(losses: Losses) -> Evidence:
    """What these losses say for a bound."""
    n, m2, m3, m4 = losses.count, losses.m2, losses.m3, losses.m4
    variance = max(m4 - m2**2 - 4.0 * m2 * m3 + 4.0 * m2**3, 0.0) / max(n, 1)
    doubt = math.sqrt(variance) / m2 if m2 > 0.0 else 0.0
    return Evidence(losses.mean, n, m2 * n / max(n - 1, 1), doubt)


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
