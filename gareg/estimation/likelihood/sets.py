"""The training sets of a layout, ready to be fitted by a likelihood."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gareg.estimation.aliasing import aliased_columns
from gareg.estimation.likelihood.check_loss import CheckLoss
from gareg.estimation.likelihood.objective import Objective
from gareg.estimation.likelihood.poisson_effects import AbsorbedPoisson
from gareg.estimation.likelihood.slabs import Slabs
from gareg.estimation.reporting import has_intercept
from gareg.estimation.setting import final_problem, varying_response
from gareg.families import Family
from gareg.families.base import Response
from gareg.sample.base import Chunk
from gareg.sample.layouts import Blocks, within
from gareg.sample.problem import Problem, Scaling, standardize
from gareg.sample.stores import Store
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import each

_KEPT_CELLS = 2**21


@dataclass(frozen=True)
class Survey:
    """For each block, the sums of w, w·y and w·offset; and the ranges of y and of the offset."""

    sums: Floats
    lows: Floats
    highs: Floats

    @staticmethod
    def of(size: int, chunk: Chunk) -> Survey:
        y = chunk.rows.y
        values = np.array(
            [y, np.zeros(len(y)) if chunk.offset is None or chunk.linear else chunk.offset]
        )
        sums = [np.bincount(chunk.blocks, chunk.weights * part, size) for part in (1.0, *values)]
        return Survey(np.array(sums), values.min(axis=1), values.max(axis=1))

    def __add__(self, other: Survey) -> Survey:
        return Survey(
            self.sums + other.sums,
            np.minimum(self.lows, other.lows),
            np.maximum(self.highs, other.highs),
        )


class SetsToFit:
    """The sets are numbered: 0 is the reported model's, and the splits' follow unless it is theirs.

    Attributes
    ----------
    index_scale : float
        The unit of the index: the response's spread for a quantile, and otherwise 1.
    free : ndarray
        The unpenalized columns. The intercept is the column after the design's.
    scales : ndarray
        For each set, one over each column's scale; 0 where it is constant or a redundant kept one.
    """

    def __init__(self, store: Store, family: Family, keep: Ints, unused: Ints) -> None:
        self.store, self.family, self.keep = store, family, keep
        sample, layout = store.sample, store.layout
        self.p, self.unused, self.precision = sample.width - 1, unused, 1e-6
        survey = sample.scan(layout, partial(Survey.of, layout.size), Survey.__add__)
        (low, low_offset), (high, high_offset) = survey.lows.tolist(), survey.highs.tolist()
        family.check(Response(sample.design.response, low, high, (low_offset, high_offset)))
        y, self._sums = varying_response(store), survey.sums
        self.variance = float(y.cross[0, 0] / y.weight)
        self.unit = family.unit(self.means(layout.scaling)[0], self.variance)
        self.index_scale = self.unit if family.linear else 1.0
        self.blocks = list(
            dict.fromkeys([layout.final, *(split.train for split in layout.splits if split.train)])
        )
        self.of_split = np.arange(layout.count) + len(self.blocks) - layout.count
        self.anchor = self.blocks.index(layout.anchor)
        self.free = np.append(keep, self.p) if has_intercept(sample) else keep
        self.final = final_problem(store, math.sqrt(self.variance), keep)
        self._plain = {0: self.final}
        scalings = list(
            each(lambda i: self.plain(i)[1], range(len(self.blocks)), threads=store.threaded)
        )
        self.scalings = scalings
        self.scales = np.array([self._scales(each_set) for each_set in scalings])
        self.shift = self._shift(scalings[self.anchor])
        self.slabs = Slabs(sample, layout, self.shift, self.index_scale, whole=not family.smooth)

    def _scales(self, scaling: Scaling) -> Floats:
        scales = np.append(scaling.inverse[:-1], 1.0)
        scales[np.setdiff1d(self.keep, scaling.kept)] = scales[self.unused] = 0.0
        return scales

    def _shift(self, scaling: Scaling) -> Floats:
        """Columns that lie far from 0 are centred, or the intercept would cost them digits."""
        sample, centre = self.store.sample, scaling.centre
        if sample.roster.absorbed and sample.part is not None:
            centre = np.median(
                sample.part.matrix.dense(np.arange(0, sample.n, sample.n // 64 + 1)), axis=0
            )
        shift = np.where(np.abs(centre) * scaling.inverse > 2.0, centre, 0.0)
        shift[-1] = shift[sample.design.sparse_columns] = 0.0
        return shift

    def plain(self, index: int) -> tuple[Problem, Scaling]:
        """A set's columns as least squares would standardize them."""
        if index in self._plain:
            return self._plain[index]
        sample, train = self.store.sample, self.store.train(self.blocks[index])
        found = standardize(
            train, math.sqrt(self.variance), sample.design.intercept, self.keep, sample.rounding
        )
        # Sweeping out effects is dear, so small results are kept.
        small = len(self.blocks) * self.p**2 <= _KEPT_CELLS
        return self._plain.setdefault(index, found) if small else found

    def aliased(self, index: int) -> Ints:
        return aliased_columns(*self.plain(index), self.keep)

    def member(self, blocks: Blocks) -> Floats:
        return within(np.arange(self.store.layout.size), blocks).astype(float)

    def weight(self, blocks: Blocks) -> float:
        return float(self._sums[0] @ self.member(blocks))

    def means(self, blocks: Blocks) -> tuple[float, float]:
        """Those of the response and of the offset."""
        weight, y, offset = (self._sums @ self.member(blocks)).tolist()
        return y / weight, offset / weight

    def is_degenerate(self, blocks: Blocks) -> bool:
        """Whether the response stays at one end of its range, so that no fit is finite."""
        return any(
            abs(self.means(blocks)[0] - end) <= 1e-14 * min(self.unit, 1.0)
            for end in self.family.limits
        )

    def curvature(self, blocks: Blocks) -> float:
        """That of half the standardized loss, at a constant prediction of the mean."""
        index = self.first_guess(blocks)[-1:] + self.means(blocks)[1]
        bend = self.family.curvature(self.family.mean(index), index)
        return float(bend[0]) * self.index_scale / self.unit

    @property
    def tolerates_rounding(self) -> bool:
        """Whether the splits may be fitted in single precision."""
        sample, plain = self.store.sample, self.family.smooth and not self.store.layout.ordered
        plain &= bool(np.abs(np.log10(self.scales[self.scales > 0.0])).max() < 12)
        return plain and sample.part is not None and not sample.roster.absorbed

    @property
    def rotates(self) -> bool:
        """Whether a dense solution is better found in the span of the rows."""
        return (
            self.slabs.narrows and not self.store.sample.roster.absorbed and self.slabs.n < self.p
        )

    def first_guess(self, blocks: Blocks) -> Floats:
        """Only an intercept. On a degenerate set, half an event is added to each side."""
        (mean, offset), theta = self.means(blocks), np.zeros(self.p + 1)
        if self.is_degenerate(blocks):
            count = self.store.rows_in(blocks)
            mean = (mean * count + 0.5 * self.unit) / (count + 1)
        theta[-1:] = self.family.link(np.array([mean])) / self.index_scale - offset
        return theta

    def objective(self, sets: Sequence[Blocks], slabs: Slabs | None = None) -> Objective:
        """The loss of some sets of blocks, one to a lane."""
        divisor = self.unit / self.index_scale
        shares = np.array(
            [self.member(blocks) / (self.weight(blocks) * divisor) for blocks in sets]
        )
        if self.store.sample.roster.absorbed:
            return AbsorbedPoisson(self.slabs, self.family, shares)
        kind = Objective if self.family.smooth else CheckLoss
        return kind(slabs or self.slabs, self.family, shares)
