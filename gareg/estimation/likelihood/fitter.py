"""Any family on every training set of a layout, from the rows."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from gareg.errors import GaregError
from gareg.estimation.fitter import SKETCH_STRIDE, Choices, Fitter, Paths
from gareg.estimation.likelihood import plug_in
from gareg.estimation.likelihood.baseline import Baselines, baselines, null_fits
from gareg.estimation.likelihood.paths import LikelihoodPaths
from gareg.estimation.likelihood.routes import Route, follow, follow_rotated, penalized_route
from gareg.estimation.likelihood.scorer import scorer_for
from gareg.estimation.likelihood.sets import SetsToFit
from gareg.estimation.setting import find_columns, setting_of
from gareg.penalties.base import Path, Penalty, log_grid
from gareg.penalties.continuation import refine, take
from gareg.penalties.lasso import Lasso
from gareg.penalties.warm import Supports
from gareg.sample.layouts import Blocks
from gareg.sample.problem import Problem
from gareg.sample.stores import Store
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import each, lazy
from gareg.tuning.plugin import Plugin

_STEP = 0.2  # The longest move in ln λ, where each point must start near the last.
# With few rows to a column, the first default grid ends once 97% of the loss is explained. If the
# held-out error is still falling there, the longer grids that follow go that much further.
_FLOOR = 300.0


class LikelihoodFitter(Fitter):
    """Minimizes the mean loss over its unit, with X standardized on each training set."""

    def __init__(self, store: Store, choices: Choices, unused: Ints | None = None) -> None:
        self.roster, self.layout = store.sample.roster, store.layout
        keep = find_columns(store.sample.design, choices.keep)
        self.sets = sets = SetsToFit(
            store, choices.family, keep, keep[:0] if unused is None else unused
        )
        self._setting = setting_of(store, sets.curvature(self.layout.anchor))
        self.unit, self.spread, self.binary = sets.unit, sets.variance, choices.family.binary
        self.shape = store.rows_in(self.layout.anchor), sets.p
        self.penalty, self._every = choices.penalty.prepare(self._setting), range(len(sets.blocks))
        self.nulls = null_fits(sets)
        self._starts = np.array([null.last for null in self.nulls])
        self._plugged_in = False
        self._baselines: Baselines | None = None
        self._sketch = choices.sketch
        if self._sketch:
            self._baselines, sets.precision = Baselines(self._starts, [], "", True), 1e-4
        self._own = [self.penalty] * len(sets.blocks)
        if self.penalty.piloted:
            self._own = [self.penalty.piloted_by(pilot[:-1]) for pilot in self._pilots()]

    def units_in(self, blocks: Blocks) -> int:
        return self.sets.store.units_in(blocks)

    def grid(self, decades: int) -> Floats:
        anchor = self.sets.anchor
        # A hair higher, or rounding could admit a column at the first point.
        lams = self._own[anchor].grid(self._at_null, decades) * (1.0 + 1e-6)
        return lams[::SKETCH_STRIDE] if self._sketch else lams

    @lazy
    def _at_null(self) -> Problem:
        """The plain problem of the rows that set the grid, with the loss's gradient at the null."""
        problem = self.sets.plain(self.sets.anchor)[0]
        return replace(
            problem, c=self.nulls[self.sets.anchor].pulls[:-1] * (problem.diagonal > 0.0)
        )

    def solve(self, lams: Floats, *, df: bool, final: bool, given: bool) -> Paths:
        sets, layout, positive = self.sets, self.layout, lams[lams > 0.0]
        early = (
            [] if layout.known is None else sets.of_split[layout.owners[layout.known == 0]].tolist()
        )
        read = list(self._every) if df else list(dict.fromkeys([0, *early]))
        paths, ends = [Path.of(np.empty((0, sets.p + 1)))] * len(sets.blocks), self._starts
        if len(positive):
            # Under separation, a penalty that levels off no longer holds the coefficients.
            unheld = self.binary and not self.penalty.convex
            may_end = not (given or layout.ordered) and (self.shape[0] <= 5 * sets.p or unheld)
            floor = _FLOOR * positive[-1] / positive[0] if may_end else 0.0
            paths, ends = self._paths(self._own, positive, floor, read)
            points = min(len(path.df) for path in paths)
            lams = lams if points == len(positive) else lams[:points]
        found = self._baseline_fits(ends if self.penalty.convex else self._starts)
        if len(positive) < len(lams) and found.reason:
            raise GaregError(
                f"{found.reason}, so the unpenalized fit does not exist. Use a penalty with a "
                "positive lam, or drop those terms."
            )
        return LikelihoodPaths(
            sets, self.penalty, lams, dict(enumerate(paths)), found, read, self._plugged_in
        )

    def _baseline_fits(self, starts: Floats) -> Baselines:
        if self._baselines is None:
            self._baselines = baselines(self.sets, self.nulls, starts, self._setting.has_ols)
        return self._baselines

    def _paths(
        self, own: Sequence[Penalty], lams: Floats, floor: float, read: Sequence[int] = ()
    ) -> tuple[list[Path], Floats]:
        """Every set's standardized path, and the last of its penalized solutions."""
        sets, penalty, top = self.sets, own[0], own[self.sets.anchor].grid(self._at_null, 0)[0]
        route = penalized_route(sets, own, lams)
        stepwise = not penalty.convex or (self.shape[0] < 4 * sets.p and not penalty.dense)
        fine, places = refine(lams, top, _STEP) if stepwise else (lams, np.arange(len(lams)))
        route = replace(
            route,
            lams=fine,
            cold=fine[0] < 0.7 * top,
            careful=not penalty.convex and bool(self._baseline_fits(self._starts).stagewise),
            stepwise=stepwise,
            floor=floor,
            traced=read if penalty.dense else (),
        )
        if penalty.dense and sets.rotates:
            trails = list(
                each(lambda i: follow_rotated(sets, i, route, self._starts[i]), self._every)
            )
        else:
            trails = follow(sets, self._every, route, self._starts)
        paths = [take(trail.path, places[places < len(trail.path.df)]) for trail in trails]
        if penalty.refits:
            paths = self._refits(paths, floor)
        return paths, np.array([trail.last for trail in trails])

    def _refits(self, paths: list[Path], floor: float) -> list[Path]:
        """The unpenalized fits on what each point of the paths selects."""
        p, points = self.sets.p, min(len(path.df) for path in paths)

        def supports(lanes: Ints, at: Ints) -> np.ndarray:
            selected = np.zeros((len(lanes), p + 1), bool)
            for row, index, point in zip(
                selected, lanes, np.broadcast_to(at, len(lanes)), strict=True
            ):
                row[paths[index].columns] = paths[index].coefs[point] != 0.0
            return selected[:, :-1]

        route = Route(
            lambda lanes: Supports(lambda at: supports(lanes, at)),
            np.ones(points),
            cold=True,
            floor=floor,
        )
        return [trail.path for trail in follow(self.sets, self._every, route, self._starts)]

    def _pilots(self) -> Floats:
        """Each set's unpenalized fit; without one, its lasso with the lowest AIC and df ≤ n/2."""
        sets = self.sets
        self._baselines = found = baselines(sets, self.nulls, self._starts, self._setting.has_ols)
        pilots = found.theta.copy()
        if not found.stagewise:
            return pilots
        lams = log_grid(Lasso().grid(self._at_null, 0)[0], 2, 10)
        paths = self._paths([Lasso()] * len(sets.blocks), lams, floor=0.0)[0]
        raw = [
            (
                sets.blocks[i],
                replace(paths[i], coefs=paths[i].coefs * sets.scales[i, paths[i].columns]),
            )
            for i in found.stagewise
        ]
        for index, ete in zip(found.stagewise, scorer_for(sets).training_errors(raw), strict=True):
            path, n = paths[index], sets.store.rows_in(sets.blocks[index])
            df = np.count_nonzero(path.coefs, axis=1)
            score = np.where(
                df <= n / 2, sets.family.misfit(ete / sets.unit) * np.exp(2.0 * df / n), np.inf
            )
            pilots[index] = 0.0
            pilots[index, path.columns] = path.coefs[score.argmin()]
        return pilots

    def plugged_in(self, rule: Plugin) -> tuple[Self, Floats]:
        assert isinstance(self.penalty, Lasso)
        fitter = copy.copy(self)
        found = plug_in.select(self.sets, self.nulls, rule, self.penalty)
        fitter._own, fitter._plugged_in = list(found.penalties), True
        return fitter, np.array([found.lam])
