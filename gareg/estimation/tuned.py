"""Lay the grid, solve every training set along it, and choose a point."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gareg.estimation.crossval import CrossValidation
from gareg.estimation.held_out import Round, worth_threads
from gareg.estimation.leave_one_out import LeftOut, has_shortcut
from gareg.estimation.setup import Choices, final_problem, recipe_for, setting_of
from gareg.estimation.solved import Recipe, Solved
from gareg.penalties.base import Path
from gareg.penalties.lasso import Lasso
from gareg.penalties.unpenalized import OLS
from gareg.sample.problem import Problem, Scaling
from gareg.sample.splits import Blocks
from gareg.sample.stores import Store
from gareg.support.arrays import Floats, average
from gareg.support.threads import each
from gareg.tuning import plugin
from gareg.tuning.rules import HeldOut, HeldOutRule, InSampleRule

_DECADES = (4, 6, 8)
_PLUGIN_BATCH = 24  # Training sets whose problems are held at once.


@dataclass(frozen=True)
class Tuned:
    """The final training set's path, the rounds of splits, and the choice among `points`."""

    recipe: Recipe
    problem: Problem
    solved: Solved
    rounds: list[Round | LeftOut]
    points: int
    chosen: int

    @property
    def ege(self) -> Floats:
        return average([each.blocks.mean[: self.points] for each in self.rounds])

    @property
    def se(self) -> Floats:
        return average([each.blocks.se[: self.points] for each in self.rounds])


def tune(stores: list[Store], choices: Choices) -> Tuned:
    """Tune on the splits of `stores`, one store for each repeat."""
    store, layout = stores[0], stores[0].layout
    recipe = recipe_for(store, choices)
    problem, scaling = final_problem(store, recipe.y_scale, recipe.intercept, recipe.keep)
    run = partial(_run, stores, choices.rule, problem, scaling)
    if isinstance(choices.rule, plugin.Plugin):
        return run(_plug_in(stores, recipe, choices.rule))
    if choices.lams is not None:
        if choices.lams[-1] == 0.0 and recipe.penalty.parameter == "lambda":
            OLS().prepare(setting_of(store))
        return run([replace(recipe, lams=choices.lams)] * len(stores))
    rolling = layout.anchor != layout.final
    anchor = recipe.standardize(store.train(layout.anchor))[0] if rolling else problem
    to_zero = isinstance(recipe.baseline, OLS) and recipe.penalty.parameter == "lambda"
    lams = np.empty(0)
    for decades in _DECADES:
        before, lams = len(lams), recipe.penalty.grid(anchor, decades)
        if len(lams) == before:
            break
        tuned = run([replace(recipe, lams=np.append(lams, [0.0] * to_zero))] * len(stores))
        if rolling:  # Later rows must not reshape the grid of earlier forecasts.
            break
        if (saturated := _saturation(store, tuned)) is not None:
            return _chosen(store, choices.rule, replace(tuned, points=saturated + 1))
        if not _still_falling(tuned.ege, len(lams)):
            break
    return tuned


def _run(
    stores: list[Store], rule: object, problem: Problem, scaling: Scaling, recipes: list[Recipe]
) -> Tuned:
    store, recipe = stores[0], recipes[0]
    if isinstance(rule, HeldOutRule) and store.layout.kind == "folds":
        recipes = [replace(each, penalty=each.penalty.without_df()) for each in recipes]
    validations = [CrossValidation(*pair, rule) for pair in zip(stores, recipes, strict=True)]
    rounds: list[Round | LeftOut]
    if has_shortcut(validations[0]):
        solved = recipe.solve(store.layout.final, problem, scaling)
        rounds = [LeftOut.of(validations[0], problem, scaling)]
    else:
        count = store.layout.count
        steps: list[Callable[[], Any]]
        steps = [partial(each.score, i) for each in validations for i in range(count)]
        # The final fit goes last and in two parts, or it would leave a thread idle.
        steps.append(partial(recipe.penalized, store.layout.final, problem))
        steps.append(partial(_final_baseline, recipe, problem))
        threads = worth_threads(store) or recipe.penalty.laborious
        *scored, path, baseline = each(lambda step: step(), steps, threads=threads)
        solved = recipe.join(problem, scaling, path, baseline)
        rounds = [
            Round.of(v, scored[i * count : (i + 1) * count]) for i, v in enumerate(validations)
        ]
    return _chosen(store, rule, Tuned(recipe, problem, solved, rounds, len(recipe.lams), 0))


def _final_baseline(recipe: Recipe, problem: Problem) -> Path:
    if isinstance(recipe.baseline, OLS) and not len(recipe.keep):
        problem.rho(problem.factor.columns)  # The distances will want it, and it is remembered.
    return recipe.plain(problem)


def _chosen(store: Store, rule: object, tuned: Tuned) -> Tuned:
    recipe, chosen = tuned.recipe, 0
    if isinstance(rule, HeldOutRule):
        curve = HeldOut(recipe.lams[: tuned.points], tuned.ege, lambda: tuned.se, *store.shape)
        chosen = int(rule.choose(curve))
    elif isinstance(rule, InSampleRule):
        chosen = rule.choose(recipe.in_sample(store, store.layout.final, tuned.solved))
    return replace(tuned, chosen=min(chosen, tuned.points - 1))


def _saturation(store: Store, tuned: Tuned) -> int | None:
    """The first point at which the fit has as many parameters as rows, and fits them."""
    if isinstance(tuned.recipe.baseline, OLS):
        return None
    free = tuned.problem.n - tuned.recipe.fixed(store, store.layout.final)
    full = (tuned.solved.df[:-1] >= free) & (tuned.solved.ete[:-1] <= 1e-3 * tuned.ege.min())
    return int(full.argmax()) if full.any() else None


def _still_falling(ege: Floats, positive: int) -> bool:
    """Whether the curve falls by over 0.1% along its last points, or from them to λ = 0."""
    tail = ege[max(positive - 5, 0) :]
    return bool(ege[positive - 1 :].min() < 0.999 * tail[0] and ege[positive - 1] > 1e-13)


def _plug_in(stores: list[Store], recipe: Recipe, rule: plugin.Plugin) -> list[Recipe]:
    """One recipe for each store, with every training set's own plug-in penalty."""
    penalty, width = recipe.penalty, stores[0].sample.width
    assert isinstance(penalty, Lasso)
    response = np.eye(1, width, width - 1)[0]
    candidates = np.delete(np.arange(width - 1), recipe.keep)
    recipes: list[Recipe] = []
    for store in stores:
        layout = store.layout
        trains = list(
            dict.fromkeys([layout.final, *(layout.split(i).train for i in range(layout.count))])
        )

        def target(train: Blocks, store: Store = store) -> plugin.Target:
            return plugin.Target(
                train, *recipe.standardize(store.train(train)), response, candidates
            )

        found: list[plugin.Selection] = []
        for first in range(0, len(trains), _PLUGIN_BATCH):
            batch = each(
                target, trains[first : first + _PLUGIN_BATCH], threads=worth_threads(store)
            )
            found += plugin.select(store, rule, penalty, list(batch))
        lam = float(recipes[0].lams[0]) if recipes else found[0].lam
        own = {
            train: penalty.with_weights(selection.weights * selection.lam / lam)
            for train, selection in zip(trains, found, strict=True)
        }
        recipes.append(replace(recipe, lams=np.array([lam]), own=own))
    return recipes
