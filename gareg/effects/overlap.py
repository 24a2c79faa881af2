"""Whether the rows give cross-fitting something to compare, in each fold, arm and group."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gareg.effects.estimands import Observed
from gareg.effects.folding import Folding
from gareg.errors import GaregError
from gareg.sample.base import Sample
from gareg.support.arrays import Floats, Mask
from gareg.support.text import listing

_FEWEST_TO_TRAIN = 4
_FEW = 0.05


@dataclass(frozen=True)
class Arms:
    """The two arms of a binary column. The methods take the residuals of its propensity."""

    name: str
    treated: Mask

    def ranges(self, residuals: Floats) -> dict[str, tuple[float, ...]]:
        """The least and the greatest propensity in each arm."""
        return {
            f"{self.name} = {arm}": (float(own.min()), float(own.max()))
            for arm, own in enumerate(self._propensities(residuals))
        }

    def clipped(self, residuals: Floats, clip: float, both_ends: bool = True) -> int:
        """The rows with a propensity within `clip` of 1 or, with `both_ends`, of 0."""
        chances = self.treated - residuals
        return int(np.count_nonzero((chances > 1.0 - clip) | (both_ends & (chances < clip))))

    def overlap_notes(self, residuals: Floats, clip: float, both_ends: bool) -> tuple[str, ...]:
        """Refuse arms that do not overlap, and remark on those that do so only in part."""
        untreated, treated = self._propensities(residuals)
        top, bottom = np.quantile(untreated, 1.0 - _FEW), np.quantile(treated, _FEW)
        if top < bottom:
            raise GaregError(
                f"There is no overlap: the controls predict {self.name!r} almost perfectly. Its "
                f"held-out propensity is under {top:.3g} in {1 - _FEW:.0%} of one arm, and over "
                f"{bottom:.3g} in as much of the other. Drop the controls that decide it, or keep "
                "only rows where both arms occur."
            )
        clipped, n = self.clipped(residuals, clip, both_ends), len(residuals)
        finding = f"{clipped:,} of the {n:,} rows have a propensity within {clip:g} of 0 or 1"
        if clipped > n / 2:
            rarer = min(len(treated), len(untreated))
            raise GaregError(
                f"There is too little overlap: {finding}, and the smaller arm of {self.name!r} has "
                f"{rarer:,} rows. Clipping so many would understate the standard error. For a rare "
                f'treatment use estimand="att", or clip={min(rarer / n, clip) / 10:.1g}; otherwise '
                "keep only rows where both arms occur."
            )
        note = f"{finding}. Few rows compare with them, so their effects are extrapolated."
        return (note,) if clipped > _FEW * n else ()

    def _propensities(self, residuals: Floats) -> tuple[Floats, Floats]:
        return -residuals[~self.treated], 1.0 - residuals[self.treated]


def check_sizes(folding: Folding, arms: Arms | None) -> None:
    """Every training set needs a few rows of each arm, in at least two inner folds."""
    counts = np.bincount(folding.blocks)
    for arm in (0, 1) if arms else (None,):
        cells = (folding.cells(fold, arm) for fold in range(folding.count))
        if all(own.max() >= 1 and counts[own >= 0].sum() >= _FEWEST_TO_TRAIN for own in cells):
            continue
        which = f"arm {arms.name} = {arm}" if arms else "sample"
        raise GaregError(
            f"The {which} is too small: its {counts[folding.in_arm(arm)].sum():,} rows must leave "
            f"each of the {folding.count} training sets at least {_FEWEST_TO_TRAIN}, in two or "
            "more of the other folds. Use double selection, by leaving out estimand, learner and "
            "method."
        )


def check_groups(sample: Sample, observed: Observed) -> None:
    """Each treatment and instrument must vary within every group of `by`."""
    if (by := sample.roster.by) is None:
        return
    one_row = np.zeros(by.size, np.intp)
    one_row[by.codes] = np.arange(sample.n)
    for j in (*observed.cast.treatments, *observed.cast.instruments):
        values = observed.values[j]
        varies = np.bincount(by.codes, values != values[one_row][by.codes], by.size) > 0.0
        if not varies.all():
            levels = [str(by.levels[group]) for group in np.flatnonzero(~varies)]
            raise GaregError(
                f"{observed.cast.names[j]!r} is constant in {len(levels):,} of the {by.size:,} "
                f"groups of {by.name!r} ({listing(levels)}), which thus have no effect to "
                "estimate. Pool them into larger groups, as with pandas.qcut."
            )
