"""Fit every split, score its held-out blocks, and measure the fits that a rule then picks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gareg.estimation.solved import Recipe, Solved
from gareg.sample.moments import Block, Forms, Moments
from gareg.sample.problem import least_eigenvalue
from gareg.sample.stores import Store
from gareg.support.arrays import Floats, Ints
from gareg.tuning.rules import BIC, InSampleRule

_KEPT_CELLS = 50_000_000  # Past this many coefficients, paths are solved again, not kept.


class Rho(NamedTuple):
    """A held-out set's least eigenvalue, and the shape of that set."""

    value: float
    rows: int
    columns: int


@dataclass(frozen=True)
class Scored:
    """One split's scores, in standardized units. The baseline is the last column of `errors`.

    Attributes
    ----------
    errors, weights : ndarray
        One row, and one weight, for each held-out block.
    historical : float
        The held-out error of the training mean.
    own_choice : int
        The grid point that an in-sample rule picks, where one is needed.
    """

    errors: Floats
    weights: Floats
    historical: float
    own_choice: int
    converged: bool
    fit: tuple[Solved, list[Block]] | None

    @property
    def weight(self) -> float:
        return sum(self.weights.tolist())


@dataclass(frozen=True)
class Measured:
    """One split at its chosen grid points.

    Attributes
    ----------
    residuals : list of Forms
        For each held-out block, the residuals of the penalized fit and of the baseline.
    measures : ndarray
        As `MEASURES` names them.
    """

    residuals: list[Forms]
    measures: Floats
    rho: Rho


MEASURES = (
    "ete",
    "baseline_ete",
    "ege",
    "baseline_ege",
    "predictions",
    "squares",
    "endogeneity",
    "printed_endogeneity",
)


def distances(penalized: Floats, baseline: Floats, moment: Floats | float) -> list[Floats]:
    """The last three `MEASURES`, from standardized coefficients and ‖X_s'e_s/n_s‖∞."""
    ones = np.ones(baseline.shape[-1])
    size, base_size = np.abs(penalized) @ ones, np.abs(baseline) @ ones
    squares = np.square(baseline - penalized) @ ones
    return [squares, 2.0 * moment * (base_size + size), 4.0 * moment * base_size]


@dataclass(frozen=True)
class CrossValidation:
    """The splits of one layout."""

    store: Store
    recipe: Recipe
    rule: object

    def _fit(self, index: int) -> tuple[Solved, list[Block]]:
        split = self.store.layout.split(index)
        train, tests = self.store.sets(split)
        return self.recipe.solve(split.train, *self.recipe.standardize(train)), tests

    def score(self, index: int) -> Scored:
        store, recipe, layout = self.store, self.recipe, self.store.layout
        solved, tests = self._fit(index)
        unit, forms = recipe.y_scale**2, solved.residuals
        historical, own_choice, rule = math.nan, 0, self.rule
        if layout.kind == "rolling":
            y, mean = tests[0].response(), store.response(layout.split(index).train).mean
            historical = (y.cross[0, 0] / (y.weight or 1.0) + (y.mean - mean)[0] ** 2) / unit
            if index < layout.lag and not isinstance(rule, InSampleRule):
                rule = BIC  # No forecast has been scored yet, so none can choose.
        if isinstance(rule, InSampleRule):
            own_choice = rule.choose(recipe.in_sample(store, layout.split(index).train, solved))
        small = layout.count * forms.slopes.size <= _KEPT_CELLS
        return Scored(
            np.array([test.mean_square(forms) for test in tests]) / unit,
            np.array([test.weight for test in tests]),
            historical,
            own_choice,
            solved.converged,
            (solved, tests) if small else None,
        )

    def measure(
        self, index: int, scored: Scored, choices: Ints, point: int, least_rho: float
    ) -> Measured:
        """Residuals at each block's `choices`, and the split's measures at `point`.

        Its ρ may be given as inf where it cannot be under `least_rho`.
        """
        solved, tests = scored.fit or self._fit(index)
        scaling, y_scale, both = solved.scaling, self.recipe.y_scale, np.array([point, -1])
        pair, test = solved.residuals.take(both), tests[0] if len(tests) == 1 else _union(tests)
        slopes, weight = pair.spread, scored.weight
        coefs, change = scaling.standardized(slopes), slopes.copy()
        change[0] -= change[1]
        products = test.correlate(change, scaling.centre)
        moment = np.abs(products[1] * scaling.inverse)[:-1].max(initial=0.0) / y_scale
        errors = scored.weights @ scored.errors.take(both, axis=1) / (weight or 1.0)
        apart = max(float(change[0] @ products[0]), 0.0) / y_scale**2
        union = np.logical_or(coefs[0], coefs[1]).nonzero()[0]
        rho = 0.0
        if least_rho == 0.0 or not weight:
            rho = math.inf
        elif len(union) <= test.count:
            scale = scaling.inverse[union]
            second = test.second(union, scaling.centre) * (scale * scale[:, None])
            rho = least_eigenvalue(second, least_rho)
        return Measured(
            [
                pair if choice == point else solved.residuals.take([choice, -1])
                for choice in choices
            ],
            np.array(
                [
                    solved.ete[point],
                    solved.ete[-1],
                    *errors.tolist(),
                    apart,
                    *distances(coefs[0], coefs[1], moment),
                ]
            ),
            Rho(rho, test.count, len(union)),
        )


def _union(blocks: Sequence[Block]) -> Block:
    rows = [block for block in blocks if not isinstance(block, Moments)]
    if not rows:
        return Moments.merge([block.moments() for block in blocks])
    weights = [block.weights for block in rows if block.weights is not None]
    z = np.concatenate([block.z for block in rows])
    return replace(rows[0], z=z, weights=np.concatenate(weights) if weights else None)
