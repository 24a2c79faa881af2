"""scikit-learn estimators as the learners of cross-fitting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gareg.effects.folding import Folding
from gareg.effects.learners import Learner, Nuisance, Penalized, Predicted
from gareg.errors import GaregError
from gareg.estimation.outside.scikit import (
    fitted_clone,
    is_classifier,
    is_estimator,
    predicted_means,
)
from gareg.penalties import resolve_penalty
from gareg.sample.base import Sample
from gareg.sample.fixed_effects import Dummies, HeldGroups
from gareg.support.arrays import Floats, Mask
from gareg.support.threads import each


@dataclass(frozen=True)
class Outside(Learner):
    """A regressor, and a classifier for probabilities. Without one, the regressor serves."""

    regressor: Any
    classifier: Any
    seed: int

    ours = False

    @property
    def description(self) -> str:
        return ", ".join(
            type(each).__name__ for each in (self.regressor, self.classifier) if each is not None
        )

    def predict(self, sample: Sample, folding: Folding, nuisances: Sequence[Nuisance]) -> Predicted:
        assert sample.part is not None
        design = sample.part.matrix.dense(slice(None))
        found = np.full((len(nuisances), sample.n), np.nan)

        def fill(task: tuple[int, int]) -> None:
            fold, nuisance = task[0], nuisances[task[1]]
            train = (folding.cells(fold, nuisance.arm) >= 0)[folding.blocks]
            test = folding.outer[folding.blocks] == fold
            columns = np.vstack(
                [design.T[np.union1d(nuisance.controls, nuisance.keep)], nuisance.values]
            )
            scored = _sweep(sample, columns, train, test) if sample.roster.absorbed else test
            x, y = columns[:-1].T, columns[-1]
            found[task[1], scored] = y[scored] - self._predict(
                sample, nuisance, x, y, train, x[scored]
            )

        tasks = [(fold, i) for fold in range(folding.count) for i in range(len(nuisances))]
        list(each(fill, tasks, threads=False))
        return Predicted(found)

    def _predict(
        self, sample: Sample, nuisance: Nuisance, x: Floats, y: Floats, train: Mask, new: Floats
    ) -> Any:
        weights = None if sample.roster.keys.weights is None else sample.roster.weights[train]
        if not (np.ptp(y[train]) and x.shape[1]):
            return np.average(y[train], weights=weights)
        estimator = (
            self.classifier
            if nuisance.probability and self.classifier is not None
            else self.regressor
        )
        return predicted_means(fitted_clone(estimator, x[train], y[train], weights, self.seed), new)


def _sweep(sample: Sample, columns: Floats, train: Mask, test: Mask) -> Mask:
    """Take the training rows' fixed effects off `columns`, and return the scorable rows."""
    every = Dummies.of(sample.roster)
    trained = every.reweighted(every.weights * train)
    trained.sweep(columns)
    held = HeldGroups.of(trained, every.take(test), own=True)
    values = np.ascontiguousarray(columns[:, test])
    scored = test.copy()
    columns[:, test] = held.subtract(slice(None), values, held.own_effects([(slice(None), values)]))
    scored[test] = held.weights > 0.0
    return scored


def resolve_learner(learner: object, seed: int) -> Learner:
    """The learner that the `learner` argument names."""
    if learner is None:
        return Penalized(None)
    pair = tuple(learner) if isinstance(learner, tuple | list) else (learner, None)
    if not any(map(is_estimator, pair)):
        return Penalized(resolve_penalty(learner))
    paired = len(pair) == 2 and (
        pair[1] is None or (is_estimator(pair[1]) and is_classifier(pair[1]))
    )
    if not (paired and is_estimator(pair[0])) or is_classifier(pair[0]):
        raise GaregError(
            "learner takes a penalty, a scikit-learn regressor, or a (regressor, classifier) pair "
            f"in that order, not {learner!r:.80}."
        )
    return Outside(pair[0], pair[1], seed)
