"""Least squares on every training set of a layout, from its blocks' moments."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from gareg.estimation.fitter import SKETCH_STRIDE, Choices, Fitter, Paths
from gareg.estimation.setting import final_problem, find_columns, setting_of, varying_response
from gareg.estimation.squares.final import FinalSet
from gareg.estimation.squares.leave_one_out import LeftOutPaths, has_shortcut
from gareg.estimation.squares.paths import SplitPaths, score_split
from gareg.estimation.squares.recipe import Recipe
from gareg.penalties.base import Path
from gareg.penalties.lasso import Lasso
from gareg.penalties.unpenalized import FSR, OLS
from gareg.sample.layouts import Blocks
from gareg.sample.problem import Problem, Scaling
from gareg.sample.stores import Store
from gareg.support.arrays import Floats
from gareg.support.threads import each, lazy
from gareg.tuning import plugin

_PLUGIN_BATCH = 24  # Training sets whose problems are held at once.


class SquaresFitter(Fitter):
    """Minimizes squared error, with X standardized on each training set and y on all rows."""

    squares_residuals = True

    def __init__(self, store: Store, choices: Choices) -> None:
        self.store, self.roster, self.layout = store, store.sample.roster, store.layout
        self._setting, y = setting_of(store), varying_response(store)
        self._stride = SKETCH_STRIDE if choices.sketch else 1
        self.unit = self.spread = float(y.cross[0, 0] / y.weight)
        self.shape = store.rows_in(self.layout.anchor), self._setting.p
        self.recipe = Recipe(
            y_scale=math.sqrt(self.unit),
            intercept=store.sample.design.intercept,
            keep=find_columns(store.sample.design, choices.keep),
            rounding=store.sample.rounding,
            penalty=choices.penalty.prepare(self._setting),
            baseline=OLS() if self._setting.has_ols else FSR(),
        )

    @lazy
    def final(self) -> tuple[Problem, Scaling]:
        return final_problem(self.store, self.recipe.y_scale, self.recipe.keep)

    def units_in(self, blocks: Blocks) -> int:
        return self.store.units_in(blocks)

    def grid(self, decades: int) -> Floats:
        layout, recipe, problem = self.layout, self.recipe, self.final[0]
        if layout.anchor != layout.final:
            problem = recipe.standardize(self.store.train(layout.anchor))[0]
        lams = recipe.penalty.grid(problem, decades)[:: self._stride]
        to_zero = self._setting.has_ols and recipe.penalty.parameter == "lambda"
        return np.append(lams, 0.0) if to_zero else lams

    def solve(self, lams: Floats, *, df: bool, final: bool, given: bool) -> Paths:
        recipe, layout = replace(self.recipe, lams=lams), self.layout
        if lams[-1] == 0.0 and recipe.penalty.parameter == "lambda":
            OLS().prepare(self._setting)
        problem, scaling = self.final
        of_splits = recipe
        if not (df or layout.ordered) and layout.refits:
            of_splits = replace(recipe, penalty=recipe.penalty.without_df())
        if not df and has_shortcut(self.store, recipe):
            whole = recipe.solve(layout.final, problem, scaling)
            return LeftOutPaths(FinalSet(self.store, recipe, problem, scaling, whole), of_splits)
        steps: list[Callable[[], Any]]
        steps = [partial(score_split, self.store, of_splits, i) for i in range(layout.count)]
        if final:  # It goes last and in two parts, or it would leave a thread idle.
            steps.append(partial(recipe.penalized, layout.final, problem))
            steps.append(partial(self._final_baseline, recipe, problem))
        threads = self.store.threaded or recipe.penalty.laborious
        found = list(each(lambda step: step(), steps, threads=threads))
        path = recipe.join(problem, scaling, *found[-2:]) if final else None
        reported = FinalSet(self.store, recipe, problem, scaling, path)
        return SplitPaths(reported, of_splits, found[: layout.count])

    def _final_baseline(self, recipe: Recipe, problem: Problem) -> Path:
        if self._setting.has_ols and not len(recipe.keep):
            problem.rho(problem.factor.columns)  # The distances will want it, and it is remembered.
        return recipe.plain(problem)

    def plugged_in(self, rule: plugin.Plugin) -> tuple[Self, Floats]:
        store, recipe, width = self.store, self.recipe, self.store.sample.width
        penalty, response = recipe.penalty, np.eye(1, width, width - 1)[0]
        assert isinstance(penalty, Lasso)
        candidates = np.delete(np.arange(width - 1), recipe.keep)
        trains = list(dict.fromkeys([self.layout.final, *(s.train for s in self.layout.splits)]))

        def target(train: Blocks) -> plugin.Target:
            problem = (
                self.final if train == self.layout.final else recipe.standardize(store.train(train))
            )
            return plugin.Target(train, *problem, response, candidates, store.units_in(train))

        found: list[plugin.Selection] = []
        for first in range(0, len(trains), _PLUGIN_BATCH):
            batch = each(target, trains[first : first + _PLUGIN_BATCH], threads=store.threaded)
            found += plugin.select(store, rule, penalty, list(batch))
        own = {
            train: penalty.with_weights(selection.weights * selection.lam / found[0].lam)
            for train, selection in zip(trains, found, strict=True)
        }
        fitter = copy.copy(self)
        fitter.recipe = replace(recipe, own=own)
        return fitter, np.array([found[0].lam])
