"""The held-out side of a fit under one layout: its curve, then its honest errors."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from gareg.errors import GaregError
from gareg.estimation.crossval import CrossValidation, Measured, Rho, Scored
from gareg.estimation.second_pass import held_out_losses
from gareg.results.records import Losses
from gareg.sample.stores import Store
from gareg.support.arrays import Floats, Ints, average
from gareg.support.threads import each
from gareg.tuning.curves import BlockErrors
from gareg.tuning.rules import HeldOutRule

_THREADED_WIDTH = 48  # Narrower steps mostly hold the GIL, and threads would only queue for it.


def worth_threads(store: Store) -> bool:
    return store.sample.width > _THREADED_WIDTH or store.sample.n > 20_000


@dataclass(frozen=True)
class Outcome:
    """Both fits' held-out losses, the means of `MEASURES` over splits, and the least ρ."""

    losses: list[Losses]
    measures: Floats
    rho: Rho
    historical: float


@dataclass(frozen=True)
class Round:
    """The scores of every split of one layout."""

    validation: CrossValidation
    blocks: BlockErrors
    baseline: Floats
    scored: list[Scored]

    @staticmethod
    def of(validation: CrossValidation, scored: list[Scored]) -> Round:
        errors = np.concatenate([split.errors for split in scored])
        weights = np.concatenate([split.weights for split in scored])
        if np.count_nonzero(weights) < 2:
            raise GaregError(
                "Almost every held-out row is alone in a group that its training set lacks, so "
                "no error can be measured. Absorb a coarser column, or use fewer folds."
            )
        return Round(validation, BlockErrors(errors[:, :-1], weights), errors[:, -1], scored)

    @property
    def converged(self) -> bool:
        return all(split.converged for split in self.scored)

    def choices(self, points: int) -> Ints:
        """For each block, the grid point among the first `points` chosen without its rows."""
        store, rule = self.validation.store, self.validation.rule
        own = np.minimum([split.own_choice for split in self.scored], points - 1)
        if not isinstance(rule, HeldOutRule):
            return np.resize(own, len(self.baseline))
        lag, lams = store.layout.lag, self.validation.recipe.lams[:points]
        blocks = replace(self.blocks, errors=self.blocks.errors[:, :points])
        choices = rule.choose_for_each(blocks, lams, *store.shape, lag)
        choices[:lag] = own[:lag]
        return choices

    def finish(self, points: int, chosen: int, out: Floats | None) -> Outcome:
        validation, store, weights = self.validation, self.validation.store, self.blocks.weights
        choices, single = self.choices(points), store.layout.kind == "validation"
        records = [(-1, math.inf)]

        def measure(index: int) -> Measured:
            own = choices if single else choices[index : index + 1]
            point = chosen if single else int(own[0])
            # Only earlier splits count, so that ties go the same way on any number of threads.
            least = min(rho for split, rho in records if split < index)
            found = validation.measure(index, self.scored[index], own, point, least)
            if found.rho.value < least:
                records.append((index, found.rho.value))
            return found

        large = weights.size * store.sample.width**2 > 2e6 and store.sample.n > 1000
        measured = list(each(measure, range(len(self.scored)), threads=large))
        errors = np.array([self.blocks.errors[np.arange(len(choices)), choices], self.baseline])
        unit = validation.recipe.y_scale**2
        losses = held_out_losses(
            store,
            [forms for split in measured for forms in split.residuals],
            errors @ weights / weights.sum() * unit,
            weights.sum(),
            out,
        )
        live = [m for m, s in zip(measured, self.scored, strict=True) if s.weight]
        historical = sum(s.historical * s.weight for s in self.scored) / weights.sum()
        return Outcome(
            losses,
            average([split.measures for split in live]),
            min((split.rho for split in live), key=lambda rho: rho.value),
            historical * unit,
        )
