"""Lay the grid, solve every training set along it, and choose a point."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gareg.errors import GaregError
from gareg.estimation.fitter import Fitter, Paths
from gareg.support.arrays import Floats, average
from gareg.tuning.curves import BlockErrors, InSample, Scores
from gareg.tuning.rules import Rule

_DECADES = (4, 6, 8)


@dataclass(frozen=True)
class Search:
    """The paths of each repeat of the splits, of which the first `points` may be chosen."""

    fitters: Sequence[Fitter]
    paths: Sequence[Paths]
    rule: Rule
    points: int

    @property
    def scores(self) -> list[Scores]:
        return list(map(self._scores, self.fitters, self.paths))

    @property
    def ege(self) -> Floats:
        return average([each.blocks.mean[: self.points] for each in self.paths])

    @property
    def se(self) -> Floats:
        return average([each.blocks.se[: self.points] for each in self.paths])

    def _scores(self, fitter: Fitter, paths: Paths) -> Scores:
        blocks, kept = paths.blocks, slice(self.points)
        if self.points < len(paths.lams):
            blocks = BlockErrors(blocks.errors[:, kept], blocks.weights)
        in_sample = partial(_shortened, paths, kept)
        return Scores(paths.lams[kept], blocks, in_sample, fitter.layout, *fitter.shape)


def _shortened(paths: Paths, kept: slice, split: int | None) -> InSample:
    path = paths.in_sample(split)
    return replace(path, ete=path.ete[kept], misfit=path.misfit[kept], df=path.df[kept])


def search(fitters: Sequence[Fitter], rule: Rule, lams: Floats | None) -> Search:
    """Solve on the given grid, or on the default one for as far as the held-out error falls."""
    if fixed := [each for fitter in fitters if (each := rule.fix(fitter))]:
        fitters, lams = [fitter for fitter, _ in fixed], fixed[0][1]
    if lams is not None:
        return _solve(fitters, rule, lams, given=True)
    found = _solve(fitters, rule, fitters[0].grid(_DECADES[0]), given=False)
    if fitters[0].layout.ordered:  # Later rows must not reshape the grid of earlier forecasts.
        return found
    for decades in (*_DECADES[1:], None):
        if (end := found.paths[0].end(found.ege)) is not None:
            return replace(found, points=min(end, found.points))
        shorter = found.paths[0].lams
        if decades is None or not _still_falling(found.ege, shorter):
            break
        if len(lams := fitters[0].grid(decades)) == len(shorter):
            break
        found = _solve(fitters, rule, lams, given=False)
    return found


def _solve(fitters: Sequence[Fitter], rule: Rule, lams: Floats, given: bool) -> Search:
    paths = [
        fitter.solve(lams, df=rule.reads_df, final=fitter is fitters[0], given=given)
        for fitter in fitters
    ]
    if any(np.count_nonzero(each.blocks.weights) < 2 for each in paths):
        raise GaregError(
            "The training rows determine the fixed effects of almost no held-out row, so no error "
            "can be measured. Absorb a coarser column, or use more folds."
        )
    return Search(fitters, paths, rule, min(len(each.lams) for each in paths))


def _still_falling(ege: Floats, lams: Floats) -> bool:
    """Whether the curve falls by over 0.1% along its last points, or from them to λ = 0."""
    last = len(lams) - 1 - (len(lams) > 1 and lams[-1] == 0.0)
    return bool(ege[last:].min() < 0.999 * ege[max(last - 4, 0)] and ege[last] > 1e-13)
